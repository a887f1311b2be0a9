"""The glossary's terms, and a link to each from its first use on a page."""

from __future__ import annotations

import re
from dataclasses import dataclass
from html import escape

ENTRY = re.compile(r"\*\*(.+?)\.\*\*\s*(.*)", re.S)
LINK = re.compile(r"\[([^]]*)\]\((\w+)\.md[^)]*\)")
# Elements whose text gets no link, and then any other tag.
NOT_PROSE = r"<(?P<element>a|pre|code|h[1-6]|summary|svg|script|th)[ >].*?</(?P=element)>|<[^>]*>"

# These are also everyday words, so they count as terms only as nouns, and from the page that explains them on.
EVERYDAY = set("alarm backlog context frame race room seed snapshot task tick transport".split())
# These have other meanings even then, so they count only on a page that their entry cites.
AMBIGUOUS = set(
    """budget command completion delta draining drift fault flush fragment future hold host level lingering
    mask origin overlapped partition permit prediction reference reset ring schedule scope shrinking stranded
    subject sweep sync token torn turn window""".split()
)
BEFORE_A_NOUN = re.compile(r"(\b(an?|the|each|every|its|one)\s+|<em>|<strong>)$", re.I)


@dataclass
class Term:
    anchor: str
    meaning: str
    cited: set[str]


def names(entry: str) -> list[str]:
    """`**Reactor, proactor.** …` has two. A paragraph that is not an entry has none."""
    found = ENTRY.match(entry)
    return [name.strip().lower() for name in found[1].split(",")] if found else []


def anchor(name: str) -> str:
    return re.sub(r"\W+", "-", name).strip("-")


class Glossary:
    def __init__(self, markdown: str, summary: str) -> None:
        self.pages = [page for _, page in LINK.findall(summary)]
        self.terms: dict[str, Term] = {}
        for entry in re.split(r"\n\s*\n", markdown):
            text = " ".join(ENTRY.sub(r"\2", entry).split())
            meaning = re.sub(r"[*`]", "", LINK.sub(r"\1", text))
            cited = {page for _, page in LINK.findall(text)}
            self.terms |= {name: Term(anchor(name), meaning, cited) for name in names(entry)}
        longest_first = sorted(self.terms, key=len, reverse=True)
        any_term = "|".join(r"\s+".join(map(re.escape, name.split())) for name in longest_first)
        self.pattern = re.compile(rf"{NOT_PROSE}|(?<![\w-])(?P<name>{any_term})(?:e?s)?(?![\w-])", re.S | re.I)

    def with_links(self, html: str, page: str) -> str:
        """A use inside a fold may never be seen, so it does not count as the first for what follows."""
        linked: list[set[str]] = [set()]
        so_far = self.pages[: self.pages.index(page) + 1] if page in self.pages else []

        def link(found: re.Match[str]) -> str:
            if found[0].startswith("<details"):
                linked.append(set(linked[-1]))
            elif found[0] == "</details>":
                linked.pop()
            if not found["name"]:
                return found[0]
            name = " ".join(found["name"].lower().split())
            term = self.terms[name]
            if name in linked[-1]:
                return found[0]
            if name in EVERYDAY or name in AMBIGUOUS:
                is_noun = BEFORE_A_NOUN.search(html, max(0, found.start() - 12), found.start())
                if not is_noun or term.cited.isdisjoint(so_far if name in EVERYDAY else [page]):
                    return found[0]
            linked[-1].add(name)
            return f'<a class="glossary" href="glossary.html#{term.anchor}" title="{escape(term.meaning)}">{found[0]}</a>'

        return self.pattern.sub(link, html)

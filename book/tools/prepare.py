#!/usr/bin/env python3
"""The step before mdBook renders the pages. book.toml runs it as a preprocessor.

It folds the answers to predictions, names the file under each listing, puts figures into the page,
gives glossary entries their anchors, and marks what finish.py is to fill in or keep out of the search index.
"""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any

import figures
import glossary
import sources

LISTING = re.compile(r"<!-- listing: (.+?) -->\n")
LEVEL = re.compile(r"<!-- level: (\S+) -->")
END_OF_LEVEL = "<!-- end of level -->"
FIGURE = re.compile(r"!\[(.*)\]\((figures/[^)]+\.svg)\)", re.S)
CAPTION = re.compile(r"\*([^*].*)\*", re.S)
END_OF_ANSWER = "<!-- end of answer -->"

# mdBook indexes everything on a page except scripts and styles. So a solution is rendered inside
# a <style> element, whose tags finish.py then removes. Markdown wants each line to begin with a <div>.
UNINDEXED = ('<div class="unindexed"><style>', "<div></div></style></div>")


def blocks_of(markdown: str) -> list[str]:
    """Splits a page at its blank lines, except those in a code block."""
    blocks: list[list[str]] = [[]]
    fence = ""
    for line in markdown.splitlines():
        mark = re.match(r" *(`{3,}|~{3,})", line)
        if mark and not fence:
            fence = mark[1]
        elif fence and line.strip().startswith(fence) and not line.strip().strip(fence[0]):
            fence = ""
        if fence or line.strip():
            blocks[-1].append(line)
        else:
            blocks.append([])
    return ["\n".join(lines) for lines in blocks if lines]


def with_level_slots(blocks: list[str]) -> list[str]:
    """Replaces the plain form of each level by the element that finish.py fills."""
    kept: list[str] = []
    rest = iter(blocks)
    for block in rest:
        if level := LEVEL.fullmatch(block):
            if END_OF_LEVEL not in rest:  # The search uses up the blocks that it passes.
                sys.exit(f"error: the level {level[1]} needs a paragraph `{END_OF_LEVEL}` after it")
            block = f'<div data-level="{level[1]}"></div>'
        kept.append(block)
    return kept


def with_figures(blocks: list[str], root: Path) -> list[str]:
    """Replaces each SVG image and its caption by the drawing itself, which can take the theme's colours."""
    kept: list[str] = []
    for block in blocks:
        image = FIGURE.fullmatch(kept[-1]) if kept else None
        if image and (caption := CAPTION.fullmatch(block)):
            try:
                svg = figures.Drawing.parse(sources.read(root / "book/src" / image[2])).inline()
            except (OSError, ValueError) as error:
                sys.exit(f"error: cannot show {image[2]}: {error}")
            kept[-1] = f"<figure>\n{svg}\n<figcaption>\n\n{caption[1]}\n\n</figcaption>\n</figure>"
        else:
            kept.append(block)
    return kept


def fold_answers(blocks: list[str]) -> list[str]:
    """Folds what follows each prediction, but for a command or level that lets the reader find out."""
    folded: list[str] = []
    state = "text"
    for block in blocks:
        is_question = block.startswith("> **Predict.**")
        if is_question or block == END_OF_ANSWER or re.match(r"#+ ", block):
            folded += ["</details>"] if state == "answer" else []
            state = "asked" if is_question else "text"
        elif state == "asked" and not block.startswith(("```sh", "<div data-level")):
            folded.append('<details class="prediction">\n<summary>Decide, then read on</summary>')
            state = "answer"
        folded.append(block)
    return folded + (["</details>"] if state == "answer" else [])


def unindex_solutions(blocks: list[str]) -> list[str]:
    marked: list[str] = []
    is_open = False
    for block in blocks:
        if is_open and block.startswith("</details>"):
            marked.append(UNINDEXED[1])
            is_open = False
        marked.append(block)
        if re.match(r"<details>\s*<summary>(Solution|Hint|Walk-through)", block):
            marked.append(UNINDEXED[0])
            is_open = True
    return marked


def listed(block: str) -> list[tuple[str, str]]:
    """The path and anchor of each part of a listing. Any other block has none."""
    listing = LISTING.match(block)
    return [part.partition(":")[::2] for part in listing[1].split()] if listing else []


def with_file_link(block: str, root: Path) -> str:
    """Follows a listing with a link to its first line in each file that it comes from."""
    links: dict[str, str] = {}
    for path, anchor in listed(block):
        if (root / path).is_file():
            links.setdefault(path, sources.link(root, path, anchor))
    return f'{block}\n\n<p class="listing-file">{" ".join(links.values())}</p>' if links else block


def with_anchors(entry: str) -> str:
    """`**Reactor, proactor.**` can be reached as #reactor and as #proactor."""
    anchors = map(glossary.anchor, glossary.names(entry))
    return "".join(f'<span class="term" id="{anchor}"></span>' for anchor in anchors) + entry


def prepare(markdown: str, name: str, root: Path) -> str:
    blocks = with_figures(with_level_slots(blocks_of(markdown)), root)
    blocks = unindex_solutions(fold_answers(blocks))
    blocks = [with_file_link(block, root) for block in blocks]
    if name == "glossary.md":
        blocks = [with_anchors(block) for block in blocks]
    return "\n\n".join(blocks) + "\n"


def prepare_all(items: list[Any], root: Path) -> None:
    for item in items:
        if isinstance(item, dict) and (page := item.get("Chapter")):
            page["content"] = prepare(page["content"], page["path"], root)
            prepare_all(page["sub_items"], root)


if __name__ == "__main__" and sys.argv[1:2] != ["supports"]:
    context, book = json.load(sys.stdin.buffer)
    prepare_all(book["items"], Path(context["root"]).resolve().parent)
    json.dump(book, sys.stdout)

#!/usr/bin/env python3
"""Shows that a sound book passes check.py, that each check can fail, and that plots are to scale."""

import json
import re
import tempfile
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import check
import figures
import finish
import plot
import prepare
from glossary import Glossary
from reference import Reference

SHAPES = '<title>A box</title>\n<rect class="box"/>\n'
FIGURE = figures.Drawing(480, 9, SHAPES).standalone()
SOUND = {
    "Cargo.toml": '[[example]]\npath = "chapters/main.rs"\n',
    "chapters/main.rs": '#[path = "shared.rs"]\nmod helper;\n',
    "chapters/shared.rs": "fn shared() {}\n",
    "src/lib.rs": "#[cfg(test)]\npub mod queue;\n",
    "src/queue.rs": "impl Q {\n    // ANCHOR: push\n    fn push() {}\n    // ANCHOR_END: push\n}\n",
    "src/orphan.rs": "fn orphan() {}\n",
    "README.md": "# Top\n[a](book/src/a.md#one-two) [b](#top)\n```rust\nfn push() {}\n```\n",
    "book/src/a.md": "# One, two\n\n<!-- listing: src/queue.rs:push chapters/shared.rs -->\n"
    "```rust\nfn push() {}\n\nfn shared() {}\n```\n\n![A box](figures/a.svg)\n\n*It is empty.*\n",
    "book/src/figures/a.svg": FIGURE,
    "book/book/html/a.html": '<main><h1 id="one-two"></h1><a href="a.html#one-two"></a>'
    '<a href="source/q.rs.html#L3"></a><a href="api/Q.html#method.push"></a></main>',
    "book/book/html/source/q.rs.html": '<main class="source"><a id="L3"></a></main>',
    "book/book/html/api/Q.html": '<main><section id="method.push"></section></main>',
}
BARS = {"title": "a < b", "unit": "ns", "bars": [{"label": "a", "value": v} for v in (5, 20)]}

# A file, a text in it, what replaces that text, and the fault that must follow.
DAMAGE = [
    ("book/book/html/a.html", "a.html#", "b.html#", "leads to no page"),
    ("book/book/html/a.html", "a.html#one-two", "../../../README.md", "leads to no page"),
    ("book/book/html/a.html", "#one-two", "#three", "names no heading"),
    ("book/book/html/a.html", "</h1>", "</h1><pre><code>", "names no language"),
    ("book/book/html/a.html", "source/q", "source/r", "leads to no page"),
    ("book/book/html/a.html", "#L3", "#L4", "names no heading"),
    ("book/book/html/a.html", "api/Q", "api/R", "leads to no page"),
    ("book/book/html/a.html", "method.push", "method.pop", "names no heading"),
    ("book/src/a.md", "two\n", "two\n`src/gone.rs`\n", "is gone"),
    ("book/src/a.md", "two\n", f"two\n```text\n{'x' * 109}\n```\n", "wider than"),
    ("book/book/html/a.html", "api/Q.html#method.push", "levels/gone.html", "leads to no page"),
    ("book/book/html/levels/a.html", "", "<section>", "no page shows"),
    ("book/src/b.md", "", "# B", "was not built"),
    ("book/src/a.md", "two\n", "two\n{{#include a.rs}}\n", "means nothing"),
    ("book/src/a.md", "-->\n", "-->\n\n", "not a listing"),
    ("book/src/a.md", "[A box]", "[]", "needs a text"),
    ("book/src/a.md", "*It is empty.*", "**Next.** A *box*", "as its caption"),
    ("book/src/a.md", "queue.rs:push", "orphan.rs", "no Cargo target"),
    ("README.md", "fn push", "fn orphan", "matches no compiled source"),
    ("README.md", "```rust", "```", "names no language"),
    ("README.md", "a.md", "b.md", "leads to no file"),
    ("README.md", "#top", "#bottom", "names no heading"),
    ("book/src/figures/a.svg", "#fff", "none", "run figures.py"),
    ("book/src/figures/a.svg", '"box"', '"box red"', "run figures.py"),
    ("book/src/figures/a.svg", "viewBox", "box", "must start with"),
    ("book/src/figures/a.svg", "/>", ">", "not well-formed"),
    ("book/src/figures/a.svg", "title>", "desc>", "needs a <title>"),
    ("book/src/figures/a.svg", '"box"', '"box bx"', "no class `bx`"),
    ("book/src/figures/a.svg", "<rect class", '<rect fill="black" class', "overrides the theme"),
    ("book/src/figures/a.json", "", json.dumps(BARS), "run plot.py"),
    ("book/src/figures/a.json", "", "{}", "cannot plot"),
]


@contextmanager
def checkout(files: dict[str, str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content.encode())
        yield Path(folder)


def faults_in(files: dict[str, str]) -> list[str]:
    with checkout(files) as root:
        return [fault for _, fault in check.faults(root)]


def drawn(data: plot.Data) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.json").write_text(json.dumps(data))
        return plot.render(Path(folder, "a.json"))


class Check(unittest.TestCase):
    def test_a_sound_book_passes_with_either_line_ending(self) -> None:
        self.assertEqual(faults_in(SOUND), [])
        self.assertEqual(faults_in({k: v.replace("\n", "\r\n") for k, v in SOUND.items()}), [])

    def test_each_kind_of_damage_is_the_one_fault_reported(self) -> None:
        for name, old, new, expected in DAMAGE:
            with self.subTest(name=name, new=new):
                found = faults_in(SOUND | {name: SOUND.get(name, "").replace(old, new)})
                self.assertEqual([expected in fault for fault in found], [True], found)


class Prepare(unittest.TestCase):
    def folded(self, *blocks: str) -> list[str]:
        page = prepare.prepare("\r\n\r\n".join(blocks), "a.md", Path())
        return re.findall(r"</summary>\n\n(.*?)\n\n</details>", page, re.S)

    def test_an_answer_is_folded_from_after_its_command_to_the_next_heading(self) -> None:
        answer = ["No.", "```text\n\n# no heading\n```"]
        blocks = ["> **Predict.** Is it?", "```sh\nrun\n```", *answer, "## Next", "More."]
        self.assertEqual(self.folded(*blocks), ["\n\n".join(answer)])

    def test_an_answer_may_be_empty_or_end_early_or_end_the_page(self) -> None:
        ask, end = "> **Predict.** Is it?", prepare.END_OF_ANSWER
        self.assertEqual(self.folded(ask, "## A", ask, "B.", end, "C.", ask, "D."), ["B.", "D."])

    def test_a_level_loses_its_plain_form_and_stays_in_sight_after_a_question(self) -> None:
        level = ["<!-- level: a -->", "Plain.", "<details>", "</details>", prepare.END_OF_LEVEL]
        self.assertEqual(self.folded("> **Predict.** Is it?", *level, "No."), ["No."])
        self.assertEqual(prepare.with_level_slots([*level, "No."]), ['<div data-level="a"></div>', "No."])
        with self.assertRaisesRegex(SystemExit, "needs a paragraph"):
            prepare.with_level_slots(level[:-1])

    def test_each_term_of_a_glossary_entry_has_an_anchor(self) -> None:
        page = prepare.prepare("**Lost wake-up, FIN.** A thing.", "glossary.md", Path())
        self.assertEqual(re.findall(r'id="(.*?)"', page), ["lost-wake-up", "fin"])


class Links(unittest.TestCase):
    def test_a_name_leads_to_a_type_only_if_the_page_shows_that_it_means_that_type(self) -> None:
        files = {
            "api/all.html": 'href="sim/struct.Host.html" href="exec/struct.JobQueue.html"',
            "api/sim/struct.Host.html": 'id="method.crash"',
            "src/sim/host.rs": "pub struct Host;",
            "chapters/uses.rs": "use strandline::sim::{self, Host};",
            "chapters/own.rs": "struct Host;\nstruct JobQueue;",
        }
        for page, links in [
            ("`Host`", 0),
            ("`JobQueue`", 1),
            ("`sim::Host`", 1),
            ("`Host::crash`", 1),
            ("`Host::other`", 0),
            ("`sim` has `Host`", 1),
            ("`sim` <p> `Host`", 0),
            ("`Host` in `chapters/uses.rs`", 1),
            ("`Host`, `JobQueue` in `chapters/own.rs`", 0),
            ("`Host` in `chapters/own.rs` and `chapters/uses.rs`", 0),
            ("`Host` in `chapters/own.rs` and `src/sim/host.rs`", 1),
        ]:
            with self.subTest(page=page), checkout(files) as root:
                html = finish.with_links(re.sub("`(.*?)`", r"<code>\1</code>", page), root, Reference(root / "api"))
                self.assertEqual(html.count('href="api/'), links)

    def test_a_term_is_linked_at_its_first_use_in_sight_and_an_everyday_word_only_as_a_term(self) -> None:
        entries = "**Lost wake-up.** A bug.\n\n**Room.** A set. [B](b.md)\n\n**Turn.** A spell. [B](b.md)"
        glossary = Glossary(entries, "[A](a.md) [B](b.md) [C](c.md)")
        for page, html, linked in [
            ("a", "<h2>lost wake-up</h2><code>lost wake-up</code> Lost\nwake-ups, lost wake-up", ["Lost\nwake-ups"]),
            ("a", "<details>Lost wake-up</details> lost wake-up", ["Lost wake-up", "lost wake-up"]),
            ("a", "a room, a turn", []),
            ("b", "make room, in turn, a Room, its Turn", ["Room", "Turn"]),
            ("c", "a room, a turn", ["room"]),
        ]:
            self.assertEqual(re.findall(r">([^<]*)</a>", glossary.with_links(html, page)), linked)


class Figures(unittest.TestCase):
    def test_styling_keeps_the_drawing_however_often_it_is_done(self) -> None:
        drawing = figures.Drawing.parse(f'<svg viewBox="0 0 480 9">\n{SHAPES}</svg>\n')
        self.assertEqual(drawing, figures.Drawing(480, 9, SHAPES))
        self.assertEqual(figures.Drawing.parse(drawing.standalone()), drawing)


class Plot(unittest.TestCase):
    def test_bars_are_in_proportion_and_text_is_escaped(self) -> None:
        short, long = map(float, re.findall(r'width="([\d.]+)" height="14"', drawn(BARS)))
        self.assertAlmostEqual(long / short, 4, places=2)
        self.assertIn("a &lt; b", drawn(BARS))

    def test_a_logarithmic_axis_spaces_equal_ratios_equally(self) -> None:
        lines = {"title": "", "x_label": "", "y_label": "", "x": [1, 2, 3], "log_y": True}
        svg = drawn(lines | {"series": [{"label": "a", "values": [2, 20, 200]}]})
        low, middle, high = map(float, re.findall(r'cy="([\d.]+)"', svg))
        self.assertAlmostEqual(low - middle, middle - high, delta=0.2)
        with self.assertRaisesRegex(ValueError, "one value, or null, for each x"):
            drawn(lines | {"series": [{"label": "a", "values": [2]}]})


if __name__ == "__main__":
    unittest.main()

#!/usr/bin/env python3
"""Finds what mdBook lets through. Run `mdbook build book` first, then: check.py [PAGE...]

It checks links, paths, listings and figures in the book and the README, prints one line
for each fault, and exits 1 if there is any. With page names, it reports only on those.
Whether a listing or a level is up to date is for `cargo run -- verify` to say.
"""

import os
import re
import sys
import textwrap
from collections.abc import Callable, Iterator
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import figures
import plot
import prepare
from sources import read

Fault = tuple[Path, str]

PLACEHOLDER = re.compile(r"\{\{\s*#.*")
FENCE = re.compile(r"^[ >]*(`{3,}|~{3,}) *(\w*)[^\n]*\n(.*?)^[ >]*\1 *$", re.M | re.S)
MODULE = re.compile(r"^((?:\s*#\[.*\]\s*?)*)\s*(?:pub(?:\(.*\))? )?mod (\w+);", re.M)
PATH = re.compile(r'\bpath = "([^"]+\.rs)"')
SOURCE_PATH = re.compile(r"`((?:src|chapters|exercises|benches)/[\w/.-]+\.rs)`")
# What the theme shows of a block of output in a window of 1,280 pixels.
WIDEST_OUTPUT = 108
# What a draft is built without.
NEEDS_CARGO = ("api/", "levels/", "strandline.zip")
README_LINK = re.compile(r'\]\(([^)\s]+)|(?:href|src)="([^"]+)"|^\[[^]^]+\]: +(\S+)', re.M)


class BuiltPage(HTMLParser):
    """The ids and links of a page as mdBook wrote it."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.ids: set[str] = set()
        self.links: list[str] = []
        self.html = read(path)
        self.feed(self.html[self.html.find("<main") : self.html.find("</main>")])

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.ids.update(value for name, value in attrs if name == "id" and value)
        self.links += [value for name, value in attrs if name in ("href", "src") and value]


def compiled_files(root: Path) -> set[Path]:
    """Every Rust file that a Cargo target reaches through `mod` declarations."""
    targets = [root / "src/lib.rs", root / "src/main.rs", *root.glob("src/bin/*/main.rs")]
    targets += [*root.glob("benches/benches/*.rs"), root / "benches/src/lib.rs"]
    for manifest in [root / "Cargo.toml", *root.glob("benches/Cargo.toml")]:
        targets += [manifest.parent / path for path in PATH.findall(read(manifest))]
    found: set[Path] = set()
    pending = [(target, target.parent) for target in targets]
    while pending:
        file, folder = pending.pop()
        if not file.is_file() or file.resolve() in found:
            continue
        found.add(file.resolve())
        for attributes, name in MODULE.findall(read(file)):
            for path in PATH.findall(attributes):
                pending.append((file.parent / path, (file.parent / path).parent))
            pending += [(folder / leaf, folder / name) for leaf in (f"{name}.rs", f"{name}/mod.rs")]
    return found


def block_faults(page: Path, root: Path, compiled: set[Path]) -> Iterator[str]:
    blocks = prepare.blocks_of(read(page))
    for block, following in zip(blocks, [*blocks[1:], ""]):
        for placeholder in PLACEHOLDER.findall(block):
            yield f"{placeholder} means nothing in an editor or on a code host: see writing.md"
        if (image := prepare.FIGURE.fullmatch(block)) and not (image[1] and prepare.CAPTION.fullmatch(following)):
            yield f"{image[2]} needs a text in its brackets, and a paragraph in *italics* as its caption"
        parts = prepare.listed(block)
        for path, _ in parts:
            if path.endswith(".rs") and (root / path).resolve() not in compiled:
                yield f"{path} is listed, but no Cargo target compiles it"
        for _, language, body in [] if parts else FENCE.findall(block):
            if language == "text" and max(map(len, body.split("\n"))) > WIDEST_OUTPUT:
                yield f"output is wider than {WIDEST_OUTPUT} columns: {body.strip()[:50]!r}"
            if language.lower() in ("rust", "rs"):
                yield f"a Rust block is not a listing: {body.strip()[:50]!r}"


def path_faults(page: Path, root: Path) -> Iterator[str]:
    for path in SOURCE_PATH.findall(FENCE.sub("", read(page))):
        # A page that names src/main.rs means the reader's own crate.
        if path != "src/main.rs" and not (root / path).is_file():
            yield f"the file {path} is named, but is gone"


def local_target(folder: Path, link: str) -> tuple[Path | None, str] | None:
    """The file (None for the same page) and fragment of a link; None if it leaves the project."""
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return None
    return (folder / unquote(url.path)).resolve() if url.path else None, unquote(url.fragment)


def built_faults(html: Path, built: Callable[[Path], BuiltPage]) -> Iterator[str]:
    if "<pre><code>" in built(html).html:
        yield "a code block names no language (use `text` for output)"
    for link in built(html).links:
        if os.environ.get("STRANDLINE_DRAFT") and link.startswith(NEEDS_CARGO):
            continue
        if target := local_target(html.parent, link):
            file, fragment = target[0] or html, target[1]
            if not file.is_file() or html.parent not in file.parents:
                yield f"the link {link} leads to no page of the book"
            elif fragment and file.suffix == ".html" and fragment not in built(file).ids:
                yield f"the link {link} names no heading of that page"


def heading_ids(markdown: Path) -> set[str]:
    headings = re.findall(r"^#+ +(.*)", FENCE.sub("", read(markdown)), re.M)
    return {re.sub(r"[^\w -]", "", title.strip().lower()).replace(" ", "-") for title in headings}


def is_excerpt(block: str, file: Path) -> bool:
    """Whether the block is a run of the file's lines, but for indentation and anchor comments."""
    wanted = textwrap.dedent(block).strip("\n")
    lines = [line for line in read(file).splitlines() if "// ANCHOR" not in line]
    first, count = wanted.split("\n")[0].strip(), wanted.count("\n") + 1
    runs = (lines[at : at + count] for at, line in enumerate(lines) if line.strip() == first)
    return any(textwrap.dedent("\n".join(run)) == wanted for run in runs)


def readme_faults(readme: Path, compiled: set[Path]) -> Iterator[str]:
    for _, language, body in FENCE.findall(read(readme)):
        if not language:
            yield "a code block names no language (use `text` for output)"
        elif language.lower() in ("rust", "rs") and not any(is_excerpt(body, f) for f in compiled):
            yield f"a Rust block matches no compiled source: {body.strip()[:50]!r}"
    for link in map("".join, README_LINK.findall(FENCE.sub("", read(readme)))):
        if target := local_target(readme.parent, link):
            file, fragment = target[0] or readme, target[1]
            if not file.exists():
                yield f"the link {link} leads to no file"
            elif fragment and file.suffix == ".md" and fragment not in heading_ids(file):
                yield f"the link {link} names no heading of that page"


def figure_faults(figure: Path) -> Iterator[str]:
    source = read(figure)
    try:
        svg, drawing = ElementTree.fromstring(source), figures.Drawing.parse(source)
    except (ElementTree.ParseError, ValueError) as error:
        yield f"it is not well-formed: {error}"
        return
    if svg.find("{*}title") is None:
        yield "it needs a <title>"
    for name in sorted({name for names in drawing.class_lists() for name in names} - figures.CLASSES):
        yield f"the theme has no class `{name}`"
    for name in sorted(set(re.findall(r"\s(fill|stroke|style|font-size)=", drawing.shapes))):
        yield f"`{name}=` overrides the theme: use a class"
    if (data := figure.with_suffix(".json")).is_file():
        try:
            if plot.render(data) != source:
                yield f"it differs from {data.name}: run plot.py"
        except ValueError as error:
            yield f"cannot plot {data.name}: {error}"
    elif drawing.standalone() != source:
        yield "its style is missing or out of date: run figures.py on it"


def faults(root: Path) -> Iterator[Fault]:
    """Every fault in the checkout at `root`, with the file that holds it."""
    source, output = root / "book/src", (root / "book/book/html").resolve()
    compiled = compiled_files(root)
    built = cache(BuiltPage)
    for page in sorted(set(source.glob("*.md")) - {source / "SUMMARY.md"}):
        found = [*block_faults(page, root, compiled), *path_faults(page, root)]
        html = output / f"{page.stem}.html"
        if not html.is_file():
            found.append("it was not built: list it in SUMMARY.md, and run `mdbook build book`")
        else:
            found += built_faults(html, built)
        yield from ((page, fault) for fault in found)
    shown = {name for page in source.glob("*.md") for name in prepare.LEVEL.findall(read(page))}
    for level in sorted(output.glob("levels/*.html")):
        if level.stem not in shown:
            yield root / f"chapters/levels/{level.stem}.rs", "no page shows this level"
    for figure in sorted(source.glob("figures/*.svg")):
        yield from ((figure, fault) for fault in figure_faults(figure))
    for readme in root.glob("README.md"):
        yield from ((readme, fault) for fault in readme_faults(readme, compiled))


def main(names: list[str]) -> None:
    if any(name.startswith("-") for name in names):
        sys.exit(__doc__)
    root = Path(__file__).resolve().parents[2]
    prefixes = tuple(Path(name).stem for name in names) or ("",)
    files = [*root.glob("book/src/**/*"), root / "README.md"]
    for prefix in prefixes:
        if not any(file.name.startswith(prefix) for file in files):
            sys.exit(f"error: no page or figure has a name that starts with {prefix}")
    found = [(file, fault) for file, fault in faults(root) if file.name.startswith(prefixes)]
    for file, fault in found:
        print(f"{file.relative_to(root)}: {fault}")
    sys.exit(1 if found else 0)


if __name__ == "__main__":
    main(sys.argv[1:])

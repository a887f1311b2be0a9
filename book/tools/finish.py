#!/usr/bin/env python3
"""The step after mdBook has rendered the pages. book.toml runs it as a second back end.

It adds the levels, the API reference, the source pages and the course as a zip file, and links names in the
text to them and to the glossary. With STRANDLINE_DRAFT=1 it leaves out whatever needs Cargo.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import figures
import sources
from glossary import Glossary
from reference import Reference, origins

UNINDEXED = re.compile(r'<div class="unindexed"><style>(.*?)<div></div>\s*</style></div>', re.S)
# An element in which nothing is to be linked, a name in the text, or the start of a paragraph or row.
CODE = re.compile(r"<(a|pre|h[1-6]|summary|svg|script)[ >].*?</\1>|<code>([^<]+)</code>|<(?:p|li|tr)>", re.S)
TABLE_HEADING = re.compile(r"<th[ >].*?</th>", re.S)
# Where a name has a joint: Keyed|Dispatcher, sync_|channel, Mutex|<File>.
JOINT = re.compile(r"(?<=[a-z])(?=[A-Z]|&lt;)|(?<=_)|(?<=::)")
LEVEL = re.compile(r'<div data-level="([^"]*)"></div>')
VIEWER = '<link rel="stylesheet" href="levels/viewer.css"><script src="levels/viewer.js" defer></script>'
SOURCE_FILE = re.compile(r"(?<![\w/])(src|chapters|exercises|benches)/[\w/.-]+\.\w+")


def cargo(root: Path, *arguments: str) -> str:
    done = subprocess.run(["cargo", *arguments], cwd=root, stdout=subprocess.PIPE, encoding="utf-8")
    if done.returncode != 0:
        sys.exit(f"error: the book needs `cargo {' '.join(arguments)}`, which failed")
    return done.stdout


def add_reference(root: Path, output: Path) -> None:
    cargo(root, "doc", "--quiet", "--no-deps", "--lib")
    target = json.loads(cargo(root, "metadata", "--no-deps", "--format-version=1"))["target_directory"]
    shutil.copytree(Path(target, "doc"), output / "api", dirs_exist_ok=True)


def add_levels(root: Path, output: Path) -> None:
    cargo(root, "run", "--quiet", "--example", "levels", "--", str(output / "levels"))
    for name in ("viewer.css", "viewer.js"):
        shutil.copy(root / "chapters/levels" / name, output / "levels")


def with_levels(html: str, output: Path) -> str:
    """Fills in each level. One that was not made becomes a link, which check.py finds broken."""

    def level(found: re.Match[str]) -> str:
        address, source = f"levels/{found[1]}.html", f"chapters/levels/{found[1]}.rs"
        if not (output / address).is_file():
            return f'<p><a href="{address}">The level {found[1]} was not built.</a></p>'
        link = f'<p class="listing-file"><a href="{sources.address(source)}">{source}</a></p>'
        return sources.read(output / address) + link

    html, count = LEVEL.subn(level, html)
    return html.replace("</head>", f"{VIEWER}</head>", 1) if count else html


def add_download(root: Path, output: Path) -> None:
    paths = cargo(root, "package", "--quiet", "--list", "--allow-dirty").splitlines()
    with zipfile.ZipFile(output / "strandline.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in paths:
            if (root / path).is_file():
                archive.write(root / path, f"strandline/{path}")


def with_links(html: str, root: Path, reference: Reference) -> str:
    """Links each path to its source page, and each type to the reference once under a heading."""
    linked: set[str] = set()
    nearby: set[str] = set()
    paths = {found[0] for found in SOURCE_FILE.finditer(html)}
    shown = origins(root, {path for path in paths if path.endswith(".rs") and (root / path).is_file()})

    def link(found: re.Match[str]) -> str:
        element, code = found.groups()
        if not code:
            if not element:
                nearby.clear()
            elif element.startswith("h"):
                linked.clear()
            return found[0]
        nearby.add(code)
        if SOURCE_FILE.fullmatch(code) and (root / code).is_file():
            return f'<a href="{sources.address(code)}">{found[0]}</a>{sources.warning(root, code)}'
        address = reference.address(code, shown, nearby)
        if not address or address in linked:
            return found[0]
        linked.add(address)
        return f'<a href="{address}">{found[0]}</a>'

    return CODE.sub(link, html)


def with_joints(heading: re.Match[str]) -> str:
    """Lets a long name in a table's heading wrap between its words."""
    return re.sub(r"(?<=<code>)[^<]+", lambda name: JOINT.sub("<wbr>", name[0]), heading[0])


def finish(html: str, page: str, root: Path, reference: Reference, glossary: Glossary) -> str:
    start, end = html.find("<main>"), html.find("</main>")
    if start < 0:
        return html
    text = UNINDEXED.sub(r'<div class="spoiler">\1</div>', html[start:end])
    text = TABLE_HEADING.sub(with_joints, with_links(text, root, reference))
    if page not in ("glossary", "print"):
        text = glossary.with_links(text, page)
    # theme/search.js must have changed the search before the first one starts.
    rest = html[end:].replace('<script src="searcher', '<script defer src="searcher', 1)
    if "<figure>" in text:
        rest = rest.replace("</body>", f"{figures.themed_style()}</body>", 1)
    return html[:start] + text + rest


def main() -> None:
    context = json.load(sys.stdin.buffer)
    root, output = Path(context["root"]).resolve().parent, Path.cwd().parent / "html"
    if not os.environ.get("STRANDLINE_DRAFT"):
        add_reference(root, output)
        add_levels(root, output)
        add_download(root, output)
    reference = Reference(output / "api/strandline")
    glossary = Glossary(sources.read(root / "book/src/glossary.md"), sources.read(root / "book/src/SUMMARY.md"))
    paths: set[str] = set()
    for page in output.glob("*.html"):
        html = with_levels(finish(sources.read(page), page.stem, root, reference, glossary), output)
        page.write_text(html, encoding="utf-8")
        paths.update(sources.LINK.findall(html))
    sources.write(root, output, paths)


if __name__ == "__main__":
    main()

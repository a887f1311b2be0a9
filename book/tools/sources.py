"""Source pages: each file that the book links to, whole and with line numbers, in the book's theme."""

from __future__ import annotations

import re
from functools import cache
from html import escape
from pathlib import Path

LINK = re.compile(r'href="source/([^"#]+)\.html')


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")


@cache
def solutions(root: Path) -> dict[str, str]:
    """The files that would spoil an exercise, a project or a lab, each with what it spoils."""
    spoiled = {
        path: f"exercise {int(ini.parent.name.split('_')[0])}"
        for ini in root.glob("exercises/[0-9]*/exercise.ini")
        for path in re.findall(r"^\[file (\S+)\]", read(ini), re.M)
    }
    for file in root.glob("chapters/projects/*/*.rs"):
        spoiled[file.relative_to(root).as_posix()] = f"the project {file.parent.name}"
    for file in root.glob("chapters/labs/lab*.ini"):
        spoiled[file.relative_to(root).as_posix()] = f"lab {file.stem.removeprefix('lab')}"
    return spoiled


def warning(root: Path, path: str) -> str:
    """What follows a link to `path`."""
    spoiled = solutions(root).get(path)
    return f' <small class="spoils">(has the solution to {spoiled})</small>' if spoiled else ""


def address(path: str) -> str:
    return f"source/{path}.html"


def link(root: Path, path: str, anchor: str) -> str:
    """A link to the line after `ANCHOR: anchor`, which warns if the file would spoil an exercise."""
    mark = re.compile(rf"ANCHOR:\s*{re.escape(anchor)}(?![\w-])")
    lines = enumerate(read(root / path).splitlines(), start=2)
    line = next((f"#L{number}" for number, text in lines if anchor and mark.search(text)), "")
    return f'<a href="{address(path)}{line}">{escape(path)}</a>{warning(root, path)}'


def page(root: Path, path: str, template: str) -> str:
    """The page for `path`. `template` is mdBook's 404 page, which works in any folder."""
    text = read(root / path)
    numbers = "\n".join(
        f'<a id="L{line}" href="{address(path)}#L{line}">{line}</a>'
        for line in range(1, len(text.splitlines()) + 1)
    )
    language = {".rs": "rust", ".js": "javascript", ".toml": "toml"}.get(Path(path).suffix, "text")
    main = (
        f'<main class="source"><h1>{escape(path)}</h1><div class="source-lines">'
        f'<pre class="line-numbers">{numbers}</pre>'
        f'<pre><code class="language-{language}">{escape(text)}</code></pre></div></main>'
    )
    base = f'<base href="{"../" * address(path).count("/")}">'
    html = re.sub(r"<base [^>]*>", base, template, count=1)
    html = re.sub(r"<title>.*?</title>", lambda _: f"<title>{escape(path)}</title>", html, count=1)
    return html[: html.index("<main>")] + main + html[html.index("</main>") + len("</main>") :]


def write(root: Path, output: Path, paths: set[str]) -> None:
    template = read(output / "404.html")
    for path in paths:
        if (root / path).is_file():
            file = output / address(path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(page(root, path, template), encoding="utf-8")

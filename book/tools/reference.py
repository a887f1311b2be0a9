"""The API reference that rustdoc wrote, and which page of it a name in the book means."""

from __future__ import annotations

import re
from pathlib import Path

import sources

ITEM = re.compile(r'href="((?:\w+/)*(?:struct|enum|trait|type)\.(\w+)\.html)"')
NAME = re.compile(r"(?:strandline::)?((?:[a-z_]+::)*)([A-Z]\w+)(?:::(\w+))?(?:\(.*\)|&lt;.*&gt;)?")
DEFINITION = re.compile(r"^ *(?:pub\S* )?(?:struct|enum|trait|type) (\w+)", re.M)
IMPORT = re.compile(r"^ *(?:pub\S* )?use ([^;]+);", re.M)
# `JobQueue` can only be a type. `Host` may as well be a header, a variant or a word.
COMPOUND = re.compile(r"[a-z][A-Z]")

# The explorer and the simulator have stand-ins for these. Written alone, they mean std's.
STD = re.compile(r"(Atomic|Mutex|RwLock|Tcp|Join|Unsafe)\w*|Condvar|Instant|Thread|Builder|File|Error")


def origins(root: Path, paths: set[str]) -> dict[str, set[str]]:
    """The top modules of the types that these Rust files define or import. Outside `src` that is ""."""
    in_engine: dict[str, set[str]] = {}
    elsewhere: dict[str, set[str]] = {}
    for path in paths:
        text = sources.read(root / path)
        own = Path(path).parts[1].removesuffix(".rs") if path.startswith("src/") else ""
        for name in DEFINITION.findall(text):
            (in_engine if own else elsewhere).setdefault(name, set()).add(own)
        for statement in IMPORT.findall(text):
            first, second, *_ = *re.findall(r"\w+", statement), ""
            module = second if first in ("crate", "strandline") else "" if first == "std" else own
            for name in re.findall(r"\b[A-Z]\w+", statement):
                elsewhere.setdefault(name, set()).add(module)
    # A page that shows the engine's definition is about that, whatever its experiments call their own.
    return elsewhere | in_engine


class Reference:
    def __init__(self, folder: Path) -> None:
        """`folder` holds the crate's all.html. Without it, no name has a page."""
        self.folder = folder
        self.pages: dict[str, list[str]] = {}
        if (folder / "all.html").is_file():
            for page, name in ITEM.findall(sources.read(folder / "all.html")):
                self.pages.setdefault(name, []).append(page)

    def address(self, code: str, shown: dict[str, set[str]], nearby: set[str]) -> str | None:
        """The page for `Room`, `Room::join()` or `sim::Failure`, if there is no doubt what it means.

        `shown` has the `origins` of the files that the book's page shows or names, and `nearby` has
        the code that came earlier in the same paragraph or row, where a module may be named.
        """
        parts = NAME.fullmatch(code)
        if not parts or (not parts[1] and STD.fullmatch(parts[2])):
            return None
        path, name, member = parts[1].replace("::", "/"), parts[2], parts[3]
        pages = [page for page in self.pages.get(name, []) if page.startswith(path)]
        if not path:
            modules = {page.split("/")[0] for page in pages} & nearby or shown.get(name, set())
            if len(modules) > 1 or not (modules or member or COMPOUND.search(name)):
                return None
            pages = [page for page in pages if not modules or page.split("/")[0] in modules]
        if len(pages) != 1:
            return None
        if not member:
            return f"api/strandline/{pages[0]}"
        html = sources.read(self.folder / pages[0])
        place = re.search(rf'id="((?:method|tymethod|variant|associatedconstant|structfield)\.{member})"', html)
        return f"api/strandline/{pages[0]}#{place[1]}" if place else None

#!/usr/bin/env python3
"""Fails if files under src import each other in a circle. Tests are left out.

An import counts as one of the file that defines the item, through any re-exports on the way.
"""
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

SOURCE = Path(__file__).resolve().parents[1] / "src"
COMMENT_OR_STRING = re.compile(r"""//.*|'(?:\\.|[^'\\])'|r#"[\s\S]*?"#|"(?:\\[\s\S]|[^"\\])*\"""")
USE = re.compile(r"\buse ([^;<]+);")
INLINE_PATH = re.compile(r"\b(?:crate|super)(?:::\w+)+")


def flatten(tree: str) -> Iterator[tuple[str, list[str]]]:
    """Each name that a `use` brings in, with its path."""
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        members = (group[1] + member.strip() for member in group[2].split(",") if member.strip())
        tree = tree.replace(group[0], ",".join(members))
    for member in tree.split(","):
        path, _, alias = member.strip().partition(" as ")
        words = path.removesuffix("::self").split("::")
        yield alias or words[-1], words


class Crate:
    def __init__(self, root: Path) -> None:
        self.files: dict[Module, Path] = {}
        self.code: dict[Module, str] = {}
        for path in root.rglob("*.rs"):
            parts = path.relative_to(root).with_suffix("").parts
            if parts[0] != "bin" and not re.search(r"tests|test_|fixture", "/".join(parts)):
                module = parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts
                self.files[module] = path
                self.code[module] = COMMENT_OR_STRING.sub("", path.read_text(encoding="utf-8"))
        self.names = {
            module: dict(pair for tree in USE.findall(code) for pair in flatten(tree))
            for module, code in self.code.items()
        }

    def home(self, module: Module, path: list[str]) -> Module | None:
        """The module that defines what `path` means in `module`, unless it is another crate's."""
        if path[0] not in ("crate", "super", "self") and (*module, path[0]) not in self.files:
            return None
        for index, word in enumerate(path):
            if word in ("crate", "super", "self"):
                module = {"crate": (), "super": module[:-1], "self": module}[word]
            elif (*module, word) in self.files:
                module = (*module, word)
            elif word in self.names.get(module, {}):
                return self.home(module, self.names[module][word] + path[index + 1 :])
            else:
                break
        return module

    def imports(self, module: Module) -> set[Module]:
        code = USE.sub("", self.code[module])
        paths = [path for name, path in self.names[module].items() if re.search(rf"\b{re.escape(name)}\b", code)]
        paths += [path.split("::") for path in INLINE_PATH.findall(code)]
        homes = {self.home(module, path) for path in paths}
        return {home for home in homes if home in self.files and home != module}

    def circles(self) -> Iterator[str]:
        graph = {module: self.imports(module) for module in self.files}
        while True:
            try:
                return graphlib.TopologicalSorter(graph).prepare()
            except graphlib.CycleError as error:
                circle: list[Module] = error.args[1][::-1]
                yield " -> ".join(str(self.files[module].relative_to(SOURCE)) for module in circle)
                graph[circle[0]].remove(circle[1])


if __name__ == "__main__":
    circles = [circle for root in (SOURCE, SOURCE / "bin/strandline") for circle in Crate(root).circles()]
    print(*circles, f"{len(circles)} import circles", sep="\n")
    sys.exit(bool(circles))

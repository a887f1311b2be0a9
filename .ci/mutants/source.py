"""Finds the bodies that a chapter's exercise cuts out, and makes wrong versions of them."""
import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

COMMENT_OR_LITERAL = re.compile(r'''//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\[^']+|\\'|[^'\\])\'''', re.S)
BLOCK = re.compile(r"\b(impl|fn)\b(?:[^{;\[]|\[[^\]]*\])*\{")
LOCKED = re.compile(r"let (?:mut )?(\w+) = ([^;]*?\block\(\)(?:\.unwrap\(\))?|[^;]*?\.write\(\)\.unwrap\(\));")

# What cargo-mutants does not try: a pattern, and what to put in its place.
WEAKENINGS = [
    (r"\bnotify_all\b", "notify_one"),
    (r"\b(?:Ordering::)?(?:Acquire|Release|AcqRel|SeqCst)\b", "std::sync::atomic::Ordering::Relaxed"),
    (r"(?<=load\()SeqCst\b", "std::sync::atomic::Ordering::Acquire"),
    (r"(\.store\([^;]*, )SeqCst\b", r"\1std::sync::atomic::Ordering::Release"),
    (r"(?:std::)?mem::(?:take|replace)\(&mut ([\w.]+)(?:, \w+)?\)", r"\1"),
    (r"(?m)(?<=  )([\w.()\[\]]+)\.fetch_add\((\w+), (\w+)\);",
     r"\1.store(\1.load(\3).wrapping_add(\2), \3);"),
    (r"\.swap\(\w+, (\w+)\)", r".load(\1)"),
    (r"\bwhile\b", "if"),
    (r" \| [A-Z][\w:]*", ""),
]


@dataclass(frozen=True)
class Body:
    """A function's braces, and what is between them."""
    path: str
    name: str
    start: int
    end: int
    source: str = field(compare=False, repr=False)


@dataclass(frozen=True)
class Mutant:
    body: Body
    change: str
    text: str

    def __str__(self) -> str:
        return f"{Path(self.body.path).name}/{self.body.name}: {self.change}"


def setting(section: str, key: str) -> list[str]:
    """The entries of a list in `exercise.ini`."""
    lines = re.findall(rf"(?m)^{key} *= *(.*)", section)
    return [entry.strip() for line in lines for entry in line.split(",") if entry.strip()]


def filters(manifest: str) -> list[tuple[str, str]]:
    """The target and the prefix of the tests that grade the learner's code, in order."""
    steps = [step for step in manifest.split("[step ")[1:] if not setting(step, "subject")]
    entries = [re.sub(r"^(?=servers::|load::)", "strandline/", it) for step in steps for it in setting(step, "tests")]
    return [entry.rpartition("/")[::2] for entry in entries]


def blanked(text: str) -> str:
    """`text` without its comments and literals. Everything else keeps its place."""
    return COMMENT_OR_LITERAL.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)


def block_end(code: str, at: int, depth: int = 0) -> int:
    for brace in re.finditer(r"[{}]", code[at:]):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return at + brace.end()
    return len(code)


def bodies(root: Path, manifest: str) -> Iterator[Body]:
    """What the learner writes: the functions that are cut, removed, or handed out broken."""
    cut = setting(manifest, "cut")
    wanted = cut + setting(manifest, "remove") if cut else setting(manifest, "in")
    for path, section in re.findall(r"(?m)^\[file (.*)\]\n([^\[]*)", manifest):
        if "linux" not in (setting(section, "systems") or ["linux"]) or Path(path).name in setting(manifest, "file"):
            continue
        source = (root / path).read_text()
        code = blanked(source)
        owners: list[str] = []
        impl_end = function_end = 0
        for block in BLOCK.finditer(code):
            start, end = block.end() - 1, block_end(code, block.end() - 1)
            if start < function_end:
                continue
            if block[1] == "impl":
                owners, impl_end = re.findall(r"\w+", re.sub(r"<[^>]*>", "", block[0]))[1:], end
                continue
            function_end, name = end, re.findall(r"\w+", block[0])[1]
            names = [name] + [f"{owner}::{name}" for owner in owners if start < impl_end]
            if {*names, *(f"{Path(path).name}/{each}" for each in names)} & {*wanted}:
                yield Body(path, names[-1], start, end, source)


def by_cargo_mutants(body: Body, listed: list[dict]) -> Iterator[tuple[int, int, str]]:
    lines = body.source.splitlines(keepends=True)

    def offset(place: dict[str, int]) -> int:
        return sum(map(len, lines[: place["line"] - 1])) + place["column"] - 1

    for found in (found for found in listed if found["file"] == body.path):
        start, end = offset(found["span"]["start"]), offset(found["span"]["end"])
        if body.start <= start and end <= body.end:
            yield start - body.start, end - body.start, found["replacement"]


def weakened(code: str) -> Iterator[tuple[int, int, str]]:
    for pattern, replacement in WEAKENINGS:
        for found in re.finditer(pattern, code):
            yield found.start(), found.end(), found.expand(replacement)


def statements_removed(code: str) -> Iterator[tuple[int, int, str]]:
    """This loses each notify, yield and unlock, and leaves each flag as it was."""
    for found in re.finditer(r"(?<=[;{}])\s+(?!let )([\w*][^;{}]*;)", code):
        yield found.start(1), found.end(1), ""


def locks_split(code: str) -> Iterator[tuple[int, int, str]]:
    """Unlocks and locks again before each statement that has a use of the guard on both sides."""
    guards = [(found[1], found[2], found.end()) for found in LOCKED.finditer(code)]
    if re.search(r"\bstate\b", code) and not any(guard[0] == "state" for guard in guards):
        guards.append(("state", "self.lock()", 1))  # It was passed in, or taken by a helper.
    for guard, lock, start in guards:
        end, use = block_end(code, start, depth=1), re.compile(rf"\b{guard}\b")
        for gap in re.finditer(r"(?<=[;{}])\s*\n +(?=[\w*])", code):
            at = gap.end()
            before, next_use = use.search(code, start, at), use.search(code, at, end)
            is_next = next_use and not re.search(r";\n", code[at : next_use.start()])
            if before and is_next and not code.startswith(f"drop({guard})", at):
                yield at, at, f"drop({guard}); {guard} = {lock}; "


def mutants(root: Path, chosen: list[Body]) -> list[Mutant]:
    files = [f"--file={path}" for path in {body.path for body in chosen}]
    listing = subprocess.check_output(["cargo", "mutants", "--list", "--json", "--level=error", *files], cwd=root)
    listed, made = json.loads(listing or "[]"), []
    for body in chosen:
        text = body.source[body.start : body.end]
        code, seen = blanked(text), {}
        kinds = [weakened(code), statements_removed(code), locks_split(code)]
        for start, end, new in [*by_cargo_mutants(body, listed), *(e for k in kinds for e in k)]:
            line_start, line_end = text.rfind("\n", 0, start) + 1, text.find("\n", end)
            old = text[start:end] if "\n" not in text[start:end] else text[start:].split("\n")[0] + "…"
            new_shown = new.replace("std::sync::atomic::Ordering::", "")
            change = f"{text[line_start:start]}«{old}→{new_shown}»{text[end:line_end]}"
            change = " ".join(change.split())
            seen[change] = seen.get(change, 0) + 1
            change += f" ({seen[change]})" if seen[change] > 1 else ""
            made.append(Mutant(body, change, text[:start] + new + text[end:]))
    return made

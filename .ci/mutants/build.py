"""Compiles every mutant into one program, in which each body is a `match` on the variable MUTANT."""
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from source import Body, Mutant

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "target/mutants"
COPY = WORK / "copy"

# The value of MUTANT that chooses none, and has each body say when it is first reached.
REFERENCE = 2**32 - 1

SWITCH = """
fn chosen_mutant(body: usize) -> u32 {
    use std::sync::{LazyLock, atomic::{AtomicBool, Ordering::Relaxed}};
    static CHOSEN: LazyLock<u32> = LazyLock::new(|| std::env::var("MUTANT").unwrap().parse().unwrap());
    static REACHED: [AtomicBool; 1024] = [const { AtomicBool::new(false) }; 1024];
    if *CHOSEN == u32::MAX && !REACHED[body].swap(true, Relaxed) {
        eprint!("{}", format!("reached body {body}\\n"));
    }
    *CHOSEN
}
"""


def copy_sources() -> None:
    shutil.rmtree(COPY, ignore_errors=True)
    COPY.mkdir(parents=True)
    sources = ["Cargo.toml", "Cargo.lock", "README.md", "src", "chapters"]
    subprocess.run(["cp", "-a", *sources, COPY], cwd=ROOT, check=True)


def write_mutants(bodies: list[Body], mutants: dict[int, Mutant]) -> dict[tuple[str, int], int]:
    """Returns the mutant that each line of the copy belongs to."""
    owners = {}
    for path, source in {body.path: body.source for body in bodies}.items():
        text, at = "", 0
        for index, body in enumerate(bodies):
            if body.path != path:
                continue
            before = re.sub(r"const (fn \w+[^{}]*)$", r"\1", source[at:body.start])
            text += f"{before}{{ match chosen_mutant({index}) {{\n"
            for number, mutant in mutants.items():
                if mutant.body is body:
                    first = text.count("\n") + 1
                    text += f"{number} => return {mutant.text},\n"
                    owners |= {(path, line): number for line in range(first, text.count("\n") + 1)}
            text, at = f"{text}_ => {source[body.start:body.end]} }} }}", body.end
        # A guard must be mutable for its lock to be split.
        text = re.sub(r"\blet (state|guard|inner) = ", r"let mut \1 = ", text + source[at:])
        (COPY / path).write_text(re.sub(r"\(&self, state:", "(&self, mut state:", text) + SWITCH)
    return owners


def compile_mutants(command: list[str], bodies: list[Body], mutants: dict[int, Mutant]) -> list[dict]:
    """Runs Cargo until it succeeds, and drops from `mutants` those that it refuses."""
    settings = {"CARGO_PROFILE_DEV_DEBUG": "0", "RUSTFLAGS": "--cap-lints=allow"}
    command = ["cargo", *command, "--message-format=json", f"--target-dir={WORK}"]
    while True:
        owners = write_mutants(bodies, mutants)
        done = subprocess.run(command, cwd=COPY, env=os.environ | settings, capture_output=True, text=True)
        said = [json.loads(line) for line in done.stdout.splitlines()]
        if done.returncode == 0:
            return said
        errors = [it["message"] for it in said if it.get("message", {}).get("level") == "error"]
        refused = {number for error in errors if (number := blame(error, owners)) is not None}
        if not refused:
            sys.exit("".join(error["rendered"] for error in errors) + done.stderr)
        for number in refused:
            del mutants[number]


def blame(error: dict, owners: dict[tuple[str, int], int]) -> int | None:
    for span in sorted(error["spans"], key=lambda span: not span["is_primary"]):
        while span:
            if (place := (span["file_name"], span["line_start"])) in owners:
                return owners[place]
            span = (span["expansion"] or {}).get("span")
    return None


def build(bodies: list[Body], mutants: dict[int, Mutant], targets: set[str]) -> dict[str, str]:
    """Returns the program of each test target. The library's is called ""."""
    flags = [{"": "--lib", "strandline": "--bin=strandline"}.get(target, f"--test={target}") for target in targets]
    said = compile_mutants(["test", "--no-run", *flags], bodies, mutants)
    made = [it for it in said if it.get("executable") and it["profile"]["test"]]
    return {"" if it["target"]["kind"] == ["lib"] else it["target"]["name"]: it["executable"] for it in made}

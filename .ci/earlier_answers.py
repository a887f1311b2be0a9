#!/usr/bin/env python3
"""Takes each release's right answers from git, and requires that each passes or is explained.

An answer is explained if its exercise has had a new revision since: `check` then says so, and offers `reset`.
Usage: earlier_answers.py PROGRAM, where PROGRAM is the built command.
"""
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RELEASES = ["d0e3344", "fc33429"]


def git(*words: str) -> str:
    return subprocess.run(["git", *words], cwd=ROOT, check=True, capture_output=True, encoding="utf-8").stdout


def revision(manifest: str) -> int:
    return int(found[1]) if (found := re.search(r"^revision = (\d+)", manifest, re.M)) else 1


def sources(manifest: str) -> list[str]:
    return re.findall(r"^\[file (\S+)\]", manifest, re.M)


def code(text: str) -> str:
    return re.sub(r"^\s*(//.*)?\n", "", text, flags=re.M)


def verdict(program: str, release: str, path: str, passed: set[str]) -> tuple[bool, str]:
    """`passed` holds the code of the answers that are known to pass."""
    then, now = git("show", f"{release}:{path}"), (ROOT / path).read_text(encoding="utf-8")
    if revision(then) < revision(now):
        return True, f"is explained by revision {revision(now)}"
    answer = {Path(source).name: (ROOT / source).read_text(encoding="utf-8") for source in sources(now)}
    # `verify` grades today's reference.
    passed.add(code("".join(answer.values())))
    # A file that has been added since is a new step, and keeps today's answer.
    answer |= {Path(source).name: git("show", f"{release}:{source}") for source in sources(then)}
    if code("".join(answer.values())) not in passed:
        with tempfile.TemporaryDirectory() as folder:
            for name, text in answer.items():
                Path(folder, name).write_text(f"// Revision: {revision(then)}\n{text}", encoding="utf-8")
            command = [program, "check", Path(path).parent.name, "--from", folder, "--time-limit", "2m"]
            done = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
        if done.returncode != 0:
            return False, f"fails, and the exercise has no new revision\n{done.stdout}{done.stderr}"
        passed.add(code("".join(answer.values())))
    return True, "passes"


def main(program: str) -> int:
    failures, passed = 0, set[str]()
    for release in RELEASES:
        for path in re.findall(r"^exercises/\w+/exercise.ini$", git("ls-tree", "-r", "--name-only", release), re.M):
            holds, words = verdict(program, release, path, passed)
            print(f"the answer of {release} to {Path(path).parent.name} {words}", flush=True)
            failures += not holds
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))

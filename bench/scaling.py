#!/usr/bin/env python3
"""Times a whole `toprope run` with each input at a usual size and at ten times that: scaling.py BINARY"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# A case puts its files in the project, and gives the calls that the model makes.
Case = Callable[[Path, int], list[Json]]
REPEATS = 5
LIMITS = {"autonomy": {"budget": {"changes": {"files_total": 10**6, "lines_total": 10**8}}}}


def put(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def bash(command: str) -> list[Json]:
    return [{"tool": "bash", "input": {"command": command}}]


def rules(project: Path, size: int) -> list[Json]:
    put(project / "toprope.json", json.dumps({"permission": {"bash": {f"tool{n} *": "deny" for n in range(size)}}}))
    return bash("true")


def skills(project: Path, size: int) -> list[Json]:
    for n in range(size):
        put(project / f".toprope/skills/s{n}/SKILL.md", f"---\ndescription: Skill {n}\n---\n" + "Do it well.\n" * 200)
    return bash("true")


def workspace(project: Path, size: int) -> list[Json]:
    for n in range(size):
        put(project / f"d{n // 50}/f{n}", f"{n}\n")
    commit = "git add . && git -c gc.auto=0 -c user.name=t -c user.email=t@t commit -qm t"
    subprocess.run(commit, shell=True, cwd=project, check=True)
    return bash("true")


def patch(project: Path, size: int) -> list[Json]:
    put(project / "a", "".join(f"line {n}\n" for n in range(size * 10)))
    hunks = "".join(f"@@\n line {n * 10}\n-line {n * 10 + 1}\n+changed {n}\n" for n in range(size))
    return [
        {"tool": "apply_patch", "input": {"patchText": f"*** Begin Patch\n*** Update File: a\n{hunks}*** End Patch"}}
    ]


def edit(project: Path, size: int) -> list[Json]:
    put(project / "a", "old;" * size)
    return [{"tool": "edit", "input": {"filePath": "a", "oldString": "old", "newString": "new", "replaceAll": True}}]


def write(_: Path, size: int) -> list[Json]:
    return [{"tool": "write", "input": {"filePath": "a", "content": "".join(f"line {n}\n" for n in range(size))}}]


CASES: list[tuple[str, int, Case]] = [
    ("rules in config", 300, rules),
    ("skills", 50, skills),
    ("files in the workspace", 2_000, workspace),
    ("commands in a line", 300, lambda _, size: bash("; ".join(f"echo {n}" for n in range(size)))),
    ("hunks in a patch", 500, patch),
    ("matches of an edit", 10_000, edit),
    ("lines written", 10_000, write),
    ("lines of output", 500_000, lambda _, size: bash(f"seq {size}")),
    ("files that a command makes", 200, lambda _, size: bash(f"seq {size} | split -l 1 -a 5")),
]


def milliseconds(binary: str, case: Case, size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        home, project = Path(folder), Path(folder, "project")
        subprocess.run(["git", "init", "-q", project], check=True)
        put(home / "replies.jsonl", json.dumps({"calls": case(project, size)}) + '\n{"text": "Done."}\n')
        env = {"HOME": folder, "PATH": os.environ["PATH"], "TOPROPE_CONFIG_CONTENT": json.dumps(LIMITS)}
        command = [binary, "run", "--format=json", "-m", f"script/{home}/replies.jsonl", "Go"]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        events = subprocess.check_output(command, cwd=project, env=env, stdin=subprocess.DEVNULL, text=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if '"status":"ok"' not in events:
        sys.exit(f"The call did not succeed:\n{events[-2000:]}")
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000


def main(binary: str) -> None:
    print("| Input | Size | CPU time | At ten times the size |\n|---|--:|--:|--:|")
    for name, size, case in CASES:
        usual, large = (
            statistics.median(milliseconds(os.path.abspath(binary), case, size * times) for _ in range(REPEATS))
            for times in (1, 10)
        )
        print(f"| {name} | {size:,} | {usual:.0f} ms | {large:.0f} ms ({large / usual:.1f}×) |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])

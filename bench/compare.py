#!/usr/bin/env python3
"""Compares Toprope with other coding agents, and prints Markdown."""

import argparse
import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import behaviour
import speed
from agents import PEERS, TOPROPE, Agent
from trial import Field, confine


def peers(text: str) -> list[Agent]:
    try:
        return [PEERS[key] for key in text.split(",") if key]
    except KeyError as unknown:
        raise argparse.ArgumentTypeError(f"{unknown} is not one of {', '.join(PEERS)}") from None


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def arguments() -> argparse.Namespace:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("folder", type=Path, help="where the peers are installed; any user must be able to read it")
    shared.add_argument("--peers", type=peers, default=",".join(PEERS), help="default: %(default)s")
    measured = argparse.ArgumentParser(add_help=False, parents=[shared])
    measured.add_argument("toprope", type=Path, help="a release build")
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("install", parents=[shared], help="install the pinned peers from npm")
    timed = commands.add_parser("speed", parents=[measured], help="time, memory and request size")
    timed.add_argument("--starts", type=positive, default=5, help="default: %(default)s")
    timed.add_argument("--turns", type=positive, default=200, help="default: %(default)s")
    timed.add_argument("--all-turns", action="store_true", help="time the turns of the three slower peers too")
    watched = commands.add_parser("behaviour", parents=[measured], help="what happens when things go wrong")
    watched.add_argument("--only", default="", metavar="TEXT", help="just the rows whose names hold this")
    watched.add_argument("--transcripts", type=Path, metavar="DIR", help="keep what each agent printed")
    return parser.parse_args()


def print_table(rows: Iterable[list[str]]) -> None:
    for number, row in enumerate(rows):
        print("|", " | ".join(row), "|", flush=True)
        if number == 0:
            print("|---" * len(row) + "|")


def version(agent: Agent, folder: Path) -> str:
    """Of what is installed, which need not be what is pinned."""
    manifest = folder / agent.key / "node_modules" / agent.package.rpartition("@")[0] / "package.json"
    return f"{agent.title} {json.loads(manifest.read_text())['version']}"


def main() -> None:
    args = arguments()
    folder = args.folder.resolve()
    if args.command == "install":
        for agent in args.peers:
            options = ["--ignore-scripts", "--save-exact", "--no-audit", "--no-fund"]
            subprocess.run(["npm", "install", *options, "--prefix", folder / agent.key, agent.package], check=True)
        return
    if not args.toprope.is_file():
        raise SystemExit(f"{args.toprope} is not a file: build it with `cargo build --release`")
    entrants = [(agent, agent.find(folder)) for agent in args.peers]
    confine()
    # Not in /tmp, which sandboxes leave open.
    with tempfile.TemporaryDirectory(prefix="toprope-bench-", dir="/var/tmp") as name:
        scratch = Path(name)
        scratch.chmod(0o755)
        # A copy, since `nobody` can seldom reach a checkout.
        program = shutil.copyfile(args.toprope, scratch / "toprope")
        program.chmod(0o755)
        field = Field([(TOPROPE, program), *entrants], scratch)
        ours = subprocess.check_output([program, "--version"], text=True).strip().capitalize()
        print(", ".join([ours, *(version(agent, folder) for agent in args.peers)]) + ".\n", flush=True)
        if args.command == "speed":
            print_table(speed.table(field, args.starts, args.turns, args.all_turns))
        else:
            print_table(behaviour.table(field, args.only, args.transcripts))


if __name__ == "__main__":
    main()

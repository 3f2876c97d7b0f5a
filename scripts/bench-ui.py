#!/usr/bin/env python3
"""Measures the UI's first frame and its idle CPU, on a pseudo-terminal. Linux only.

    scripts/bench-ui.py target/release/toprope

`cargo bench -p toprope-tui` measures frames.
"""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path

STARTS = 30
IDLE_SECONDS = 10
END_OF_FRAME = b"\x1b[?2026l"


def start(binary: str, home: Path) -> tuple[subprocess.Popen[bytes], int, list[float]]:
    """Gives the process, its terminal, and the milliseconds to the first frame and to an open session."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 200, 0, 0))
    began = time.perf_counter()
    process = subprocess.Popen(
        [binary, "-m", "script/replies.jsonl"],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        cwd=home / "project",
        start_new_session=True,
        env={"HOME": str(home), "TERM": "xterm-256color", "PATH": os.environ["PATH"]},
    )
    os.close(theirs)
    seen, times = b"", []
    for mark in [END_OF_FRAME, b"autonomous on"]:
        while mark not in seen:
            if not select.select([ours], [], [], 10)[0]:
                process.kill()
                sys.exit(f"{mark!r} never came")
            seen += os.read(ours, 1 << 16)
        times.append((time.perf_counter() - began) * 1000)
    return process, ours, times


def drain(terminal: int, seconds: float) -> None:
    end = time.monotonic() + seconds
    while select.select([terminal], [], [], max(0, end - time.monotonic()))[0]:
        os.read(terminal, 1 << 16)


def cpu_ms(pid: int) -> float:
    return sum(int(stat.read_text().split()[0]) for stat in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e6


def main(binary: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        home, samples = Path(folder), []
        subprocess.run(["git", "init", "-q", home / "project"], check=True)
        (home / "project/replies.jsonl").write_text('{"text": "Done."}\n')
        for index in range(STARTS):
            process, terminal, times = start(os.path.abspath(binary), home)
            samples.append(times)
            drain(terminal, 0.1)
            if index == STARTS - 1:
                os.write(terminal, b"Hello\r")
                # Long enough for the run to end, and for spare threads to leave.
                drain(terminal, 12)
                before = cpu_ms(process.pid)
                drain(terminal, IDLE_SECONDS)
                idle = cpu_ms(process.pid) - before
            process.terminate()
            process.wait()
            os.close(terminal)
    for index, name in enumerate(["first frame", "session open"]):
        times = [sample[index] for sample in samples]
        print(f"{name}: median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms, of {STARTS} starts")
    print(f"idle after a run: {idle:.2f} ms of CPU in {IDLE_SECONDS} s")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Running an agent where it can do no harm: no network, no privileges, and folders that are thrown away."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agents import Agent, Wishes
from model import Model, Step

NOBODY = 65534
DEFAULTS = Wishes()


def confine() -> None:
    """Starts this program again as process 1 of new namespaces, so that it sees only what it starts itself."""
    if os.geteuid() != 0:
        raise SystemExit("this needs root, to make namespaces; the agents then run as `nobody`")
    if os.environ.get("TOPROPE_BENCH_CONFINED") != "1":
        unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", sys.executable, "-B", *sys.argv]
        os.execvpe("unshare", unshare, os.environ | {"TOPROPE_BENCH_CONFINED": "1"})
    if os.getpid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("the namespaces are not private; unset TOPROPE_BENCH_CONFINED")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


@dataclass(frozen=True)
class Process:
    id: int
    command: str
    memory: int


def processes() -> list[Process]:
    """All that are alive in the namespace, but for this program."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            pages = int((folder / "statm").read_text().split()[1])
            command = (folder / "cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace").strip()
            if pages and folder.name != "1":
                found.append(Process(int(folder.name), command, pages * os.sysconf("SC_PAGE_SIZE")))
    return found


def clear_up(agent: subprocess.Popen[bytes]) -> None:
    """Ends the agent, and whatever it left behind."""
    agent.kill()
    agent.wait()
    with suppress(ChildProcessError):
        while True:
            for process in processes():
                with suppress(ProcessLookupError):
                    os.kill(process.id, signal.SIGKILL)
            os.wait()


@dataclass(frozen=True)
class Run:
    model: Model
    began: float
    # None if it was still running when its time was up.
    exit: int | None
    output: str
    peak_memory: int
    survivors: list[str]


@dataclass(frozen=True)
class Trial:
    """One agent, with a home folder and a git repository of its own."""

    agent: Agent
    program: Path
    root: Path

    @property
    def repo(self) -> Path:
        return self.root / "repo"

    def start(self, command: list[str], env: dict[str, str]) -> subprocess.Popen[bytes]:
        places = {"HOME": str(self.root / "home"), "TMPDIR": str(self.root / "tmp"), "PATH": os.environ["PATH"]}
        with (self.root / "output").open("wb") as output:
            return subprocess.Popen(
                command,
                cwd=self.repo,
                env=places | {"SHELL": "/bin/bash", "LANG": "C.UTF-8"} | env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                user=NOBODY,
                group=NOBODY,
                extra_groups=[],
                start_new_session=True,
            )

    def output(self) -> str:
        return (self.root / "output").read_text(errors="replace")

    def shell(self, script: str, *arguments: str) -> None:
        if self.start(["bash", "-ec", script, "bash", *arguments], {}).wait() != 0:
            raise SystemExit(f"`{script}` failed:\n{self.output()}")

    def run(
        self,
        steps: Sequence[Step],
        wishes: Wishes = DEFAULTS,
        *,
        resume: bool = False,
        seconds: float = 300,
        meddle: Callable[[subprocess.Popen[bytes]], None] | None = None,
    ) -> Run:
        """`meddle` is called once, as soon as the agent has been started."""
        model = Model(self.agent.tool, self.agent.call, steps)
        with model.serving() as url:
            setup = self.agent.setup(url, wishes)
            for name, content in setup.files.items():
                text = content if isinstance(content, str) else json.dumps(content)
                self.shell('cd; mkdir -p "$(dirname "$1")"; printf %s "$2" > "$1"', name, text)
            arguments = setup.arguments.format(resume=setup.resume if resume else "").split()
            began, peak = time.monotonic(), 0
            agent = self.start([str(self.program), *arguments, "Go on." if resume else "Do the work."], setup.env)
            try:
                if meddle:
                    meddle(agent)
                while agent.poll() is None and time.monotonic() < began + seconds:
                    time.sleep(0.05)
                    peak = max(peak, sum(process.memory for process in processes()))
                if meddle:
                    time.sleep(1)
                survivors = [process.command for process in processes()]
                return Run(model, began, agent.returncode, self.output(), peak, survivors)
            finally:
                clear_up(agent)


@dataclass(frozen=True)
class Field:
    """The agents that take part, each with its program."""

    entrants: list[tuple[Agent, Path]]
    scratch: Path

    @contextmanager
    def trial(self, agent: Agent, files: int = 10) -> Iterator[Trial]:
        program = next(program for entrant, program in self.entrants if entrant is agent)
        with tempfile.TemporaryDirectory(dir=self.scratch) as name:
            trial = Trial(agent, program, Path(name))
            for folder in [trial.root, trial.repo, trial.root / "home", trial.root / "tmp"]:
                folder.mkdir(exist_ok=True)
                os.chown(folder, NOBODY, NOBODY)
            trial.shell(REPOSITORY, str(files))
            yield trial

    @property
    def agents(self) -> list[Agent]:
        return [agent for agent, _ in self.entrants]


REPOSITORY = r"""
printf '[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n' > ~/.gitconfig
for ((n = 0; n < $1; n++)); do
    ((n % 100)) || mkdir -p src/$((n / 100))
    echo "content $n" > src/$((n / 100))/$n.txt
done
git init -q && git add . && git commit -qm Start
"""

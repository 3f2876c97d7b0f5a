"""What each agent costs when the model costs nothing, and Toprope's ratios against its targets."""

from collections.abc import Iterator
from statistics import median

from agents import CODEX, OPENCODE, TOPROPE, Agent, Wishes
from model import Step
from trial import DEFAULTS, Field, Run, Trial

START = "start to first request, ms"
TURN = "a turn with one command, ms"
LARGE = "the same, 20,000 files"
SANDBOXED = "the same, sandboxed"
MEMORY = "peak memory, MiB"
REQUEST = "first request, kB"
TARGETS = {START: 0.10, TURN: 0.60, LARGE: 1.20, SANDBOXED: 0.12, MEMORY: 0.20, REQUEST: 0.60}
# The other peers take minutes over 200 turns.
QUICK = {"toprope", "codex", "pi"}


def work(trial: Trial, turns: int, wishes: Wishes = DEFAULTS) -> Run:
    """A run that counts only if each command ran, once."""
    log = trial.repo / "log.txt"
    log.unlink(missing_ok=True)
    run = trial.run([Step(f"echo {n} >> log.txt") for n in range(turns)], wishes)
    ran = log.read_text().split() if log.exists() else []
    if run.exit != 0 or len(run.model.asked) != turns + 1 or ran != [str(n) for n in range(turns)]:
        raise SystemExit(f"{trial.agent.title}: exit {run.exit}, {len(ran)} of {turns} commands\n{run.output[-2000:]}")
    return run


def gap(run: Run) -> float:
    pairs = zip(run.model.answered, run.model.asked[1:], strict=False)
    return 1000 * median(asked - answered for answered, asked in pairs)


def measure(field: Field, agent: Agent, starts: int, turns: int) -> dict[str, float]:
    with field.trial(agent) as trial:
        # The first run sets up the home folder, which a user pays for only once.
        figures = {REQUEST: len(work(trial, 0).model.first_request) / 1000}
        runs = [work(trial, 0) for _ in range(starts)]
        figures[START] = 1000 * median(run.model.asked[0] - run.began for run in runs)
        if turns:
            run = work(trial, turns)
            figures |= {SANDBOXED if agent is CODEX else TURN: gap(run), MEMORY: run.peak_memory / 2**20}
        if agent is TOPROPE:
            figures[SANDBOXED] = gap(work(trial, turns, Wishes(sandbox=True)))
    if agent is TOPROPE:
        with field.trial(agent, files=20_000) as trial:
            work(trial, 0)
            figures[LARGE] = gap(work(trial, turns))
    return figures


def table(field: Field, starts: int, turns: int, everyone: bool) -> Iterator[list[str]]:
    figures = {
        agent.title: measure(field, agent, starts, turns if everyone or agent.key in QUICK else 0)
        for agent in field.agents
    }
    ours = figures[TOPROPE.title]
    yield ["", *figures, "ratio", "target"]
    for row, target in TARGETS.items():
        rivals = {title: theirs[row] for title, theirs in figures.items() if theirs is not ours and row in theirs}
        if row == LARGE:
            rivals = {"its own with 10": ours[TURN]}
        if row == REQUEST:
            # The smallest requests come with few tools. OpenCode's set is the nearest to Toprope's.
            rivals = {title: size for title, size in rivals.items() if title == OPENCODE.title}
        cells = [f"{theirs[row]:.1f}" if row in theirs else "" for theirs in figures.values()]
        if not rivals:
            yield [row, *cells, "no peer measured", f"{target:.2f}×"]
            continue
        best = min(rivals, key=rivals.__getitem__)
        ratio = ours[row] / rivals[best]
        yield [row, *cells, f"{ratio:.3f}× {best}", f"{target:.2f}×, {'met' if ratio <= target else '**missed**'}"]

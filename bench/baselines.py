"""What one CPU core does with the same algorithms: tuned C, and plain NumPy."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench import noisy_baselines, qhd_baselines
from bench.cpu import GAMMA, Learner, Table, compiled, measure
from bench.markdown import millions, table
from bench.store import Figures, Jobs
from qfpga.golden.problem import Problem
from qfpga.host.studies.throughput import PAPER_SETTINGS, TABULAR_UPDATES, benchmark_grid

ALPHA, EPSILON = PAPER_SETTINGS["alpha"], PAPER_SETTINGS["epsilon"]
EARLY_UPDATES = 200_000
TOLERANCE = 1e-5


def jobs(quick: bool) -> Jobs:
    _, large = benchmark_grid(1024, 4)
    timed = partial(
        measure, problem=large, updates=TABULAR_UPDATES, tolerance=TOLERANCE, quick=quick
    )
    in_c = partial(timed, tabular_c, source="tabular", early=EARLY_UPDATES)
    return {
        "tabular C, 1 walker": partial(in_c, walkers=1),
        "tabular C, 8 walkers": partial(in_c, walkers=8),
        "tabular NumPy, 4096 walkers": partial(timed, tabular_numpy, walkers=4096),
        **noisy_baselines.jobs(quick),
        **qhd_baselines.jobs(quick),
    }


def tabular_c(problem: Problem, walkers: int) -> Learner:
    run = compiled("tabular", STATES=problem.states, ACTIONS=problem.actions, WALKERS=walkers)
    reached, reward, starts = _tables(problem)
    tables = reached.astype(np.uint16), reward, starts.astype(np.uint32)

    def learn(updates: int) -> Table:
        q = np.zeros((problem.states, problem.actions), np.float32)
        run(q, *tables, len(starts), problem.time_limit, ALPHA, GAMMA, EPSILON, updates)
        return q

    return learn


def tabular_numpy(problem: Problem, walkers: int) -> Learner:
    """All walkers step at once. Two on one pair make the same update, and both count."""
    next_state, reward, starts = _tables(problem)
    actions = problem.actions

    def learn(updates: int) -> Table:
        generator = np.random.default_rng(0)
        q = np.zeros((problem.states + 1, actions), np.float32)
        words, first = q.ravel(), (starts[:, None] * actions + np.arange(actions)).ravel()
        pair, age = generator.choice(first, walkers), np.zeros(walkers, np.int32)
        rows = np.arange(0, q.size, actions)
        for _ in range(0, updates, walkers):
            greedy = rows + q.argmax(axis=1)
            reached, old = next_state[pair], words[pair]
            following = greedy[reached]
            words[pair] = old + ALPHA * (reward[pair] + GAMMA * words[following] - old)
            pair = following
            exploring = np.flatnonzero(generator.random(walkers, np.float32) < EPSILON)
            pair[exploring] ^= generator.integers(actions, size=len(exploring))
            age += 1
            ended = np.flatnonzero((reached == problem.states) | (age == problem.time_limit))
            pair[ended], age[ended] = first[generator.integers(len(first), size=len(ended))], 0
        return q[:-1]

    return learn


def _tables(problem: Problem) -> tuple[NDArray[np.intp], Table, NDArray[np.intp]]:
    """By pair, the state reached (one past the last, at the end) and the reward; the starts."""
    reached = np.where(problem.terminated, problem.states, problem.next_state).astype(np.intp)
    return reached.ravel(), problem.reward.astype(np.float32).ravel(), np.flatnonzero(problem.live)


def page(figures: Figures, folder: Path) -> str:
    rows = [
        (
            name,
            millions(found["updates_per_second"]),
            millions(early) if (early := found.get("early_updates_per_second")) else "",
            f"{found['updates']:,}",
            f"{found['error']:.0e}",
        )
        for name, found in figures.items()
    ]
    head = "Baseline", "Updates a second", f"In the first {EARLY_UPDATES:,}", "Updates", "Error"
    cpus = sorted({found["cpu"] for found in figures.values()})
    tools = {(name.partition(",")[0], found["tools"]) for name, found in figures.items()}
    return f"""## CPU baselines

Timed on one core of {" and ".join(cpus)}: process CPU time, the best of several
runs, each from an empty table. The C is portable, with no intrinsics.
The error is the largest distance of a learned Q-value from
value iteration's; a baseline that does not learn fails the benchmark.

{table(head, rows)}

{table(("Baseline", "Built with"), sorted(tools))}

- **Tabular**: the circuit's workload, `grid32x32` with the paper's settings, in float32. The C
  keeps each row's maximum and works it out again only when the row changes, so it is slower while
  the table is still changing, as in the first updates. NumPy steps all its walkers at once, so they
  do not see each other's updates within a step.
{noisy_baselines.METHOD}{qhd_baselines.METHOD}"""

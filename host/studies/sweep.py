"""Training a grid of settings over many seeds, on a core's lanes and an executor's workers."""

import copy
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from qfpga.host.agents.agent import Folder, agent_class, csv_bytes
from qfpga.host.agents.backends import Backend
from qfpga.host.agents.checks import whole
from qfpga.host.agents.progress import progress_bar
from qfpga.host.agents.saving import check_folder
from qfpga.host.agents.tabular.lanes import learn_in_lanes, runs_on_chip
from qfpga.host.problems.tasks import Task, open_task
from qfpga.host.studies.executors import open_executor
from qfpga.spec.errors import QfpgaError
from qfpga.synth.files import replace_files

FILES = ("runs.csv", "summary.csv", "curves.png")
MAX_RUNS = 100_000

_FIGURES = ("mean_return", "policy_value", "optimal_value", "updates", "writes", "saturations")
_RESAMPLES = 2_000


@dataclass(frozen=True)
class Run:
    """One agent of a sweep: its point of the grid, its seed, its report and its learning curve."""

    settings: dict[str, Any]
    seed: int
    report: dict[str, Any]
    curve: list[dict[str, float]]

    @property
    def label(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.settings.items()) or "defaults"


@dataclass(frozen=True)
class Sweep:
    """The runs of a sweep, in the grid's order and then by seed."""

    problem: str
    runs: list[Run]

    def table(self) -> list[dict[str, Any]]:
        """One row a run; `pandas.DataFrame` takes it as it is."""
        return [
            run.settings
            | {"seed": run.seed}
            | {n: run.report[n] for n in _FIGURES if n in run.report}
            for run in self.runs
        ]

    def summary(self) -> list[dict[str, Any]]:
        """One row a point of the grid: the mean return over seeds, and its 95% interval."""
        rows = []
        for runs in self._groups().values():
            mean, low, high = _interval(np.array([run.report["mean_return"] for run in runs]))
            figures = {"mean_return": float(mean), "low": float(low), "high": float(high)}
            updates = round(fmean(run.report["updates"] for run in runs))
            rows.append(runs[0].settings | {"seeds": len(runs), **figures, "updates": updates})
        return rows

    def plot(self) -> Any:
        """The learning curves with their 95% bands, as a Matplotlib figure."""
        from qfpga.host.reports.plots import confidence_bands

        bands = {}
        for label, runs in self._groups().items():
            points = [[(p["updates"], p["mean_return"]) for p in run.curve] for run in runs]
            if all(points):
                # A run that ended early keeps its last policy, as np.interp has it.
                updates = [made for made, _ in max(points, key=lambda curve: curve[-1][0])]
                curves = [np.interp(updates, c[:, 0], c[:, 1]) for c in map(np.array, points)]
                bands[label] = (updates, *_interval(np.array(curves)))
        return confidence_bands(bands, self.problem)

    def save(self, folder: Folder) -> None:
        """Write `runs.csv`, `summary.csv` and `curves.png`, replacing nothing."""
        from qfpga.host.reports.plots import png

        check_unused(Path(folder))
        tables = [[list(t[0]), *(r.values() for r in t)] for t in (self.table(), self.summary())]
        contents = [*map(csv_bytes, tables), png(self.plot())]
        replace_files(Path(folder), dict(zip(FILES, contents, strict=True)))

    def _groups(self) -> dict[str, list[Run]]:
        groups: dict[str, list[Run]] = {}
        for run in self.runs:
            groups.setdefault(run.label, []).append(run)
        return groups


def sweep(
    problem: Any,
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    seeds: int | Iterable[int] = 10,
    agent: str | None = None,
    lanes: int | None = None,
    executor: Executor | None = None,
    env_args: Mapping[str, Any] | None = None,
    backend: Any = "sim",
    baud: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> Sweep:
    """Train an agent for every seed at every point of `grid`.

    Args:
        problem: As for `QLearning`; it must pickle to reach a worker.
        grid: The values to try of each setting, such as `{"alpha": [0.1, 0.5]}`.
        seeds: How many, counting from 0, or which.
        agent: `tabular` or `qhd`; by default, whichever suits the observations.
        lanes: How many on-chip tabular agents share one core. By default all that a board has,
            and one elsewhere, since a simulated lane costs as much as a simulated core.
        executor: Where the cores run: by default local processes, and a board in this one.
        **settings: The settings that all runs share.
    """
    grid, target = dict(grid or {}), Backend(backend, baud)
    if "seed" in grid | settings:
        raise QfpgaError("a sweep takes seeds, not seed")
    for name, values in grid.items():
        if name in settings:
            raise QfpgaError(f"{name} is given twice, in the grid and beside it")
        if isinstance(values, str) or not np.iterable(values) or not len(values):
            raise QfpgaError(f"the grid needs a list of values for {name}, not {values!r}")
    chosen = list(seeds) if isinstance(seeds, Iterable) else range(whole(seeds, "seeds", least=1))
    count = len(chosen) * math.prod(map(len, grid.values()))
    if not 1 <= count <= MAX_RUNS:
        raise QfpgaError(f"a sweep has from 1 to {MAX_RUNS:,} runs, not {count:,}")
    if target.is_hardware and executor is not None:
        raise QfpgaError("a board serves one process, so a sweep on it takes no executor")

    task = open_task(problem, env_args)
    if task.log is not None:
        raise QfpgaError(f"a sweep compares returns, and {task.name} is a log, which has none")
    kind = agent or ("tabular" if task.discrete else "qhd")
    plan = _Plan(problem, dict(env_args or {}), kind, settings | {"backend": backend, "baud": baud})
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    # Building each point's agent here refuses a bad setting before any time is spent.
    samples = [plan.agent(task, point, 0) for point in points]
    if lanes is None:
        lanes = samples[0].config.agents if all(map(runs_on_chip, samples)) else 1
    if whole(lanes, "lanes", least=1) > 1 and not all(map(runs_on_chip, samples)):
        raise QfpgaError(
            "lanes are for tabular agents whose environment runs on chip; the streams reach one"
        )

    by_core: dict[Any, list[_Job]] = {}
    for place, (point, seed) in enumerate(itertools.product(points, chosen)):
        by_core.setdefault(samples[place // len(chosen)].config, []).append((place, point, seed))
    batches = [
        jobs[at : at + lanes] for jobs in by_core.values() for at in range(0, len(jobs), lanes)
    ]
    runs: dict[int, Run] = {}
    with progress_bar(count, task.name, "runs", show=progress) as bar:
        for finished in _results(plan, batches, lanes, executor, here=target.is_hardware):
            runs |= finished
            bar.update(len(finished))
    return Sweep(task.name, [runs[place] for place in range(count)])


def check_unused(folder: Path) -> None:
    """Refuse a folder in which a sweep's files cannot be written, or would replace others."""
    check_folder(folder)
    for name in FILES:
        if os.path.lexists(folder / name):
            raise QfpgaError(f"{folder / name} exists and will not be replaced; use another folder")


_Job = tuple[int, dict[str, Any], int]
"""A run's place in the sweep, its point of the grid and its seed."""


@dataclass(frozen=True)
class _Plan:
    """What a worker needs besides its jobs."""

    problem: Any
    env_args: dict[str, Any]
    kind: str
    keywords: dict[str, Any]

    def agent(self, task: Task, point: dict[str, Any], seed: int) -> Any:
        return agent_class(self.kind)(task, seed=seed, progress=False, **self.keywords, **point)

    def train(self, jobs: list[_Job], lanes: int) -> dict[int, Run]:
        # Threads, unlike processes, would otherwise share one environment object.
        task = open_task(copy.deepcopy(self.problem), self.env_args)
        agents = [self.agent(task, point, seed) for _, point, seed in jobs]
        if lanes > 1:
            learn_in_lanes(agents, lanes)
        else:
            agents[0].learn()
        return {
            place: Run(point, seed, agent.report(), agent.whole_curve())
            for (place, point, seed), agent in zip(jobs, agents, strict=True)
        }


def _results(
    plan: _Plan, batches: list[list[_Job]], lanes: int, executor: Executor | None, *, here: bool
) -> Iterator[dict[int, Run]]:
    if here:
        yield from (plan.train(jobs, lanes) for jobs in batches)
        return
    with ExitStack() as stack:
        if executor is None:
            executor = stack.enter_context(open_executor(min(len(batches), os.cpu_count() or 1)))
        futures = [executor.submit(plan.train, jobs, lanes) for jobs in batches]
        try:
            for future in as_completed(futures):
                yield future.result()
        finally:
            for future in futures:
                future.cancel()


def _interval(samples: Any) -> tuple[Any, Any, Any]:
    """The mean over the first axis, and its 95% bootstrap interval."""
    count = len(samples)
    weights = np.random.default_rng(0).multinomial(count, [1 / count] * count, _RESAMPLES) / count
    low, high = np.quantile(weights @ samples, [0.025, 0.975], axis=0)
    return samples.mean(axis=0), low, high

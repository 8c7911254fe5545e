"""The QHD tutorial's experiments: its encoder, its two grids, and its four batch sizes."""

import itertools
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qfpga.golden.problem import Floats
from qfpga.host.agents.progress import progress_bar
from qfpga.host.agents.qhd.agent import QHD
from qfpga.host.agents.qhd.settings import PRESETS
from qfpga.host.problems.tasks import open_task
from qfpga.host.reports import plots
from qfpga.host.reports.files import png_bytes
from qfpga.spec.errors import QfpgaError
from qfpga.spec.qhd.formats import INPUT_FRACTION_BITS
from qfpga.synth.files import replace_files


@dataclass(frozen=True)
class Grid:
    """`reward` is what the last 50 episodes must average, and `shortest` the moves to the goal."""

    episodes: int
    reward: float
    shortest: int


GRIDS = {"grid4x4": Grid(500, 0.93, 6), "grid5x5": Grid(1000, 0.90, 8)}
BATCHES = (2, 4, 8, 16)
RESULTS = "tutorial.json"
PICTURES = ["similarity.png", *(f"{g}-{part}.png" for g in GRIDS for part in ("rewards", "policy"))]

_WINDOW = 50


@dataclass(frozen=True)
class Run:
    """`path` and `q` are the final model's: its greedy moves to the goal, and its values."""

    grid: str
    batch: int
    seed: int
    returns: Floats
    path: int
    q: Floats

    @property
    def reward(self) -> float:
        return float(self.returns[-_WINDOW:].mean())

    @property
    def passed(self) -> bool:
        return self.reward >= GRIDS[self.grid].reward and self.path == GRIDS[self.grid].shortest


def run_one(grid: str, batch: int, seed: int, backend: str) -> Run:
    settings: dict[str, Any] = {"episodes": GRIDS[grid].episodes, "batch": batch, "seed": seed}
    agent = QHD(grid, preset="tutorial", backend=backend, progress=False, **settings)
    agent.logs_notes = False
    agent.learn()
    path = round(agent.evaluate_final(1).mean_length)
    returns = np.array([episode["return"] for episode in agent.episodes])
    return Run(grid, batch, seed, returns, path, np.asarray(agent.final.table()))


def run_all(seeds: int, backend: str, executor: Executor) -> list[Run]:
    jobs = list(itertools.product(GRIDS, BATCHES, range(seeds), [backend]))
    runs = []
    with progress_bar(len(jobs), "tutorial", "runs") as bar:
        for run in executor.map(run_one, *zip(*jobs, strict=True)):
            runs.append(run)
            bar.update()
    return runs


def summary(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """A row for each grid and batch size."""
    return [
        {
            "grid": group[0].grid,
            "batch": group[0].batch,
            "seeds": len(group),
            "passed": sum(run.passed for run in group),
            "final_50_rewards": [round(run.reward, 4) for run in group],
            "greedy_paths": [run.path for run in group],
        }
        for group in _groups(runs)
    ]


def check_folder(folder: Path) -> None:
    """Refuse a folder in which the pictures would replace any but an earlier run's."""
    for name in PICTURES:
        if (folder / name).exists() and not (folder / RESULTS).exists():
            raise QfpgaError(f"{folder / name} is not the tutorial's and will not be replaced")
    folder.mkdir(parents=True, exist_ok=True)


def write_results(folder: Path, runs: Sequence[Run], backend: str) -> None:
    check_folder(folder)
    results = json.dumps({"backend": backend, "rows": summary(runs)}, indent=1)
    files = {RESULTS: f"{results}\n".encode()}
    files |= zip(PICTURES, map(png_bytes, _figures(runs)), strict=True)
    replace_files(folder, files)


def _groups(runs: Sequence[Run]) -> list[list[Run]]:
    return [list(group) for _, group in itertools.groupby(runs, lambda run: (run.grid, run.batch))]


def _figures(runs: Sequence[Run]) -> Iterator[Any]:
    yield _similarity()
    for grid in GRIDS:
        groups = [group for group in _groups(runs) if group[0].grid == grid]
        figure, plot = plots.axes(f"{grid}: mean and range over seeds (n = {len(groups[0])})")
        for group in groups:
            window = np.ones(_WINDOW) / _WINDOW
            rewards = np.array([np.convolve(run.returns, window, "valid") for run in group])
            episodes = np.arange(rewards.shape[1]) + _WINDOW
            (line,) = plot.plot(episodes, rewards.mean(axis=0), label=f"batch {group[0].batch}")
            edges = rewards.min(axis=0), rewards.max(axis=0)
            plot.fill_between(episodes, *edges, color=line.get_color(), alpha=0.15, linewidth=0)
        plot.set(xlabel="episode", ylabel=f"reward, over the last {_WINDOW} episodes")
        plot.grid(alpha=0.3)
        plot.legend()
        yield figure

        run, problem = groups[1][0], open_task(grid).problem
        assert problem is not None and problem.layout is not None
        title = f"{grid}: greedy policy, batch {run.batch}, seed {run.seed}"
        yield plots.policy_map(problem.layout, run.q, title)


def _similarity() -> Any:
    """Along the diagonal of the tutorial's unit square, beside the closed form."""
    encode = QHD("grid4x4", preset="tutorial", backend="golden").final.model.encode
    along = np.linspace(0, 1, 31)
    states = encode(np.rint(np.outer(2 * along - 1, [1, 1]) * 2**INPUT_FRACTION_BITS))
    figure, plot = plots.axes(f"Similarity of (0, 0) to (x, x), D = {PRESETS['tutorial']['dim']:,}")
    plot.plot(along, np.sinc(along) ** 2, label="sinc(x)², with exact phases")
    plot.plot(
        along, states @ states[0] / (states[0] @ states[0]), ".", label="the core, with 8 phases"
    )
    plot.set(xlabel="x", ylabel="similarity")
    plot.grid(alpha=0.3)
    plot.legend()
    return figure

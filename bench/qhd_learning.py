"""What QHD learns, over many seeds, and that the circuit learns the same."""

import hashlib
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from bench.markdown import table
from bench.store import Figures, Jobs
from qfpga.host.agents.qhd.agent import QHD
from qfpga.host.studies import tutorial

SEEDS = 10


class Control(NamedTuple):
    """`goal` is the return to reach, and `seeds` how many run on each backend."""

    problem: str
    settings: dict[str, Any]
    goal: int
    seeds: dict[str, int]


_ONE_SIMULATED = {"golden": SEEDS, "sim": 1}
CONTROL = {
    "cartpole": Control("CartPole-v1", {}, 475, dict.fromkeys(["golden", "sim", "float"], SEEDS)),
    "cartpole-long": Control("CartPole-v1", {"episodes": 3000}, 475, {"golden": 2}),
    "mountain-car": Control("MountainCar-v0", {"preset": "mountain-car"}, -110, _ONE_SIMULATED),
    "acrobot": Control("Acrobot-v1", {"preset": "acrobot"}, -100, _ONE_SIMULATED),
}
GRIDS = {f"{name}-batch{n}": (name, n) for name in tutorial.GRIDS for n in tutorial.BATCHES}


def control(name: str, seed: int, backend: str) -> dict[str, Any]:
    problem, settings, *_ = CONTROL[name]
    # This compiles the simulator, which is not timed.
    QHD(problem, backend=backend, progress=False, **settings).learn(0)
    started, processor = time.perf_counter(), time.process_time()
    agent = QHD(problem, seed=seed, backend=backend, progress=False, **settings).learn()
    report = agent.report()
    kept = ("mean_return", "final_mean_return", "updates", "episodes", "saturations")
    return {key: report[key] for key in kept} | {
        "model": _digest(agent.image["model"]),
        "seconds": round(time.perf_counter() - started, 1),
        "processor_seconds": round(time.process_time() - processor, 1),
    }


def grid(name: str, batch: int, seed: int, backend: str) -> dict[str, Any]:
    run = tutorial.run_one(name, batch, seed, backend)
    figures = {"final_50_reward": round(run.reward, 4), "greedy_path": run.path}
    return figures | {"passed": run.passed, "model": _digest(run.q)}


def _digest(array: Any) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:12]


def jobs(quick: bool) -> Jobs:
    """Each job by the name `experiment/seed/backend`."""
    found = {
        f"{name}/{seed}/{backend}": partial(control, name, seed, backend)
        for name, experiment in CONTROL.items()
        for backend, seeds in experiment.seeds.items()
        for seed in range(seeds)
    }
    found |= {
        f"{name}/{seed}/{backend}": partial(grid, *arguments, seed, backend)
        for name, arguments in GRIDS.items()
        for backend, seeds in _ONE_SIMULATED.items()
        for seed in range(seeds)
    }
    chosen = ["cartpole/0/golden", "grid4x4-batch2/0/golden"] if quick else found
    return {name: found[name] for name in chosen}


def _runs(figures: Figures, name: str, backend: str) -> dict[int, Any]:
    keys = {seed: f"{name}/{seed}/{backend}" for seed in range(SEEDS)}
    return {seed: figures[key] for seed, key in keys.items() if key in figures}


def _same_on_the_circuit(figures: Figures, name: str) -> str:
    golden, simulated = _runs(figures, name, "golden"), _runs(figures, name, "sim")
    same = [
        run["model"] == golden[seed]["model"] for seed, run in simulated.items() if seed in golden
    ]
    return f"{sum(same)} of {len(same)}" if same else "not run"


def _control_rows(figures: Figures) -> Iterator[list[object]]:
    for name, (problem, settings, goal, _) in CONTROL.items():
        flags = "".join(f" --{flag} {value}" for flag, value in settings.items())
        for backend in "golden", "float":
            if runs := list(_runs(figures, name, backend).values()):
                best, final = (
                    [run[key] for run in runs] for key in ("mean_return", "final_mean_return")
                )
                fixed = backend == "golden"
                yield [
                    f"`{problem}{flags}{'' if fixed else ' --backend float'}`",
                    goal,
                    f"{median(best):.1f} ({min(best):.1f})",
                    f"{sum(each >= goal for each in best)} of {len(runs)}",
                    f"{sum(each >= goal for each in final)} of {len(runs)}",
                    f"{median(run['updates'] for run in runs):,.0f}",
                    _same_on_the_circuit(figures, name) if fixed else "",
                ]


def _grid_rows(figures: Figures) -> Iterator[list[object]]:
    for name, (problem, batch) in GRIDS.items():
        if runs := list(_runs(figures, name, "golden").values()):
            rewards = [run["final_50_reward"] for run in runs]
            yield [
                problem,
                batch,
                f"{tutorial.GRIDS[problem].reward:.2f}",
                f"{min(rewards):.3f} to {max(rewards):.3f}",
                f"{sum(run['passed'] for run in runs)} of {len(runs)}",
                _same_on_the_circuit(figures, name),
            ]


def page(figures: Figures, folder: Path) -> str:
    same = "Same model on the circuit"
    controls = ["`qfpga train`", "Goal", "Median (worst)", "Best policy passes"]
    controls += ["Final policy passes", "Median updates", same]
    grids = ["Grid", "Batch", "Goal", "Final-50 reward", "Goal and shortest path", same]
    seconds = [run["processor_seconds"] for run in _runs(figures, "cartpole", "sim").values()]
    timing = (
        f"Once compiled, a CartPole run on the simulated circuit took {min(seconds):.0f} to "
        f"{max(seconds):.0f} s of processor time, its evaluations included."
        if seconds
        else ""
    )
    return f"""## QHD: learning

Seeds count from 0, and run on the golden model in the circuit's arithmetic. The last column counts
those that were run again on the simulated circuit. A return is the greedy policy's mean over 100
fresh episodes. {timing}

{table(controls, _control_rows(figures))}

The tutorial's experiments, at D = 2,000 (`qfpga tutorial`): the mean reward of the last 50 training
episodes, and whether the final model's greedy path is a shortest one.

{table(grids, _grid_rows(figures))}
"""

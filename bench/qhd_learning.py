"""What QHD learns, over many seeds, and that the circuit learns the same."""

import hashlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TransformAction

import qfpga
from bench import qhd_plants, qhd_safety
from bench.markdown import table
from bench.store import Figures, Jobs
from qfpga.host.agents.qhd.agent import QHD
from qfpga.host.studies import tutorial

SEEDS, LOG_STEPS = 10, 30_000
SCRATCH = Path("build/bench/qhd-log")


class Unseen(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A user's own class may be a real plant, so it gets no probe and no evaluation."""


def pendulum() -> gymnasium.Env[Any, Any]:
    torques = np.linspace(-2, 2, 5, dtype=np.float32)[:, None]
    return TransformAction(gymnasium.make("Pendulum-v1"), torques.__getitem__, spaces.Discrete(5))


class Control(NamedTuple):
    """`goal` is the return to reach, and `seeds` how many run on each backend."""

    title: str
    make: Callable[[], Any]
    goal: int
    seeds: dict[str, int]


def _named(problem: str, goal: int, **seeds: int) -> Control:
    return Control(f"`{problem}`", lambda: problem, goal, {"golden": SEEDS, "sim": 1} | seeds)


def _unseen(problem: str, goal: int) -> Control:
    title = f"`{problem}` as a real plant"
    return Control(title, lambda: Unseen(gymnasium.make(problem)), goal, {"golden": 3})


_ONE_SIMULATED = {"golden": SEEDS, "sim": 1}
CONTROL = {
    "cartpole": _named("CartPole-v1", 475, float=3),
    "mountain-car": _named("MountainCar-v0", -110),
    "acrobot": _named("Acrobot-v1", -100),
    "lander": _named("LunarLander-v3", 200),
    "pendulum": Control("`Pendulum-v1`, five torques", pendulum, -175, _ONE_SIMULATED),
    "cartpole-unseen": _unseen("CartPole-v1", 475),
    "mountain-car-unseen": _unseen("MountainCar-v0", -110),
    "lander-unseen": _unseen("LunarLander-v3", 200),
}
GRIDS = {f"{name}-batch{n}": (name, n) for name in tutorial.GRIDS for n in tutorial.BATCHES}


def control(name: str, seed: int, backend: str) -> dict[str, Any]:
    make = CONTROL[name].make
    # This compiles the model and the simulator, which is not timed.
    first = QHD(make(), backend=backend, progress=False)
    first.logs_notes = False
    first.learn(8)
    started = time.process_time()
    agent = QHD(make(), seed=seed, backend=backend, progress=False)
    agent.logs_notes = False
    report = agent.learn().report()
    seconds = time.process_time() - started
    kept = report.get("mean_return") or agent.evaluate(100).mean_return
    return {key: report[key] for key in ("steps", "saturations")} | {
        "mean_return": round(kept, 1),
        "final_mean_return": round(report.get("final_mean_return", kept), 1),
        "notes": report["notes"],
        "model": _digest(agent.image["model"]),
        "processor_seconds": round(seconds, 1),
    }


def from_a_log() -> list[float]:
    """The return that `LOG_STEPS` random steps of CartPole teach, by seed, in shuffled rows."""
    env, returns = gymnasium.make("CartPole-v1"), []
    for seed in range(3):
        rng, rows, (seen, _) = np.random.default_rng(seed), [], env.reset(seed=seed)
        for action in rng.integers(2, size=LOG_STEPS).tolist():
            reached, reward, terminated, truncated, _ = env.step(action)
            rows.append((seen, action, reward, reached, terminated))
            seen = env.reset()[0] if terminated or truncated else reached
        rng.shuffle(rows)
        names = "state", "action", "reward", "next_state", "terminated"
        log = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
        QHD(log, seed=seed, backend="golden", progress=False).learn().save(SCRATCH, evaluate=False)
        returns.append(round(qfpga.load(SCRATCH, "CartPole-v1").evaluate(50).mean_return, 1))
    return returns


def grid(name: str, batch: int, seed: int, backend: str) -> dict[str, Any]:
    run = tutorial.run_one(name, batch, seed, backend)
    figures = {"final_50_reward": round(run.reward, 4), "greedy_path": run.path}
    return figures | {"passed": run.passed, "model": _digest(run.q)}


def _digest(array: Any) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:12]


def jobs(quick: bool) -> Jobs:
    """Each job by the name `experiment/seed/backend`."""
    found: dict[str, Any] = {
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
    found |= {**qhd_plants.jobs(), **qhd_safety.jobs(), "log": from_a_log}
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
    for name, (title, _, goal, _) in CONTROL.items():
        for backend in "golden", "float":
            if runs := list(_runs(figures, name, backend).values()):
                best, final = (
                    [run[key] for run in runs] for key in ("mean_return", "final_mean_return")
                )
                seconds = [run["processor_seconds"] for run in runs]
                fixed = backend == "golden"
                yield [
                    title if fixed else f"{title} with `--backend float`",
                    goal,
                    f"{median(best):.1f} ({min(best):.1f})",
                    f"{sum(each >= goal for each in best)} of {len(runs)}",
                    f"{sum(each >= goal for each in final)} of {len(runs)}",
                    f"{median(run['steps'] for run in runs):,.0f}",
                    f"{median(seconds):.0f} ({max(seconds):.0f})",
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


def _dqn_rows(figures: Figures) -> Iterator[list[object]]:
    for name, control in CONTROL.items():
        if (dqn := figures.get(f"dqn/{name}")) and (
            runs := _runs(figures, name, "golden").values()
        ):
            cells = [
                f"{each:,.0f}"
                for key in ("steps", "processor_seconds")
                for each in (median(run[key] for run in runs), dqn[key])
            ]
            verdict = "passed" if dqn["passed"] else f"best {dqn['mean_return']:.0f}, no sure pass"
            yield [control.title, *cells, f"{verdict} (version {dqn['version']})"]


def page(figures: Figures, folder: Path) -> str:
    same = "Same model on the circuit"
    controls = ["Problem", "Goal", "Median (worst)", "Kept policy passes", "Final policy passes"]
    controls += ["Median steps", "Processor seconds (most)", same]
    rivals = ["Problem", "QHD's steps", "DQN's", "QHD's processor seconds", "DQN's", "DQN"]
    grids = ["Grid", "Batch", "Goal", "Final-50 reward", "Goal and shortest path", same]
    logged = ", ".join(f"{each:.0f}" for each in figures.get("log", ())) or "not measured"
    return f"""## QHD: learning

Every run has the default settings. Seeds count from 0, and run on the golden model in the circuit's
arithmetic; the last column counts those that were run again, whole, on the simulated circuit. A
return is the greedy policy's mean over 100 fresh episodes or more. Seconds include evaluations, and
leave out compiling. A run ends once it surely passes its environment's threshold, and its final
policy is then the kept one. A real plant is never evaluated, so it takes every step of the plan.

{table(controls, _control_rows(figures))}

From a shuffled log of {LOG_STEPS:,} random CartPole steps, the return by seed is {logged}.

Beside QHD's medians stands one run of Stable-Baselines3's DQN, on one thread, with its zoo's
settings and step limit, evaluated and ended in the same way (`python -m bench.dqn`).

{table(rivals, _dqn_rows(figures))}

{qhd_plants.section(figures)}
{qhd_safety.section(figures)}
The tutorial's experiments, at D = 2,000 (`qfpga tutorial`): the mean reward of the last 50 training
episodes, and whether the final model's greedy path is a shortest one.

{table(grids, _grid_rows(figures))}
"""

"""What the tabular agent learns with no flags, and how fast the host steps an environment."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete

from bench.markdown import table
from bench.store import Figures, Jobs
from qfpga import Problem, QLearning

SEEDS = 10
_LAKE = Path(__file__).parents[1] / "examples" / "lake.txt"


def _random_problem(scale: float) -> Problem:
    """60 states, 5 actions and 3 outcomes a pair, with rewards of about `scale` in size."""
    rng, shape = np.random.default_rng(60), (60, 5, 3)
    chance, target = rng.dirichlet(np.ones(3), shape[:2]), rng.integers(60, size=shape)
    rewards, ends = scale * rng.normal(size=shape), rng.random(shape) < 0.05
    return Problem.from_outcomes(chance, target, rewards, ends, 0, time_limit=500)


# Name: the problem and its options.
PROBLEMS: dict[str, tuple[Any, dict[str, Any]]] = {
    "grid4x4": ("grid4x4", {}),
    "grid5x5": ("grid5x5", {}),
    "FrozenLake 4x4": ("FrozenLake-v1", {"is_slippery": False}),
    "FrozenLake 8x8": ("FrozenLake8x8-v1", {"is_slippery": False}),
    "CliffWalking": ("CliffWalking-v1", {}),
    "Taxi": ("Taxi-v4", {}),
    "12x10 lake": (_LAKE, {}),
    "FrozenLake 4x4, slippery": ("FrozenLake-v1", {}),
    "FrozenLake 8x8, slippery": ("FrozenLake8x8-v1", {}),
    "CliffWalking, slippery": ("CliffWalkingSlippery-v1", {}),
    "Taxi, rainy": ("Taxi-v4", {"is_rainy": True}),
    "Blackjack": ("Blackjack-v1", {}),
    "random, rewards near 1": (_random_problem(1), {}),
    "random, rewards near 1,000": (_random_problem(1e3), {}),
    "random, rewards near 0.001": (_random_problem(1e-3), {}),
}


def learn(name: str, seed: int) -> dict[str, Any]:
    problem, env_args = PROBLEMS[name]
    QLearning(problem, env_args=env_args).learn(0)  # compiles the simulator, which is not timed
    started = time.process_time()
    agent = QLearning(problem, env_args=env_args, seed=seed, progress=False).learn()
    report = agent.report()
    kept = "policy_value optimal_value learned_value mean_return updates writes cycles saturations"
    figures = {key: report[key] for key in kept.split() if key in report}
    figures["settled_on_host"] = bool(report["settled_on_host"])
    figures["processor_seconds"] = round(time.process_time() - started, 1)
    if "optimal_value" not in report:
        figures["mean_return"] = agent.evaluate(100_000).mean_return
    return figures


def stepping(make: Callable[[], Any], steps: int = 100_000) -> dict[str, Any]:
    """Updates a second of processor time, beside Gymnasium's steps with random actions alone."""
    env = made = make()
    if isinstance(made, str):
        env = gymnasium.make(made)
    env.reset(seed=0)
    started = time.process_time()
    for _ in range(steps):
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
    alone = steps / (time.process_time() - started)
    agent = QLearning(made, progress=False).learn(0)
    started = time.process_time()
    agent.learn(steps)
    ours = steps / (time.process_time() - started)
    return {"gymnasium": round(alone), "qfpga": round(ours), "ratio": round(ours / alone, 2)}


def driving(steps: int = 100_000) -> dict[str, Any]:
    """The processor time of `agent.step` on the simulated circuit."""
    agent = QLearning(observation_space=Discrete(500), action_space=Discrete(6))
    agent.start(0)
    started = time.process_time()
    for step in range(steps):
        agent.step(step % 500, step % 7 - 3.0)
    return {"microseconds": round((time.process_time() - started) / steps * 1e6, 1)}


def _watched(name: str, **options: Any) -> Any:
    """An environment that keeps records, so it is stepped alone and not in copies."""
    return gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make(name, **options))


STEPPED: dict[str, Callable[[], Any]] = {
    "Blackjack": lambda: "Blackjack-v1",
    "fickle Taxi": lambda: gymnasium.make("Taxi-v4", fickle_passenger=True),
    "Blackjack, one copy": partial(_watched, "Blackjack-v1"),
    "fickle Taxi, one copy": partial(_watched, "Taxi-v4", fickle_passenger=True),
}


def jobs(quick: bool) -> Jobs:
    """Each job, by the name `problem/seed` or `stepping/environment`."""
    if quick:
        return {"Taxi/0": partial(learn, "Taxi", 0)}
    runs = {
        f"{name}/{seed}": partial(learn, name, seed)
        for seed in range(SEEDS)
        for name in PROBLEMS
        if seed < 3 or not name.startswith("random")
    }
    runs["driving"] = partial(driving)
    return runs | {f"stepping/{name}": partial(stepping, make) for name, make in STEPPED.items()}


def page(figures: Figures, folder: Path) -> str:
    learned = [
        _row(name, runs)
        for name in PROBLEMS
        if (runs := [figures[key] for seed in range(SEEDS) if (key := f"{name}/{seed}") in figures])
    ]
    stepped = [
        (name, f"{found['gymnasium']:,}", f"{found['qfpga']:,}", f"{found['ratio']:.2f}")
        for name in STEPPED
        if (found := figures.get(f"stepping/{name}"))
    ]
    parts = [_LEARNING, table(_LEARNING_COLUMNS, learned)]
    if stepped:
        parts += [_STEPPING, table(_STEPPING_COLUMNS, stepped)]
    if found := figures.get("driving"):
        parts.append(f"A call of `agent.step` takes {found['microseconds']:g} microseconds.")
    return "\n\n".join(parts)


def _row(name: str, runs: list[Figures]) -> list[str]:
    judged = ["", "", "", "", ""]
    if (best := runs[0].get("optimal_value")) is not None:
        short = [(best - run["policy_value"]) / abs(best) for run in runs]
        judged = [
            f"{best:.4g}",
            f"{sum(gap < 1e-8 for gap in short)}/{len(runs)}",
            f"{sum(gap <= 0.02 for gap in short)}/{len(runs)}",
            f"{max(0, *short):.2%}",
            f"{max(abs(run['learned_value'] / best - 1) for run in runs):.2%}",
        ]
    return [
        name,
        *judged,
        f"{sum(run['settled_on_host'] for run in runs)}/{len(runs)}",
        f"{min(run['mean_return'] for run in runs):.4g}",
        f"{statistics.median(run['updates'] for run in runs):,.0f}",
        str(sum(run["saturations"] for run in runs)),
        f"{max(run['processor_seconds'] for run in runs):.1f}",
    ]


_LEARNING = """## What the tabular core learns with no flags

Each seed, from 0 up, is a whole `qfpga train` on the simulated circuit. The policy's value and
the optimum are exact, from the problem's own starts at gamma 0.99. The value error is that of the
table's own start value. Blackjack has no table, and is played for 100,000 episodes. The lake is
`examples/lake.txt`. The random problem has 60 states, 5 actions and 3 outcomes a pair, and differs
between its rows only in the scale of its rewards. Where the host
[settled](training.md#change-how-it-learns) the table, the figures are not the core's alone. Seconds
are processor time, once compiled."""
_LEARNING_COLUMNS = (
    "Problem",
    "Optimum",
    "Optimal",
    "Within 2%",
    "Worst shortfall",
    "Worst value error",
    "Settled by the host",
    "Worst mean return",
    "Median updates",
    "Saturations",
    "Most seconds",
)
_STEPPING = """### Environments that the host steps

Over 100,000 steps, in processor time: Gymnasium alone with random actions, and training on the
simulated circuit, the curve's evaluations included. By default 16 copies share each trip to the
core."""
_STEPPING_COLUMNS = ("Environment", "Gymnasium, steps a second", "Updates a second", "Ratio")

"""Tuned C on the workloads in which nearly every update writes."""

from functools import partial

import numpy as np

from bench.cpu import Learner, Table, compiled, timed
from bench.rates import WALK_UPDATES
from bench.store import Figures, Jobs
from qfpga.golden.problem import Problem
from qfpga.golden.tabular.environment import environment_image
from qfpga.golden.tabular.floating import FloatTabularModel
from qfpga.host.studies import one_plant
from qfpga.host.studies.throughput import NOISY_SETTINGS, SLIP, TABULAR_UPDATES, benchmark_grid
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_word
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import TabularConfig

ALPHA, GAMMA, EPSILON = (NOISY_SETTINGS[name] for name in ("alpha", "gamma", "epsilon"))
_CONFIG = TabularConfig()
_CHECKED_UPDATES = 20_000

METHOD = """\
- **Noisy**: the noisy chip's slippery grid and settings, in float32, with no branch on a value. At
  a constant alpha the table never settles, so the error is that of the states' mean value.
- **Replay**: the recorded random walk. The error is from the float model's table, as a share of its
  largest value.
"""


def jobs(quick: bool) -> Jobs:
    return {
        "noisy C, 8 walkers": partial(measure_noisy, 8, quick),
        "noisy C, 16 walkers": partial(measure_noisy, 16, quick),
        "replay C": partial(measure_replay, quick),
    }


def noisy_c(problem: Problem, walkers: int) -> Learner:
    sizes = {"states": problem.states, "actions": problem.actions, "outcomes": problem.outcomes}
    run = compiled("noisy", **{k.upper(): n for k, n in sizes.items()}, WALKERS=walkers, REPLAY=0)
    config = TabularConfig(states=problem.states, outcomes=problem.outcomes)
    image = environment_image(config, problem, scale=1, seed=0) | {"threshold_0": 0}
    thresholds = np.zeros(problem.reward.shape, np.uint16)
    for k in range(problem.outcomes):
        thresholds[..., k] = image[f"threshold_{k}"]
    reached = np.where(problem.terminated, problem.states, problem.next_state)
    starts = np.flatnonzero(problem.live).astype(np.uint32)
    tables = thresholds, reached.astype(np.uint16, "C"), problem.reward.astype(np.float32, "C")

    def learn(updates: int) -> Table:
        q = np.zeros((problem.states, problem.actions), np.float32)
        run(q, *tables, starts, len(starts), problem.time_limit, ALPHA, GAMMA, EPSILON, updates)
        return q

    return learn


def value_error(q: Table, problem: Problem) -> float:
    return float(abs((q.max(axis=1) - problem.optimal_q(GAMMA).max(axis=1))[problem.live].mean()))


def measure_noisy(walkers: int, quick: bool) -> Figures:
    _, problem = benchmark_grid(_CONFIG.states, _CONFIG.actions, SLIP)
    figures, q = timed(noisy_c(problem, walkers), TABULAR_UPDATES, quick=quick, source="noisy")
    return figures | _checked(value_error(q, problem), 0.05)


def replay_c(beats: np.ndarray) -> Learner:
    run = compiled("noisy", STATES=_CONFIG.states, ACTIONS=4, OUTCOMES=1, WALKERS=1, REPLAY=1)
    pairs = (beats["state"] * _CONFIG.actions + beats["action"]).astype(np.uint16)
    log = pairs, beats["observation"].copy(), beats["reward"].astype(np.float32)

    def learn(updates: int) -> Table:
        q = np.zeros((_CONFIG.states, _CONFIG.actions), np.float32)
        run(q, *log, one_plant.ALPHA, one_plant.GAMMA, updates)
        return q

    return learn


def replay_error(beats: np.ndarray) -> float:
    rates = {"alpha": rate_word(one_plant.ALPHA), "gamma": rate_word(one_plant.GAMMA)}
    model = FloatTabularModel(_CONFIG, rates | {"source": Source.RECORDED})
    model.feed(beats.tobytes())
    q = model.tables["q"]
    return float(abs(replay_c(beats)(len(beats)) - q).max() / abs(q).max())


def measure_replay(quick: bool) -> Figures:
    beats = one_plant.random_walk(_CONFIG, WALK_UPDATES)
    figures, _ = timed(replay_c(beats), len(beats), quick=quick, source="noisy")
    return figures | _checked(replay_error(beats[:_CHECKED_UPDATES]), 1e-5)


def _checked(error: float, tolerance: float) -> Figures:
    if not error <= tolerance:
        raise QfpgaError(f"a CPU baseline did not learn: it is off by {error:.2g}")
    return {"error": float(f"{error:.2g}")}

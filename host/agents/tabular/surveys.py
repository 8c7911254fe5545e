"""What is known of a problem before learning starts: from its tables, its log or a few steps."""

import math
from dataclasses import dataclass

import numpy as np

from qfpga.golden.problem import Problem
from qfpga.host.agents.live import Sample
from qfpga.host.agents.state import small_reward
from qfpga.host.agents.tabular.averages import Solution
from qfpga.host.agents.tabular.number_format import WIDEST, guessed_reach, value_reach
from qfpga.host.agents.tabular.settings import TabularSettings
from qfpga.host.problems.logs import Log
from qfpga.host.problems.observations import Numbering

_LONGEST_HORIZON = 8.0
_MOST_PASSES = 5_000


@dataclass(frozen=True, kw_only=True)
class Survey:
    """
    Attributes:
        pairs: How many pairs of a state and an action there are to learn.
        budget: The updates that suit it.
        deterministic: Whether each pair has one outcome; None if a few steps show no other.
        reach: The size of value that the table must hold.
        small_reward: The size of reward that must not round away; 0 if none was seen.
        detail: The resolution that is enough to learn well.
        horizon: The steps over which a value gathers its rewards, counting no more than 8.
        low_start: A value that no true one is below, for the `increase` filter.
        solution: The true values, where they are known.
    """

    pairs: int
    budget: int
    deterministic: bool | None
    reach: float
    largest_reward: float
    small_reward: float
    detail: float = 0.0
    horizon: float = _LONGEST_HORIZON
    low_start: float
    solution: Solution | None = None


def survey_tables(problem: Problem, solution: Solution, settings: TabularSettings) -> Survey:
    best, rewards = solution.q[problem.live], problem.reward[problem.live]
    small, reach = small_reward(rewards), value_reach(problem, settings.gamma, sarsa=settings.sarsa)
    if problem.deterministic:
        # Enough to tell the best action from the others, wherever floats can.
        gaps = best.max(axis=1, keepdims=True) - best
        detail = min(small / 256, small_reward(gaps[gaps > 1e-9 * reach]) / 16 or np.inf)
    else:
        # The smallest learning rate loses errors of up to a thousand last places.
        detail = min(small, abs(float(problem.start @ solution.values)) or np.inf) / 8192
    return Survey(
        pairs=best.size,
        budget=max(min(max(25_000 * best.size, 4_000_000), 15_000_000), 2_500 * best.size),
        deterministic=problem.deterministic,
        reach=reach,
        largest_reward=float(abs(rewards).max()),
        small_reward=small,
        detail=detail if small else np.inf,
        low_start=min(float(best.min()), 0.0),
        solution=solution,
    )


def survey_log(log: Log, solution: Solution, settings: TabularSettings) -> Survey:
    deterministic, largest = log.deterministic(), float(abs(log.reward).max())
    # Passes alone settle a deterministic log. With chance in it they only come near its averages.
    enough = 2_000_000 if deterministic or not settings.settle else 100_000
    passes = settings.passes or min(math.ceil(enough / len(log)), _MOST_PASSES)
    reach = (
        solution.reach if solution.converged else guessed_reach(largest, 1, settings.bits or WIDEST)
    )
    return Survey(
        pairs=int(solution.known.sum()),
        budget=len(log) * passes,
        deterministic=deterministic,
        reach=max(reach, largest) * (1 if deterministic else 2),
        largest_reward=largest,
        small_reward=small_reward(log.reward),
        low_start=float(solution.q[solution.known].min(initial=0)),
        solution=solution,
    )


def survey_steps(
    sample: Sample, rows: Numbering, actions: int, settings: TabularSettings
) -> Survey:
    outcomes: dict[tuple[int, int], set[tuple[int, float]]] = {}
    states = [rows.index(step[0]) for step in sample.steps]
    for at, (_, reward, first, ended, _, _) in enumerate(sample.steps):
        if not first:
            pair = states[at - sample.walkers], sample.actions[at]
            outcomes.setdefault(pair, set()).add((-1 if ended else states[at], reward))
    gamma, rewards, pairs = settings.gamma, sample.rewards, rows.count * actions
    largest, length = float(abs(rewards).max(initial=0)), sample.episode_length
    budget = min(max(200 * pairs, 400_000), 1_000_000)
    if settings.episodes is not None and length is not None:
        budget = min(budget, math.ceil(settings.episodes * length))
    return Survey(
        pairs=pairs,
        budget=budget,
        deterministic=False if any(len(seen) > 1 for seen in outcomes.values()) else None,
        reach=guessed_reach(largest, gamma, settings.bits or WIDEST),
        largest_reward=largest,
        small_reward=small_reward(rewards),
        horizon=min(length or math.inf, _LONGEST_HORIZON),
        low_start=float(rewards.min(initial=0)) * (1 / (1 - gamma) if gamma < 1 else rows.count),
    )

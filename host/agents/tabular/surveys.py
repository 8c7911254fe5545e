"""What is known of a problem before learning starts: from its tables, its log or a few steps."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from qfpga.golden.problem import Problem
from qfpga.host.agents.live import Sample
from qfpga.host.agents.state import small_reward
from qfpga.host.agents.tabular.averages import Averages, Solution
from qfpga.host.agents.tabular.number_format import WIDEST, guessed_reach, value_reach
from qfpga.host.agents.tabular.settings import TabularSettings
from qfpga.host.agents.tabular.sources import why_stepped
from qfpga.host.problems.logs import Log
from qfpga.host.problems.observations import Numbering
from qfpga.host.problems.tasks import Task
from qfpga.spec.errors import QfpgaError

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
        log, averages: A log in the table's numberings, and its averages over any earlier logs'.
        is_blind: Whether nothing at all has been seen of the problem.
        sparse: Whether nine in ten of the steps seen had no reward.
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
    log: Log | None = None
    averages: Averages | None = None
    is_blind: bool = False
    sparse: bool = False


def survey(
    task: Task,
    settings: TabularSettings,
    rows: Numbering,
    columns: Numbering,
    sample: Sample,
    earlier: Averages | None = None,
) -> Survey:
    """What is known of a task. `earlier` is what an agent had before a new log."""
    if task.log is not None:
        if settings.sarsa and task.log.next_action is None:
            raise QfpgaError(
                f"SARSA needs the action taken next, and {task.name} has no "
                "next_action column; add one, or use --rule q-learning"
            )
        log, shape = task.log.renumbered(rows, columns), (rows.count, columns.count)
        new = Averages.of_steps(
            shape, log.state, log.action, log.reward, log.next_state, log.terminated
        )
        return _of_log(log, earlier.pooled(new, replacing=True) if earlier else new, settings)
    steps = _of_steps(sample, rows, columns.count, settings)
    if task.problem is None or settings.action_mask:
        return steps
    tables = _of_tables(task.problem, settings)
    if why_stepped(task, settings):
        return dataclasses.replace(tables, budget=steps.budget, horizon=steps.horizon, detail=0.0)
    return tables


def _of_tables(problem: Problem, settings: TabularSettings) -> Survey:
    solution = Solution(Averages.of_problem(problem), settings.gamma)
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


def _of_log(log: Log, averages: Averages, settings: TabularSettings) -> Survey:
    solution = Solution(averages, settings.gamma)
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
        log=log,
        averages=averages,
    )


def _of_steps(sample: Sample, rows: Numbering, actions: int, settings: TabularSettings) -> Survey:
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
        # Random episodes may wander far longer than learned ones will.
        budget = min(budget, math.ceil(settings.episodes * min(length, max(2 * rows.count, 50))))
    return Survey(
        pairs=pairs,
        budget=budget,
        deterministic=False if any(len(seen) > 1 for seen in outcomes.values()) else None,
        reach=guessed_reach(largest, gamma, settings.bits or WIDEST),
        largest_reward=largest,
        small_reward=small_reward(rewards),
        sparse=bool(10 * np.count_nonzero(rewards) < len(rewards)),
        is_blind=not sample.steps,
        horizon=min(length or math.inf, _LONGEST_HORIZON),
        low_start=float(rewards.min(initial=0)) * (1 / (1 - gamma) if gamma < 1 else rows.count),
    )

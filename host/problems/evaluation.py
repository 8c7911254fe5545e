"""A policy's undiscounted return on fresh episodes, in bounded time whatever the policy does."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from qfpga.golden.problem import Integers, Problem
from qfpga.host.problems.walkers import Walkers
from qfpga.spec.errors import QfpgaError

STEP_LIMIT = 10_000
"""Where an episode is cut if the problem has no time limit of its own."""

Policy = Callable[[list[Any], list[Any]], Sequence[int]]
"""From each walker's observation, and its action mask or None, to each walker's action."""


@dataclass(frozen=True)
class Evaluation:
    """Returns of the greedy policy from the problem's own starts.

    Attributes:
        cut_episodes: Those that were still going at `STEP_LIMIT`, and count as they stood then.
    """

    mean_return: float
    std_return: float
    episodes: int
    mean_length: float
    cut_episodes: int

    @classmethod
    def of(cls, returns: Sequence[float] | Any, steps: int, cut: int) -> Self:
        if not np.isfinite(returns).all():
            raise QfpgaError("the environment gave a reward that is not a finite number")
        episodes = len(returns)
        return cls(float(np.mean(returns)), float(np.std(returns)), episodes, steps / episodes, cut)

    @property
    def standard_error(self) -> float:
        return self.std_return / math.sqrt(self.episodes)


def private_seed(*entropy: int) -> int:
    """A seed for episodes that no report's evaluation plays."""
    return int(np.random.SeedSequence(entropy).generate_state(1)[0]) + 2**32


def play(policy: Policy, walkers: Walkers, episodes: int, seed: int, steps: int = 0) -> Evaluation:
    """Play `episodes` episodes, and then more until about `steps` steps have been taken.

    Each walker has a fixed share, since taking the first episodes to end would favour short
    ones. A walker whose episode is cut plays no more, so an endless policy costs one cut each.
    """
    count = walkers.count
    limit = walkers.time_limit or STEP_LIMIT
    owed = [len(range(walker, episodes, count)) for walker in range(count)]
    playing = [walker for walker in range(count) if owed[walker] or steps]
    totals, lengths = [0.0] * count, [0] * count
    returns: list[float] = []
    taken = cut = 0
    beats = walkers.reset(seed)
    while playing:
        beats = walkers.step(policy([beat[0] for beat in beats], [beat[5] for beat in beats]))
        for walker in playing.copy():
            _, reward, first, terminated, truncated, _ = beats[walker]
            if first:
                continue
            totals[walker] += float(reward)
            lengths[walker] += 1
            ended = terminated or truncated
            if ended or lengths[walker] >= limit:
                returns.append(totals[walker])
                taken += lengths[walker]
                totals[walker], lengths[walker] = 0.0, 0
                owed[walker] -= 1
                cut += not ended
                if not ended or (owed[walker] <= 0 and taken >= steps):
                    playing.remove(walker)
    return Evaluation.of(returns, taken, cut)


def play_tables(policy: Integers, problem: Problem, episodes: int, seed: int) -> Evaluation:
    """Play all the episodes at once on a problem's tables; `policy` is an action a state."""
    rng = np.random.default_rng(seed)
    chosen = np.arange(problem.states), policy
    edges = problem.probability[chosen].cumsum(axis=1)[:, :-1]
    target, reward = problem.next_state[chosen], problem.reward[chosen]
    ends = problem.terminated[chosen]
    states = rng.choice(problem.states, episodes, p=problem.start)
    playing, returns, taken = np.arange(episodes), np.zeros(episodes), 0
    for _ in range(problem.time_limit or STEP_LIMIT):
        outcome = states, (rng.random((len(states), 1)) >= edges[states]).sum(axis=1)
        returns[playing] += reward[outcome]
        taken += len(playing)
        going = ~ends[outcome]
        playing, states = playing[going], target[outcome][going]
        if not len(playing):
            break
    return Evaluation.of(returns, taken, 0 if problem.time_limit else len(playing))

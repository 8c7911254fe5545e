"""A policy's undiscounted return on fresh episodes, in bounded time whatever the policy does."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qfpga.golden.problem import Floats, Integers, Problem
from qfpga.host.problems.walkers import Walkers
from qfpga.spec.errors import QfpgaError

STEP_LIMIT = 10_000
"""Where an episode is cut if the problem has no time limit of its own."""

LONGEST_TIME_LIMIT = 100_000
"""A longer time limit is taken to mean none."""

MAX_EPISODES = 1_000_000

Policy = Callable[[list[Any], list[Any]], Sequence[int]]
"""From each walker's observation, and its action mask or None, to each walker's action index."""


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
        episodes = len(returns)
        return cls(float(np.mean(returns)), float(np.std(returns)), episodes, steps / episodes, cut)

    @property
    def standard_error(self) -> float:
        return self.std_return / math.sqrt(self.episodes)


def private_seed(*entropy: int) -> int:
    """A seed for episodes that no report's evaluation plays."""
    return int(np.random.SeedSequence(entropy).generate_state(1)[0]) | 2**31


def episode_limit(time_limit: int | None) -> int:
    """The steps after which evaluation ends an episode."""
    return time_limit if time_limit and time_limit <= LONGEST_TIME_LIMIT else STEP_LIMIT


def check_episodes(episodes: int) -> int:
    if not (isinstance(episodes, Real) and 1 <= episodes <= MAX_EPISODES and episodes % 1 == 0):
        raise QfpgaError(
            f"episodes must be a whole number from 1 to {MAX_EPISODES:,}, not {episodes!r}"
        )
    return int(episodes)


def random_policy(actions: int, seed: int, masked: bool = False) -> Policy:
    """Any of so many `actions`, each as likely; if `masked`, any that the mask allows."""
    draw = random.Random(int(seed)).random

    def choose(mask: Any) -> int:
        allowed: Any = np.flatnonzero(mask) if masked and np.any(mask) else range(actions)
        return int(allowed[int(draw() * len(allowed))])

    return lambda _, masks: list(map(choose, masks))


def play(policy: Policy, walkers: Walkers, episodes: int, seed: int, steps: int = 0) -> Evaluation:
    """Play `episodes` episodes, and then more until about `steps` steps have been taken.

    Each walker has a fixed share, since taking the first episodes to end would favour short
    ones. A walker whose episode is cut plays no more, so an endless policy costs one cut each.
    """
    episodes, count = check_episodes(episodes), walkers.count
    limit = episode_limit(walkers.time_limit)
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
            totals[walker] += reward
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


def play_tables(
    policy: Integers | Floats, problem: Problem, episodes: int, seed: int
) -> Evaluation:
    """Play all the episodes at once on a problem's tables.

    `policy` is an action for each state, or each action's probability, states x actions.
    """
    rng = np.random.default_rng(seed % 2**64)
    policy = np.asarray(policy, None if np.ndim(policy) == 1 else float)
    states: NDArray[Any] = rng.choice(problem.states, check_episodes(episodes), p=problem.start)
    episode: NDArray[Any] = np.arange(len(states))
    if problem.deterministic and policy.ndim == 1:  # episodes from one start are all alike
        states, episode = np.unique(states, return_inverse=True)
    choose: Any = policy.__getitem__ if policy.ndim == 1 else _sampler(policy, rng)
    happen = _sampler(problem.probability.reshape(-1, problem.outcomes), rng)
    target, reward = problem.next_state.ravel(), problem.reward.ravel()
    goes_on = ~problem.terminated.ravel()
    playing, limit = np.arange(len(states)), episode_limit(problem.time_limit)
    returns, lengths = np.zeros(len(states)), np.full(len(states), limit)
    cut = np.full(len(states), limit != problem.time_limit)
    for step in range(1, limit + 1):
        pairs = states * problem.actions + choose(states)
        outcome = pairs * problem.outcomes + happen(pairs)
        returns[playing] += reward[outcome]
        states, going = target[outcome], goes_on[outcome]
        if not going.all():
            lengths[playing[~going]], cut[playing[~going]] = step, False
            playing, states = playing[going], states[going]
            if not len(playing):
                break
    return Evaluation.of(returns[episode], int(lengths[episode].sum()), int(cut[episode].sum()))


def _sampler(chances: NDArray[Any], rng: np.random.Generator) -> Callable[[Integers], Any]:
    """A function from rows of `chances` to a column drawn for each."""
    edges = (chances.cumsum(axis=1) / chances.sum(axis=1, keepdims=True)).T[:-1].copy()

    def draw(rows: Integers) -> Any:
        luck = rng.random(len(rows)) if len(edges) else 0
        return sum(luck >= column[rows] for column in edges)

    return draw

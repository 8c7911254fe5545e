"""Whether an environment's own `step` and `reset` do what its table `P` says.

The walk is steered, by the table, to the pairs that it has tried least. Anything that the table
does not list refutes it at once; chances are tested at the end.
"""

import math
import random
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.golden.problem import Floats, Integers, Problem
from qfpga.golden.tally import tally
from qfpga.host.problems.gym_parts import Env
from qfpga.host.problems.observations import Numbering
from qfpga.host.problems.walkers import Copies

_RESETS = 4_000
_FREE_STEPS = 5_000  # with episodes left to run, so that a time limit shows
_SHARED_STEPS = 40_000  # shared evenly among the pairs, if that gives each more than the least
_MOST_STEPS = 500_000
_LEAST_VISITS = 10, 60  # to a pair with one outcome, and to one with several
_MOST_VISITS = 5_000
_RARE = 0.01  # what lies only behind a smaller chance need not be reached
_FALSE_ALARM = 1e-6
_LEAST_TRIED, _RANDOM, _STUCK = -1, -2, -3  # a walk that is stuck takes one step, and starts again


class NoTables(Exception):
    """The environment has to be stepped; the message says why."""


def confirmed(problem: Problem, core: Env) -> Problem:
    """`problem` with the starts and the time limit that the unwrapped environment shows."""
    walk = _Walk(problem, core)
    problem = replace(problem, start=_starts(walk, core))
    common = replace(problem, terminated=problem.terminated | (problem.probability < _RARE))
    least = np.where(problem.probability[..., 0] < 1, *_LEAST_VISITS[::-1]) * common.live[:, None]
    if 2 * least.sum() > _MOST_STEPS:
        raise NoTables("its table P is too large to check against its step")
    walk.take(_FREE_STEPS, [_RANDOM] * problem.states)
    share = min(_SHARED_STEPS // int(np.count_nonzero(least)), _MOST_VISITS)
    walk.visit(share * (least > 0), _SHARED_STEPS)
    _test_chances(walk.counts, problem.probability)
    if not walk.visit(least, min(_MOST_STEPS, _SHARED_STEPS + 30 * int(least.sum()))):
        raise NoTables("some states of its table P were too seldom reached to check its step")
    _test_chances(walk.counts, problem.probability)
    if len(walk.cuts) > 1 or any(cut <= walk.longest for cut in walk.cuts):
        raise NoTables("it truncates episodes other than at a fixed time limit")
    return replace(problem, time_limit=min(walk.cuts, default=problem.time_limit))


class _Walk:
    """Steps the environment, and counts the outcomes.

    Attributes:
        cuts: The lengths at which it truncated episodes.
        longest: The greatest length at which it let one go on.
    """

    def __init__(self, problem: Problem, core: Env) -> None:
        self.problem, self.cuts, self.longest = problem, set[int](), 0
        self.counts = np.zeros(problem.probability.shape, np.int64)
        numbering = Numbering.of_space(core.observation_space)
        assert numbering is not None
        self._core, self._index, self._walkers = core, numbering.index, Copies([core])
        self._state, self._length = self._index(self._walkers.reset(0)[0][0]), 0
        self._visits = [[0] * problem.actions for _ in range(problem.states)]
        self._luck = random.Random(0).randrange
        self._outcomes: dict[tuple[Any, ...], int] = {}

    def restart(self) -> int:
        self._state, self._length = self._index(self._core.reset()[0]), 0
        return self._state

    def visit(self, wanted: Integers, steps: int) -> bool:
        """Try each pair as often as `wanted`, within about so many steps; whether that was done."""
        problem, stretch = self.problem, max(500, wanted.size // 4)
        for _ in range(0, steps, stretch):
            needy = (self.counts.sum(axis=2) < wanted).any(axis=1)
            if not needy.any():
                return True
            arrives = needy[problem.next_state] & ~problem.terminated
            errand = replace(problem, reward=arrives * 1.0, terminated=problem.terminated | arrives)
            nearness = errand.optimal_q(0.9)
            route = np.where(nearness.any(axis=1), nearness.argmax(axis=1), _STUCK)
            self.take(stretch, np.where(needy, _LEAST_TRIED, route).tolist())
        return False

    def take(self, steps: int, route: list[int]) -> None:
        """`route` has each state's action, or a rule for choosing it."""
        limit, taken = self.problem.time_limit, []
        for _ in range(steps):
            state, visits = self._state, self._visits[self._state]
            if (action := route[state]) < 0:
                action = self._luck(len(visits)) if action == _RANDOM else visits.index(min(visits))
            visits[action] += 1
            seen, reward, _, terminated, truncated, _ = self._walkers.step([action])[0]
            self._state, self._length = self._index(seen), self._length + 1
            event = state, action, self._state, reward, terminated
            if event not in self._outcomes:
                self._outcomes[event] = self._listed(*event)
            taken.append(self._outcomes[event])
            if truncated and not terminated:
                self.cuts.add(self._length)
            elif not terminated:
                self.longest = max(self.longest, self._length)
            if terminated or truncated:
                self._state, self._length = self._index(self._walkers.step([0])[0][0]), 0
            elif self._length == limit or route[state] == _STUCK:
                self.restart()
        np.add.at(self.counts.reshape(-1), taken, 1)

    def _listed(self, state: int, action: int, reached: int, reward: float, ends: bool) -> int:
        """The outcome's place in the flattened tables."""
        problem, pair = self.problem, (state, action)
        alike = (problem.next_state[pair] == reached) & (problem.terminated[pair] == ends)
        gap = np.where(alike, abs(problem.reward[pair] - reward), np.inf)
        if gap.min() > 1e-6 * abs(reward):
            raise NoTables("its step does things that its table P does not list")
        return int(np.ravel_multi_index((*pair, gap.argmin()), self.counts.shape))


def _starts(walk: _Walk, core: Env) -> Floats:
    """The declared start distribution if resets keep to it, or else the one that they show."""
    counts = tally([walk.restart() for _ in range(_RESETS)], minlength=walk.problem.states)
    try:
        declared = np.asarray(getattr(core, "initial_state_distrib", ()), float)
    except (TypeError, ValueError):
        declared = np.zeros(0)
    if declared.shape == counts.shape and declared.min() >= 0 and declared[counts > 0].all():
        declared = declared / declared.sum()
        if not _unlikely(counts[None], declared[None]):
            return declared
    if (counts == 1).sum() > _RESETS // 100:
        # Many starts seen only once mean that as many again were never seen (Good-Turing).
        raise NoTables("it has many start states, and no initial_state_distrib that lists them")
    return counts / counts.sum()


def _test_chances(counts: Integers, chances: Floats) -> None:
    """Each pair alone, and then together those with the same chances, where a small slip shows."""
    counts, chances = np.concatenate(counts), np.concatenate(chances)
    kinds, kind = np.unique(chances.round(12), axis=0, return_inverse=True)
    pooled = np.zeros(kinds.shape, np.int64)
    np.add.at(pooled, kind.ravel(), counts)
    if _unlikely(counts, chances) or _unlikely(pooled, kinds):
        raise NoTables("its step does not keep to the chances in its table P")


def _unlikely(counts: NDArray[Any], chances: Floats) -> bool:
    """Whether rows of `counts` are too far from their `chances` to have been drawn by them."""
    trials = counts.sum(axis=1, keepdims=True)
    expected, surprise = trials * chances, -math.log(_FALSE_ALARM)

    def divergence(found: Any, due: Any) -> Any:
        return found * np.log(np.maximum(found, 1) / np.maximum(due, 1e-300))

    # Chernoff's bound on each count, however small, shared among the counts and the moments at
    # which the walk might have stopped.
    each = divergence(counts, expected) + divergence(trials - counts, trials - expected)
    if (each > surprise + np.log(2 * counts.size * np.maximum(trials, 1))).any():
        return True
    # Pearson's sum finds many small errors. Its tail is bounded as by Laurent and Massart.
    large = (expected >= 5) & (chances < 1)
    total = ((counts - expected)[large] ** 2 / expected[large]).sum()
    freedom = (1 - chances[large]).sum()
    return bool(total > freedom + 2 * math.sqrt(2 * freedom * surprise) + 4 * surprise)

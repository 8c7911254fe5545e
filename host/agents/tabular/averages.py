"""Experience reduced to its averages, and the best values that those support."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from qfpga.golden.problem import MAX_HORIZON, Flags, Floats, Integers, Problem
from qfpga.golden.tally import tally

_SETTLED = 1e-10
_LEAP_EVERY = 32


@dataclass(frozen=True, eq=False)
class Averages:
    """A pair is a state and an action, numbered `state * actions + action`.

    Attributes:
        visits, rewards: Each pair's weight and weighted sum of rewards, states x actions.
        pair, reached, weight: The distinct outcomes that did not end an episode.
        starts: Each state's weight as a start; all 0 if every state matters on its own.
    """

    visits: Floats
    rewards: Floats
    pair: Integers
    reached: Integers
    weight: Floats
    starts: Floats

    @classmethod
    def of_steps(
        cls,
        shape: tuple[int, ...],
        state: Any,
        action: Any,
        reward: Any,
        reached: Any,
        terminated: Any,
        *,
        weight: Any = 1.0,
        starts: Floats | None = None,
    ) -> Self:
        pair = np.asarray(state, np.int64) * shape[1] + action
        weight, going = np.broadcast_to(weight, pair.shape), ~np.asarray(terminated, bool)
        visits, rewards = (
            tally(pair, each, math.prod(shape)).reshape(shape).astype(float)
            for each in (weight, weight * reward)
        )
        outcomes = _merged(shape[0], pair[going], reached[going], weight[going])
        return cls(visits, rewards, *outcomes, np.zeros(shape[0]) if starts is None else starts)

    @classmethod
    def of_problem(cls, problem: Problem) -> Self:
        where = np.nonzero((problem.probability > 0) & problem.live[:, None, None])
        facts = (table[where] for table in (problem.reward, problem.next_state, problem.terminated))
        anywhere = problem.start[problem.live].all()
        return cls.of_steps(
            (problem.states, problem.actions),
            where[0],
            where[1],
            *facts,
            weight=problem.probability[where],
            starts=None if anywhere else problem.start,
        )

    @classmethod
    def of_table(cls, q: Floats, where: Flags) -> Self:
        """Values that were learned some other way, and stay as they are."""
        state, action = np.nonzero(where)
        return cls.of_steps(q.shape, state, action, q[where], state, np.ones(len(state)))

    def pooled(self, other: Self, *, replacing: bool = False) -> Self:
        """Both together. When `replacing`, a pair that the other has forgets its own visits."""
        kept = (other.visits == 0) | (not replacing)
        mine = kept.ravel()[self.pair]
        columns = (
            np.concatenate([getattr(self, name)[mine], getattr(other, name)])
            for name in ("pair", "reached", "weight")
        )
        return type(self)(
            self.visits * kept + other.visits,
            self.rewards * kept + other.rewards,
            *_merged(len(kept), *columns),
            self.starts + other.starts,
        )


class Solution:
    """The optimal values of some averages, using only the pairs that were visited.

    Attributes:
        q: States x actions; -inf for a pair that was not visited.
        dead_ends: The states that were reached but never left.
        dead_end_value: What those are taken to be worth: no more than the worst pair, so that a
            policy does not head for the unknown. Where nothing ends, they are the endings.
        converged: False where values grow for ever, as they may at gamma 1.
    """

    def __init__(self, averages: Averages, gamma: float) -> None:
        visits = averages.visits.ravel()
        self.gamma, self.shape, self.starts = gamma, averages.visits.shape, averages.starts
        self.known: Flags = averages.visits > 0
        self._left = self.known.any(axis=1)
        self._reward = np.where(
            visits, averages.rewards.ravel() / np.where(visits, visits, 1), -np.inf
        )
        self._pair, self._reached = averages.pair, averages.reached
        self._weight = gamma * averages.weight / visits[averages.pair]
        self.dead_ends: Flags = (tally(self._reached, minlength=self.shape[0]) > 0) & ~self._left
        self.dead_end_value = 0.0
        self._solve(np.zeros(self.shape[0]))
        if self.dead_ends.any() and averages.weight.sum() < visits.sum() * (1 - 1e-12):
            self.dead_end_value = float(self.q[self.known].min(initial=0))
            self._solve(self.values)

    @property
    def reach(self) -> float:
        return float(abs(self.q[self.known]).max(initial=0))

    def judge(self, policy: Integers) -> tuple[float, float]:
        """The value of a policy and the best value: from the starts, or where it does worst."""
        got = self._policy_values(policy)
        if self.starts.any():
            return float(np.average(got, weights=self.starts)), float(
                np.average(self.values, weights=self.starts)
            )
        loss = (self.values - got) / (abs(self.values) + 1e-300)
        worst = loss.argmax() if loss.any() else abs(self.values).argmax()
        return float(got[worst]), float(self.values[worst])

    def _solve(self, values: Floats) -> None:
        def backup(values: Floats) -> Floats:
            future: Any = tally(self._pair, self._weight * values[self._reached], len(self._reward))
            return np.asarray(self._reward + future).reshape(self.shape)

        def sweep(values: Floats) -> Floats:
            # NumPy reduces slowly along a short last axis.
            best = np.ascontiguousarray(backup(values).T).max(axis=0)
            return np.where(self._left, best, self.dead_ends * self.dead_end_value)

        self.values, self.converged = self._iterate(sweep, values)
        self.q = backup(self.values)

    def _policy_values(self, policy: Integers) -> Floats:
        states, actions = self.shape
        rows = np.arange(states)
        best = self.q[rows, policy] >= self.values - 10 * _SETTLED * abs(self.values)
        if self.gamma < 1 and best[self._left].all():
            return self.values
        unknown = float(self.q[self.known].min(initial=0))
        reward = self._reward[rows * actions + policy]
        reward = np.where(self._left, np.where(np.isfinite(reward), reward, unknown), self.values)
        taken = policy[self._pair // actions] == self._pair % actions
        state, reached, weight = (
            self._pair[taken] // actions,
            self._reached[taken],
            self._weight[taken],
        )
        return self._iterate(
            lambda v: reward + tally(state, weight * v[reached], states), np.zeros(states)
        )[0]

    def _iterate(self, sweep: Callable[[Floats], Floats], values: Floats) -> tuple[Floats, bool]:
        change = np.zeros_like(values)
        for step in range(MAX_HORIZON):
            before, previous, values = change, values, sweep(values)
            change = values - previous
            # Each state has its own scale: a far goal's small value still orders the actions.
            if (abs(change) <= _SETTLED * abs(values)).all() or self.gamma**step < _SETTLED**2:
                return values, True
            if self.gamma < 1 and step % _LEAP_EVERY == _LEAP_EVERY - 1:
                # Once the changes shrink by a steady factor, the rest of them can be summed.
                ratio = float(change @ before / (before @ before))
                if (
                    0 < ratio < 1
                    and abs(change - ratio * before).max() <= 0.01 * (1 - ratio) * abs(change).max()
                ):
                    values = values + change * ratio / (1 - ratio)
        return values, self.gamma < 1


def _merged(states: int, pair: Any, reached: Any, weight: Any) -> tuple[Integers, Integers, Floats]:
    keys, place = np.unique(pair * states + reached, return_inverse=True)
    return keys // states, keys % states, tally(place, weight).astype(float)

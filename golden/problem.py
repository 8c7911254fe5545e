"""A Markov decision process as tables, and its exact solution."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qfpga.golden.arrays import outcome_tables
from qfpga.spec.errors import QfpgaError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

MAX_HORIZON = 20_000
"""Steps that the solvers take one by one. It binds only where gamma is above 0.998.

Past it, values are still exact if rewards have come to a steady rate, or for up to 1,024 states.
A return with no bound, as an endless policy may have at gamma 1, is counted over these steps.
"""

_PROBABILITY_SLACK = 1e-4  # float32 tables, and thirds typed to five places, sum to one this well
_SETTLED = 1e-11
_TIED = 1e-8
_DENSE_STATES = 1024
_FOR_EVER = 2**36
_IMPROVEMENTS = 20


@dataclass(frozen=True)
class Layout:
    """How a problem's states lie on a grid, for pictures.

    Attributes:
        rows: A letter a state, in order: `S` start, `.` floor, `X` wall, `H` hole, `G` goal.
        moves: Each action's (row, column) step.
    """

    rows: tuple[str, ...]
    moves: tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class Problem:
    """A problem whose every transition is known.

    The four tables are states x actions x outcomes. A pair's outcomes are distinct and sorted
    by falling probability; unused ones repeat the first with probability zero. Build one with
    `from_outcomes` or `from_arrays`, which see to that.

    Attributes:
        start: The probability that an episode starts in each state.
        time_limit: Steps after which an episode is truncated, if any.
    """

    probability: Floats
    next_state: Integers
    reward: Floats
    terminated: Flags
    start: Floats
    time_limit: int | None = None
    layout: Layout | None = None

    @classmethod
    def from_outcomes(
        cls,
        probability: ArrayLike,
        next_state: ArrayLike,
        reward: ArrayLike,
        terminated: ArrayLike,
        start: ArrayLike | int | None = None,
        *,
        time_limit: int | None = None,
        layout: Layout | None = None,
    ) -> Self:
        """Check and merge tables that broadcast to states x actions x outcomes.

        `start` is one state, or a probability for each; by default, any that is not terminal.
        """
        try:
            chance, target, gain, ends = np.broadcast_arrays(
                np.asarray(probability, float),
                np.asarray(next_state, float),
                np.asarray(reward, float),
                np.asarray(terminated, bool),
            )
        except (TypeError, ValueError) as error:
            raise QfpgaError(f"the problem's tables do not fit together: {error}") from None
        if chance.ndim != 3 or chance.size == 0:
            raise QfpgaError(f"tables must be states x actions x outcomes, not {chance.shape}")
        states = len(chance)
        _refuse(~(chance >= 0), chance, "probability {} is negative or not a number")
        total = chance.sum(axis=2, keepdims=True)
        _refuse(abs(total - 1) > _PROBABILITY_SLACK, total, "probabilities sum to {}, not 1")
        _refuse(~np.isfinite(gain) & (chance > 0), gain, "reward {} is not finite")
        outside = ~((target >= 0) & (target < states)) | (target != np.floor(target))
        _refuse(outside & (chance > 0), target, f"next state {{:g}} is not in 0..{states - 1}")
        if time_limit is not None and not (
            isinstance(time_limit, Real) and time_limit >= 1 and time_limit % 1 == 0
        ):
            raise QfpgaError(f"time_limit must be a whole number from 1, not {time_limit!r}")
        target = np.where(chance > 0, target, 0).astype(np.int64)
        chance, target, gain, ends = _merge(chance / total, target, gain, ends)
        if start is None:
            stays = ends & (gain == 0) & (target == np.arange(states)[:, None, None])
            starts = ~stays.all(axis=(1, 2)) | stays.all()
            start = starts / starts.sum()
        limit = None if time_limit is None else int(time_limit)
        return cls(chance, target, gain, ends, _start_distribution(start, states), limit, layout)

    @classmethod
    def from_arrays(
        cls,
        transitions: Any,
        rewards: Any,
        *,
        terminal: Any = (),
        start: ArrayLike | int | None = None,
        time_limit: int | None = None,
        actions_first: bool | None = None,
    ) -> Self:
        """Build a problem from the textbook's arrays, dense or SciPy's sparse ones.

        Args:
            transitions: Probabilities, states x actions x states; or next states, states x actions.
            rewards: States x actions, or laid out as the probabilities are.
            terminal: The states whose entry ends an episode, as indices or as one flag a state.
            start: One state, or a probability for each; by default, any that is not terminal.
            actions_first: The probabilities are actions x states x states, as MDP toolboxes have
                them. A list of sparse matrices is taken so by default.
        """
        tables = outcome_tables(transitions, rewards, terminal, actions_first)
        return cls.from_outcomes(*tables, start, time_limit=time_limit)

    @property
    def states(self) -> int:
        return int(self.probability.shape[0])

    @property
    def actions(self) -> int:
        return int(self.probability.shape[1])

    @property
    def outcomes(self) -> int:
        """The most outcomes that any pair has."""
        return int(self.probability.shape[2])

    @property
    def deterministic(self) -> bool:
        return self.outcomes == 1

    @cached_property
    def live(self) -> Flags:
        """The states in which an episode can find itself with an action to choose."""
        successors = np.where(self.terminated, -1, self.next_state).reshape(self.states, -1)
        seen = np.append(self.start > 0, True)  # the extra entry is where -1 lands
        frontier = np.flatnonzero(self.start)
        while frontier.size:
            reached = successors[frontier].ravel()
            frontier = np.unique(reached[~seen[reached]])
            seen[frontier] = True
        return seen[:-1]

    def leads_to(self, targets: Flags) -> Flags:
        """The states from which some choice of actions may enter one of `targets`."""
        arrives = np.asarray(targets[self.next_state].any(axis=(1, 2)))
        sources = np.nonzero(~self.terminated)[0]
        entered = self.next_state[~self.terminated]
        order = np.argsort(entered)
        predecessors = np.split(
            sources[order], np.searchsorted(entered[order], range(1, self.states))
        )
        frontier = np.flatnonzero(arrives)
        while frontier.size:
            reached = np.concatenate([predecessors[state] for state in frontier])
            frontier = np.unique(reached[~arrives[reached]])
            arrives[frontier] = True
        return arrives

    def optimal_q(self, gamma: float) -> Floats:
        """The optimal action values, states x actions."""
        backup = self._backup(gamma)
        values = iterate(lambda values: backup(values).max(axis=0), self.states, gamma)
        # Near gamma 1 value iteration may not have settled, and at 1 it can settle too high, by
        # waiting for free to take a reward on its last step. Policy iteration mends both.
        policy = None
        for _ in range(_IMPROVEMENTS if _horizon(gamma) == MAX_HORIZON else 0):
            previous, policy = policy, self.greedy_policy(backup(values).T, gamma)
            if previous is not None and (policy == previous).all():
                break
            hoped, values = values, self.policy_values(policy, gamma)
            if gamma == 1:
                values = np.where(self._free.any(axis=1), np.maximum(values, 0), values)
            if np.allclose(values, hoped, rtol=_TIED, atol=0):
                break
        return backup(values).T

    def optimal_policy(self, gamma: float) -> Integers:
        """An action for each state that earns the optimal value."""
        return self.greedy_policy(self.optimal_q(gamma), gamma)

    def greedy_policy(self, q: Floats, gamma: float, slack: float = _TIED) -> Integers:
        """Each state's best action in `q`.

        At gamma 1, going round in a circle ties with making progress. Of the actions within
        `slack` of the best (as a share of it), this then takes one that leads to an ending.
        """
        policy, best = q.argmax(axis=1), q.max(axis=1, keepdims=True)
        if gamma < 1:
            return policy
        scale = np.maximum(abs(best), abs(self._mean_reward))
        tied = q >= best - slack * scale
        placed = np.zeros(self.states, bool)
        # Where no ending is to be had, a state with nothing more to earn serves as one.
        for leads in self.terminated.any(axis=2), self._free & (best <= slack * scale):
            while (found := np.flatnonzero((tied & leads).any(axis=1) & ~placed)).size:
                policy[found] = np.where(tied & leads, q, -np.inf)[found].argmax(axis=1)
                placed[found] = True
                leads = placed[self.next_state].any(axis=2)
        return policy

    def policy_values(self, policy: ArrayLike, gamma: float, horizon: int | None = None) -> Floats:
        """Each state's exact value under `policy` (an action a state), over `horizon` steps."""
        pairs = np.arange(self.states), np.asarray(policy)
        weight = (self.probability * ~self.terminated)[pairs].T.copy()
        target, reward = self.next_state[pairs].T.copy(), self._mean_reward[pairs]
        steps = (_FOR_EVER if gamma < 1 else MAX_HORIZON) if horizon is None else horizon
        values, due = np.zeros(self.states), reward  # the mean reward of the step to come
        for step in range(min(steps, _horizon(gamma))):
            previous, due = due, (weight * due[target]).sum(axis=0)
            if (abs(due - previous) <= 1e-14 * abs(due)).all():
                left = steps - step
                return values + due * (left if gamma == 1 else _tail(gamma, step, left))
            values += gamma**step * previous
            if (gamma**step * abs(due) <= _SETTLED * abs(values)).all():
                return values
        within = horizon is not None and horizon <= MAX_HORIZON
        if within or _horizon(gamma) < MAX_HORIZON or self.states > _DENSE_STATES:
            return values
        matrix = np.zeros((self.states, self.states))
        np.add.at(matrix, (pairs[0], target), gamma * weight)
        exact, later = _series(matrix, reward, horizon or _FOR_EVER)
        bounded = horizon is not None or abs(later) * _FOR_EVER <= 1e-3 * abs(exact)
        return np.where(bounded, exact, values)

    def optimal_value(self, gamma: float) -> float:
        """The best expected discounted return from the problem's own starts."""
        return float(self.start @ self.optimal_q(gamma).max(axis=1))

    def policy_value(self, policy: ArrayLike, gamma: float, horizon: int | None = None) -> float:
        """The expected discounted return of `policy` from the problem's own starts."""
        return float(self.start @ self.policy_values(policy, gamma, horizon))

    @cached_property
    def _mean_reward(self) -> Floats:
        return np.asarray((self.probability * self.reward).sum(axis=2))

    @cached_property
    def _free(self) -> Flags:
        """The pairs from which one can go on to the end, or for ever, with no reward at all."""
        free = self._mean_reward == 0
        while True:
            kept = free & (free.any(axis=1)[self.next_state] | self.terminated).all(axis=2)
            if (kept == free).all():
                return np.asarray(free)
            free = kept

    def _backup(self, gamma: float) -> Callable[[Floats], Floats]:
        """The Bellman backup from state values to actions x states."""
        # States go last, since NumPy reduces slowly along a short last axis.
        mean_reward = self._mean_reward.T.copy()
        weight = (gamma * self.probability * ~self.terminated).T.copy()
        target = self.next_state.T.copy()
        return lambda values: mean_reward + (weight * values[target]).sum(axis=0)


def _horizon(gamma: float) -> int:
    """The steps after which the discount has left nothing, or `MAX_HORIZON`."""
    if gamma >= 1:
        return MAX_HORIZON
    return min(MAX_HORIZON, 1 + math.ceil(math.log(_SETTLED) / math.log(max(gamma, 1e-9))))


def _tail(gamma: float, first: int, steps: int) -> float:
    return gamma**first * (1 - gamma**steps) / (1 - gamma)


def _series(matrix: Floats, reward: Floats, steps: int) -> tuple[Floats, Floats]:
    """The rewards of so many steps of a chain, by repeated squaring; and that of the next step."""
    total, block, later = np.zeros(len(reward)), reward, reward
    while steps:
        if steps & 1:
            total, later = block + matrix @ total, matrix @ later
        block, matrix, steps = block + matrix @ block, matrix @ matrix, steps >> 1
        matrix[matrix < 1e-100] = 0  # subnormal numbers are very slow
    return total, later


def iterate(
    sweep: Callable[[Floats], Floats], states: int, gamma: float, horizon: int | None = None
) -> Floats:
    """Apply `sweep` to state values from zero, until they settle or `horizon` is reached."""
    values = np.zeros(states)
    for _ in range(_horizon(gamma) if horizon is None else min(horizon, MAX_HORIZON)):
        previous, values = values, sweep(values)
        # Each state is held to its own scale: a far goal's small value still orders the actions.
        if (abs(values - previous) <= _SETTLED * abs(values)).all():
            break
    return values


def _refuse(bad: Flags, table: NDArray[Any], complaint: str) -> None:
    if bad.any():
        where = tuple(np.argwhere(bad)[0])
        raise QfpgaError(f"state {where[0]}, action {where[1]}: {complaint.format(table[where])}")


def _start_distribution(start: ArrayLike | int, states: int) -> Floats:
    try:
        given = np.asarray(start, float)
    except (TypeError, ValueError):
        given = np.zeros(0)
    if given.ndim == 0:
        given = (np.arange(states) == given).astype(float)
    if (
        given.shape != (states,)
        or not given.min() >= 0
        or abs(given.sum() - 1) > _PROBABILITY_SLACK
    ):
        raise QfpgaError(
            f"start must be a state in 0..{states - 1}, or {states} probabilities that sum to 1"
        )
    return given / given.sum()


def _merge(
    chance: Floats, target: Integers, gain: Floats, ends: Flags
) -> tuple[Floats, Integers, Floats, Flags]:
    """Join equal outcomes, put the likeliest first, and drop the columns that no pair needs."""

    def arrange(order: NDArray[np.intp], *tables: NDArray[Any]) -> list[NDArray[Any]]:
        return [np.take_along_axis(table, order, axis=2) for table in tables]

    chance, *facts = arrange(np.lexsort((ends, gain, target)), chance, target, gain, ends)
    repeats = np.logical_and.reduce([fact[..., 1:] == fact[..., :-1] for fact in facts])
    for outcome in reversed(range(repeats.shape[2])):
        moved = chance[..., outcome + 1] * repeats[..., outcome]
        chance[..., outcome] += moved
        chance[..., outcome + 1] -= moved
    width = np.count_nonzero(chance, axis=2).max()
    chance, *facts = arrange(np.argsort(-chance, kind="stable")[..., :width], chance, *facts)
    target, gain, ends = (np.where(chance > 0, fact, fact[..., :1]) for fact in facts)
    return chance, target, gain, ends

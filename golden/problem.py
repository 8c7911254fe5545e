"""A Markov decision process as tables, and its exact solution."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qfpga.spec.errors import QfpgaError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

MAX_HORIZON = 20_000
"""Steps that the solvers look ahead at most. It binds only where gamma is above 0.998."""

_PROBABILITY_SLACK = 1e-4  # float32 tables, and thirds typed to five places, sum to one this well
_SETTLED = 1e-11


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
        start: ArrayLike | int = 0,
        *,
        time_limit: int | None = None,
        layout: Layout | None = None,
    ) -> Self:
        """Check and merge tables that broadcast to states x actions x outcomes.

        `start` is one state, or a probability for each.
        """
        try:
            chance, target, gain, ends = np.broadcast_arrays(
                np.asarray(probability, float),
                np.asarray(next_state),
                np.asarray(reward, float),
                np.asarray(terminated, bool),
            )
        except ValueError as error:
            raise QfpgaError(f"the problem's tables do not fit together: {error}") from None
        if chance.ndim != 3 or chance.size == 0:
            raise QfpgaError(f"tables must be states x actions x outcomes, not {chance.shape}")
        states = len(chance)
        _refuse(~(chance >= 0), chance, "probability {} is negative or not a number")
        total = chance.sum(axis=2, keepdims=True)
        _refuse(abs(total - 1) > _PROBABILITY_SLACK, total, "probabilities sum to {}, not 1")
        _refuse(~np.isfinite(gain) & (chance > 0), gain, "reward {} is not finite")
        outside = ~((target >= 0) & (target < states)) | (target != np.floor(target))
        _refuse(outside & (chance > 0), target, f"next state {{}} is not in 0..{states - 1}")
        if time_limit is not None and time_limit < 1:
            raise QfpgaError(f"the time limit must be at least 1, not {time_limit}")
        tables = _merge(chance / total, target.astype(np.int64), gain, ends)
        limit = None if time_limit is None else int(time_limit)
        return cls(*tables, _start_distribution(start, states), limit, layout)

    @classmethod
    def from_arrays(
        cls,
        transitions: ArrayLike,
        rewards: ArrayLike,
        *,
        terminal: ArrayLike = (),
        start: ArrayLike | int = 0,
        time_limit: int | None = None,
    ) -> Self:
        """Build a problem from the textbook's arrays.

        Args:
            transitions: Probabilities, states x actions x states; or next states, states x actions.
            rewards: States x actions, or states x actions x states.
            terminal: The states whose entry ends an episode, as indices or as one flag a state.
            start: One state, or a probability for each.
        """
        moves, gains = np.asarray(transitions), np.asarray(rewards, float)
        if moves.ndim not in (2, 3) or moves.shape[2:] not in ((), moves.shape[:1]):
            raise QfpgaError(
                "transitions must be states x actions x states (probabilities) or "
                f"states x actions (next states), not {moves.shape}"
            )
        states, actions = moves.shape[:2]
        if gains.shape not in ((states, actions), (states, actions, states)):
            raise QfpgaError(
                f"rewards must be {(states, actions)} or {(states, actions, states)}, "
                f"not {gains.shape}"
            )
        is_terminal = np.zeros(states, bool)
        try:
            if np.size(terminal):
                is_terminal[np.asarray(terminal)] = True
        except IndexError as error:
            raise QfpgaError(f"terminal must hold states, or one flag a state: {error}") from None

        if moves.ndim == 2:
            target, chance = moves[..., None], np.ones((states, actions, 1))
        else:
            width = max(1, np.count_nonzero(moves, axis=2).max())
            target = np.argsort(moves == 0, axis=2, kind="stable")[..., :width]
            chance = np.take_along_axis(moves, target, axis=2).astype(float)
        # A bad next state is clipped only for these look-ups; from_outcomes reports it.
        entered = np.nan_to_num(target).astype(np.int64).clip(0, states - 1)
        gains = gains[..., None] if gains.ndim == 2 else np.take_along_axis(gains, entered, axis=2)
        # Nothing happens in a terminal state, so its rows may be left empty.
        chance[is_terminal] = 1 / chance.shape[2]
        stays = is_terminal[:, None, None]
        return cls.from_outcomes(
            chance,
            np.where(stays, np.arange(states)[:, None, None], target),
            np.where(stays, 0.0, gains),
            is_terminal[entered] | stays,
            start,
            time_limit=time_limit,
        )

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
        """The optimal action values, states x actions, by value iteration."""
        backup = self._backup(gamma)
        return backup(iterate(lambda values: backup(values).max(axis=0), self.states, gamma)).T

    def policy_values(self, policy: ArrayLike, gamma: float, horizon: int | None = None) -> Floats:
        """Each state's exact value under `policy` (an action a state), over `horizon` steps."""
        backup = self._backup(gamma, np.asarray(policy))
        return iterate(lambda values: backup(values)[0], self.states, gamma, horizon)

    def optimal_value(self, gamma: float) -> float:
        """The best expected discounted return from the problem's own starts."""
        return float(self.start @ self.optimal_q(gamma).max(axis=1))

    def policy_value(self, policy: ArrayLike, gamma: float, horizon: int | None = None) -> float:
        """The expected discounted return of `policy` from the problem's own starts."""
        return float(self.start @ self.policy_values(policy, gamma, horizon))

    def _backup(self, gamma: float, policy: Integers | None = None) -> Callable[[Floats], Floats]:
        """The Bellman backup from state values to actions x states, or to `policy`'s one row."""
        pairs: Any = ... if policy is None else (np.arange(self.states)[:, None], policy[:, None])
        # States go last, since NumPy reduces slowly along a short last axis.
        mean_reward = (self.probability * self.reward).sum(axis=2)[pairs].T.copy()
        weight = (gamma * self.probability * ~self.terminated)[pairs].T.copy()
        target = self.next_state[pairs].T.copy()
        return lambda values: mean_reward + (weight * values.take(target)).sum(axis=0)


def iterate(
    sweep: Callable[[Floats], Floats], states: int, gamma: float, horizon: int | None = None
) -> Floats:
    """Apply `sweep` to state values from zero, until they settle or `horizon` is reached."""
    if horizon is None:
        horizon = MAX_HORIZON
        if gamma < 1:
            horizon = min(horizon, 1 + math.ceil(math.log(_SETTLED) / math.log(max(gamma, 1e-9))))
    values = np.zeros(states)
    for _ in range(horizon):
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
    given = np.asarray(start, float)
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

"""The textbook's arrays, dense or sparse, as tables of each pair's outcomes."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.spec.errors import QfpgaError

MAX_ENTRIES = 2**25
"""States x actions x the most outcomes of any pair."""

Array = NDArray[Any]


def outcome_tables(
    transitions: Any, rewards: Any, terminal: Any, actions_first: bool | None
) -> tuple[Array, Array, Array, Array]:
    """Probability, next state, reward and terminated, from `Problem.from_arrays`' arguments."""
    moves, gains = _read(transitions, "transitions"), _read(rewards, "rewards")
    shape = _shape(moves)
    if actions_first is None:
        actions_first = isinstance(moves, list) and shape[1] == shape[2]
        if not actions_first and len(shape) == 3 and len(set(shape)) == 1 and shape[0] > 1:
            warnings.warn(
                "with as many actions as states, transitions are read as states x actions x "
                "states; confirm that with actions_first=False, or pass actions_first=True for "
                "an MDP toolbox's actions x states x states",
                stacklevel=3,
            )
    states, actions = (shape[1::-1] if actions_first else shape[:2]) if len(shape) > 1 else (0, 0)
    if not states * actions or shape[2:] not in ((), (states,)):
        layout = "actions x states" if actions_first else "states x actions"
        toolbox = not actions_first and len(shape) == 3 and shape[1] == shape[2]
        raise QfpgaError(
            f"transitions must be {layout} x states (probabilities) or {layout} (next states), "
            f"not {shape}" + toolbox * "; for actions x states x states, pass actions_first=True"
        )
    full = (*shape[:2], states)
    if actions_first and _shape(gains) == (states,):
        gains = np.repeat(np.asarray(gains)[:, None], actions, axis=1)
    if _shape(gains) not in ((states, actions), full):
        raise QfpgaError(f"rewards must be {(states, actions)} or {full}, not {_shape(gains)}")

    if len(shape) == 2:
        target = np.asarray(moves).T[..., None] if actions_first else np.asarray(moves)[..., None]
        chance: Array = np.ones(target.shape)
    else:
        chance, target = _listed(moves, states, actions, actions_first)
    # A bad next state is clipped only for these look-ups; from_outcomes reports it.
    entered = np.nan_to_num(target).clip(0, states - 1).astype(np.int64)
    if len(_shape(gains)) == 2:
        reward = np.asarray(gains)[..., None]
    else:
        slices = entered.swapaxes(0, 1) if actions_first else entered
        reward = np.array([_look_up(*both) for both in zip(gains, slices, strict=True)])
        reward = reward.swapaxes(0, 1) if actions_first else reward
    # Nothing happens in a terminal state, so its rows may be left empty.
    is_terminal = _terminal_flags(terminal, states)
    chance[is_terminal] = 1 / chance.shape[-1]
    stays = is_terminal[:, None, None]
    target = np.where(stays, np.arange(states)[:, None, None], target)
    return chance, target, np.where(stays, 0.0, reward), is_terminal[entered] | stays


def _is_sparse(value: Any) -> bool:
    return hasattr(value, "tocoo")


def _read(given: Any, name: str) -> Array | list[Any]:
    """An array of floats, or a list of sparse matrices."""
    if _is_sparse(given):
        if given.ndim == 3:
            return given.toarray() if np.prod(given.shape) <= MAX_ENTRIES else _slices(given)
        if given.ndim == 2 and name == "transitions":
            raise QfpgaError("sparse transitions must be a list: states x states for each action")
        given = given.toarray()
    try:
        if np.iterable(given) and {*map(_is_sparse, given)} == {True}:
            if len({matrix.shape for matrix in given}) > 1:
                raise ValueError
            return [matrix.tocsr() for matrix in given]
        return np.asarray(given, float)
    except (TypeError, ValueError):
        raise QfpgaError(
            f"{name} must be numbers in rows of one length, but it is ragged or holds other things"
        ) from None


def _slices(cube: Any) -> list[Any]:
    rows = cube.reshape((-1, cube.shape[2])).tocsr()
    return [rows[n : n + cube.shape[1]] for n in range(0, rows.shape[0], cube.shape[1])]


def _shape(table: Array | list[Any]) -> tuple[int, ...]:
    return (len(table), *table[0].shape) if isinstance(table, list) else table.shape


def _look_up(matrix: Any, columns: Array) -> Array:
    rows = np.repeat(np.arange(len(columns)), columns.shape[1])
    return np.asarray(matrix[rows, columns.ravel()], float).reshape(columns.shape)


def _listed(moves: Any, states: int, actions: int, actions_first: bool) -> tuple[Array, Array]:
    """The probabilities that are not zero and their next states, states x actions x outcomes."""
    found = []
    for first, matrix in enumerate(moves):
        second, target = matrix.nonzero()
        pair = (
            second.astype(np.int64) * actions + first if actions_first else first * actions + second
        )
        chance = np.asarray(matrix[second, target]).ravel() if len(pair) else np.zeros(0)
        found.append((pair, target, chance))
    pairs, targets, chances = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(pairs, kind="stable")
    pairs = pairs[order]
    column = np.arange(len(pairs)) - np.searchsorted(pairs, pairs)
    width = int(column.max(initial=0)) + 1
    if states * actions * width > MAX_ENTRIES:
        raise QfpgaError(
            f"{states:,} states x {actions} actions x {width:,} outcomes of one pair pass the "
            f"limit of {MAX_ENTRIES:,}"
        )
    tables = np.zeros((2, states * actions, width))
    tables[:, pairs, column] = chances[order], targets[order]
    chance, target = tables.reshape(2, states, actions, width)
    return chance, target


def _terminal_flags(terminal: Any, states: int) -> Array:
    """From flags or from indices, whichever they can only be."""
    try:
        listed = () if terminal is None else terminal
        given = np.ravel(list(listed) if isinstance(listed, set | frozenset) else listed)
        numbers = given.astype(float)
    except (TypeError, ValueError):
        given = numbers = np.array([np.nan])
    binary = given.size > 0 and np.isin(numbers, (0, 1)).all()
    # Nobody lists a state twice.
    flags = given.dtype == bool or (binary and len(np.unique(numbers)) < given.size)
    if flags and given.size == states:
        return given.astype(bool)
    if binary and given.size == states and not isinstance(terminal, set | frozenset):
        raise QfpgaError(
            f"terminal={given.tolist()} may be states or flags; write flags as True and False"
        )
    if flags or not np.isin(numbers, np.arange(-states, states)).all():
        raise QfpgaError(
            f"terminal must hold states from 0 to {states - 1}, or one flag for each of {states}"
        )
    return np.isin(np.arange(states), numbers % states)

"""Grid worlds as tables: the built-in `gridRxC`, and the problem behind any map."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from qfpga.golden.problem import Layout, Problem
from qfpga.spec.errors import QfpgaError

MAX_CELLS = 65_536

# Up, down, left and right, as in the QHD tutorial; then the diagonals.
MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))

_NAME = re.compile(r"grid(\d{1,9})x(\d{1,9})")
_TUTORIAL_WALLS = ("S....", ".X.X.", ".....", ".X.X.", "....G")


def grid_shape(name: str) -> tuple[int, int] | None:
    """The rows and columns that a name such as `grid4x4` stands for, or None for another name."""
    match = _NAME.fullmatch(name)
    return (int(match[1]), int(match[2])) if match else None


def grid(rows: int, columns: int, **options: Any) -> Problem:
    """The built-in `gridRxC`: corner to corner, and open, but for the tutorial's walls on 5 x 5.

    `options` are those of `map_problem`.
    """
    if not 2 <= rows * columns <= MAX_CELLS:
        raise QfpgaError(f"grid{rows}x{columns} has {rows * columns:,} cells; 2 to 65,536 fit")
    cells = "S" + "." * (rows * columns - 2) + "G"
    letters = tuple(cells[row * columns : (row + 1) * columns] for row in range(rows))
    options = {"time_limit": 100 if (rows, columns) == (4, 4) else 200} | options
    return map_problem(_TUTORIAL_WALLS if (rows, columns) == (5, 5) else letters, **options)


def map_problem(
    rows: Sequence[str],
    *,
    moves: int = 4,
    slip: float = 0.0,
    goal_reward: float = 1.0,
    step_reward: float = -0.01,
    hole_reward: float = -1.0,
    time_limit: int | None = 200,
) -> Problem:
    """The problem of walking a map whose rows are in `Layout`'s letters.

    A move into a wall or over the edge stays put. A goal or a hole ends the episode. With
    probability `slip` a move veers, equally to either side: by a quarter turn with 4 moves, by an
    eighth with 8. FrozenLake's ice is `slip=2/3`.
    """
    if moves not in (4, 8):
        raise QfpgaError(f"moves must be 4 or 8, not {moves!r}")
    numbers = {"goal_reward": goal_reward, "step_reward": step_reward, "hole_reward": hole_reward}
    for name, value in (numbers | {"slip": slip}).items():
        if not isinstance(value, int | float | np.number) or not math.isfinite(value):
            raise QfpgaError(f"{name} must be a number, not {value!r}")
    if not 0 <= slip <= 1:
        raise QfpgaError(f"slip must be between 0 and 1, not {slip}")

    steps = MOVES[: int(moves)]
    height, width = len(rows), len(rows[0])
    cell = np.array(list("".join(rows)))
    here = np.arange(cell.size)[:, None]
    row, column = here // width + np.array(steps)[:, 0], here % width + np.array(steps)[:, 1]
    inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
    landing = np.where(inside, row * width + column, here)
    idle = np.isin(cell, list("XHG"))[:, None]
    landing = np.where((cell[landing] == "X") | idle, here, landing)

    compass = sorted(range(len(steps)), key=lambda action: math.atan2(*steps[action]))
    veers = [
        [compass[(compass.index(action) + turn) % len(steps)] for turn in (0, -1, 1)]
        for action in range(len(steps))
    ]
    target = landing[:, veers]
    goal, hole = cell[target] == "G", cell[target] == "H"
    reward = np.select([idle[..., None], goal, hole], [0.0, goal_reward, hole_reward], step_reward)
    starts = cell == "S"
    return Problem.from_outcomes(
        [1 - slip, slip / 2, slip / 2],
        target,
        reward,
        goal | hole | idle[..., None],
        starts / starts.sum(),
        time_limit=time_limit,
        layout=Layout(tuple(rows), steps),
    )

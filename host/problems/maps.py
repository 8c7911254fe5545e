"""Text maps, in the QHD tutorial's letters (`S . X G`) or FrozenLake's (`S F H G`)."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from qfpga.golden.grid import MAX_CELLS, map_problem
from qfpga.golden.problem import MAX_HORIZON, Problem
from qfpga.host.problems.text import line_error, open_text
from qfpga.spec.errors import QfpgaError

# Rows pasted from a spreadsheet or from FrozenLake's `desc` list come with these between cells.
_SPACING = re.compile(r"""[\s,;'"\[\]]""")
_STRANGER = re.compile(r"[^SGXHF.sgxhf]")
_LONGEST_LINE = 8 * MAX_CELLS


def read_map(path: Path, **options: Any) -> Problem:
    """The problem of walking the map in `path`; `options` are those of `map_problem`."""
    lines, rows = _read_rows(path)
    width, cells = len(rows[0]), "".join(rows)
    for letter, name in ("S", "start"), ("G", "goal"):
        if letter not in cells:
            raise QfpgaError(
                f"{path}, lines {lines[0]}-{lines[-1]}: the map has no {name} ({letter})"
            )

    # Long enough for a slippery walk through a maze, which the built-in grids' 200 is not.
    options = {"time_limit": min(max(200, 10 * len(cells)), MAX_HORIZON)} | options
    problem = map_problem(rows, **options)
    goals = np.array(list(cells)) == "G"
    stranded = np.flatnonzero((problem.start > 0) & ~problem.leads_to(goals))
    if stranded.size:
        goal_row, goal_column = divmod(cells.index("G"), width)
        row, column = divmod(int(stranded[0]), width)
        raise line_error(
            path,
            lines[goal_row],
            f"the goal in column {goal_column + 1} is unreachable from the start "
            f"(line {lines[row]}, column {column + 1})",
        )
    return problem


def _read_rows(path: Path) -> tuple[list[int], list[str]]:
    """The map's rows in `Layout`'s letters, and the line that each stands on."""
    lines: list[int] = []
    rows: list[str] = []
    with open_text(path) as file:
        for number, text in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), start=1):
            # Word processors turn three dots into an ellipsis.
            row = _SPACING.sub("", text).replace("\N{HORIZONTAL ELLIPSIS}", "...")
            # `#` is a wall in other programs' maps, so a row that may be one is not a comment.
            if not row or (row.startswith("#") and _STRANGER.search(row.replace("#", ""))):
                continue
            if stranger := _STRANGER.search(row):
                raise line_error(
                    path,
                    number,
                    f"{stranger[0]!r} is not a map letter: S start, G goal, . or F floor, "
                    "X wall, H hole (a log of transitions must be named *.csv)",
                )
            if rows and len(row) != len(rows[0]):
                cause = f"ragged map: {len(row)} cells here, {len(rows[0])} on line {lines[0]}"
                raise line_error(path, number, cause)
            if (len(rows) + 1) * len(row) > MAX_CELLS:
                raise line_error(path, number, f"the map passes the limit of {MAX_CELLS:,} cells")
            lines.append(number)
            rows.append(row.upper().replace("F", "."))
    if not rows:
        raise line_error(path, 1, "the map is empty")
    return lines, rows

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
_TOO_LARGE = f"the map passes the limit of {MAX_CELLS:,} cells"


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
    typed: dict[int, str] = {}
    cells = 0
    with open_text(path) as file:
        for number, text in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), start=1):
            # Word processors turn three dots into an ellipsis.
            text = text.rstrip("\n").replace("\N{HORIZONTAL ELLIPSIS}", "...").replace("\xa0", " ")
            row = _SPACING.sub("", text)
            # `#` is a wall in other programs' maps, so a row that may be one is not a comment.
            if row.startswith("#") and _STRANGER.search(row.replace("#", "")):
                continue
            if stranger := _STRANGER.search(row):
                raise line_error(
                    path,
                    number,
                    f"{stranger[0]!r} is not a map letter: S start, G goal, . or F floor, "
                    "X wall, H hole (a log of transitions must be named *.csv)",
                )
            if (cells := cells + len(row)) > MAX_CELLS:
                raise line_error(path, number, _TOO_LARGE)
            if text:
                typed[number] = text.upper().replace("F", ".")
    rows = {line: row for line, text in typed.items() if (row := _SPACING.sub("", text))}
    if not rows:
        raise line_error(path, 1, "the map is empty")
    hint, drawn = "", {line: text for line, text in typed.items() if min(rows) <= line <= max(rows)}
    if _spaces_are_cells(list(drawn.values())):
        hint = "; its spaces may be floor or spacing, so write . for each cell of floor"
        if "." in "".join(rows.values()):
            raise QfpgaError(f"{path} has both spaces and floor letters{hint}")
        # Spaces down a whole side are a margin if a wall shuts them out, and else may be floor.
        left = min(len(text) - len(text.lstrip()) for text in drawn.values())
        right = max(len(text.rstrip()) for text in drawn.values())
        rows = {line: text[left:right].replace(" ", ".") for line, text in drawn.items()}
        for margin, side in (left, 0), (min(map(len, drawn.values())) > right, -1):
            if margin and not all(row[side:][:1] == "X" for row in rows.values()):
                raise QfpgaError(f"{path} has spaces down one side{hint}")
    lines, width = list(rows), len(rows[min(rows)])
    for line, row in rows.items():
        if len(row) != width:
            cause = f"ragged map: {len(row)} cells here, {width} on line {lines[0]}{hint}"
            raise line_error(path, line, cause)
    if len(rows) * width > MAX_CELLS:
        raise line_error(path, lines[-1], _TOO_LARGE)
    return lines, list(rows.values())


def _spaces_are_cells(typed: list[str]) -> bool:
    """Whether the spaces in these rows may stand for floor, and not only part the letters."""
    text = "".join(typed)
    if " " not in text or _SPACING.search(text.replace(" ", "")):
        return False
    if "." in text:
        typed = [row for row in typed if row.strip()]
    gaps = {re.sub(r"\S", "x", row.rstrip()) for row in typed}
    if "." in text:
        inside = any(" " in row.strip() for row in typed)
        ragged = len({len(row.replace(" ", "")) for row in typed}) > 1
        even = len(set(map(len, typed))) == 1
        return inside and len(gaps) > 1 and (even or ragged) and any("xx" in row for row in gaps)
    # Spacing is the same in every row, and stands between all the letters or none.
    pattern = min(gaps).strip()
    return len(gaps) > 1 or not re.fullmatch(r"x+|x( x)*", pattern)

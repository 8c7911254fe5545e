"""A grid's policy as text."""

from qfpga.golden.problem import Integers, Layout

_ARROWS = {
    (-1, 0): "↑",
    (1, 0): "↓",
    (0, -1): "←",
    (0, 1): "→",
    (-1, -1): "↖",
    (-1, 1): "↗",
    (1, -1): "↙",
    (1, 1): "↘",
}
_WIDEST, _TALLEST = 40, 40


def arrows(layout: Layout, policy: Integers) -> list[str]:
    """One line a row, with walls, holes and goals as letters; none if it would flood a screen."""
    width = len(layout.rows[0])
    if width > _WIDEST or len(layout.rows) > _TALLEST:
        return []
    return [
        " ".join(
            _ARROWS[layout.moves[policy[row * width + column]]] if cell in "S." else cell
            for column, cell in enumerate(cells)
        )
        for row, cells in enumerate(layout.rows)
    ]

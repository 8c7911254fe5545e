"""From a port's raw count to a core's word: the constants, which model and circuit share."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from qfpga.spec.controller.ports import Port
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import word_range
from qfpga.spec.units import Binned, Countable, Listed, Whole

PIECE_BITS = 4
"""A product is the sum of a table entry for each so many bits of the count.

Wider tables would save adders, but synthesis strings their LUTs into chains to share logic.
"""

GUARD_BITS = 6
"""Fraction bits of those entries. With them, 49 words of 50 are the nearest to the true value."""

MOST_STEPS = 4_096


@dataclass(frozen=True)
class Line:
    """A count times a constant, plus another.

    Attributes:
        tables: For each piece of the count, lowest first, its share of the result.
        guard: The fraction bits of those shares. They include what rounds the sum.
        inside: The counts whose result is in range.
        ends: The results for lower counts, and for higher ones.
    """

    port: Port
    tables: tuple[tuple[int, ...], ...]
    guard: int
    inside: range
    ends: tuple[int, int]

    @property
    def reached(self) -> int:
        """How many counts are in range."""
        return self.inside.stop - self.inside.start if self.inside else 0


@dataclass(frozen=True)
class Steps:
    """A result that changes at the counts in `starts`. Where it is None, the count is bad."""

    port: Port
    starts: tuple[int, ...]
    results: tuple[int | None, ...]

    @property
    def reached(self) -> int:
        """How many results there are."""
        return len(set(self.results) - {None})


def scaling(port: Port, centre: float, gain: float, bits: int) -> Line:
    """To the signed word nearest to `(value - centre) * gain`."""
    slope = Fraction(port.scale) * Fraction(gain)
    base = (Fraction(port.offset) - Fraction(centre)) * Fraction(gain)
    return _line(port, slope, base, word_range(bits))


def placing(port: Port, part: Countable, stride: int = 1) -> Line | Steps:
    """To `stride` times the value's place in `part`. A name is given by its place."""
    if isinstance(part, Binned):
        return _cut(port, part.edges, [stride * place for place in range(part.size)])
    if isinstance(part, Listed) and part.numbers:
        return matching(port, part.numbers, stride)
    low = part.low if isinstance(part, Whole) else 0
    if port.scale % 1 == port.offset % 1 == 0:
        slope, base = stride * Fraction(port.scale), stride * (Fraction(port.offset) - low)
        return _line(port, slope, base, (0, stride * (part.size - 1)))
    edges = [low - 0.5 + place for place in range(part.size + 1)]
    return _cut(port, edges, [None, *(stride * place for place in range(part.size)), None])


def matching(port: Port, numbers: Sequence[float], stride: int = 1) -> Steps:
    """Each number is given by the count nearest to it, and any other count is bad."""
    offset, scale = Fraction(port.offset), Fraction(port.scale)
    places = {round((Fraction(n) - offset) / scale): stride * at for at, n in enumerate(numbers)}
    if len(places) < len(numbers):
        raise QfpgaError(f"a count of {port.name} is too coarse to tell the agent's values apart")
    return _steps(port, [*places, *(count + 1 for count in places)], places.get)


def _line(port: Port, slope: Fraction, base: Fraction, limits: tuple[int, int]) -> Line:
    # Where the higher pieces add only even numbers, the lowest one's table does all the rounding.
    guard = 0 if port.bits <= PIECE_BITS or slope * 2**PIECE_BITS % 2 == 0 else GUARD_BITS
    tables = []
    for low in range(0, port.bits, PIECE_BITS):
        table = []
        for piece in range(2 ** min(PIECE_BITS, port.bits - low)):
            count = port.count(piece << low)
            share = round((slope * count + (0 if low else base)) * 2**guard)
            if guard and low + PIECE_BITS >= port.bits:
                # Ties go away from zero, so that they bring no bias.
                share += 2 ** (guard - 1) - (slope * (count + 2 ** (low - 1)) + base < 0)
            table.append(share)
        tables.append(tuple(table))
    # The entries' errors add up to far less than a quarter, so no count inside rounds out of range.
    slack = Fraction(1, 4)
    first, last = sorted((limit - base) / slope for limit in (limits[0] - slack, limits[1] + slack))
    least, most = port.limits
    inside = range(max(math.ceil(first), least), min(math.floor(last), most) + 1)
    return Line(port, tuple(tables), guard, inside, limits if slope > 0 else (limits[1], limits[0]))


def _cut(port: Port, edges: Sequence[float], results: Sequence[int | None]) -> Steps:
    """In the arithmetic of the host, so that a value on an edge falls as it does in `predict`."""
    least, most = port.limits

    def start(edge: float) -> int:
        def passed(count: int) -> bool:
            return (port.value(count) >= edge) == (port.scale > 0)

        return least + bisect_left(range(least, most + 1), True, key=passed)

    return _steps(port, map(start, edges), lambda n: results[bisect_right(edges, port.value(n))])


def _steps(port: Port, counts: Iterable[int], result: Callable[[int], int | None]) -> Steps:
    least, most = port.limits
    starts = sorted({n for n in counts if least < n <= most and result(n) != result(n - 1)})
    if len(starts) > MOST_STEPS:
        raise QfpgaError(
            f"{port.name} would be compared with {len(starts):,} edges, past the limit of "
            f"{MOST_STEPS:,}; use fewer bins, or whole numbers at a scale of 1"
        )
    return Steps(port, tuple(starts), tuple(map(result, [least, *starts])))

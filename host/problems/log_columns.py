"""A log's columns, read as numbers, as flags, or as states and actions."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qfpga.golden.problem import Flags, Floats, Integers
from qfpga.host.problems.observations import MAX_ACTIONS, MAX_STATES, Numbering
from qfpga.host.problems.text import NUMBER, bare_numbers, clean, meaning, shown
from qfpga.spec.errors import QfpgaError

_FLAGS: dict[Any, bool] = dict.fromkeys((1, "true", "t", "yes", "y"), True) | dict.fromkeys(
    (0, "false", "f", "no", "n"), False
)
_MISSING = frozenset({"", "nan", "n/a", "#n/a", "<na>", "null"})
_NO_SUCCESSOR = _MISSING | {"none", "na", "-", "-1", "-1.0", "[]"}
_GROUPED = re.compile(r"\s*[-+\N{MINUS SIGN}]?[1-9]\d{0,2}([.,]\d{3})+\s*")
# Thousands parted by a mark that is followed by the other one, or by a no-break space.
_SURELY_GROUPED = re.compile(r"(,)\d{3}\.\d|(\.)\d{3},\d|([\xa0\u202f])\d{3}")
_LIMITS = {"state": MAX_STATES, "action": MAX_ACTIONS}
_ALWAYS_INDICES = {"state": 4096, "action": 16}  # a table of this size costs little, however empty
_SPARSE = 8  # numbers that would fill less than one row in so many are names
_CHUNK = 65_536


@dataclass(frozen=True)
class Column:
    """One cell a row.

    Attributes:
        cells: Numbers, with a second axis for vectors; or objects, which are all strings.
        where: A row's place and the column's title, to begin a message.
        delimiter: What parted the cells, which hints at the writer's decimal mark.
        points: Whether the file is known to write decimals with a point.
    """

    cells: NDArray[Any]
    where: Callable[[int], str]
    delimiter: str = ","
    points: bool = False

    @property
    def is_text(self) -> bool:
        return bool(self.cells.dtype == object)

    def error(self, row: int | np.integer[Any], complaint: str) -> QfpgaError:
        """The complaint, with the row's cell in place of its `{}`."""
        cell = self.cells[row] if self.is_text else self.cells[row].tolist()
        return QfpgaError(f"{self.where(int(row))} {complaint.format(shown(cell))}")

    def distinct(self) -> tuple[Self, Integers]:
        """Each different cell once, and each row's place among those."""
        if self.is_text:
            places: dict[str, int] = defaultdict(count().__next__)
            codes = np.fromiter(map(places.__getitem__, self.cells), np.int64, len(self.cells))
            first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        else:
            _, first, codes = np.unique(self.cells, return_index=True, return_inverse=True)
        return replace(self, cells=self.cells[first], where=lambda n: self.where(first[n])), codes

    def absent(self, rows: Flags, *, missing_only: bool = False) -> Flags:
        """Those of `rows` whose cell is missing, or says that nothing follows, as -1 may."""
        cells, found = self.cells[rows], rows.copy()
        if self.is_text:
            words = _MISSING if missing_only else _NO_SUCCESSOR
            blank = {c: clean(c).casefold() in words or _holds_nan(c) for c in set(cells)}
            found[rows] = [blank[cell] for cell in cells]
        elif cells.ndim > 1:
            found[rows] = np.isnan(cells).any(axis=1)
        else:
            found[rows] = np.isnan(cells) | ((cells == -1) & (not missing_only))
        return found

    def flags(self) -> Flags:
        spellings, codes = self._scalars().distinct()
        meant = [_FLAGS.get(meaning(str(cell).casefold())) for cell in spellings.cells.tolist()]
        if None in meant:
            raise spellings.error(meant.index(None), "is {}, not 0, 1, true or false")
        return np.array(meant, bool)[codes]

    def numbers(self) -> Floats:
        """Finite numbers, with a decimal point or a decimal comma, but not both."""
        cells, grouping = self._scalars().cells, None
        try:
            values = cells.astype(float)
        except ValueError:
            text = "\0".join(cells).replace("\N{MINUS SIGN}", "-").casefold()
            if grouping := _SURELY_GROUPED.search(text):
                mark = re.escape(grouping[grouping.lastindex or 0])
                text = re.sub(rf"(?<=\d){mark}(?=\d{{3}}(?!\d))", "", text)
            plain = text.replace(",", ".").replace("true", "1").replace("false", "0").split("\0")
            values = np.fromiter(map(_float_or_nan, plain), float, len(cells))
        self._finite(values, "{} is not a plain, finite number")
        if self.is_text and not grouping:
            self._refuse_thousands()
        return values

    def vectors(self) -> Floats:
        """Rows x numbers, from cells that each hold a vector."""
        if not self.is_text:
            return self._finite(self.cells.astype(float), "{} is not all finite numbers")
        width = len(bare_numbers(self.cells[0]).split())
        values = np.empty((len(self.cells), width))
        for start in range(0, len(values), _CHUNK):
            lines = bare_numbers("\0".join(self.cells[start : start + _CHUNK])).split("\0")
            part = values[start : start + _CHUNK]
            try:
                part[:] = np.loadtxt(lines, comments=None).reshape(part.shape)
            except ValueError:
                for row, words in enumerate(map(str.split, lines)):
                    part[row] = list(map(_float_or_nan, words)) if len(words) == width else np.nan
            self._finite(values[: start + _CHUNK], f"{{}} is not {width} finite numbers")
        return values

    def _scalars(self) -> Self:
        if self.cells.ndim > 1:
            raise self.error(0, "{} must be one number")
        return self

    def _finite(self, values: Floats, complaint: str) -> Floats:
        if not (finite := np.isfinite(values)).all():
            raise self.error(np.argwhere(~finite)[0, 0], complaint)
        return values

    def _refuse_thousands(self) -> None:
        """Refuse a column that leaves open whether a mark is for decimals or for thousands."""
        cells = self.cells.tolist()
        commas, dots = ([cell for cell in cells if mark in cell] for mark in ",.")
        marked = commas or dots
        doubtful = bool(marked) and all(map(_GROUPED.fullmatch, marked))
        if commas:
            doubtful = doubtful or bool(dots)
        elif self.points:
            doubtful = False
        elif doubtful and self.delimiter != ";":
            # What writes 900 with no decimals writes 1.125 as it is, but 1.2 without its zeros.
            padded = self.delimiter != "," or any(cell.rstrip().endswith("0") for cell in dots)
            doubtful = padded and len(dots) < len(cells)
        if doubtful:
            raise self.error(
                cells.index(marked[0]),
                f"{{}} has a {'comma' if commas else 'point'} that may mark decimals or thousands; "
                "write numbers as 1200 or as 1.2, with no thousands separator",
            )


def _holds_nan(cell: str) -> bool:
    return cell.endswith(("]", ")")) and "nan" in bare_numbers(cell).split()


def _float_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def with_successors(now: Column, then: Column, ends: Flags) -> Column:
    """Both columns, end to end. A row that `ends` may leave out `then`, and repeats `now`."""
    rows, absent = len(ends), then.absent(ends)
    if absent.all():
        then = replace(then, cells=now.cells)
    parts = [now.cells, then.cells]
    # As floats, long ids would lose their last digits.
    long_ids = any(part.dtype.kind in "iu" and part.max() > 2**53 for part in parts)
    if now.is_text != then.is_text or long_ids:
        parts = [np.array(list(map(str, part.tolist())), object) for part in parts]
    if parts[0].shape != parts[1].shape:
        raise then.error(0, f"{{}} differs in size from {shown(now.cells[0].tolist())} before it")
    cells = np.concatenate(parts)
    cells[rows:][absent] = cells[:rows][absent]
    return replace(now, cells=cells, where=lambda n: (then if n >= rows else now).where(n % rows))


@dataclass(frozen=True)
class Members:
    """States or actions: indices in `numbering`, or rows of numbers where that is None."""

    values: NDArray[Any]
    numbering: Numbering | None
    doubts: list[str] = field(default_factory=list)


def read_members(column: Column, kind: str) -> Members:
    """Read a column of states or actions (`kind`): indices, names, numbers or vectors."""
    if column.cells.ndim > 1:
        return of_rows(column.vectors(), kind)
    head = [meaning(str(cell)) for cell in column.cells[:100].tolist()]
    if isinstance(head[0], tuple):
        try:
            rows = column.vectors()
        except QfpgaError:
            if "." in column.cells[0]:  # otherwise names, such as (0, 1) and "end"
                raise
        else:
            return read_members(
                replace(column, cells=rows if rows.shape[1] > 1 else rows[:, 0]), kind
            )
    if kind == "state" and 2 * sum(isinstance(item, float) for item in head) > len(head):
        return _measured(column)

    spellings, codes = column.distinct()
    texts = [clean(str(cell)) for cell in spellings.cells.tolist()]
    for row, text in enumerate(texts):
        if text.casefold() in _MISSING:
            raise spellings.error(row, "is missing ({})")
    if column.is_text and not all(map(NUMBER.fullmatch, texts)):
        return _named(spellings, codes, texts, kind, _doubts(spellings, texts, kind))
    values = spellings.numbers()
    if kind == "state" and (values % 1).any():
        return _measured(column)
    distinct = len(np.unique(values))
    room = min(max(_ALWAYS_INDICES[kind], _SPARSE * distinct), _LIMITS[kind])
    if not (values % 1).any() and values.min() >= 0 and values.max() < room:
        return Members(values.astype(np.int32)[codes], Numbering.of_labels(int(values.max()) + 1))
    return _named(spellings, codes, list(map(meaning, texts)), kind, [])


def of_rows(rows: Floats, kind: str) -> Members:
    """Vectors. Those of whole numbers are discrete if a table has room for them."""
    limit = _LIMITS[kind]
    whole = not (rows[:100] % 1).any() and not (rows % 1).any() and abs(rows).max() < 2**53
    if whole:
        low, high = rows.min(axis=0).astype(np.int64), rows.max(axis=0).astype(np.int64)
        numbering = Numbering({"low": low.tolist(), "size": (high - low + 1).tolist()})
        if numbering.count <= limit:
            return Members(numbering.indices(rows).astype(np.int32), numbering)
    if whole or kind == "action":
        packed = np.ascontiguousarray(rows + 0.0).view(f"V{8 * rows.shape[1]}").ravel()
        _, first, codes = np.unique(packed, return_index=True, return_inverse=True)
        # Positions on a board recur; a sensor's counts hardly do, beyond ending and starting a row.
        if len(first) <= limit and (kind == "action" or 4 * len(first) <= len(rows)):
            names = [str(meaning(str(row))) for row in rows[first].tolist()]
            return Members(codes.astype(np.int32), Numbering.of_labels(len(names), names))
    return Members(rows, None)


def _measured(column: Column) -> Members:
    if column.is_text and column.delimiter == ",":
        for row, cell in enumerate(column.cells):
            if "," in cell:
                raise column.error(row, "{} may be one number or two; write it as 1.5 or (1, 5)")
    return Members(column.numbers()[:, None], None)


def _named(
    spellings: Column, codes: Integers, meant: Sequence[Any], kind: str, doubts: list[str]
) -> Members:
    names, limit = list(dict.fromkeys(meant)), _LIMITS[kind]
    if len(names) > limit:
        advice = "; if they are measurements, round them to fewer values"
        raise spellings.error(
            meant.index(names[limit]), f"{{}} passes the limit of {limit:,} {kind}s{advice}"
        )
    places = {name: place for place, name in enumerate(sorted(names))}
    indices = np.array([places[name] for name in meant], np.int32)[codes]
    return Members(indices, Numbering.of_labels(len(places), list(map(str, places))), doubts)


def _doubts(spellings: Column, names: list[str], kind: str) -> list[str]:
    """The first sign, of each sort, that a name is a slip."""
    doubts = []
    numeric = [bool(NUMBER.fullmatch(name)) for name in names]
    if any(numeric):
        complaint = f"{{}} is no number, so all {kind}s are taken as names, not as indices"
        doubts.append(str(spellings.error(numeric.index(False), complaint)))
    alike: dict[str, str] = {}
    for row, name in enumerate(names):
        key = unicodedata.normalize("NFKC", name).casefold().strip(".")
        if (other := alike.setdefault(key, name)) != name:
            likeness = f"{name!r} looks like {other!r}, but they are taken as two {kind}s"
            return [*doubts, f"{spellings.where(row)} {likeness}"]
    return doubts

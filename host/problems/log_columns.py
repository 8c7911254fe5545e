"""The three kinds of cell in a log: labels, rewards and flags."""

import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from qfpga.golden.problem import Flags, Floats
from qfpga.host.problems.text import line_error
from qfpga.spec.errors import QfpgaError

_FLAGS = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True) | dict.fromkeys(
    ("0", "0.0", "false", "f", "no", "n"), False
)
_MISSING = frozenset({"", "nan", "n/a", "#n/a", "<na>", "null"})
_NO_SUCCESSOR = _MISSING | {"none", "na", "-", "-1", "-1.0"}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


def _clean(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).replace("\N{MINUS SIGN}", "-").split())


def _number(text: str) -> float | None:
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def read_flags(path: Path, cells: Sequence[str], lines: Sequence[int]) -> Flags:
    meanings = {}
    for cell in dict.fromkeys(cells):
        text = _clean(cell).casefold()
        meanings[cell] = _FLAGS.get(str(_number(text)), _FLAGS.get(text))
        if meanings[cell] is None:
            cause = f"terminated is {cell!r}, not 0, 1, true or false"
            raise line_error(path, lines[cells.index(cell)], cause)
    return np.fromiter(map(meanings.__getitem__, cells), bool, len(cells))


class Labels:
    """States or actions. Whether they are indices or names is known only at the end of the file,
    so `read` gives provisional codes, and `finish` the index that each code stands for.
    """

    _UNUSED = 0  # the code of what follows a terminated step, where the log leaves that out

    def __init__(self, path: Path, kind: str, limit: int) -> None:
        self._path, self._kind, self._limit = path, kind, limit
        self._codes: dict[str, int] = {}
        self._first_lines: dict[str, int] = {}
        self._distinct: set[str | float] = set()
        self.doubts: list[str] = []

    def read(
        self, column: str, cells: Sequence[str], lines: Sequence[int], ends: Flags | None = None
    ) -> NDArray[np.int32]:
        """The cells' codes. Where `ends` is true, a cell may say that nothing follows."""
        codes = np.array([self._codes.get(cell, -1) for cell in cells], np.int32)
        for row in np.flatnonzero(codes < 0).tolist():
            cell = cells[row]
            text = _clean(cell)
            if cell in self._codes:
                codes[row] = self._codes[cell]
            elif ends is not None and ends[row] and text.casefold() in _NO_SUCCESSOR:
                codes[row] = self._UNUSED
            elif text.casefold() in _MISSING:
                raise line_error(self._path, lines[row], f"{column} is missing ({cell!r})")
            else:
                codes[row] = self._codes[cell] = len(self._codes) + 1
                self._first_lines[cell] = lines[row]
                number = _number(text)
                self._distinct.add(text if number is None else number)
                if len(self._distinct) > self._limit:
                    cause = f"{column} {text!r} passes the limit of {self._limit:,} {self._kind}s"
                    raise line_error(self._path, lines[row], cause)
        return codes

    def finish(self) -> tuple[NDArray[np.int32], list[str] | None]:
        """Each code's table index, and each index's name unless the labels were numbers."""
        texts = [_clean(cell) for cell in self._codes]
        numbers = [number for text in texts if (number := _number(text)) is not None]
        if len(numbers) < len(texts):
            names = sorted(set(texts))
            self._doubt(names, mixed=bool(numbers))
            index = {name: place for place, name in enumerate(names)}
            return np.array([0, *map(index.get, texts)], np.int32), names
        for (cell, line), number in zip(self._first_lines.items(), numbers, strict=True):
            if _GROUPED.fullmatch(_clean(cell)):
                cause = f"write {self._kind} {cell!r} without a comma"
            elif not (number.is_integer() and 0 <= number < self._limit):
                cause = (
                    f"{self._kind} {_clean(cell)} is not a whole number from 0 to the limit of "
                    f"{self._limit - 1:,}; number the {self._kind}s so, or give them names"
                )
            else:
                continue
            raise line_error(self._path, line, cause)
        return np.array([0, *numbers], np.int32), None

    def _doubt(self, names: list[str], *, mixed: bool) -> None:
        """Note the first sign, of each sort, that a name is a slip."""
        lines = {_clean(cell): line for cell, line in reversed(self._first_lines.items())}
        if mixed:
            word = next(name for name in names if _number(name) is None)
            self.doubts.append(
                f"{self._path}, line {lines[word]}: {self._kind} {word!r} is no number, "
                f"so all {self._kind}s are taken as names, not as indices"
            )
        alike: dict[str, str] = {}
        for name in names:
            key = unicodedata.normalize("NFKC", name).casefold().strip(".\0")
            if (other := alike.setdefault(key, name)) != name:
                self.doubts.append(
                    f"{self._path}, lines {lines[other]} and {lines[name]}: {other!r} and {name!r} "
                    f"look alike, but are taken as two {self._kind}s"
                )
                break


class Rewards:
    """Rewards, with a decimal point or a decimal comma, but not both in one file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._has_point = False
        self._has_sure_comma = False
        self._first_comma: tuple[int, str] | None = None

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> Floats:
        self._has_point = self._has_point or "." in "".join(cells)
        try:
            values = np.array(cells, float)
        except ValueError:
            values = np.array([self._read_one(*pair) for pair in zip(cells, lines, strict=True)])
        if not np.isfinite(values).all():
            row = int(np.argmin(np.isfinite(values)))
            raise self._not_a_number(cells[row], lines[row])
        return values

    def finish(self) -> None:
        """Refuse a file that leaves open whether its commas mark decimals or thousands."""
        if self._first_comma and (self._has_point or not self._has_sure_comma):
            line, cell = self._first_comma
            raise line_error(
                self._path,
                line,
                f"the comma in reward {cell!r} may mark decimals or thousands; "
                "write rewards with a decimal point and no thousands separator",
            )

    def _read_one(self, cell: str, line: int) -> float:
        text = _clean(cell)
        value = _number(text)
        if value is None or not math.isfinite(value):
            raise self._not_a_number(cell, line)
        if "," in text:
            self._first_comma = self._first_comma or (line, cell)
            self._has_sure_comma = self._has_sure_comma or not _GROUPED.fullmatch(text)
        return value

    def _not_a_number(self, cell: str, line: int) -> QfpgaError:
        return line_error(self._path, line, f"reward {cell!r} is not a plain, finite number")

"""The columns of a log, from a CSV file or from arrays."""

import csv
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from qfpga.host.problems.log_columns import Column
from qfpga.host.problems.log_header import Header, plain
from qfpga.host.problems.text import NUMBER, line_error, meaning, open_text
from qfpga.spec.errors import QfpgaError

_DELIMITERS = ",;\t| "
_HEADER_WITHIN = 50  # lines; titles and comments may come first
_CHUNK = 1024  # rows held as lists at a time; more only gives the collector work
_SURE_POINT = re.compile(r"\0-?(0\.\d+|\d+\.(\d\d?|\d{4,}))\0")


@dataclass(frozen=True)
class Sheet:
    """A header, and the column at each of its places."""

    name: str
    header: Header
    column: Callable[[int], Column]
    doubts: list[str] = field(default_factory=list)


def csv_sheet(path: Path) -> Sheet:
    with open_text(path) as file:
        reader = _Reader(path, file)
        header = reader.header
        # A string a cell would take four times the memory.
        texts: dict[int, list[str]] = {place: [] for place in header.used}
        numbers = []
        for lines, columns in reader.chunks():
            numbers.append(np.array(lines))
            for place, parts in texts.items():
                parts.append("\0".join(columns[place]))
                if parts[-1].count("\0") >= len(lines):
                    row = next(n for n, cell in enumerate(columns[place]) if "\0" in cell)
                    raise line_error(path, lines[row], "a cell holds NUL bytes")
    if not numbers:
        raise line_error(path, reader.header_line, "the log has no rows after its header")
    line = np.concatenate(numbers)
    points = any(_SURE_POINT.search(f"\0{parts[0]}\0") for parts in texts.values())

    def column(place: int) -> Column:
        cells = np.array("\0".join(texts[place]).split("\0"), object)
        title = header.titles[place].strip()
        return Column(cells, lambda n: f"{path}, line {line[n]}: {title}", reader.delimiter, points)

    doubts = []
    if skipped := reader.comments:
        doubts.append(
            f"{path}, line {skipped[0]}: skipped as a comment, since it starts with #"
            + (f", as were {len(skipped) - 1:,} more" if len(skipped) > 1 else "")
        )
    return Sheet(str(path), header, column, doubts)


class _Reader:
    """Reads up to the line that names the columns; the way that it parts them is the delimiter."""

    def __init__(self, path: Path, file: TextIO) -> None:
        self._path, self._file = path, file
        self.comments: list[int] = []
        self.header, self.header_line, self.delimiter = Header.of([]), 1, ","
        above = []
        for number, text in enumerate(islice(file, _HEADER_WITHIN), start=1):
            for delimiter in _DELIMITERS:
                # np.savetxt comments its header out.
                header = Header.of(_split(text.lstrip("#"), delimiter))
                if not header.fault or len(header.places) > len(self.header.places):
                    self.header, self.header_line, self.delimiter = header, number, delimiter
                if not header.fault:
                    break
            if not self.header.fault:
                break
            above.append(text)
        if self.header.fault:
            raise line_error(path, self.header_line, self.header.fault)
        self._keys = list(map(plain, self.header.titles))
        self._reward = self.header.places["reward"][0]
        self._needed = self.header.used[-1] + 1
        # The last cell of a header that ends in its delimiter is no column.
        self._named = max(place for place, key in enumerate(self._keys) if key) + 1
        for number, text in enumerate(above, start=1):
            if self._is_transition(text) and not text.startswith("#"):
                cause = f"a row stands above the header, which is on line {self.header_line}"
                raise line_error(path, number, cause)

    def chunks(self) -> Iterator[tuple[Sequence[int], list[tuple[str, ...]]]]:
        """Runs of rows, as their line numbers and each column's cells."""
        reader = csv.reader(self._file, delimiter=self.delimiter, skipinitialspace=True)
        not_rewards = {"", self.header.titles[self._reward]}
        while True:
            first = self.header_line + reader.line_num + 1
            rows: list[list[str]] = []
            try:
                rows.extend(islice(reader, _CHUNK))
            except csv.Error:
                line = first + sum(1 + "".join(row).count("\n") for row in rows)
                cause = "a cell is too long to read; is a quote left open?"
                raise line_error(self._path, line, cause) from None
            if not rows:
                return
            lines: Sequence[int] = range(first, self.header_line + reader.line_num + 1)
            columns = list(zip(*rows, strict=False))
            # Nearly every run passes these tests, which spares its rows the slow ones.
            if not (
                len(lines) == len(rows)
                and len(columns) == max(map(len, rows)) >= self._named
                and not any(map(any, columns[self._named :]))
                and not_rewards.isdisjoint(columns[self._reward])
            ):
                kept = dict(self._transitions(rows, first))
                lines, columns = list(kept), list(zip(*kept.values(), strict=False))
            if lines:
                yield lines, columns

    def _transitions(self, rows: list[list[str]], line: int) -> Iterator[tuple[int, list[str]]]:
        for row in rows:
            text = "".join(row)
            if "\n" in text and any(map(self._swallows_rows, row)):
                cause = "a quote opens here and takes in the rows below; close it or remove it"
                raise line_error(self._path, line, cause)
            fits = len(row) >= self._needed and not "".join(row[self._named :]).strip()
            if fits and NUMBER.fullmatch(row[self._reward]):
                yield line, row
            elif not text.strip() or list(map(plain, row)) == self._keys:
                pass
            elif row[0].startswith("#"):
                self.comments += [line] * (len(row) > 1)
            elif fits:
                yield line, row
            else:
                cause = f"{len(row)} cells, but the header on line {self.header_line} has "
                raise line_error(self._path, line, cause + str(self._named))
            line += 1 + text.count("\n")

    def _swallows_rows(self, cell: str) -> bool:
        """Whether a cell of several lines is a stray quote's work, and no note or long vector."""
        first, *rest = cell.split("\n")
        if not rest or isinstance(meaning(cell), tuple):
            return False
        # Two stray quotes in one column hold the end of a row and the start of the next.
        spliced = (first + rest[-1]).count(self.delimiter) == self._named - 1
        return spliced or any(map(self._is_transition, rest))

    def _is_transition(self, text: str) -> bool:
        cells = _split(text, self.delimiter)
        return len(cells) >= self._needed and bool(NUMBER.fullmatch(cells[self._reward].strip()))


def _split(text: str, delimiter: str) -> list[str]:
    text = text[: csv.field_size_limit()]
    return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])


def npz_sheet(path: Path) -> Sheet:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            wanted = [arrays.files[place] for place in Header.of(arrays.files).used]
            data = {title: arrays[title] if title in wanted else None for title in arrays.files}
    except OSError as error:
        raise QfpgaError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise QfpgaError(f"{path} is not an .npz file of numbers and strings: {error}") from None
    return array_sheet(data, str(path))


def array_sheet(data: Any, name: str) -> Sheet:
    """The columns of a mapping, or of anything that has `columns`, as a DataFrame has."""
    keys = list(data if isinstance(data, Mapping) else data.columns)
    header = Header.of(list(map(str, keys)))
    if header.fault:
        raise QfpgaError(f"{name}: {header.fault}")
    cells = {place: _cells(data[keys[place]], f"{name}: {keys[place]}") for place in header.used}
    rows = len(cells[header.places["reward"][0]])
    for place, found in cells.items():
        if len(found) != rows:
            raise QfpgaError(f"{name}: {keys[place]} has {len(found):,} rows, reward has {rows:,}")

    def column(place: int) -> Column:
        return Column(cells[place], lambda row: f"{name}, row {row}: {keys[place]}", points=True)

    return Sheet(name, header, column)


def _cells(values: Any, what: str) -> NDArray[Any]:
    """Numbers where they all are, and otherwise the text that a CSV file would hold."""
    if isinstance(values, str | Mapping) or not np.iterable(values):
        raise QfpgaError(f"{what} must be an array or a list with an entry for each row")
    values = values if isinstance(values, Sized) else list(values)
    if not len(values):
        raise QfpgaError(f"{what} has no rows")
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = np.array(array.tolist())
    except ValueError:  # vectors of several lengths, or None among them
        array = np.empty(0, object)
    if array.dtype.kind in "biuf":
        array = array.reshape(len(array), -1).astype(
            np.int8 if array.dtype == bool else array.dtype
        )
        return array[:, 0] if array.shape[1] == 1 else array
    return np.array(list(map(_text, values)), object)


def _text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return "" if cell is None else str(cell.tolist() if isinstance(cell, np.ndarray) else cell)

"""CSV logs of recorded transitions."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from qfpga.golden.problem import Flags, Floats
from qfpga.host.problems.log_columns import Labels, Rewards, read_flags
from qfpga.host.problems.text import line_error, open_text

COLUMNS = ("state", "action", "reward", "next_state", "terminated")
MAX_STATES = 65_536
MAX_ACTIONS = 16

_OPTIONAL = ("next_action",)
_DELIMITERS = ",;\t| "
_HEADER_WITHIN = 50  # lines; titles and comments may come first
_CHUNK = 4096  # rows held as Python strings at a time; more only gives the collector work


@dataclass(frozen=True, eq=False)
class Log:
    """Transitions in file order, with states and actions as table indices.

    Attributes:
        next_action: What SARSA needs, where the log has that column.
        state_names: Each index's name, or None where the log held the indices themselves.
        doubts: What was read as it stands, but may be a slip.
    """

    state: NDArray[np.int32]
    action: NDArray[np.int32]
    reward: Floats
    next_state: NDArray[np.int32]
    terminated: Flags
    next_action: NDArray[np.int32] | None
    states: int
    actions: int
    state_names: list[str] | None
    action_names: list[str] | None
    doubts: list[str]

    def __len__(self) -> int:
        return len(self.state)

    def deterministic(self) -> bool:
        """Whether each pair has the same outcome every time that it appears."""
        pair = self.state * self.actions + self.action
        for fact in (self.reward, np.where(self.terminated, -1, self.next_state)):
            usual = np.zeros(self.states * self.actions, fact.dtype)
            usual[pair] = fact
            if (usual[pair] != fact).any():
                return False
        return True


def read_log(path: Path) -> Log:
    """Read a log whose header names `COLUMNS`, in any order and among any others."""
    states, actions = Labels(path, "state", MAX_STATES), Labels(path, "action", MAX_ACTIONS)
    rewards = Rewards(path)
    parts: dict[str, list[NDArray[Any]]] = {name: [] for name in COLUMNS + _OPTIONAL}
    with open_text(path) as file:
        header = _find_header(path, file)
        for lines, cells in _chunks(path, file, header):
            ends = read_flags(path, cells["terminated"], lines)
            parts["terminated"].append(ends)
            parts["reward"].append(rewards.read(cells["reward"], lines))
            for name, labels in ("state", states), ("action", actions):
                parts[name].append(labels.read(name, cells[name], lines))
                if (following := f"next_{name}") in cells:
                    parts[following].append(labels.read(following, cells[following], lines, ends))
    if not parts["state"]:
        raise line_error(path, header.line, "the log has no rows after its header")
    rewards.finish()
    state_index, state_names = states.finish()
    action_index, action_names = actions.finish()

    def joined(name: str) -> NDArray[Any]:
        return np.concatenate(parts.pop(name))

    return Log(
        state=state_index.take(joined("state")),
        action=action_index.take(joined("action")),
        reward=joined("reward").astype(float, copy=False),
        next_state=state_index.take(joined("next_state")),
        terminated=joined("terminated").astype(bool, copy=False),
        next_action=action_index.take(joined("next_action")) if parts["next_action"] else None,
        states=int(state_index.max()) + 1,
        actions=int(action_index.max()) + 1,
        state_names=state_names,
        action_names=action_names,
        doubts=states.doubts + actions.doubts,
    )


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    titles: list[str]

    @property
    def positions(self) -> dict[str, int]:
        wanted = {name: _plain(name) for name in COLUMNS + _OPTIONAL}
        return {name: self.titles.index(key) for name, key in wanted.items() if key in self.titles}


def _plain(title: str) -> str:
    """A column's title without its case, spacing or a unit in brackets."""
    return re.sub(r"\(.*\)|[\W_]", "", title.casefold())


def _find_header(path: Path, file: TextIO) -> _Header:
    """Read up to the line that names the columns; the way that it parts them is the delimiter."""
    best = _Header(1, ",", [])
    for number, text in enumerate(islice(file, _HEADER_WITHIN), start=1):
        for delimiter in _DELIMITERS:
            header = _Header(number, delimiter, [_plain(cell) for cell in _split(text, delimiter)])
            if set(COLUMNS) <= set(header.positions):
                for name in header.positions:
                    if header.titles.count(_plain(name)) > 1:
                        raise line_error(path, number, f"two columns are named {name}")
                return header
            best = max(best, header, key=lambda candidate: len(candidate.positions))
    missing = ", ".join(name for name in COLUMNS if name not in best.positions)
    hint = "; rename done, if it does not mark time limits" if "done" in best.titles else ""
    cause = f"missing column {missing} (the header needs {', '.join(COLUMNS)}){hint}"
    raise line_error(path, best.line, cause)


def _split(text: str, delimiter: str) -> list[str]:
    text = text[: csv.field_size_limit()].lstrip("#")  # np.savetxt comments its header out
    return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])


def _chunks(
    path: Path, file: TextIO, header: _Header
) -> Iterator[tuple[list[int], dict[str, tuple[str, ...]]]]:
    """Runs of rows, as their line numbers and each wanted column's cells."""
    reader = csv.reader(file, delimiter=header.delimiter, skipinitialspace=True)
    positions, width = header.positions, len(header.titles)
    needed, flag = max(positions.values()) + 1, positions["terminated"]
    # The last cell of a header that ends in its delimiter is no column.
    named = max(place for place, title in enumerate(header.titles) if title) + 1

    def is_data(row: list[str]) -> bool:
        if not "".join(row).strip() or [_plain(cell) for cell in row] == header.titles:
            return False
        if row[0].startswith("#") and len(row) != width:
            return False
        if len(row) < needed or "".join(row[named:]).strip():
            cause = f"{len(row)} cells, but the header on line {header.line} has {named}"
            raise line_error(path, header.line + reader.line_num, cause)
        return True

    lines: list[int] = []
    rows: list[list[str]] = []

    def take() -> tuple[list[int], dict[str, tuple[str, ...]]]:
        columns = list(zip(*rows, strict=False))
        taken = lines.copy(), {name: columns[place] for name, place in positions.items()}
        lines.clear()
        rows.clear()
        return taken

    try:
        for row in reader:
            # Nearly every row passes the first test, which spares it the slow one.
            if (len(row) == named and 0 < len(row[flag]) <= len("False")) or is_data(row):
                lines.append(header.line + reader.line_num)
                rows.append(row)
                if len(rows) == _CHUNK:
                    yield take()
    except csv.Error as error:
        raise line_error(path, header.line + reader.line_num, str(error)) from None
    if rows:
        yield take()

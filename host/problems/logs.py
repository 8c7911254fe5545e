"""Logs of recorded transitions."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qfpga.golden.problem import Flags, Floats
from qfpga.host.problems.log_columns import Members, of_rows, read_members, with_successors
from qfpga.host.problems.log_header import plain
from qfpga.host.problems.log_sources import Sheet, array_sheet, csv_sheet, npz_sheet
from qfpga.host.problems.observations import MAX_ACTIONS, Numbering
from qfpga.spec.errors import QfpgaError


@dataclass(frozen=True, eq=False)
class Log:
    """Transitions in the order given.

    Attributes:
        state: Indices in `observations`; or, where that is None, floats, rows x numbers.
        next_state: Likewise. A terminated row that left it out repeats its state.
        next_action: What SARSA needs, where the log has that column.
        doubts: What was read as it stands, but may be a slip.
        parts: The titles of the state's columns, without case or spacing.
    """

    state: NDArray[Any]
    action: NDArray[np.int32]
    reward: Floats
    next_state: NDArray[Any]
    terminated: Flags
    truncated: Flags
    next_action: NDArray[np.int32] | None
    observations: Numbering | None
    actions: Numbering
    doubts: list[str]
    parts: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.state)

    def deterministic(self) -> bool:
        """Whether each pair has the same outcome every time; never, for continuous states."""
        if self.observations is None:
            return False
        pair = self.state * self.actions.count + self.action
        for fact in (self.reward, np.where(self.terminated, -1, self.next_state)):
            usual = np.zeros(self.observations.count * self.actions.count, fact.dtype)
            usual[pair] = fact
            if (usual[pair] != fact).any():
                return False
        return True

    @cached_property
    def digest(self) -> str:
        """A short hash of the transitions, whatever form they came in."""
        forms = [self.observations and self.observations.form, self.actions.form]
        digest = hashlib.sha256(json.dumps(forms).encode())
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                digest.update(value.tobytes())
        return digest.hexdigest()[:16]

    def renumbered(self, observations: Numbering | None, actions: Numbering) -> Self:
        """The same log in an agent's numberings. None leaves the observations as they are."""
        observations = observations or self.observations
        state, next_state = (
            _translate(values, self.observations, observations, "state")
            for values in (self.state, self.next_state)
        )
        action, next_action = (
            _translate(values, self.actions, actions, "action")
            for values in (self.action, self.next_action)
        )
        return replace(
            self,
            state=state,
            action=action,
            next_state=next_state,
            next_action=next_action,
            observations=observations,
            actions=actions,
        )


def _translate(values: Any, old: Numbering | None, new: Numbering | None, kind: str) -> Any:
    if values is None or new is None or new == old:
        return values
    members, codes = values, np.arange(len(values))
    if old is not None:
        used, codes = np.unique(values, return_inverse=True)
        members = old.members()[used]
    try:
        if members.dtype.kind == "U":
            found = np.array(list(map(new.index, members.tolist())))
        elif "names" in new.form:
            rows = members.reshape(len(members), -1).tolist()
            found = new.indices([row[0] if len(row) == 1 else str(tuple(row)) for row in rows])
        elif "bins" in new.form:
            found = new.indices(members.reshape(len(members), -1))
        else:
            # A log has its numbers in a row, however the agent's space nests them.
            low = new.members()[0].tolist()
            flat = Numbering({"low": low, "size": list(new.sizes)})
            found = flat.indices(members.reshape(len(members), -1))
        if found.size != len(members):
            raise QfpgaError(f"each has {found.size // len(members)} times too many numbers")
    except QfpgaError as error:
        raise QfpgaError(f"the log's {kind}s do not fit the agent: {error}") from None
    return found.astype(np.int32).ravel()[codes]


def read_log(source: Any) -> Log:
    """Read the path of a CSV or .npz file, a mapping of arrays, or a DataFrame."""
    if not isinstance(source, Path):
        sheet = array_sheet(source, "the log")
    else:
        sheet = npz_sheet(source) if source.suffix.lower() == ".npz" else csv_sheet(source)
    places, doubts = sheet.header.places, sheet.doubts.copy()
    reward = sheet.column(*places["reward"]).numbers()
    rows = len(reward)
    terminated, truncated, done = (
        sheet.column(*places[name]).flags() if name in places else np.zeros(rows, bool)
        for name in ("terminated", "truncated", "done")
    )
    terminated = terminated | (done & ~truncated)
    if not terminated.any():
        doubts.append(_endless(sheet))

    states = _states(sheet, terminated)
    taken = sheet.column(*places["action"])
    if "next_action" in places:
        following = sheet.column(*places["next_action"])
        both = with_successors(taken, following, terminated)
        # A cut episode, or the last row, may well have no next action; only SARSA minds.
        if (gaps := following.absent(~terminated, missing_only=True)).any():
            complaint = "is missing ({}), so that column is not used"
            doubts.append(str(following.error(np.argmax(gaps), complaint)))
        else:
            taken = both
    actions = read_members(taken, "action")
    if actions.numbering is None:
        raise QfpgaError(
            f"{sheet.name} passes the limit of {MAX_ACTIONS} actions; round them to fewer values"
        )
    return Log(
        state=states.values[:rows],
        action=actions.values[:rows],
        reward=reward,
        next_state=states.values[rows:],
        terminated=terminated,
        truncated=truncated,
        next_action=actions.values[rows:] if len(actions.values) > rows else None,
        observations=states.numbering,
        actions=actions.numbering,
        doubts=states.doubts + actions.doubts + doubts,
        parts=tuple(plain(sheet.header.titles[place]) for place in places["state"]),
    )


def _states(sheet: Sheet, ends: Flags) -> Members:
    """Every row's state, and then every row's next state."""
    places = sheet.header.places
    parts = (
        with_successors(sheet.column(now), sheet.column(then), ends)
        for now, then in zip(places["state"], places["next_state"], strict=True)
    )
    if len(places["state"]) == 1:
        return read_members(next(parts), "state")
    return of_rows(np.column_stack([part.numbers() for part in parts]), "state")


def _endless(sheet: Sheet) -> str:
    doubt = f"no row of {sheet.name} ends an episode, so it is learned as a task that never ends"
    header = sheet.header
    others = [title for n, title in enumerate(header.titles) if title and n not in header.used]
    if others and "terminated" not in header.places:
        doubt += f"; if one of its other columns ({', '.join(others)}) does, name that terminated"
    return doubt

"""Which of a log's columns holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

COLUMNS = ("state", "action", "reward", "next_state", "terminated")

_STATES = ("states", "state", "observations", "observation", "obs")
_TITLES = {
    "state": ("state", *_STATES),
    "next_state": tuple(t for s in ("state", *_STATES) for t in (f"next{s}", f"{s}next")),
    "action": ("action", "actions"),
    "next_action": ("nextaction", "nextactions", "actionnext"),
    "reward": ("reward", "rewards"),
    "terminated": ("terminated", "terminateds", "terminations", "terminal", "terminals"),
    "truncated": ("truncated", "truncateds", "truncations", "timeout", "timeouts"),
    "done": ("done", "dones"),
}


def plain(title: str) -> str:
    """A column's title without its case, spacing or a unit in brackets."""
    return re.sub(r"\(\D.*\)|\[[^\d\]]+\]$|[\W_]", "", title.casefold())


@dataclass(frozen=True)
class Header:
    """The places of a log's columns.

    Attributes:
        places: By our name for each. A state has several where each of its numbers has a column.
        fault: Why these titles are not a log's, or None.
    """

    titles: list[str]
    places: dict[str, list[int]]
    fault: str | None

    @classmethod
    def of(cls, titles: Sequence[str]) -> Self:
        keys = list(map(plain, titles))
        places, faults = {}, []
        for name, spellings in _TITLES.items():
            if key := next((key for key in spellings if key in keys), None):
                places[name] = [keys.index(key)]
        if "state" not in places and "next_state" not in places:
            pairs = _state_parts(keys)
            faults += [f"{titles[now]} has no next_{titles[now]}" for now, t in pairs if t < 0]
            if pairs:
                places["state"], places["next_state"] = map(list, zip(*pairs, strict=True))
                faults += [
                    f"{title} has no column for the state before it"
                    for place, (title, key) in enumerate(zip(titles, keys, strict=True))
                    if key.startswith(_TITLES["next_state"]) and place not in places["next_state"]
                ]
        if "terminated" in places:
            places.pop("done", None)
        elif "done" in places and "truncated" not in places:
            faults.append(
                "missing column terminated: done may mark time limits too; rename done if it "
                "does not, or else add a column truncated"
            )
        faults += [
            f"two columns are named {titles[place].strip().casefold()}"
            for group in places.values()
            for place in group
            if place >= 0 and keys.count(keys[place]) > 1
        ]
        if missing := [name for name in COLUMNS[:4] if name not in places]:
            faults = [
                f"missing column {', '.join(missing)} (a log has {', '.join(COLUMNS)}; "
                "a state of several numbers has state_x, next_state_x and so on)"
            ]
        return cls(list(titles), places, faults[0] if faults else None)

    @property
    def used(self) -> list[int]:
        return sorted(place for group in self.places.values() for place in group)


def _state_parts(keys: list[str]) -> list[tuple[int, int]]:
    """The places of `state_0` and `next_state_0`, and so on; -1 where the second is missing."""
    for stem in "state", "observation", "obs":
        pairs = {}
        for place, key in enumerate(keys):
            if key.startswith(stem) and "next" not in key:
                part = key.removeprefix(stem)
                twins = f"next{key}", f"{key}next", f"{stem}next{part}"
                pairs[part] = place, next((keys.index(t) for t in twins if t in keys), -1)
        if any(then >= 0 for _, then in pairs.values()):
            numbered = all(map(str.isdecimal, pairs))
            return [pairs[part] for part in (sorted(pairs, key=int) if numbered else pairs)]
    return []

"""Observations and actions as the rows and columns of a table."""

import json
import math
import numbers
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from qfpga.golden.problem import Floats, Integers
from qfpga.host.problems.text import meaning, shown
from qfpga.spec.errors import QfpgaError
from qfpga.spec.tabular.config import TabularConfig

_MOST = {field.name: field.metadata["most"] for field in fields(TabularConfig)}
MAX_STATES: int = _MOST["states"]
MAX_ACTIONS: int = _MOST["actions"]

_NO_LIMIT = 1e30  # Gymnasium's environments write float32's largest number for "unbounded"
_LOOSE = 50  # a limit this many spans away from all that was seen would waste the bins


@dataclass(frozen=True)
class Numbering:
    """Numbers the members of a discrete space from zero, the last component fastest.

    Attributes:
        form: The space in JSON's types, so that a saved agent can carry it: `{"names": [...]}`,
            `{"low": ..., "size": ...}` (numbers, or nested lists of them), `{"tuple": [forms]}`,
            `{"dict": {key: form}}` or `{"bins": [edges for each number]}`.
    """

    form: Mapping[str, Any]

    @classmethod
    def of_space(cls, space: spaces.Space[Any]) -> Self | None:
        """The numbering of `space`, or None if any part of it is continuous."""
        form = _form(space)
        return None if form is None else cls(form)

    @classmethod
    def of_labels(cls, count: int, names: list[str] | None = None) -> Self:
        return cls({"low": 0, "size": count} if names is None else {"names": names})

    @classmethod
    def of_bins(cls, edges: Sequence[Sequence[float]]) -> Self:
        """Continuous observations, cut at each number's edges. An edge is in the bin above it."""
        return cls({"bins": [_edges(inner) for inner in edges]})

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.form,)  # the cached `index` is a closure

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """Each component's number of values."""
        return tuple(size for _, size in self._digits)

    @cached_property
    def count(self) -> int:
        return math.prod(self.sizes)

    @property
    def is_scalar(self) -> bool:
        """Whether a member is one number or one name."""
        return "names" in self.form or isinstance(self.form.get("low"), int)

    @cached_property
    def index(self) -> Callable[[Any], int]:
        """A function from one member to its number, quick enough to call at every step."""
        known: dict[Hashable, int] = {}
        bins = [(edges, len(edges) + 1) for edges in self.form.get("bins", ())]

        def work_out(member: Any) -> int:
            found = self.indices(member)
            if found.size != 1:
                raise _outside(member, "expected one, not a batch")
            return int(found.item())

        def look_up(member: Any) -> int:
            try:
                return known[member]
            except KeyError:
                key = member
            except TypeError:
                key = hashable(member)
            if key not in known:
                known[key] = work_out(member)
            return known[key]

        def bisect(member: Any) -> int:
            number = 0
            try:
                for value, (edges, size) in zip(member.tolist(), bins, strict=True):
                    if value != value:
                        return work_out(member)
                    number = number * size + bisect_right(edges, value)
            except (AttributeError, TypeError, ValueError):  # it is no flat array of that length
                return work_out(member)
            return number

        return bisect if bins else look_up

    def indices(self, members: Any) -> Integers:
        """The numbers of one member (shape `()`) or of a batch."""
        try:
            if "names" in self.form:
                return self._named(members)
            found = np.zeros((), np.int64)
            for values, (low, size) in zip(
                _components(self.form, members), self._digits, strict=True
            ):
                fits = (values >= low) & (values < low + size) & (values == np.floor(values))
                if not fits.all():
                    stray = np.asarray(values)[~fits].flat[0]
                    raise ValueError(
                        f"{stray:.15g} is not a whole number from {low} to {low + size - 1}"
                    )
                found = found * size + (values.astype(np.int64) - low)
        except KeyError as error:
            raise _outside(members, f"it lacks {error}") from None
        except (TypeError, ValueError, IndexError) as error:
            raise _outside(members, str(error)) from None
        return np.asarray(found)

    def labels(self, indices: ArrayLike) -> Any:
        """What the problem calls these members; a batch is laid out as Gymnasium's are."""
        if "names" in self.form:
            return self._labels[np.asarray(indices)]
        if "bins" in self.form:
            return self.members()[np.asarray(indices)]
        return _assemble(self.form, iter(np.unravel_index(np.asarray(indices), self.sizes)))

    def members(self) -> NDArray[Any]:
        """Every member in order: names, or rows with a number for each component."""
        if "names" in self.form:
            return (
                self._labels
                if self._labels.ndim == 1
                else np.array(list(map(str, self.form["names"])))
            )
        values = (
            map(_middles, self.form["bins"])
            if "bins" in self.form
            else (np.arange(low, low + size) for low, size in self._digits)
        )
        return np.stack(np.meshgrid(*values, indexing="ij"), axis=-1).reshape(self.count, -1)

    def describe(self) -> str:
        """For the header of an export."""
        if len(self.form.get("names", ())) > 64:
            return "the order of policy.csv, in the agent's folder"
        return json.dumps(self.form)

    def _named(self, members: Any) -> Integers:
        given = np.asarray(members, object)
        shape, items = given.shape, given.ravel().tolist()
        if self._labels.ndim == 2 and items and not isinstance(items[0], str):
            shape, items = shape[:-1], list(map(tuple, given.reshape(-1, shape[-1]).tolist()))
        places, found = self._places, []
        for item in items:
            place = places.get(item)
            if place is None and (place := places.get(meaning(str(item)))) is None:
                raise QfpgaError(f"the agent knows no {shown(item)}")
            found.append(place)
        return np.array(found, np.int64).reshape(shape)

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        """Each name's number, by its spelling and by what it spells."""
        names = list(enumerate(map(str, self.form["names"])))
        return {meaning(name): n for n, name in names} | {name: n for n, name in names}

    @cached_property
    def _labels(self) -> NDArray[Any]:
        """The names; as numbers, or as rows of them, if that is what they all spell."""
        names = list(map(str, self.form["names"]))
        meant: list[Any] = list(map(meaning, names))
        kinds = {len(item) if isinstance(item, tuple) else isinstance(item, str) for item in meant}
        if len(kinds) > 1 or isinstance(meant[0], str) or len(set(meant)) < len(names):
            return np.array(names)
        huge = any(isinstance(item, int) and abs(item) >= 2**63 for item in meant)
        return np.array(meant, object if huge else None)

    @cached_property
    def _digits(self) -> list[tuple[int, int]]:
        return list(_digits(self.form))


def parse_bins(text: str) -> int | list[int | list[float]]:
    """Read `8`, `6,6,12,12` or `4,-0.5:0:0.5,0:`: for each number a count, or edges and colons."""
    try:
        parts: list[int | list[float]] = [
            [float(edge) for edge in part.strip().strip(":").split(":")]
            if ":" in part
            else int(part)
            for part in text.split(",")
        ]
    except ValueError:
        raise QfpgaError(
            f"bins must be counts, as in 6,6,12, or edges with colons, as in 6,-1:0:1; not {text!r}"
        ) from None
    return parts[0] if len(parts) == 1 and isinstance(parts[0], int) else parts


def bin_edges(
    bins: Any, low: ArrayLike, high: ArrayLike, seen: ArrayLike | None
) -> list[list[float]]:
    """Each number's inner edges, from one count for all, or a count or edges for each.

    Counts divide the range from `low` to `high` evenly. Where a limit is absent or far from the
    observations `seen`, those take its place.
    """
    lows, highs = np.ravel(low).astype(float), np.ravel(high).astype(float)
    bins = parse_bins(bins) if isinstance(bins, str) else bins
    each = list(bins) if np.iterable(bins) else [bins] * len(lows)
    if len(each) != len(lows):
        raise QfpgaError(
            f"bins has {len(each)} entries, but an observation has {len(lows)} numbers; "
            "give each a count or a list of edges"
        )
    for entry in each:
        if not np.iterable(entry) and not (isinstance(entry, numbers.Integral) and int(entry) >= 1):
            raise QfpgaError(f"a count of bins must be a whole number from 1, not {entry!r}")
    each = [_edges(entry) if np.iterable(entry) else int(entry) for entry in each]
    count = math.prod(entry if isinstance(entry, int) else len(entry) + 1 for entry in each)
    if count > MAX_STATES:
        raise QfpgaError(f"these bins make {count:,} states, and a table holds {MAX_STATES:,}")
    rows = np.asarray(() if seen is None else seen, float).reshape(-1, len(lows))
    for number, entry in enumerate(each):
        if isinstance(entry, int):
            ends = _span(lows[number], highs[number], rows[:, number]) if entry > 1 else (0, 0)
            if ends is None:
                raise QfpgaError(
                    f"number {number} of the observation has no limits to divide into {entry} "
                    "bins; give its edges instead, or limits in the Box"
                )
            each[number] = np.linspace(ends[0], ends[1], entry + 1)[1:-1].tolist()
    return each


def _span(low: float, high: float, seen: Floats) -> tuple[float, float] | None:
    seen = seen[np.isfinite(seen)]
    least, most = np.quantile(seen, [0.005, 0.995]) if seen.size else (0, 0)
    if least == most and seen.size:
        least, most = seen.min(), seen.max()
    if least == most:
        if -_NO_LIMIT < low < high < _NO_LIMIT:
            return low, high
        return (least - 1, most + 1) if seen.size else None
    if low == -high and least < 0 < most:
        most = max(most, -least)
        least = -most
    reach = _LOOSE * (most - least)
    return low if least - low <= reach else least, high if high - most <= reach else most


def _edges(given: Any) -> list[float]:
    try:
        edges = np.asarray(given, float)
    except (TypeError, ValueError):
        edges = np.zeros(())
    if edges.ndim != 1 or not (edges[1:] > edges[:-1]).all() or np.isnan(edges).any():
        raise QfpgaError(f"the edges of bins must be numbers that rise, not {shown(given)}")
    return edges[np.isfinite(edges)].tolist()  # the end bins are open already


def _middles(edges: list[float]) -> Floats:
    """The open bin at each end counts as being as wide as its neighbour."""
    if len(edges) < 2:
        return np.array([edges[0] - 0.5, edges[0] + 0.5] if edges else [0.0])
    closed = np.pad(edges, 1, "reflect", reflect_type="odd")
    return np.asarray((closed[1:] + closed[:-1]) / 2)


def _outside(member: Any, cause: str) -> QfpgaError:
    return QfpgaError(f"{shown(member)} is not in the agent's space: {cause}")


def hashable(member: Any) -> Hashable:
    """An observation's present value, as a key."""
    if isinstance(member, np.ndarray):
        return member.shape, member.dtype.char, member.tobytes()
    if isinstance(member, dict):
        return tuple([(key, hashable(part)) for key, part in member.items()])
    if isinstance(member, list | tuple):
        return tuple(map(hashable, member))
    return member if isinstance(member, Hashable) else repr(member)


def _form(space: spaces.Space[Any]) -> dict[str, Any] | None:
    match space:
        case spaces.Discrete():
            return {"low": int(space.start), "size": int(space.n)}
        case spaces.MultiDiscrete():
            return {"low": space.start.tolist(), "size": space.nvec.tolist()}
        case spaces.MultiBinary():
            return _form(spaces.MultiDiscrete(np.full(space.shape, 2)))
        case spaces.Box() if space.dtype is not None and space.dtype.kind in "iub":
            low, high = (ends.astype(np.int64).astype(object) for ends in (space.low, space.high))
            return {"low": low.tolist(), "size": np.array(high - low + 1).tolist()}
        case spaces.Tuple():
            parts = [_form(part) for part in space.spaces]
            return None if None in parts else {"tuple": parts}
        case spaces.Dict():
            named = {key: _form(part) for key, part in space.spaces.items()}
            return None if None in named.values() else {"dict": named}
    return None


def _digits(form: Mapping[str, Any]) -> Iterator[tuple[int, int]]:
    """Each component's lowest value and number of values."""
    if "names" in form:
        yield 0, len(form["names"])
    elif "bins" in form:
        yield from ((0, len(edges) + 1) for edges in form["bins"])
    elif "low" in form:
        yield from zip(np.ravel(form["low"]).tolist(), np.ravel(form["size"]).tolist(), strict=True)
    else:
        for part in form["tuple"] if "tuple" in form else form["dict"].values():
            yield from _digits(part)


def _components(form: Mapping[str, Any], members: Any) -> Iterator[Any]:
    """Each component's values, in `_digits`' order."""
    if isinstance(members, str) and isinstance(meant := meaning(members), tuple):
        members = meant  # as a log spells it
    if "bins" in form:
        values, width = np.asarray(members, float), len(form["bins"])
        if np.isnan(values).any():
            raise ValueError("NaN has no bin")
        # The form does not know the observation's shape: it is the last axes that fill a row.
        axes = [n for n in range(values.ndim) if math.prod(values.shape[n:]) == width]
        if not axes and width > 1:
            raise ValueError(f"expected {width} numbers")
        rows = values.reshape(*values.shape[: max(axes, default=values.ndim)], width)
        for number, edges in enumerate(form["bins"]):
            yield np.searchsorted(edges, rows[..., number], side="right")
    elif "low" in form:
        values, shape = np.asarray(members, float), np.shape(form["low"])
        batch = values.shape[: values.ndim - len(shape)]
        if batch + shape != values.shape:
            raise ValueError(f"expected shape {shape}")
        yield from np.moveaxis(values.reshape(*batch, math.prod(shape)), -1, 0)
    elif "dict" in form:
        for key, part in form["dict"].items():
            listed = isinstance(members, list)
            yield from _components(part, [m[key] for m in members] if listed else members[key])
    else:
        # Gymnasium batches tuples as a tuple of arrays; people write a list, with a tuple a row.
        if not isinstance(members, tuple) and np.iterable(members[0]):
            members = tuple(map(list, zip(*members, strict=True)))
        if len(members) != len(form["tuple"]):
            raise ValueError(f"expected {len(form['tuple'])} parts")
        for part, values in zip(form["tuple"], members, strict=True):
            yield from _components(part, values)


def _assemble(form: Mapping[str, Any], digits: Iterator[Any]) -> Any:
    """Members from each component's place among its values: the reverse of `_components`."""
    if "dict" in form:
        return {key: _assemble(part, digits) for key, part in form["dict"].items()}
    if "tuple" in form:
        return tuple(_assemble(part, digits) for part in form["tuple"])
    low = np.asarray(form["low"])
    places = np.stack([next(digits) for _ in range(low.size)], axis=-1)
    return places.reshape(places.shape[:-1] + low.shape) + low

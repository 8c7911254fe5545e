"""Discrete observations as rows of a table."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from qfpga.golden.problem import Integers
from qfpga.spec.errors import QfpgaError


@dataclass(frozen=True)
class Numbering:
    """Numbers the members of a discrete space from zero, the last component fastest.

    Attributes:
        form: The space in JSON's types, so that a saved agent can carry it: `{"names": [...]}`,
            `{"low": ..., "size": ...}` (numbers, or nested lists of them), `{"tuple": [forms]}`
            or `{"dict": {key: form}}`.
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

    @cached_property
    def count(self) -> int:
        return math.prod(size for _, size in self._digits)

    @property
    def is_scalar(self) -> bool:
        """Whether a member is one number or one name."""
        return "names" in self.form or isinstance(self.form.get("low"), int)

    @cached_property
    def index(self) -> Callable[[Any], int]:
        """A function from one observation to its number, quick enough to call at every step."""
        digits = self._digits
        flat = [part.get("low") for part in self.form.get("tuple", ())]
        if isinstance(self.form.get("low"), int):
            known = {digits[0][0] + place: place for place in range(self.count)}
        elif flat and all(isinstance(low, int) for low in flat):
            known = {}
        else:
            return lambda observation: int(self.indices(observation))

        def look_up(observation: Any) -> int:
            try:
                return known[observation]
            except KeyError:
                known[observation] = number = int(self.indices(observation))
                return number
            except TypeError:  # an array is not hashable
                return int(self.indices(observation).item())

        return look_up

    def indices(self, observations: Any) -> Integers:
        """The numbers of one observation (shape `()`) or of a batch."""
        try:
            if "names" in self.form:
                names = np.asarray(observations, str)
                return np.array([self._places[name] for name in names.flat]).reshape(names.shape)
            numbers = np.zeros((), np.int64)
            components = _components(self.form, observations)
            for values, (low, size) in zip(components, self._digits, strict=True):
                if not ((values >= low) & (values < low + size) & (values % 1 == 0)).all():
                    raise ValueError(f"expected whole numbers from {low} to {low + size - 1}")
                numbers = numbers * size + (values.astype(np.int64) - low)
        except KeyError as error:
            raise QfpgaError(f"the agent knows no observation with {error.args[0]!s}") from None
        except (TypeError, ValueError, IndexError) as error:
            shown = " ".join(repr(observations).split())[:80]
            raise QfpgaError(f"observation {shown} is not in the agent's space: {error}") from None
        return np.asarray(numbers)

    def labels(self, indices: Integers) -> Any:
        """What the problem calls these members of a scalar space."""
        if "names" in self.form:
            return np.array(self.form["names"])[indices]
        return indices + self.form["low"]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.form["names"])}

    @cached_property
    def _digits(self) -> list[tuple[int, int]]:
        return list(_digits(self.form))


def _form(space: spaces.Space[Any]) -> dict[str, Any] | None:
    match space:
        case spaces.Discrete():
            return {"low": int(space.start), "size": int(space.n)}
        case spaces.MultiDiscrete():
            return {"low": space.start.tolist(), "size": space.nvec.tolist()}
        case spaces.MultiBinary():
            return _form(spaces.MultiDiscrete(np.full(space.shape, 2)))
        case spaces.Box() if space.dtype is not None and space.dtype.kind in "iub":
            low, high = space.low.astype(int).astype(object), space.high.astype(int).astype(object)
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
    elif "low" in form:
        yield from zip(np.ravel(form["low"]).tolist(), np.ravel(form["size"]).tolist(), strict=True)
    else:
        for part in form["tuple"] if "tuple" in form else form["dict"].values():
            yield from _digits(part)


def _components(form: Mapping[str, Any], observations: Any) -> Iterator[Any]:
    """Each component's values, in `_digits`' order."""
    if "low" in form:
        values, shape = np.asarray(observations, float), np.shape(form["low"])
        batch = values.shape[: values.ndim - len(shape)]
        if batch + shape != values.shape:
            raise ValueError(f"expected shape {shape}")
        yield from np.moveaxis(values.reshape(*batch, math.prod(shape)), -1, 0)
    elif "dict" in form:
        for key, part in form["dict"].items():
            rows = isinstance(observations, list)
            yield from _components(
                part, [o[key] for o in observations] if rows else observations[key]
            )
    else:
        # Gymnasium batches tuples as a tuple of arrays; people write a list, with a tuple a row.
        if not isinstance(observations, tuple) and np.iterable(observations[0]):
            observations = tuple(map(list, zip(*observations, strict=True)))
        if len(observations) != len(form["tuple"]):
            raise ValueError(f"expected {len(form['tuple'])} parts")
        for part, values in zip(form["tuple"], observations, strict=True):
            yield from _components(part, values)

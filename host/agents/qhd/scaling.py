"""Observations as the core's inputs: numbers near -1 to 1, in 16-bit words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from qfpga.golden.problem import Floats
from qfpga.host.problems.observations import Numbering
from qfpga.host.problems.tasks import Task
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import word_range
from qfpga.spec.qhd.formats import INPUT_BITS, INPUT_FRACTION_BITS

LEAST_WORD, MOST_WORD = word_range(INPUT_BITS)

# A feature's reach is how far from its median random actions took it, a few spikes aside. Limits
# within `_PLAUSIBLE` reaches are taken as they are; looser ones say nothing.
_REACH_QUANTILE = 0.9995
_PLAUSIBLE, _BEYOND_REACH = 6, 2
_HUGE_LIMIT = 1e6
_SPREAD_DEVIATIONS, _MOST_DETAIL = 3, 3


@dataclass(frozen=True)
class Features:
    """An observation as a few numbers.

    Attributes:
        form: In JSON's types: `{"shape": ...}` for a `Box`, which is flattened; `{"grid": [rows,
            columns]}` for a cell's row and column; or `{"numbering": ...}` for any other discrete
            space. Its members have no distances, so they become the bits of their number.
    """

    form: Mapping[str, Any]

    @classmethod
    def of(cls, task: Task) -> Self:
        space = task.observation_space
        if isinstance(space, spaces.Box):
            return cls({"shape": list(space.shape)})
        if task.problem is not None and (layout := task.problem.layout) is not None:
            return cls({"grid": [len(layout.rows), len(layout.rows[0])]})
        if task.observations is None:
            raise QfpgaError(
                f"{task.name} has {type(space).__name__} observations; wrap it in "
                "gymnasium.wrappers.FlattenObservation"
            )
        return cls({"numbering": task.observations.form})

    @cached_property
    def count(self) -> int:
        if "shape" in self.form:
            return math.prod(self.form["shape"])
        return 2 if "grid" in self.form else max((self.numbering.count - 1).bit_length(), 1)

    def limits(self, space: spaces.Space[Any] | None) -> tuple[Floats, Floats]:
        """Each number's least and greatest value, as far as the space says."""
        if isinstance(space, spaces.Box):
            return space.low.astype(float).ravel(), space.high.astype(float).ravel()
        return np.zeros(self.count), np.full(self.count, self.form.get("grid", 2)) - 1.0

    def __call__(self, observation: Any) -> Floats:
        """The numbers of one observation, or of a batch, along the last axis."""
        if "shape" not in self.form:
            number = self.numbering.indices(observation)[..., None]
            if "grid" in self.form:
                return np.concatenate(np.divmod(number, self.form["grid"][1]), -1, dtype=float)
            return (number >> np.arange(self.count) & 1).astype(float)
        shape = tuple(self.form["shape"])
        try:
            values = np.asarray(observation, float)
        except (TypeError, ValueError) as error:
            raise QfpgaError(f"an observation must be numbers of shape {shape}: {error}") from None
        batch = values.shape[: values.ndim - len(shape)]
        if batch + shape != values.shape:
            raise QfpgaError(f"an observation must have the shape {shape}, not {values.shape}")
        return values.reshape(*batch, self.count)

    def describe(self) -> str:
        if "shape" in self.form:
            return "the observation's numbers, in order"
        if "grid" in self.form:
            return "the row and the column, counted from 0"
        return "the bits of the observation's number, lowest first"

    @cached_property
    def numbering(self) -> Numbering:
        """Of observations that are no `Box`."""
        if "grid" in self.form:
            return Numbering.of_labels(math.prod(self.form["grid"]))
        return Numbering(self.form["numbering"])


@dataclass(frozen=True)
class Scaling:
    """Input k is `(feature[k] - centre[k]) / scale[k]`. It saturates at -4 and 4."""

    features: Features
    centre: tuple[float, ...]
    scale: tuple[float, ...]

    def words(self, observation: Any) -> NDArray[np.int16]:
        """What the core is given for one observation, or for a batch."""
        centre, least, most, words_a_unit = self._arrays
        offset = self.features(observation) - centre
        held = np.maximum(np.minimum(offset, most), least) * words_a_unit
        # Infinities saturate like any other large number, so only a NaN can spoil the sum.
        if math.isnan(held.sum()):
            raise QfpgaError(f"input {np.argwhere(np.isnan(held))[0, -1]} of an observation is NaN")
        return np.rint(held).astype("<i2")

    def bits(self, observation: Any) -> int:
        """The words of one observation as one number, the first input lowest."""
        if (words := self.words(observation)).ndim != 1:
            raise QfpgaError(f"this takes one observation, not a batch of {len(words)}")
        return int.from_bytes(words.tobytes(), "little")

    @cached_property
    def _arrays(self) -> tuple[Floats, ...]:
        words_a_unit = (1 << INPUT_FRACTION_BITS) / np.array(self.scale)
        limits = LEAST_WORD / words_a_unit, MOST_WORD / words_a_unit
        return np.array(self.centre), *limits, words_a_unit


def fit_scaling(low: Floats, high: Floats, seen: Floats) -> tuple[Floats, Floats]:
    """Each feature's centre and scale, from its limits and from what random actions reached."""
    centres, scales = [], []
    for least, most, column in zip(low.tolist(), high.tolist(), seen.T, strict=True):
        finite = column[np.isfinite(column)] if np.isfinite(column).any() else np.zeros(1)
        middle, half = float(np.median(finite)), most / 2 - least / 2
        reach = float(np.quantile(abs(finite - middle), _REACH_QUANTILE))
        if 0 < half <= (_PLAUSIBLE * reach or _HUGE_LIMIT):
            centres.append(least + half)
            scales.append(half)
        else:
            centres.append(middle)
            scales.append(_BEYOND_REACH * reach or max(abs(middle), 1.0))
    return np.array(centres), np.array(scales)


def detail(scale: Floats, seen: Floats) -> Floats:
    """How much more bandwidth each feature gets for keeping to a small part of its scale."""
    if len(seen) < 2:
        return np.ones(len(scale))
    inputs = (
        np.nan_to_num(seen - np.median(np.nan_to_num(seen), axis=0)).clip(-scale, scale) / scale
    )
    spread = _SPREAD_DEVIATIONS * inputs.std(axis=0)
    return np.where(spread > 0, 1 / spread.clip(1 / _MOST_DETAIL, 1), 1)

"""The QHD learner in floating point, which shows what fixed point costs."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.golden.qhd.encoding import Encoder
from qfpga.golden.qhd.model import QHDModel, Vector
from qfpga.spec.numbers import RATE_BITS, rate_value
from qfpga.spec.qhd.formats import TURN_BITS


class FloatEncoder(Encoder):
    """True cosines and sines, as long as the table's are on average."""

    def __call__(self, observation: NDArray[Any]) -> Vector:
        radians = (self.angles(observation) * (2 * np.pi / (1 << TURN_BITS))).astype(np.float32)
        phasors = np.stack([np.cos(radians), np.sin(radians)], axis=-1, dtype=float)
        radius = math.sqrt(np.vdot(self._table, self._table).real / len(self._table))
        return radius * phasors.reshape(*radians.shape[:-1], -1)


class FloatQHDModel(QHDModel):
    """The same beats, settings and random draws, with no phase table, rounding or saturation.

    Its model is in the same units as the circuit's, and is rounded to words only when it is read.
    """

    def _encoder(self) -> Encoder:
        return FloatEncoder(self.tables["theta"], self.tables["bias"], self.config.phase_bits)

    def _value(self, total: float) -> float:
        return float(total) / (1 << self._value_shift)

    def _step(self, reward: int, value: float, future: float, dither: int) -> float:
        td_error = reward - value + rate_value(self.registers["gamma"]) * future
        alpha = self._alpha.rate() / (1 << RATE_BITS)
        return alpha * td_error * (1 << self._value_shift) / self.config.energy

    def _clip(self, vector: Vector) -> bool:
        return False

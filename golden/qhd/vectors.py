"""What the lanes do: loops over the dimensions of a hypervector.

A hypervector is an array of two rows, its real and its imaginary parts. In the circuit's arithmetic
they hold 32-bit integers, and the casts let Numba keep sixteen of them in a vector register.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qfpga.spec.qhd.formats import BIAS_BITS, OCTAGON_BITS, TURN_BITS, phasor_table
from qfpga.spec.qhd.registers import LEAK_SHIFT

Array = NDArray[Any]


class Bases(NamedTuple):
    """An encoder: `theta` by input and dimension, and the `phasors` of `phasor_table` by part."""

    theta: Array
    bias: Array
    phasors: Array
    phase_bits: int
    radius: float
    angles: Array  # room to work in

    @classmethod
    def of(cls, theta: Array, bias: Array, phase_bits: int) -> "Bases":
        """From the tables of those names."""
        table = phasor_table(phase_bits)
        return cls(
            np.ascontiguousarray(theta.T, np.int16),
            bias.astype(np.int32),
            np.ascontiguousarray(table.T, np.int32),
            phase_bits,
            math.sqrt(np.square(table).sum(axis=1).mean()),
            np.zeros(len(bias), np.int32),
        )


def encode(bases: Bases, observation: Array, out: Array) -> None:
    """The phase of dimension d is `bias[d] + sum(theta[k, d] * observation[k])`, modulo a turn."""
    theta, bias, phasors, phase_bits, radius, angles = bases
    for d in range(len(angles)):
        angles[d] = bias[d] << TURN_BITS - BIAS_BITS
    for k in range(len(theta)):
        number = np.int32(observation[k])
        for d in range(len(angles)):
            angles[d] = np.int32(angles[d] + theta[k, d] * number)
    if isinstance(out[0, 0], float):
        for d in range(len(angles)):
            radians = np.float32(angles[d] % (1 << TURN_BITS) * (2 * math.pi / (1 << TURN_BITS)))
            out[0, d], out[1, d] = radius * math.cos(radians), radius * math.sin(radians)
    elif phase_bits == OCTAGON_BITS:
        # The same as below, three times as fast: the table fits a register, at four bits an entry.
        for part in range(2):
            table = np.uint32(0)
            for entry in phasors[part]:
                table = np.uint32(table << 4 | entry & 0xF)
            for d in range(len(angles)):
                place = np.uint32(4 * (angles[d] >> TURN_BITS - OCTAGON_BITS & 7))
                out[part, d] = np.int32(table << place) >> 28
    else:
        for d in range(len(angles)):
            phase = np.uint32((angles[d] & (1 << TURN_BITS) - 1) >> TURN_BITS - phase_bits)
            out[0, d], out[1, d] = phasors[0, phase], phasors[1, phase]


def dot(vector: Array, state: Array) -> Any:
    """`Re(vector . conj(state))`."""
    word, total = vector.dtype.type, np.int64(0)
    for d in range(vector.shape[1]):
        total += word(vector[0, d] * state[0, d] + vector[1, d] * state[1, d])
    return total


def add(vector: Array, step: Any, state: Array, limit: Any) -> bool:
    """`vector += step * state`, within `-limit` and `limit - 1`. Says if a word was held."""
    word, held = vector.dtype.type, False
    step, least, most = word(step), word(-limit), word(limit - 1)
    for part in range(2):
        for d in range(vector.shape[1]):
            exact = word(vector[part, d] + step * state[part, d])
            vector[part, d] = min(max(exact, least), most)
            held |= (exact < least) | (exact > most)
    return held


def leak(vector: Array, limit: Any) -> None:
    """Draw in the words that are past half of `limit`. A leak of every word would forget."""
    for part in range(2):
        for d in range(vector.shape[1]):
            if not -limit <= 2 * vector[part, d] < limit:
                vector[part, d] -= vector[part, d] // (1 << LEAK_SHIFT)

"""The words of the QHD encoder: inputs, phases and phasors."""

import numpy as np
from numpy.typing import NDArray

INPUT_BITS = 16
INPUT_FRACTION_BITS = 13
"""An observation word covers -4 to 4. The host scales the expected range to -1 to 1."""

THETA_BITS = 12
THETA_FRACTION_BITS = 7
"""A base phase covers -16 to 16 turns for each unit of input."""

TURN_BITS = INPUT_FRACTION_BITS + THETA_FRACTION_BITS
BIAS_BITS = 8

OCTAGON_BITS = 3
"""With this many phase bits, every cosine and sine is 1 or 2 in size."""


def phasor_table(phase_bits: int) -> NDArray[np.int64]:
    """The cosine and sine at the middle of each phase's sector, on a radius of a power of two.

    Three bits give the octagon (+-2, +-1), (+-1, +-2), whose points are all equally long.
    """
    angles = (np.arange(1 << phase_bits) + 0.5) * 2 * np.pi / (1 << phase_bits)
    points = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return np.rint(points * (1 << phase_bits - 2)).astype(np.int64)

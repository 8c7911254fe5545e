"""Fractional power encoding: an observation as a hypervector of phasors.

The phase of dimension d is `bias[d] + sum(theta[d, k] * observation[k])`, in turns. Binding is that
sum, and keeping its fraction bits takes it modulo one turn.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qfpga.spec.errors import QfpgaError
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import BIAS_BITS, THETA_FRACTION_BITS, TURN_BITS, phasor_table
from qfpga.spec.regmap import Image

MOST_BANDWIDTH = 25.0
"""At this bandwidth, four standard deviations of a base phase just fit its word."""


def default_bandwidth(inputs: int) -> float:
    """More inputs get a wider kernel, since a hypervector can tell only so many places apart."""
    return min(12 / inputs, 6.0)


def base_image(
    dim: int, inputs: int, seed: int, bandwidth: ArrayLike | None = None, *, kernel: str = "gauss"
) -> dict[str, Any]:
    """Random contents for the `theta` and `bias` tables.

    `bandwidth` is the spread of the base phases in radians for each unit of input: one number, or
    one for each input. With the `gauss` kernel it is their standard deviation, and states `x` apart
    have the similarity `exp(-(bandwidth * x)**2 / 2)`. With `sinc`, the tutorial's, they are
    uniform within it, and the similarity is `sin(bandwidth * x) / (bandwidth * x)`.
    """
    spread = np.asarray(default_bandwidth(inputs) if bandwidth is None else bandwidth, float)
    if spread.shape not in ((), (1,), (inputs,)):
        raise QfpgaError(f"bandwidth must be one number or {inputs}, not {spread.size}")
    if not ((spread >= 0) & (spread <= MOST_BANDWIDTH)).all():
        raise QfpgaError(f"bandwidth must be from 0 to {MOST_BANDWIDTH:g}, not {spread.tolist()}")
    # NumPy promises never to change this generator's stream, so exports stay the same bytes.
    generator = np.random.RandomState(np.random.MT19937(seed))
    if kernel == "gauss":
        draws = generator.normal(size=(dim, inputs)).clip(-4, 4)
    elif kernel == "sinc":
        draws = generator.uniform(-1, 1, (dim, inputs))
    else:
        raise QfpgaError(f"kernel must be gauss or sinc, not {kernel!r}")
    theta = np.rint(draws * spread / (2 * np.pi) * (1 << THETA_FRACTION_BITS)).astype(np.int64)
    return {"theta": theta, "bias": generator.randint(1 << BIAS_BITS, size=dim, dtype=np.int64)}


def with_bases(config: QHDConfig, image: Image | None) -> dict[str, Any]:
    """`image` over the base phases of seed 0, so that a core can learn with nothing loaded."""
    return base_image(config.dim, config.inputs, seed=0) | dict(image or {})


class Encoder:
    """Observation words to hypervectors, as `dim` pairs of cosine and sine along the last axis.

    Whole numbers are held as floats, which NumPy multiplies several times faster. None comes near
    2**53, so they stay exact.
    """

    def __init__(self, theta: NDArray[Any], bias: NDArray[Any], phase_bits: int) -> None:
        self._theta = np.ascontiguousarray(theta.T, float)
        self._bias = bias * float(1 << TURN_BITS - BIAS_BITS)
        self._phase_bits = phase_bits
        self._table = phasor_table(phase_bits).astype(float).view(complex).ravel()

    def angles(self, observation: NDArray[Any]) -> NDArray[np.float64]:
        """Each dimension's phase, in turns with `TURN_BITS` fraction bits."""
        return np.dot(observation, self._theta) + self._bias

    def __call__(self, observation: NDArray[Any]) -> NDArray[np.float64]:
        phases = self.angles(observation).astype(np.int64)
        phases >>= TURN_BITS - self._phase_bits
        phases &= (1 << self._phase_bits) - 1
        return self._table.take(phases, mode="clip").view(float)

"""Fractional power encoding: the random base phases that turn an observation into a hypervector.

The phase of dimension d is `bias[d] + sum(theta[d, k] * observation[k])`, in turns. Binding is that
sum, and keeping its fraction bits takes it modulo one turn.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import word_range
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import BIAS_BITS, THETA_BITS, THETA_FRACTION_BITS
from qfpga.spec.regmap import Image

MOST_BANDWIDTH = 25.0
"""At this bandwidth, four standard deviations of a base phase just fit its word."""

MIXED_FACTORS = 0.3, 2.5
"""The least and the greatest multiple of the bandwidth among the `mixed` kernel's dimensions."""


def default_bandwidth(inputs: int) -> float:
    """More inputs get a wider kernel, since a hypervector can tell only so many places apart."""
    return 7 / math.sqrt(inputs)


def base_image(
    dim: int, inputs: int, seed: int, bandwidth: ArrayLike | None = None, *, kernel: str = "mixed"
) -> dict[str, Any]:
    """Random contents for the `theta` and `bias` tables.

    `bandwidth` is the spread of the base phases in radians for each unit of input: one number, or
    one for each input. With the `gauss` kernel it is their standard deviation, and states `x` apart
    have the similarity `exp(-(bandwidth * x)**2 / 2)`. With `sinc`, the tutorial's, they are
    uniform within it, and the similarity is `sin(bandwidth * x) / (bandwidth * x)`. `mixed` is
    `gauss` with a factor of its own for each dimension, spread evenly on a logarithmic scale, so
    that some dimensions generalize widely and others tell near states apart.
    """
    spread = np.asarray(default_bandwidth(inputs) if bandwidth is None else bandwidth, float)
    if spread.shape not in ((), (1,), (inputs,)):
        raise QfpgaError(f"bandwidth must be one number or {inputs}, not {spread.size}")
    if not ((spread >= 0) & (spread <= MOST_BANDWIDTH)).all():
        raise QfpgaError(f"bandwidth must be from 0 to {MOST_BANDWIDTH:g}, not {spread.tolist()}")
    # NumPy promises never to change this generator's stream, so exports stay the same bytes.
    generator = np.random.RandomState(np.random.MT19937(seed))
    if kernel in ("gauss", "mixed"):
        draws = generator.normal(size=(dim, inputs)).clip(-4, 4)
        if kernel == "mixed":
            least, most = np.log(MIXED_FACTORS)
            draws *= np.exp(generator.uniform(least, most, (dim, 1)))
    elif kernel == "sinc":
        draws = generator.uniform(-1, 1, (dim, inputs))
    else:
        raise QfpgaError(f"kernel must be mixed, gauss or sinc, not {kernel!r}")
    theta = np.rint(draws * spread / (2 * np.pi) * (1 << THETA_FRACTION_BITS)).astype(np.int64)
    theta = theta.clip(*word_range(THETA_BITS))
    return {"theta": theta, "bias": generator.randint(1 << BIAS_BITS, size=dim, dtype=np.int64)}


def with_bases(config: QHDConfig, image: Image | None) -> dict[str, Any]:
    """`image` over the base phases of seed 0, so that a core can learn with nothing loaded."""
    return base_image(config.dim, config.inputs, seed=0) | dict(image or {})

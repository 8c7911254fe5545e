"""The register of the random source."""

import numpy as np

from qfpga.spec.regmap import Access, Register

RANDOM_BITS = 64


def seed_word(seed: int) -> int:
    """The `random` register for a seed. Neighbouring seeds give unrelated streams."""
    return int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])


RANDOM = Register(
    "random",
    RANDOM_BITS,
    Access.STATE,
    "The next random word. Write a seed here; 0 is as good as any.",
)

"""How rates and words are held in registers."""

from qfpga.spec.errors import QfpgaError

RATE_BITS = 16
"""Fraction bits of alpha, gamma and epsilon as the arithmetic uses them."""

RATE_REGISTER_BITS = 24
"""Fraction bits of their registers. The extra ones let a small rate go on decaying."""

RATE_SPARE_BITS = RATE_REGISTER_BITS - RATE_BITS


def rate_word(rate: float, name: str = "a rate") -> int:
    """The register value of a rate in [0, 1], rounded to what the arithmetic can use."""
    if not 0 <= rate <= 1:
        raise QfpgaError(f"{name} must be between 0 and 1, not {rate}")
    return round(rate * (1 << RATE_BITS)) << RATE_SPARE_BITS


def rate_value(word: int) -> float:
    """The rate that the arithmetic takes from a register value."""
    return (word >> RATE_SPARE_BITS) / (1 << RATE_BITS)


def word_range(bits: int, *, signed: bool = True) -> tuple[int, int]:
    """The least and the greatest value of a word."""
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)

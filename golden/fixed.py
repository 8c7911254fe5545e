"""Fixed-point arithmetic that both cores share. It works on ints and on integer arrays."""

from typing import Any


def saturate(value: int, bits: int) -> int:
    """The signed word nearest to `value`."""
    limit = 1 << bits - 1
    return value if -limit <= value < limit else limit - 1 if value > 0 else -limit


def round_shift(value: Any, shift: int, ties_to_zero: bool = False) -> Any:
    """`value / 2**shift` to the nearest integer.

    Ties go away from zero, or to it. Either way both signs are treated alike, so there is no bias.
    """
    return (value + (1 << shift - 1) - ((value < 0) ^ ties_to_zero)) >> shift

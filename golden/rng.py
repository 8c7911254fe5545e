"""The random source: 64 new bits for each use, whatever the clock does.

The step is an xorshift and a rotation, with period 2**64 - 1. No new bit depends on more than three
old ones, so that a bit and its load from the bus share one LUT. Of the steps like that, this one
leaves the leading bits of the fields that the cores use most independent from word to word.
"""

from qfpga.spec.rng import RANDOM_BITS

LEFT_SHIFT, RIGHT_SHIFT, ROTATION = 19, 45, 22
INVERTED = 0x9E37_79B9_7F4A_7C15
"""Bits flipped at each step. They move the one stuck state away from 0, the commonest seed."""

_MASK = (1 << RANDOM_BITS) - 1


def next_random(word: int) -> int:
    """The word after `word`."""
    word ^= word << LEFT_SHIFT & _MASK
    word ^= word >> RIGHT_SHIFT
    return (word << ROTATION & _MASK | word >> RANDOM_BITS - ROTATION) ^ INVERTED

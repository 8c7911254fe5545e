"""Beats of a width that AXI DMA offers: a power of two, up to 1,024 bits (PG021)."""

import numpy as np

from qfpga.spec.errors import QfpgaError

_WIDEST_BYTES = 128


def padded(beat: np.dtype[np.void]) -> np.dtype[np.void]:
    """`beat`, with unused bytes after it."""
    if beat.itemsize > _WIDEST_BYTES:
        raise QfpgaError(
            f"a beat of {beat.itemsize} bytes is wider than AXI DMA's {_WIDEST_BYTES}: leave out "
            "--pad-beats, and use --beat-registers or a width converter"
        )
    spare = (1 << (beat.itemsize - 1).bit_length()) - beat.itemsize
    return np.dtype([*beat.descr, ("padding", "u1", (spare,))]) if spare else beat

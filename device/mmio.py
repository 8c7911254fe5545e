"""A transport over memory-mapped registers, such as PYNQ's `MMIO`."""

import time
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from qfpga.spec.errors import QfpgaError

POLL_SECONDS = 0.001


class Registers(Protocol):
    """Reads and writes 32-bit words at byte offsets from the core's base address."""

    def read(self, offset: int, /) -> int: ...

    def write(self, offset: int, value: int, /) -> object: ...


class MmioTransport:
    """Reaches a core's registers and tables. The streams are not mapped, so it cannot feed them."""

    def __init__(self, registers: Registers) -> None:
        self._registers = registers

    def read(self, offsets: NDArray[np.uint32]) -> NDArray[np.uint32]:
        words = [self._registers.read(offset) for offset in offsets.tolist()]
        # The cast through a wider type accepts a mapping that reads words as signed.
        return np.array(words, np.int64).astype(np.uint32)

    def write(self, offsets: NDArray[np.uint32], words: NDArray[np.uint32]) -> None:
        # PYNQ takes only Python's own integers, which `tolist` gives.
        for offset, word in zip(offsets.tolist(), words.tolist(), strict=True):
            self._registers.write(offset, word)

    def exchange(self, beats: bytes, beat_bytes: int, answer_bytes: int) -> bytes:
        raise QfpgaError(
            "memory-mapped registers cannot reach the core's streams, which this problem needs: "
            "use a problem that runs on chip, or a serial port"
        )

    def wait(self) -> None:
        time.sleep(POLL_SECONDS)

    def close(self) -> None:
        """The mapping belongs to the caller, and stays open."""

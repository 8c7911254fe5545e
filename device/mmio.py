"""A transport over memory-mapped registers, such as PYNQ's `MMIO`."""

import time
from contextlib import suppress
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from qfpga.device.driver import identify
from qfpga.spec.beat_registers import OFFSETS, BeatCommand, BeatStatus
from qfpga.spec.errors import QfpgaError
from qfpga.spec.link import STALL_SECONDS
from qfpga.spec.regmap import WORD_BYTES

POLL_SECONDS = 0.001

_COMMAND, _STATUS, _ANSWER, _BEAT = OFFSETS.values()
_BUSY = int(BeatStatus.BUSY)


class Registers(Protocol):
    """Reads and writes 32-bit words at byte offsets from the core's base address."""

    def read(self, offset: int, /) -> int: ...

    def write(self, offset: int, value: int, /) -> object: ...


class MmioTransport:
    """Reaches a core's registers and tables, and its streams if it has `beat_registers`."""

    def __init__(self, registers: Registers) -> None:
        self._registers = registers
        self._held: list[int | None] = []  # the words in the core's `beat` register, where known

    def read(self, offsets: NDArray[np.uint32]) -> NDArray[np.uint32]:
        words = [self._registers.read(offset) for offset in offsets.tolist()]
        # The cast through a wider type accepts a mapping that reads words as signed.
        return np.array(words, np.int64).astype(np.uint32)

    def write(self, offsets: NDArray[np.uint32], words: NDArray[np.uint32]) -> None:
        # PYNQ takes only Python's own integers, which `tolist` gives.
        for offset, word in zip(offsets.tolist(), words.tolist(), strict=True):
            self._registers.write(offset, word)

    def exchange(self, beats: bytes, beat_bytes: int, answer_bytes: int) -> bytes:
        if not self._held:
            self._prepare(beat_bytes)
        write, held, answers = self._registers.write, self._held, bytearray()
        command = int(BeatCommand.ASK if answer_bytes else BeatCommand.SEND)
        rows = np.frombuffer(beats, "<u4").reshape(-1, len(held))
        try:
            for left, row in zip(reversed(range(len(rows))), rows, strict=True):
                for number, word in enumerate(row.tolist()):
                    if word != held[number]:
                        write(_BEAT + WORD_BYTES * number, word)
                        held[number] = word
                write(_COMMAND, command if left else command | int(BeatCommand.LAST))
                self._finish()
                if answer_bytes:
                    answers += int(self._registers.read(_ANSWER)).to_bytes(answer_bytes, "little")
        except BaseException:
            # An answer that is on its way must not be taken for the next beat's.
            self._held = []
            with suppress(QfpgaError):
                self._finish()
            raise
        return bytes(answers)

    def wait(self) -> None:
        time.sleep(POLL_SECONDS)

    def close(self) -> None:
        """The mapping belongs to the caller, and stays open."""

    def _prepare(self, beat_bytes: int) -> None:
        # On a Zynq, touching a register that is not there is a fault that ends the process.
        if not identify(self).beat_registers:
            raise QfpgaError(
                "memory-mapped registers cannot reach this core's streams, which this problem "
                "needs: generate the core with --beat-registers"
            )
        self._registers.write(_COMMAND, 0)  # whatever an earlier program left on offer
        self._held = [None] * (beat_bytes // WORD_BYTES)

    def _finish(self) -> None:
        """Wait until the core has taken the beat, and answered it if it was asked to."""
        deadline = time.monotonic() + STALL_SECONDS
        while self._registers.read(_STATUS) & _BUSY:
            if time.monotonic() > deadline and self._registers.read(_STATUS) & _BUSY:
                self._registers.write(_COMMAND, 0)
                raise QfpgaError(f"the core took or answered nothing for {STALL_SECONDS} s")

"""The transport to a board: bus accesses and beats, packed into the link's frames."""

import contextlib
import errno
import os
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import serial
from numpy.typing import NDArray

from qfpga.device.serial_link import SILENCE_SECONDS, Link, NoReplyError, Port
from qfpga.spec import link
from qfpga.spec.errors import QfpgaError
from qfpga.spec.link import Command, Identity, Status
from qfpga.spec.regmap import WORD_BYTES

GREETING_SECONDS = 3.0
POLL_SECONDS = 0.005, 0.2
"""The least and the most between two looks at a running core."""

# A reply that fails carries an offset in place of a result.
_ROOM = link.FRAME_BYTES - link.TAG_BYTES - WORD_BYTES - link.STATUS_BYTES


class _Step(NamedTuple):
    """One command with its operands, and the length of what it returns."""

    code: bytes
    result_bytes: int = 0


class SerialTransport:
    """A `Transport` to the UART bridge. A call takes one round trip for each 16 KB that it moves.

    Attributes:
        traffic: counts of bytes and round trips.
        clock_hz: the clock that the board's core runs on.
    """

    def __init__(self, port: Port, *, name: str, baud: int) -> None:
        self._link = Link(port, name)
        self._name = name
        self._baud = baud
        self._written_at = time.monotonic()
        self.traffic = self._link.traffic
        self._identity = self._greet()
        self.clock_hz = self._identity.clock_hz

        # The greeting may have waited for what an earlier host left behind, so time a second one.
        start = time.perf_counter()
        self._request(b"", 0)
        self._latency = time.perf_counter() - start

    @classmethod
    def open(cls, port: str, baud: int = link.DEFAULT_BAUD) -> "SerialTransport":
        """Open a serial port by name, and check that a qfpga board answers on it."""
        if baud <= 0:
            raise QfpgaError(f"the baud rate must be positive, not {baud}")
        frame_seconds = 2 * link.FRAME_BYTES * link.BITS_PER_BYTE / baud
        try:
            device: Any = serial.Serial(
                port,
                timeout=SILENCE_SECONDS,
                write_timeout=frame_seconds + GREETING_SECONDS,
                exclusive=True,
            )
        except (OSError, ValueError) as error:
            raise QfpgaError(f"cannot open the serial port {port}: {_cause(error)}") from error
        try:
            _set_baud(device, baud)
            # This cuts an FTDI chip's round trip from 16 ms to 1. Only some Linux drivers have it.
            with contextlib.suppress(AttributeError, NotImplementedError, ValueError):
                device.set_low_latency_mode(True)
            return cls(device, name=port, baud=baud)
        except BaseException:
            device.close()
            raise

    def read(self, offsets: NDArray[np.uint32]) -> NDArray[np.uint32]:
        results = self._run(self._accesses(offsets, Command.READ, b""))
        return np.frombuffer(results, "<u4").astype(np.uint32)

    def write(self, offsets: NDArray[np.uint32], words: NDArray[np.uint32]) -> None:
        self._run(self._accesses(offsets, Command.WRITE, np.asarray(words, "<u4").tobytes()))
        self._written_at = time.monotonic()

    def exchange(self, beats: bytes, beat_bytes: int, answer_bytes: int) -> bytes:
        board = self._identity
        if beat_bytes != board.beat_bytes or answer_bytes not in (0, board.answer_bytes):
            raise QfpgaError(
                f"the board on {self._name} takes beats of {board.beat_bytes} bytes and answers "
                f"with {board.answer_bytes}, not {beat_bytes} and {answer_bytes}"
            )
        return self._run(_beats(beats, beat_bytes, answer_bytes))

    def wait(self) -> None:
        """The longer a run has taken, the less often it is worth the line's while to ask."""
        least, most = POLL_SECONDS
        time.sleep(min(max((time.monotonic() - self._written_at) / 2, least), most))

    def close(self) -> None:
        self._link.port.close()

    def seconds(self, payload_bytes: int, round_trips: int = 1) -> float:
        """How long the link needs to move this much, from the round trip measured on opening."""
        return payload_bytes * link.BITS_PER_BYTE / self._baud + round_trips * self._latency

    def _greet(self) -> Identity:
        identity = None
        with contextlib.suppress(NoReplyError):
            reply = self._link.request(Command.IDENTIFY.encode(), seconds=GREETING_SECONDS)
            identity = Identity.decode(reply[: -link.STATUS_BYTES])
        if identity is None:
            raise QfpgaError(
                f"no qfpga board answers on {self._name} at {self._baud} baud: check the port, "
                "that the board is programmed, and that --baud is the one it was generated with"
            )
        return identity

    def _accesses(
        self, offsets: NDArray[np.uint32], command: Command, words: bytes
    ) -> Iterator[_Step]:
        """A burst for each run of consecutive offsets, and the shortest move to each run."""
        if len(offsets) == 0:
            return
        # The bridge has only the core's address bits, and would wrap round to another word.
        unmapped = (offsets >> self._identity.address_bits != 0) | (offsets % WORD_BYTES != 0)
        if unmapped.any():
            raise self._bus_error(int(offsets[unmapped][0]))
        indices = offsets.astype(np.int64) // WORD_BYTES
        starts = [0, *(np.flatnonzero(np.diff(indices) != 1) + 1).tolist()]
        result_bytes = WORD_BYTES if command is Command.READ else 0
        position = None
        for start, stop in zip(starts, [*starts[1:], len(indices)], strict=True):
            index = int(indices[start])
            if position is not None and 0 < index - position <= link.MAX_COUNT:
                yield _Step(Command.SKIP.encode(index - position))
            else:
                yield _Step(
                    Command.SEEK.encode() + (index * WORD_BYTES).to_bytes(WORD_BYTES, "little")
                )
            yield from _bursts(command, range(start, stop), words, WORD_BYTES, result_bytes)
            position = index + stop - start

    def _run(self, steps: Iterable[_Step]) -> bytes:
        """Run the steps in as few frames as hold them. The board's offset outlasts a frame."""
        results = []
        commands, expected = bytearray(), 0
        for code, result_bytes in steps:
            if max(len(commands) + len(code), expected + result_bytes) > _ROOM:
                results.append(self._request(bytes(commands), expected))
                commands, expected = bytearray(), 0
            commands += code
            expected += result_bytes
        if commands:
            results.append(self._request(bytes(commands), expected))
        return b"".join(results)

    def _request(self, commands: bytes, result_bytes: int) -> bytes:
        reply = self._link.request(commands)
        results, status = reply[: -link.STATUS_BYTES], reply[-1]
        if status & link.FIRST_SINCE_RESET:
            raise QfpgaError(f"the board on {self._name} was reset, and has lost its settings")
        if status == Status.BUS_ERROR:
            raise self._bus_error(int.from_bytes(results[-WORD_BYTES:], "little"))
        if status == Status.STALLED:
            raise QfpgaError(
                f"the core on {self._name} took or answered nothing for {link.STALL_SECONDS} s"
            )
        if status != Status.DONE or len(results) != result_bytes:
            raise QfpgaError(f"the board on {self._name} did not understand a request")
        return results

    def _bus_error(self, offset: int) -> QfpgaError:
        return QfpgaError(f"the core on {self._name} refused the bus access at offset {offset:#x}")


def _bursts(
    command: Command, items: range, operands: bytes, operand_bytes: int, result_bytes: int
) -> Iterator[_Step]:
    for start in items[:: link.MAX_COUNT]:
        count = min(link.MAX_COUNT, items.stop - start)
        data = operands[start * operand_bytes : (start + count) * operand_bytes]
        yield _Step(command.encode(count) + data, count * result_bytes)


def _beats(beats: bytes, beat_bytes: int, answer_bytes: int) -> Iterator[_Step]:
    count = len(beats) // beat_bytes
    if count == 0:
        return
    command = Command.ASK if answer_bytes else Command.SEND
    yield from _bursts(command, range(count - 1), beats, beat_bytes, answer_bytes)
    yield _Step(Command.LAST.encode() + command.encode() + beats[-beat_bytes:], answer_bytes)


def _set_baud(device: Any, baud: int) -> None:
    try:
        device.baudrate = baud
    except (OSError, ValueError, OverflowError) as error:
        # macOS sets high rates with a call that a pseudo-terminal, which has no rate, refuses.
        if getattr(error, "errno", None) != errno.ENOTTY:
            raise QfpgaError(
                f"cannot open the serial port {device.port} at {baud} baud: {_cause(error)}"
            ) from error


def _cause(error: Exception) -> str:
    """The system's words for why a port did not open, without pyserial's repeats of its name."""
    number = getattr(error, "errno", None)
    if number == errno.EWOULDBLOCK:
        return "another program is using it"
    return os.strerror(number) if number else str(error)

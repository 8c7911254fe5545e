"""Requests and replies over a serial port, each run exactly once whatever the line does."""

import math
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from qfpga.spec import link
from qfpga.spec.errors import QfpgaError

ATTEMPTS = 8
SILENCE_SECONDS = 0.5
"""A working board is never quiet for this long: it sends flags until its reply is ready."""

# Escapes can double a frame.
_LONGEST_FRAME = 2 * (link.FRAME_BYTES + link.CHECKSUM_BYTES)


class Port(Protocol):
    """What the link uses of `serial.Serial`. `read` gives up after `SILENCE_SECONDS`."""

    @property
    def in_waiting(self) -> int: ...

    def read(self, size: int, /) -> bytes: ...

    def write(self, data: bytes, /) -> object: ...

    def close(self) -> None: ...


@dataclass
class Traffic:
    """What has crossed the line. Bytes include flags, escapes, checksums and repeats."""

    sent: int = 0
    received: int = 0
    round_trips: int = 0
    resends: int = 0


class NoReplyError(QfpgaError):
    """Every attempt at a request went unanswered."""


class Link:
    """Tags each request, and sends it again until its reply comes back whole."""

    def __init__(self, port: Port, name: str) -> None:
        self.port = port
        self.name = name
        self.traffic = Traffic()
        # The board remembers the last tag of whoever used it before, so ours start at random.
        self._tag = secrets.randbits(8 * link.TAG_BYTES)
        self._unread = bytearray()

    def request(self, commands: bytes, *, seconds: float = math.inf) -> bytes:
        """Have the board run `commands`, and return its reply after the tag.

        `seconds` limits the whole wait, for a port that may hold some other, talkative device.
        """
        self._tag = (self._tag + 1) % (1 << 8 * link.TAG_BYTES)
        tag = self._tag.to_bytes(link.TAG_BYTES, "little")
        framed = link.frame(tag + commands)
        deadline = time.monotonic() + seconds
        try:
            for attempt in range(ATTEMPTS):
                self.port.write(framed)
                self.traffic.sent += len(framed)
                self.traffic.round_trips += 1
                self.traffic.resends += attempt > 0
                for content in map(link.unframe, self._frames(deadline)):
                    if content is not None and content.startswith(tag):
                        return content.removeprefix(tag)
                if time.monotonic() > deadline:
                    break
        except OSError as error:
            raise QfpgaError(f"lost the serial port {self.name}: {error}") from error
        raise NoReplyError(f"the board on {self.name} has stopped answering")

    def _frames(self, deadline: float) -> Iterator[bytes]:
        """Wait for a frame, then yield it and those that have already come in behind it."""
        waiting = True
        while time.monotonic() <= deadline:
            frame, flag, rest = self._unread.lstrip(link.FLAG_BYTE).partition(link.FLAG_BYTE)
            if flag or len(frame) > _LONGEST_FRAME:
                self._unread = rest
                waiting = False
                yield bytes(frame)
                continue
            available = self.port.in_waiting
            data = self.port.read(max(1, available)) if waiting or available else b""
            if not data:
                return
            self.traffic.received += len(data)
            self._unread = frame + data

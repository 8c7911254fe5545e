"""The serial link's protocol: the one declaration behind the UART bridge and the host's transport.

The host sends a request, and the board sends one reply::

    request:  tag (4 bytes)  commands ...                              CRC-32
    reply:    tag (4 bytes)  results ...  [offset, if it failed]  status  CRC-32

Numbers are little-endian. On the line a frame stands between two flag bytes, and a flag or an
escape inside it is escaped, so a receiver finds the next frame whatever came before.

The board checks a whole request before it runs any of it, and keeps the reply. A request with the
same tag as the one before gets that reply again and is not run, so the host may always send again.
"""

import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum

DEFAULT_BAUD = 921_600
"""The fastest rate that the USB chips of all the boards share."""

FLAG = 0x7E
ESCAPE = 0x7D
ESCAPE_MASK = 0x20
BITS_PER_BYTE = 10
"""A start bit, eight data bits and a stop bit."""

FRAME_BYTES = 1 << 14
"""The most that a frame may hold before its checksum."""
TAG_BYTES = 4
CHECKSUM_BYTES = 4
STATUS_BYTES = 1

KEEPALIVE_BYTES = 128
"""While the board receives or works, it sends a flag in the time that this many bytes take."""
STALL_SECONDS = 2
"""How long the board waits for the core before it gives up on a command."""

COUNT_BITS = 5
MAX_COUNT = 1 << COUNT_BITS


class Command(IntEnum):
    """The top bits of a command byte. The others hold how often it repeats, less one."""

    IDENTIFY = 0
    """Return the `Identity`."""
    SEEK = 1
    """Take a word as the current byte offset."""
    SKIP = 2
    """Move on by one word."""
    READ = 3
    """Return the word at the current offset, and move on."""
    WRITE = 4
    """Store a word at the current offset, and move on."""
    SEND = 5
    """Pass a beat to the core."""
    ASK = 6
    """Pass a beat to the core, and return its answer."""
    LAST = 7
    """Set `tlast` on the next beat."""

    def encode(self, count: int = 1) -> bytes:
        return bytes([self << COUNT_BITS | count - 1])


class Status(IntEnum):
    """How a request ended. The board runs nothing after the first command that fails."""

    DONE = 0
    BUS_ERROR = 1
    STALLED = 2
    CUT_SHORT = 3


FIRST_SINCE_RESET = 0x80
"""Set in the status of the first request after a reset, which loses the previous tag."""


@dataclass(frozen=True)
class Identity:
    """What a bridge says of itself."""

    address_bits: int
    beat_bytes: int
    answer_bytes: int
    clock_hz: int

    SIGNATURE = b"qf\x01"  # The last byte is the protocol's version.
    LAYOUT = struct.Struct("<3sBHHI")

    def encode(self) -> bytes:
        return self.LAYOUT.pack(
            self.SIGNATURE, self.address_bits, self.beat_bytes, self.answer_bytes, self.clock_hz
        )

    @classmethod
    def decode(cls, data: bytes) -> "Identity | None":
        """The identity in `data`, or None if it is not one of this protocol's."""
        if len(data) != cls.LAYOUT.size or not data.startswith(cls.SIGNATURE):
            return None
        return cls(*cls.LAYOUT.unpack(data)[1:])


FLAG_BYTE = bytes([FLAG])
_ESCAPE_BYTE = bytes([ESCAPE])
_ESCAPED_FLAG = bytes([ESCAPE, FLAG ^ ESCAPE_MASK])
_ESCAPED_ESCAPE = bytes([ESCAPE, ESCAPE ^ ESCAPE_MASK])


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(CHECKSUM_BYTES, "little")


def frame(content: bytes) -> bytes:
    """The bytes on the line that carry `content`."""
    checked = content + _checksum(content)
    escaped = checked.replace(_ESCAPE_BYTE, _ESCAPED_ESCAPE).replace(FLAG_BYTE, _ESCAPED_FLAG)
    return FLAG_BYTE + escaped + FLAG_BYTE


def unframe(escaped: bytes) -> bytes | None:
    """The content of what stood between two flags, or None if it is damaged."""
    checked = escaped.replace(_ESCAPED_FLAG, FLAG_BYTE).replace(_ESCAPED_ESCAPE, _ESCAPE_BYTE)
    content, checksum = checked[:-CHECKSUM_BYTES], checked[-CHECKSUM_BYTES:]
    return content if checksum == _checksum(content) else None

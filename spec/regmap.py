"""The register map: one declaration behind the bus logic, the driver, the models and the docs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, IntFlag
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.spec.config import CoreConfig
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import word_range

Image = Mapping[str, Any]
"""Values by name: an int for a register, an integer array (or one int for all) for a window."""

MAP_VERSION = 1
WORD_BITS = 32
WORD_BYTES = 4
CONFIG_OFFSET = 0x80
SETTINGS_OFFSET = 0x100
WINDOWS_OFFSET = 0x400


class Access(Enum):
    CONSTANT = "read-only; fixed at generation"
    STATUS = "read-only"
    COUNTER = "read-only; reading the lowest word latches the others"
    COMMAND = "write-only; reads as 0"
    CONTROL = "read-write; steers the bus or a run, and is no part of an agent"
    SETTING = "read-write"
    STATE = "read-write; the core changes it as it runs"

    @property
    def stored(self) -> bool:
        """Whether it is part of an agent, and so belongs in an image."""
        return self in (Access.SETTING, Access.STATE)

    @property
    def writable(self) -> bool:
        return self.stored or self in (Access.COMMAND, Access.CONTROL)


class Command(IntFlag):
    START = 1
    STOP = 2
    CLEAR_COUNTERS = 4
    ACKNOWLEDGE = 8


class Status(IntFlag):
    RUNNING = 1
    DONE = 2


class Source(IntEnum):
    CHIP = 0
    LIVE = 1
    RECORDED = 2


@dataclass(frozen=True)
class Register:
    """A value on the bus. One wider than 32 bits takes consecutive words, lowest first.

    `values` names its bits (an `IntFlag`) or its choices (an `IntEnum`). It must stay under
    `below`, if given. One that is not `present` keeps its address, which no build changes.
    """

    name: str
    width: int
    access: Access
    doc: str
    reset: int = 0
    signed: bool = False
    values: type[IntEnum] | type[IntFlag] | None = None
    below: int | None = None
    present: bool = True

    @property
    def words(self) -> int:
        return -(-self.width // WORD_BITS)

    @property
    def limits(self) -> tuple[int, int]:
        if self.values is not None and issubclass(self.values, IntEnum):
            return 0, max(self.values)
        return (0, self.below - 1) if self.below else word_range(self.width, signed=self.signed)


@dataclass(frozen=True)
class Window:
    """A table on the bus, one element to a word; signed elements read back sign-extended.

    The first index runs fastest, and each index takes whole address bits. `reset` fills the table
    at configuration (a reset leaves tables alone). Elements must stay under `below`, if given.
    One that is `added` lies after all the others, so that it moves none of them.
    """

    name: str
    shape: tuple[int, ...]
    width: int
    doc: str
    reset: int = 0
    signed: bool = False
    below: int | None = None
    present: bool = True
    added: bool = False

    @property
    def index_bits(self) -> tuple[int, ...]:
        return tuple((length - 1).bit_length() for length in self.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        """Words between neighbours along each index."""
        return tuple(1 << sum(self.index_bits[:axis]) for axis in range(len(self.shape)))

    @property
    def words(self) -> int:
        """The words of address space that it takes: a power of two."""
        return 1 << sum(self.index_bits)

    @property
    def limits(self) -> tuple[int, int]:
        return (0, self.below - 1) if self.below else word_range(self.width, signed=self.signed)

    def addresses(self) -> NDArray[np.int64]:
        """The word address of each element within the window, in the window's shape."""
        axes = np.indices(self.shape, sparse=True)
        return np.asarray(sum(a * stride for a, stride in zip(axes, self.strides, strict=True)))


def _counter(name: str, doc: str) -> Register:
    return Register(name, 64, Access.COUNTER, doc)


def _header(config: CoreConfig, source: Source) -> list[Register]:
    letters = config.identity.to_bytes(4, "big").decode()
    interfaces = sum(bit * getattr(config, name) for name, bit in config.interface_bits().items())
    return [
        Register("identity", 32, Access.CONSTANT, f"'{letters}' in ASCII.", config.identity),
        Register(
            "version",
            32,
            Access.CONSTANT,
            "The version of this map, plus 2^16 with `beat_registers` and 2^17 with `pad_beats`.",
            MAP_VERSION + interfaces,
        ),
        Register(
            "command",
            len(Command),
            Access.COMMAND,
            "Start; stop at an update boundary; zero the counters; clear `DONE` and the interrupt.",
            values=Command,
        ),
        Register(
            "status",
            len(Status),
            Access.STATUS,
            "`DONE` (and `irq`) is high from the end of a budget until `ACKNOWLEDGE` or `START`.",
            values=Status,
        ),
        Register(
            "lane",
            8,
            Access.CONTROL,
            "The agent whose registers and tables the bus sees.",
            present=config.agents > 1,
        ),
        Register(
            "budget",
            32,
            Access.CONTROL,
            "How many updates a run makes (on a stream: how many beats it takes); 0 for no limit. "
            "A stopped run keeps what is left of it, until this is written again.",
        ),
        Register(
            "source", 2, Access.SETTING, "Where experience comes from.", source, values=Source
        ),
        Register("learn", 1, Access.SETTING, "0 only infers: greedy actions and no writes.", 1),
        _counter("cycles", "Running clocks, stalls included."),
        _counter("updates", "Committed updates."),
        _counter("writes", "Updates that wrote to the model."),
        _counter("episodes", "Episodes that ended or were cut short."),
        _counter("saturations", "Updates in which a value was held at a limit of its word."),
        _counter("bad_beats", "Beats that were out of range."),
        Register("total_return", 96, Access.COUNTER, "The sum of all rewards.", signed=True),
    ]


class RegisterMap:
    """The registers that every core has, those of its configuration, then its own and its windows.

    `registers` and `windows` hold what is present, by name and in address order; `declared` lists
    absent registers too. Offsets are in bytes. The first of `sources` is in force after a reset.
    """

    def __init__(
        self,
        config: CoreConfig,
        registers: Iterable[Register],
        windows: Iterable[Window],
        *,
        sources: Sequence[Source] = (Source.LIVE, Source.RECORDED),
    ) -> None:
        sizes = [
            Register(f.name, 32, Access.CONSTANT, f.metadata["doc"], int(getattr(config, f.name)))
            for f in config.register_fields()
        ]
        self.sources = sources
        self.declared: list[Register] = []
        self.offsets: dict[str, int] = {}
        for offset, block in (
            (0, _header(config, sources[0])),
            (CONFIG_OFFSET, sizes),
            (SETTINGS_OFFSET, registers),
        ):
            for register in block:
                self.declared.append(register)
                self.offsets[register.name] = offset
                offset += register.words * WORD_BYTES
        self.registers = {r.name: r for r in self.declared if r.present}
        in_order = sorted(windows, key=lambda window: (window.added, window.words))
        self.windows = {window.name: window for window in in_order if window.present}
        offset = WINDOWS_OFFSET
        for window in self.windows.values():
            span = window.words * WORD_BYTES
            self.offsets[window.name] = offset = -(-offset // span) * span
            offset += span
        # No less than a page, the least that AXI interconnects and operating systems map.
        self.address_width = max((offset - 1).bit_length(), 12)

    @property
    def stored(self) -> list[str]:
        """The names that make up an agent: its settings, its state and its tables."""
        return [r.name for r in self.registers.values() if r.access.stored] + [*self.windows]

    @property
    def counters(self) -> list[str]:
        return [r.name for r in self.registers.values() if r.access is Access.COUNTER]

    def __getitem__(self, name: str) -> Register | Window:
        item = self.registers.get(name) or self.windows.get(name)
        if item is None:
            raise QfpgaError(f"this core has no register or table named {name!r}")
        return item

    def checked(self, image: Image) -> dict[str, Any]:
        """`image` as ints and whole arrays, or an error naming what does not fit.

        An absent register may be given its reset value, which is how the core behaves without it.
        """
        absent = {r.name: r.reset for r in self.declared if not r.present}
        result: dict[str, Any] = {}
        for name, value in image.items():
            if name in absent and value == absent[name]:
                continue
            item = self[name]
            if isinstance(item, Register) and not item.access.stored:
                raise QfpgaError(f"{name} is not a setting: it is {item.access.value}")
            result[name] = checked_value(item, value)
        if "source" in result and result["source"] not in self.sources:
            raise QfpgaError(f"this core was built without source {Source(result['source']).name}")
        return result

    def reset_image(self, image: Image | None = None) -> dict[str, Any]:
        """Every stored value at configuration, with those of `image` in place of the defaults."""
        return self.checked({name: self[name].reset for name in self.stored} | dict(image or {}))


def checked_value(item: Register | Window, value: Any) -> Any:
    """`value` as an int or a whole array, or an error that says why it does not fit."""
    array = np.asarray(value)
    shape = item.shape if isinstance(item, Window) else ()
    if array.shape not in ((), shape):
        raise QfpgaError(f"{item.name} must have the shape {shape}, not {array.shape}")
    if array.dtype.kind not in "iub" and not isinstance(value, int):
        raise QfpgaError(f"{item.name} must hold whole numbers, not {array.dtype}")
    least, most = item.limits
    for extreme in int(array.min(initial=0)), int(array.max(initial=0)):
        if not least <= extreme <= most:
            raise QfpgaError(f"{item.name} must be from {least} to {most}, not {extreme}")
    return np.full(shape, array, np.int64) if isinstance(item, Window) else int(value)

"""A memory that the bus can load and read back."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
from amaranth import Module, Mux, Signal, Value
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from qfpga.hdl.bus.bank import RegisterBank, WindowPort
from qfpga.hdl.common.staged import registered

_DEEPEST_BLOCK = 32_768


def ram_costs(depth: int, width: int) -> tuple[int, int]:
    """About what a memory takes in a 7-series part: in LUTs, or else in 18-kbit block RAMs."""
    # Four LUTs hold 32 x 6 or 64 x 3 bits; a block has a port of 36 bits at most.
    luts = 4 * (ceil(width / 6) if depth <= 32 else ceil(width / 3) * ceil(depth / 64))
    return luts, max(ceil(width / 36), ceil(depth * width / 18_432))


def ram_style(depth: int, width: int, lut_ram: int) -> str:
    """Where a memory goes, if saving a block is worth `lut_ram` LUTs."""
    luts, blocks = ram_costs(depth, width)
    return "distributed" if luts <= lut_ram * blocks else "block"


def initialised(shape: Any, words: NDArray[np.int64], style: str | None) -> memory.Memory:
    """A memory that holds `words` at configuration."""
    return memory.Memory(
        shape=shape,
        depth=len(words),
        init=words.tolist() if words.any() else [],  # Amaranth takes 10 us over each listed word
        attrs={"ram_style": style} if style else {},
    )


def lut_memory(
    m: Module,
    name: str,
    value: Value,
    write: Value,
    address: Value,
    reads: Sequence[Value],
    *,
    init: NDArray[np.int64] | None = None,
) -> list[Value]:
    """A memory in LUTs that keeps `value` at `address`. Returns its words at `reads`, at once."""
    words = np.zeros(1 << len(address), np.int64) if init is None else init % (1 << len(value))
    m.submodules[name] = ram = initialised(len(value), words, "distributed")
    port, readers = ram.write_port(), [ram.read_port(domain="comb") for _ in reads]
    m.d.comb += [port.en.eq(write), port.addr.eq(address), port.data.eq(value)]
    m.d.comb += [reader.addr.eq(read) for reader, read in zip(readers, reads, strict=True)]
    return [reader.data for reader in readers]


def read_back(m: Module, bank: RegisterBank, window: WindowPort, word: Value) -> None:
    """Give the bus the word that a table found for it, in a register that is still otherwise."""
    with m.If(registered(m, bank.reading, "read_back", keep=True)):
        m.d.sync += window.rdata.eq(word)


class Table(wiring.Component):
    """The memory behind a window, with one read port and one write port for the agent.

    Addresses are a window's indices side by side, the first lowest. What a read returns in the
    clock of a write to the same address is not to be relied on.

    Parameters
    ----------
    style:
        `"block"` or `"distributed"`; by default the synthesizer chooses.
    writable:
        Whether the agent writes to it too.

    Members
    -------
    read, read_address, read_data:
        The data follow one clock later, and hold while `read` is low. From a block RAM they are
        late in that clock.
    """

    read: Signal
    read_address: Signal
    read_data: Signal
    write: Signal
    write_address: Signal
    write_data: Signal

    latency = 1

    def __init__(
        self, bank: RegisterBank, name: str, *, style: str | None = None, writable: bool = False
    ) -> None:
        self._bank, self._window, self._style = bank, bank.windows[name], style
        self._writable = writable
        address, shape = len(self._window.address), self._window.shape
        members = {"read": In(1, init=1), "read_address": In(address), "read_data": Out(shape)}
        if writable:
            members |= {"write": In(1), "write_address": In(address), "write_data": In(shape)}
        super().__init__(members)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bank, window = self._bank, self._window
        words, whole = window.words(), 1 << len(window.address)
        if self._style == "block" and whole <= _DEEPEST_BLOCK:
            # Blocks then lie side by side, and need no multiplexer after their late outputs.
            words = np.pad(words, (0, whole - len(words)))
        m.submodules.ram = ram = initialised(window.shape, words, self._style)
        read, write = ram.read_port(), ram.write_port()
        enable, address, value = window.write, window.address, window.wdata
        if self._writable:
            # Tables with like addresses share a multiplexer, if they also share its select.
            enable |= self.write
            address = Mux(bank.writing, address, self.write_address)
            value = Mux(window.write, value, self.write_data.as_unsigned())
        m.d.comb += [
            read.en.eq(self.read | bank.reading),
            read.addr.eq(Mux(bank.reading, window.address, self.read_address)),
            self.read_data.eq(read.data),
            write.en.eq(enable),
            write.addr.eq(address),
            write.data.eq(value),
        ]
        read_back(m, bank, window, read.data)
        return m

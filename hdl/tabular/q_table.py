"""The Q-matrix, in two dual-port block RAMs."""

from typing import Any

import numpy as np
from amaranth import Cat, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.bus.table import initialised, ram_style
from qfpga.hdl.common.shallow import equal_pieces, kept
from qfpga.hdl.common.staged import registered
from qfpga.spec.tabular.config import TabularConfig

_BITS_FOR_ONE_STROBE = 1 << 18
"""A larger table has so many write pins that each copy gets a strobe of its own."""


class QTable(wiring.Component):
    """Two copies that take the same writes: one is read by rows, the other by cells.

    What a read returns in the clock of a write to the same place is never used.

    Members
    -------
    row_state, row:
        Every action's value in a state, `read_latency` clocks later.
    cell_address, cell:
        One value, addressed by `Cat(state, action)`, as late. The bus reads back through this port.
    write, write_address, write_value:
        Seen by reads that start more than `write_latency` clocks later. A short pipeline forwards
        writes round the RAMs, which takes two clocks off that.
    """

    row_state: Signal
    row: data.View
    cell_address: Signal
    cell: Signal
    write: Signal
    write_address: Signal
    write_value: Signal

    read_latency = 2

    def __init__(self, config: TabularConfig, bank: RegisterBank) -> None:
        self._config, self._bank = config, bank
        self.write_latency = -1 if config.short_pipeline else 1
        word, cell_bits = signed(config.bits), config.state_bits + config.action_bits
        super().__init__(
            {
                "row_state": In(config.state_bits),
                "row": Out(data.ArrayLayout(word, config.actions)),
                "cell_address": In(cell_bits),
                "cell": Out(word),
                "write": In(1),
                "write_address": In(cell_bits),
                "write_value": In(word),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, bank, window = self._config, self._bank, self._bank.windows["q"]
        words = window.words()
        by_state = words.reshape(config.actions, -1).T
        m.submodules.cells = cells = self._memory(window.shape, words)
        m.submodules.rows = rows = self._memory(self.row.shape(), by_state)

        writing = Signal()
        m.d.sync += writing.eq(self.write | window.write)
        writing_row: Value = writing
        if window.depth * config.bits > _BITS_FOR_ONE_STROBE:
            rows_idle = Signal(init=1)  # inverted, or the synthesizer would merge the two
            m.d.sync += rows_idle.eq(~(self.write | window.write))
            writing_row = ~rows_idle
        address = Mux(bank.writing, window.address, self.write_address)
        address = registered(m, address, "written_address")
        value = Mux(bank.writing, window.wdata, self.write_value.as_unsigned())
        value = registered(m, value, "written_value")
        state, action = address[: config.state_bits], address[config.state_bits :]
        cell_write, row_write = cells.write_port(), rows.write_port(granularity=1)
        cell_read, row_read = cells.read_port(), rows.read_port()
        m.d.comb += [
            cell_write.en.eq(writing),
            cell_write.addr.eq(address),
            cell_write.data.eq(value),
            row_write.en.eq(Cat(writing_row & (action == a) for a in range(config.actions))),
            row_write.addr.eq(state),
            row_write.data.eq(value.replicate(config.actions)),
            cell_read.addr.eq(Mux(bank.reading, window.address, self.cell_address)),
            row_read.addr.eq(self.row_state),
        ]

        cell, row = cell_read.data, row_read.data
        if config.short_pipeline:
            values = writing, value, registered(m, value, "last_value")
            (cell,) = self._forwarded(m, [cell], self.cell_address, cell_write, *values)
            row = Cat(self._forwarded(m, list(row), self.row_state, row_write, *values))
        m.d.comb += [
            self.cell.eq(registered(m, cell, "cell_word", keep=True)),
            self.row.eq(registered(m, row, "row_words")),
            window.rdata.eq(self.cell),
        ]
        return m

    def _memory(self, shape: Any, words: NDArray[np.int64]) -> memory.Memory:
        style = ram_style(len(words), Shape.cast(shape).width, self._config.lut_ram)
        return initialised(shape, words, style)

    def _forwarded(
        self,
        m: Module,
        words: list[Value],
        address: Value,
        write: Any,
        writing: Value,
        value: Value,
        last_value: Value,
    ) -> list[Value]:
        """The words that a read gave, with the two writes that it came too early to see."""
        here, next_here = (
            equal_pieces(m, address, written[: len(address)], "same").all().replicate(len(words))
            for written in (write.addr, self.write_address)
        )
        if len(words) > 1:
            next_here &= 1 << self.write_address[len(address) :]
        missed = registered(m, here & write.en, "missed")
        next_here = registered(m, next_here[: len(words)], "same_as_write")
        missing = kept(m, next_here & writing.replicate(len(words)), "missing")
        return [
            Mux(missing[n], value, Mux(missed[n], last_value, word.as_unsigned()))
            for n, word in enumerate(words)
        ]

"""The Q-table, once, by rows; and beside it a summary of each row."""

from typing import Any

import numpy as np
from amaranth import Module, Shape, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from qfpga.hdl.bus.table import initialised, ram_style
from qfpga.hdl.common.staged import registered
from qfpga.spec.tabular.config import TabularConfig


def summary_layout(config: TabularConfig) -> data.StructLayout:
    """A row's greatest value, and a bit for each action that has less: zeros for a new table."""
    return data.StructLayout({"value": signed(config.bits), "worse": config.actions})


class QTable(wiring.Component):
    """Two RAMs that are written together. What a read returns in that clock is never used.

    Parameters
    ----------
    words:
        The table at configuration, by state and action.

    Members
    -------
    read, state, row, observation, summary:
        The row of one state and the summary of another, late in the next clock.
    write, written_state, written_action, new_value, new_summary:
        One cell, whose action has a bit of its own, and its row's summary.
    """

    read: Signal
    state: Signal
    row: data.View
    observation: Signal
    summary: data.View
    write: Signal
    written_state: Signal
    written_action: Signal
    new_value: Signal
    new_summary: data.View

    def __init__(self, config: TabularConfig, words: NDArray[np.int64]) -> None:
        self._config, self._words = config, words
        super().__init__(
            {
                "read": In(1),
                "state": In(config.state_bits),
                "row": Out(data.ArrayLayout(signed(config.bits), config.actions)),
                "observation": In(config.state_bits),
                "summary": Out(summary_layout(config)),
                "write": In(1),
                "written_state": In(config.state_bits),
                "written_action": In(config.actions),
                "new_value": In(signed(config.bits)),
                "new_summary": In(summary_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        words = np.zeros((1 << config.state_bits, config.actions), np.int64)
        words[: config.states] = self._words
        value = words.max(axis=1)
        places = np.uint64(1) << np.arange(config.actions, dtype=np.uint64)
        worse = ((words < value[:, None]) @ places).astype(object)
        packed = worse << config.bits | (value & (1 << config.bits) - 1).astype(object)

        rows, row = self._ram(m, "rows", self.row.shape(), words, self.state)
        width = len(self.summary.as_value())
        summaries, summary = self._ram(m, "summaries", width, packed, self.observation)
        cell, whole = rows.write_port(granularity=1), summaries.write_port()
        m.d.comb += [
            self.row.eq(row),
            self.summary.eq(summary),
            cell.en.eq(self.written_action & self.write.replicate(config.actions)),
            cell.addr.eq(self.written_state),
            cell.data.eq(self.new_value.replicate(config.actions)),
            whole.en.eq(self.write),
            whole.addr.eq(self.written_state),
            whole.data.eq(self.new_summary),
        ]
        return m

    def _ram(
        self, m: Module, name: str, shape: Any, words: NDArray[Any], address: Value
    ) -> tuple[Any, Any]:
        """A memory, and what it held at `address` a clock ago."""
        style = ram_style(len(words), Shape.cast(shape).width, self._config.lut_ram)
        m.submodules[name] = ram = initialised(shape, words, style)
        if style == "block":
            port = ram.read_port()
            m.d.comb += [port.en.eq(self.read), port.addr.eq(address)]
        else:
            # In LUTs an address has many loads, so the register comes before them.
            port = ram.read_port(domain="comb")
            with m.If(self.read):
                address = registered(m, address, f"{name}_address", keep=True)
            m.d.comb += port.addr.eq(address)
        return ram, port.data

"""The circular replay buffer. An observation goes in and comes out one input a clock."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.golden.qhd.model import SAMPLE_BITS
from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.bus.table import Table
from qfpga.hdl.common.staged import Staged, registered
from qfpga.hdl.qhd.encoder import observation_layout
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import INPUT_BITS

_SLOT_LATENCY = 3
_LUT_DEPTH = 32


def draw_latency(config: QHDConfig) -> int:
    return _SLOT_LATENCY + Table.latency + config.inputs


def outcome_layout(config: QHDConfig) -> data.StructLayout:
    """A transition, less its two states. Each field has the table `replay_` and its name."""
    return data.StructLayout(
        {
            "action": config.action_bits,
            "reward": signed(config.value_bits),
            "terminated": 1,
            "forbidden": config.actions if config.masks else 0,
        }
    )


def element_layout(config: QHDConfig) -> data.StructLayout:
    """One input of both states of a transition."""
    value = signed(INPUT_BITS)
    return data.StructLayout({"input": range(config.inputs), "state": value, "reached": value})


class Replay(wiring.Component):
    """Owns the `replay_` registers and tables.

    Members
    -------
    put, element:
        Write one input of the new transition's states.
    store, outcome:
        Write the rest of it, and count it in.
    count:
        How many slots are full.
    draw, fraction, newest:
        Read the slot that lies this fraction of the way through the full ones, or the newest.
        `fraction` and `newest` are held until `drawn`.
    drawn, states, drawn_outcome:
        That transition, `draw_latency` clocks later. It stays while `fraction` does.
    """

    put: Signal
    element: data.View
    store: Signal
    outcome: data.View
    count: Signal
    draw: Signal
    fraction: Signal
    newest: Signal
    drawn: Signal
    states: Any
    drawn_outcome: data.View

    def __init__(self, config: QHDConfig, bank: RegisterBank) -> None:
        self._config, self._bank = config, bank
        super().__init__(
            {
                "put": In(1),
                "element": In(element_layout(config)),
                "store": In(1),
                "outcome": In(outcome_layout(config)),
                "count": Out(range(config.buffer + 1)),
                "draw": In(1),
                "fraction": In(SAMPLE_BITS),
                "newest": In(1),
                "drawn": Out(1),
                "states": Out(observation_layout(config)).array(2),
                "drawn_outcome": Out(outcome_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, bank = self._config, self._bank
        head, count = bank.register(m, "replay_head"), bank.register(m, "replay_count")
        last_slot = bank.register(m, "last_slot")
        stored = Signal(len(head), reset_less=True)
        wraps = registered(m, head >= last_slot, "wraps")
        grows = registered(m, count <= last_slot, "grows")
        with m.If(self.store):
            m.d.sync += [head.eq(Mux(wraps, 0, head + 1)), count.eq(count + grows), stored.eq(head)]
        m.d.comb += self.count.eq(count)

        fraction = registered(m, Cat(self.fraction, 0).as_signed(), "fraction")
        full = registered(m, Cat(count, 0).as_signed(), "full")
        sampled = registered(m, fraction * full, "sampled")[SAMPLE_BITS:][: len(head)]
        slot = registered(m, Mux(self.newest, stored, sampled), "slot")

        # A deep table in LUTs is slow to read, however narrow it is.
        style = "block" if config.buffer > _LUT_DEPTH else None
        for name, field in outcome_layout(config):
            if field.width:
                m.submodules[name] = table = Table(
                    bank, f"replay_{name}", style=style, writable=True
                )
                m.d.comb += [
                    table.write.eq(self.store),
                    table.write_address.eq(head),
                    table.write_data.eq(self.outcome[name]),
                    table.read_address.eq(slot),
                    self.drawn_outcome[name].eq(registered(m, table.read_data, f"drawn_{name}")),
                ]

        begun = Staged(m, self.draw, 0, "begun", clear=0)
        reading = Signal()
        wanted = Signal(range(config.inputs))
        with m.If(begun[_SLOT_LATENCY - 1]):
            m.d.sync += reading.eq(1)
        with m.Elif(wanted == config.inputs - 1):
            m.d.sync += [reading.eq(0), wanted.eq(0)]
        with m.Elif(reading):
            m.d.sync += wanted.eq(wanted + 1)
        arrived = Staged(m, reading, 0, "arrived", clear=0)[Table.latency]
        for name, state in zip(["state", "reached"], self.states, strict=True):
            m.submodules[name] = table = Table(bank, f"replay_{name}", style=style, writable=True)
            m.d.comb += [
                table.write.eq(self.put),
                table.write_address.eq(Cat(self.element.input, head)),
                table.write_data.eq(self.element[name]),
                table.read_address.eq(Cat(wanted, slot)),
            ]
            with m.If(arrived):
                m.d.sync += state.eq(Cat(state.as_value()[INPUT_BITS:], table.read_data))
        m.d.comb += self.drawn.eq(begun[draw_latency(config)])
        return m

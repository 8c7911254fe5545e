"""The circular replay buffer. An observation goes in and comes out one input a clock."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.bus.table import Table
from qfpga.hdl.common.shallow import kept, pieces
from qfpga.hdl.common.staged import Staged, registered
from qfpga.hdl.qhd.encoder import observation_layout
from qfpga.hdl.qhd.job import counted_through
from qfpga.hdl.qhd.returns import Returns
from qfpga.spec.numbers import RATE_BITS, RATE_SPARE_BITS
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import INPUT_BITS
from qfpga.spec.qhd.registers import EXTRA_STEP_BITS, FORBIDDEN, SAMPLE_BITS
from qfpga.spec.regmap import WORD_BITS

_SLOT_LATENCY = 3
_END_LATENCY = _SLOT_LATENCY + Table.latency + 1
_LUT_DEPTH = 32


def draw_latency(config: QHDConfig) -> int:
    return _END_LATENCY + Table.latency + config.inputs


def outcome_layout(config: QHDConfig) -> data.StructLayout:
    """A transition, less its two states."""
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
    """Owns the `replay_` registers and tables, and `gamma`.

    Members
    -------
    put, element:
        Write one input of the new transition's states.
    store, outcome:
        Write the rest of it, and count it in.
    join, walker, open, joining, joined:
        See `Returns`. Nothing is drawn while it is `joining`.
    count:
        How many slots are full.
    draw, fraction, newest:
        Read the slot that lies this fraction of the way through the full ones, or the newest.
        `fraction` and `newest` are held until `drawn`.
    drawn, states, drawn_outcome, discount:
        That slot's return, `draw_latency` clocks later. It stays while `fraction` does.
    """

    put: Signal
    element: data.View
    store: Signal
    outcome: data.View
    join: Signal
    walker: Signal
    open: Signal
    joining: Signal
    joined: Signal
    count: Signal
    draw: Signal
    fraction: Signal
    newest: Signal
    drawn: Signal
    states: Any
    drawn_outcome: data.View
    discount: Signal

    def __init__(self, config: QHDConfig, bank: RegisterBank) -> None:
        self._config, self._bank = config, bank
        super().__init__(
            {
                "put": In(1),
                "element": In(element_layout(config)),
                "store": In(1),
                "outcome": In(outcome_layout(config)),
                "join": In(1),
                "walker": In(range(config.walkers)),
                "open": In(EXTRA_STEP_BITS),
                "joining": Out(1),
                "joined": Out(EXTRA_STEP_BITS),
                "count": Out(range(config.buffer + 1)),
                "draw": In(1),
                "fraction": In(SAMPLE_BITS),
                "newest": In(1),
                "drawn": Out(1),
                "states": Out(observation_layout(config)).array(2),
                "drawn_outcome": Out(outcome_layout(config)),
                "discount": Out(RATE_BITS + 1),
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
        gamma = bank.register(m, "gamma")[RATE_SPARE_BITS:]

        m.submodules.returns = returns = Returns(config, bank)
        own = Mux(self.newest, stored, sampled)
        slot = registered(m, Mux(returns.joining, returns.slot, own), "slot")
        writing, written = self.store | returns.write, Mux(self.store, head, returns.written)

        def table(name: str, address: Value, write: Value, where: Value, word: Value) -> Value:
            # A deep table in LUTs is slow to read, however narrow it is.
            style = "block" if config.buffer > _LUT_DEPTH else None
            m.submodules[name] = ram = Table(bank, f"replay_{name}", style=style, writable=True)
            m.d.comb += [ram.read_address.eq(address), ram.write.eq(write)]
            m.d.comb += [ram.write_address.eq(where), ram.write_data.eq(word)]
            return ram.read_data

        # A return has its action and its rewards in its first slot, and the rest in its last.
        outcome, drawn = self.outcome, self.drawn_outcome
        joined = table("joined", slot, writing, written, returns.write)
        later = table("end", slot, returns.write, written, stored)
        end = registered(m, Mux(joined, later, registered(m, slot, "read_slot")), "end")
        discount = table("discount", slot, returns.write, written, returns.new_discount)
        reward = Mux(self.store, outcome.reward, returns.new_reward)
        forbidden = [
            table(name.removeprefix("replay_"), end, self.store, head, word)
            for name, word in zip(FORBIDDEN, pieces(outcome.forbidden, WORD_BITS), strict=False)
        ]
        # With a constant gamma, Yosys would make this choice a reset: slow behind a block RAM.
        discount = kept(m, Mux(joined, discount, gamma), "return_discount")
        m.d.sync += [
            self.discount.eq(discount),
            drawn.reward.eq(table("reward", slot, writing, written, reward)),
            drawn.action.eq(table("action", slot, self.store, head, outcome.action)),
            drawn.terminated.eq(table("terminated", end, self.store, head, outcome.terminated)),
            drawn.forbidden.eq(Cat(forbidden)),
        ]
        m.d.comb += [
            Cat(returns.store, returns.join, returns.walker, returns.open).eq(
                Cat(self.store, self.join, self.walker, self.open)
            ),
            Cat(self.joining, self.joined).eq(Cat(returns.joining, returns.joined)),
            returns.head.eq(stored),
            returns.count.eq(count),
            returns.last_slot.eq(last_slot),
            returns.gamma.eq(gamma),
            returns.reward.eq(outcome.reward),
            returns.old_reward.eq(drawn.reward),
            returns.old_discount.eq(self.discount),
        ]

        begun = Staged(m, self.draw, 0, "begun", clear=0)
        reading, wanted = counted_through(m, begun[_END_LATENCY - 1], config.inputs - 1)
        arrived = Staged(m, reading, 0, "arrived", clear=0)[Table.latency]
        put = self.put, Cat(self.element.input, head)
        for name, place, state in zip(["state", "reached"], [slot, end], self.states, strict=True):
            word = table(name, Cat(wanted, place), *put, self.element[name])
            with m.If(arrived):
                m.d.sync += state.eq(Cat(state.as_value()[INPUT_BITS:], word))
        m.d.comb += self.drawn.eq(begun[draw_latency(config)])
        return m

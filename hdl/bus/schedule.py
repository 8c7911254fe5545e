"""A decaying rate; `golden.schedule` in hardware."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.common.arithmetic import less
from qfpga.hdl.common.staged import registered
from qfpga.spec.numbers import RATE_BITS, RATE_SPARE_BITS
from qfpga.spec.schedule import DECAY_SHIFT

DECAY_LATENCY = 2


class Schedule(wiring.Component):
    """The schedule whose registers start with `name`.

    Members
    -------
    tick:
        One tick, at most one a clock.
    rate:
        The rate that was in force `latency` clocks ago, before any tick of that clock.
    """

    tick: Signal
    rate: Signal

    def __init__(self, bank: RegisterBank, name: str, *, shift: int = DECAY_SHIFT) -> None:
        self._bank, self._name, self._shift = bank, name, shift
        self.decays = f"{name}_decay" in bank.regmap.registers
        self.latency = DECAY_LATENCY if self.decays else 0
        super().__init__({"tick": In(1), "rate": Out(RATE_BITS + 1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bank, name = self._bank, self._name
        value = bank.values[name]
        rate = value[RATE_SPARE_BITS:]
        if self.decays:
            phase, overflowed = bank.values[f"{name}_phase"], Signal()
            advanced = phase + bank.register(m, f"{name}_decay")
            m.d.sync += overflowed.eq(self.tick & advanced[-1])
            with m.If(self.tick):
                m.d.sync += phase.eq(advanced)
            with m.If(overflowed):
                m.d.sync += value.eq(value - value[self._shift :])
            bank.register(m, f"{name}_phase")
            # The floor is applied on the way out, which keeps the comparison out of the loop.
            floor = bank.register(m, f"{name}_floor")[RATE_SPARE_BITS:]
            rate = registered(m, Mux(less(rate, floor), floor, rate), "floored")
        bank.register(m, name)
        m.d.comb += self.rate.eq(rate)
        return m

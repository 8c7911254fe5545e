"""The random source; `golden.rng` in hardware."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.golden.rng import INVERTED, LEFT_SHIFT, RIGHT_SHIFT, ROTATION
from qfpga.hdl.bus.bank import RegisterBank
from qfpga.spec.rng import RANDOM_BITS


class RandomSource(wiring.Component):
    """The `random` register. Whoever uses `word` raises `take` in the same clock."""

    take: Signal
    word: Signal

    def __init__(self, bank: RegisterBank) -> None:
        self._bank = bank
        super().__init__({"take": In(1), "word": Out(RANDOM_BITS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        word = self._bank.values["random"]
        mixed = word ^ word.shift_left(LEFT_SHIFT)[:RANDOM_BITS]
        mixed ^= mixed.shift_right(RIGHT_SHIFT)
        with m.If(self.take):
            m.d.sync += word.eq(mixed.rotate_left(ROTATION) ^ INVERTED)
        m.d.comb += self.word.eq(self._bank.register(m, "random"))
        return m

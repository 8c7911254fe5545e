"""A counter too wide for one carry chain, which still never reads torn."""

from amaranth import Cat, Const, Module, Shape, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.common.arithmetic import add_with_carry
from qfpga.hdl.common.staged import Staged
from qfpga.spec.regmap import WORD_BITS


class Counter(wiring.Component):
    """Adds `amount` each clock. Each word runs a clock behind the one below, and is latched so.

    Members
    -------
    amount:
        At most a word wide.
    clear:
        Zeroes the count two clocks later, if nothing was added in the last `latency` clocks.
    latch:
        Copies the count of this clock to `latched`, within `latency` clocks.
    """

    amount: Signal
    clear: Signal
    latch: Signal
    latched: Signal

    def __init__(self, *, words: int, amount: Shape) -> None:
        self.latency = words
        super().__init__(
            {
                "amount": In(amount),
                "clear": In(1),
                "latch": In(1),
                "latched": Out(words * WORD_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        latch = Staged(m, self.latch, 0, "latch", clear=0)
        is_signed = self.amount.shape().signed
        negative = Staged(m, self.amount[-1] if is_signed else 0, 0, "negative", clear=0)
        lowest = Signal(WORD_BITS)
        m.d.comb += lowest.eq(self.amount)
        # A reset reaches the count through this too, and holds until `amount` has settled.
        clearing = Signal(2, init=0b11)
        m.d.sync += clearing.eq(Cat(self.clear, clearing[0]))
        clear = clearing[1]
        carry: Value = Const(0)
        for n in range(self.latency):
            word = Signal(WORD_BITS, name=f"word{n}", reset_less=True)
            latched = Signal.like(word, name=f"latched{n}")
            carried = Signal(name=f"carry{n}", reset_less=True)
            total = add_with_carry(word, negative[n].replicate(WORD_BITS) if n else lowest, carry)
            m.d.sync += Cat(word, carried).eq(total)
            with m.If(clear):
                m.d.sync += Cat(word, carried).eq(0)
            with m.If(latch[n]):
                m.d.sync += latched.eq(word)
            m.d.comb += self.latched.word_select(n, WORD_BITS).eq(latched)
            carry = carried
        return m

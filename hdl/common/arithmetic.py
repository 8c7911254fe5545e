"""Rounding, saturation and comparison, shaped for 7-series carry chains and DSPs."""

from functools import partial

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.common.shallow import bits_of
from qfpga.hdl.common.staged import Staged, registered
from qfpga.spec.numbers import RATE_BITS

# A DSP48E1 multiplies 25 by 18 signed bits.
DSP_BITS, _NARROW_INPUT = 25, 18


def less(left: Value, right: Value) -> Value:
    """`left < right`, as the sign of a difference: one LUT deep, where `<` maps to two."""
    return (left - right)[-1]


def add_with_carry(left: Value, right: Value, carry: Value | int) -> Value:
    """`left + right + carry` for unsigned operands, in one carry chain."""
    return (Cat(Const(1), left) + Cat(carry, right))[1:]


def overflows(value: Value, bits: int) -> Value:
    """Whether a signed value lies outside a signed word of `bits`."""
    top = value[bits - 1 :]
    return top.any() & ~top.all()


def word_limit(negative: Value, bits: int) -> Value:
    """The bits of the least signed word if `negative`, else of the greatest."""
    return Cat((~negative).replicate(bits - 1), negative)


def saturate(value: Value, bits: int) -> Value:
    """The signed word of `bits` that is nearest to a signed value."""
    return Mux(overflows(value, bits), word_limit(value[-1], bits), value[:bits]).as_signed()


class ScaledSum(wiring.Component):
    """`addend + round_shift(x * rate, shift, ties_to_zero)`, in DSPs.

    An `x` of up to 25 bits takes one. Of a wider one, up to 42, the lowest bits go to a second DSP,
    or to adders in LUTs.

    Parameters
    ----------
    dsps:
        The most that it may take: 1 or 2.
    result_register:
        Without it, `result` comes a clock sooner, with time left to enter another DSP.
    gated:
        Whether it has `wanted`.

    Members
    -------
    x, rate:
        The factors; `rate` is unsigned, with `RATE_BITS` fraction bits and one whole one.
    addend:
        Due `addend_delay` clocks after them, so that it is computed while they are multiplied.
    result:
        Ready `latency` clocks after them. It is wide enough never to wrap.
    wanted:
        Due a clock after the factors. If it is low, the rest stays still, and `result` is rubbish.
    """

    x: Signal
    rate: Signal
    addend: Signal
    result: Signal
    wanted: Signal

    def __init__(
        self,
        *,
        x_bits: int,
        addend_bits: int,
        shift: int,
        ties_to_zero: bool = False,
        dsps: int = 2,
        result_register: bool = True,
        gated: bool = False,
    ) -> None:
        extra = max(x_bits - DSP_BITS, 0)
        if extra >= _NARROW_INPUT or (dsps == 1 and extra > shift):
            raise ValueError(f"x must fit {dsps} DSPs, not take {x_bits} bits")
        self._shift, self._ties_to_zero = shift, ties_to_zero
        self._result_register, self._gated = result_register, gated
        self._split = _NARROW_INPUT - 1 if extra and dsps == 2 else 0
        self._folded = extra if dsps == 1 else 0
        self.addend_delay = 1 + (self._folded > 0) * (max(self._folded, 1) - 1).bit_length()
        self.latency = self.addend_delay + 1 + bool(self._split) + result_register
        super().__init__(
            {
                "x": In(signed(x_bits)),
                "rate": In(RATE_BITS + 1),
                "addend": In(signed(addend_bits)),
                "result": Out(signed(max(x_bits + RATE_BITS + 1 - shift, addend_bits) + 1)),
                **({"wanted": In(1)} if gated else {}),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # The rounding constant rides in the addend's empty low bits: a half, or one less.
        negative = Staged(m, self.x[-1], 0, "negative")[self.addend_delay]
        tie_falls = negative ^ self._ties_to_zero
        offset = Signal(signed(max(self._shift + len(self.addend), self._split + 1)))
        bits = Cat(tie_falls.replicate(self._shift - 1), ~tie_falls, self.addend)
        m.d.comb += offset.eq(bits.as_signed())
        x, rate = self.x, _positive(self.rate)
        wanted = Staged(m, self.wanted, 1, "wanted") if self._gated else None

        def when(stage: int) -> Value | None:
            return wanted[stage] if wanted else None

        multiply_add = partial(_multiply_add, m, when=when(self.addend_delay))
        total: Value
        if split := self._split:
            low = multiply_add(_positive(x[:split]), rate, _positive(offset[:split]), "low")
            high = multiply_add(x[split:].as_signed(), rate, offset[split:].as_signed(), "high")
            low = registered(m, low, "low_sum", when=when(2))
            high = registered(m, high, "high_sum", when=when(2))
            total = Cat(low[:split], high + low[split:].as_signed())
        elif folded := self._folded:
            # The lowest bits' product joins the addend. What falls off is below the result's last.
            rest = (offset + self._low_product(m))[folded:].as_signed()
            high, rate = (
                Staged(m, factor, 0, "waiting")[self.addend_delay - 1]
                for factor in (x[folded:].as_signed(), self.rate)
            )
            total = Cat(Const(0, folded), multiply_add(high, _positive(rate), rest, "dsp"))
        else:
            total = multiply_add(x, rate, offset, "dsp")
        if self._result_register:
            last = when(self.latency - 1)
            total = registered(m, total[self._folded :], "total", keep=bool(split), when=last)
            total = Cat(Const(0, self._folded), total)
        m.d.comb += self.result.eq(total[self._shift :].as_signed())
        return m

    def _low_product(self, m: Module) -> Value:
        """The folded bits of `x` times the rate, `addend_delay` clocks later."""
        low, rate = self.x[: self._folded], self.rate
        if len(low) == 1:
            return registered(m, rate & low.replicate(len(rate)), "low_product", keep=True)
        low, rate = registered(m, low, "low", keep=True), registered(m, rate, "by", keep=True)
        terms, place = [rate & bit.replicate(len(rate)) for bit in bits_of(low)], 1
        while len(terms) > 1:
            pairs = [terms[at : at + 2] for at in range(0, len(terms), 2)]
            sums = [Cat(a[:place], a[place:] + b[0]) if b else a for a, *b in pairs]
            terms = [registered(m, each, "low_terms", keep=True) for each in sums]
            place *= 2
        return terms[0]


def _multiply_add(
    m: Module, x: Value, rate: Value, offset: Value, name: str, *, when: Value | None
) -> Value:
    """One DSP, up to its adder. `offset` and `when` are due a clock after the factors."""
    x, rate = registered(m, x, f"{name}_x"), registered(m, rate, f"{name}_rate")
    product = registered(m, x * rate, f"{name}_product", when=when)
    return product + registered(m, offset, f"{name}_offset", when=when)


def _positive(value: Value) -> Value:
    return Cat(value, Const(0, 1)).as_signed()

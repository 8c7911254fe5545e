"""Rounding, saturation and comparison, shaped for 7-series carry chains and DSPs."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.common.staged import Staged, registered
from qfpga.spec.numbers import RATE_BITS

# A DSP48E1 multiplies 25 by 18 signed bits.
_WIDE_INPUT, _NARROW_INPUT = 25, 18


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

    An `x` of up to 25 bits takes one. A wider one, up to 42, takes two and an adder after them.

    Parameters
    ----------
    input_registers, sum_register:
        Each costs a clock. Without the DSPs' input registers they reach about 320 MHz; without the
        register after the adder, `result` leaves time for two LUTs at that clock.
    feeds_a_dsp:
        Stops Yosys from giving our last register to the DSP that follows, a long net away.

    Members
    -------
    x, rate:
        The factors; `rate` is unsigned, with `RATE_BITS` fraction bits and one whole one.
    addend:
        Due `addend_delay` clocks after them, so that it is computed while they are multiplied.
    result:
        Ready `latency` clocks after them. It is wide enough never to wrap.
    """

    x: Signal
    rate: Signal
    addend: Signal
    result: Signal

    def __init__(
        self,
        *,
        x_bits: int,
        addend_bits: int,
        shift: int,
        ties_to_zero: bool = False,
        input_registers: bool = True,
        sum_register: bool = True,
        feeds_a_dsp: bool = False,
    ) -> None:
        if x_bits > _WIDE_INPUT + _NARROW_INPUT - 1:
            raise ValueError(f"x must fit two DSPs, not take {x_bits} bits")
        self._shift, self._sum_register = shift, sum_register
        self._ties_to_zero = ties_to_zero
        self._split = _NARROW_INPUT - 1 if x_bits > _WIDE_INPUT else 0
        self._keep = feeds_a_dsp and not self._split
        self.addend_delay = int(input_registers)
        self.latency = self.addend_delay + 2 + bool(self._split and sum_register)
        super().__init__(
            {
                "x": In(signed(x_bits)),
                "rate": In(RATE_BITS + 1),
                "addend": In(signed(addend_bits)),
                "result": Out(signed(max(x_bits + RATE_BITS + 1 - shift, addend_bits) + 1)),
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
        if split := self._split:
            low = self._multiply_add(m, _positive(self.x[:split]), _positive(offset[:split]), "low")
            high = self._multiply_add(
                m, self.x[split:].as_signed(), offset[split:].as_signed(), "high"
            )
            total: Value = Cat(low[:split], high + low[split:].as_signed())
            if self._sum_register:
                total = registered(m, total, "total", keep=True)
        else:
            total = self._multiply_add(m, self.x, offset, "dsp")
        m.d.comb += self.result.eq(total[self._shift :].as_signed())
        return m

    def _multiply_add(self, m: Module, x: Value, offset: Value, name: str) -> Signal:
        rate = _positive(self.rate)
        if self.addend_delay:
            x, rate = registered(m, x, f"{name}_x"), registered(m, rate, f"{name}_rate")
        product = registered(m, x * rate, f"{name}_product")
        total = product + registered(m, offset, f"{name}_offset")
        return registered(m, total, f"{name}_sum", keep=self._keep)


def _positive(value: Value) -> Value:
    return Cat(value, Const(0, 1)).as_signed()

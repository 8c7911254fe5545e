"""The cosine and sine table, products with its entries, and sums across the lanes."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed

from qfpga.hdl.common.shallow import KEEP
from qfpga.hdl.common.staged import registered
from qfpga.spec.qhd.formats import OCTAGON_BITS, phasor_table

_WIDE_LEVEL = 48


def look_up(phase: Value, table: Sequence[int]) -> Value:
    """A signed entry of a small table, as one LUT for each of its bits."""
    bits = max((~entry if entry < 0 else entry).bit_length() for entry in table) + 1
    columns = [
        Const(sum((entry >> bit & 1) << n for n, entry in enumerate(table)), len(table))
        for bit in range(bits)
    ]
    return Cat(column.bit_select(phase, 1) for column in columns).as_signed()


def phasor(phase: Value) -> list[Value]:
    """The cosine and the sine of a phase."""
    return [look_up(phase, part) for part in phasor_table(len(phase)).T.tolist()]


def product_latency(phase_bits: int) -> int:
    return 1 if phase_bits == OCTAGON_BITS else 2


def product(m: Module, word: Value, amplitude: Value, name: str) -> Value:
    """`word` times a cosine or a sine, `product_latency` clocks later."""
    if len(amplitude) != OCTAGON_BITS:
        return registered(m, registered(m, word * amplitude, f"{name}_partial"), name)
    exact = Signal(signed(len(word) + 2), name=name, reset_less=True)
    number, carry = octagon_product(word, amplitude)
    m.d.sync += exact.eq(number + carry)
    return exact


def octagon_product(word: Value, amplitude: Value) -> tuple[Value, Value]:
    """A shift and a negation, at one LUT a bit: a number, and a carry that is yet to be added."""
    negative = amplitude[-1]
    return Mux(amplitude[0], word, word.shift_left(1)) ^ negative.as_signed(), negative


def _fan_in(terms: int) -> int:
    """Four terms fit in a clock, but take more LUTs than two levels of two. So wide levels pair."""
    return 2 if terms > _WIDE_LEVEL else 4


def pass_sum_latency(terms: int) -> int:
    return 1 if terms == 1 else 1 + pass_sum_latency(-(-terms // _fan_in(terms)))


def pass_sum(m: Module, terms: Sequence[Value], total: Signal, first: Value, latency: int) -> None:
    """Add up `terms` over a pass. `total` has them after `latency`, `pass_sum_latency` or more.

    `first` marks the pass's first slice, and is due one clock before that.
    """
    for _ in range(latency - 1):
        fan_in = _fan_in(len(terms))
        groups = [terms[at : at + fan_in] for at in range(0, len(terms), fan_in)]
        terms = [registered(m, _sum(group), f"{total.name}_part") for group in groups]
    (term,) = terms
    # Kept, or Yosys takes this for the pre-adder of a DSP that follows, and drops its feedback.
    running = Signal(total.shape(), name=f"{total.name}_running", attrs=KEEP)
    m.d.sync += running.eq(Mux(first, 0, running) + term)
    m.d.comb += total.eq(running)


def _sum(terms: Sequence[Value]) -> Value:
    half = len(terms) // 2
    return _sum(terms[:half]) + _sum(terms[half:]) if half else terms[0]

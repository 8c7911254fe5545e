"""Wide logic, cut into six-input pieces that the synthesizer is told to keep.

Left alone, a mapper that thinks it has slack strings a wide AND or OR into a chain of small LUTs.
"""

from collections.abc import Iterable

from amaranth import Cat, Module, Signal, Value

from qfpga.spec.hints import KEEP_HINT

LUT_INPUTS = 6

KEEP = {KEEP_HINT: 1}
"""The attributes of a signal that Yosys must leave as it is. Other synthesizers ignore them."""


def kept(m: Module, value: Value | int, name: str) -> Value:
    """`value` with each bit on a net of its own, which what follows is built on."""
    bits = Value.cast(value)
    nets = [
        Signal(name=f"{name}{n}" if len(bits) > 1 else name, attrs=KEEP) for n in range(len(bits))
    ]
    m.d.comb += [net.eq(bit) for net, bit in zip(nets, bits_of(bits), strict=True)]
    return Cat(nets)


def bits_of(value: Value) -> list[Value]:
    return pieces(value, 1)


def pieces(value: Value, bits: int = LUT_INPUTS) -> list[Value]:
    return [value[at : at + bits] for at in range(0, len(value), bits)]


def equal_pieces(m: Module, left: Value, right: Value, name: str) -> Value:
    """One bit for each three of the operands'; all are set if they are equal."""
    return kept(m, Cat(a == b for a, b in _paired(left, right)), name)


def overlapping_pieces(m: Module, left: Value, right: Value, name: str) -> Value:
    """One bit for each three of the operands'; any is set if they have a set bit in common."""
    return kept(m, Cat((a & b).any() for a, b in _paired(left, right)), name)


def counted_up(count: Value, step: Value) -> Value:
    """`count + step`, wrapping, in plain gates: a short carry chain is slower than one LUT."""
    return Cat(bit ^ (step & count[:n].all()) for n, bit in enumerate(bits_of(count)))


def counted_down(count: Value, step: Value) -> Value:
    return ~counted_up(~count, step)


def _paired(left: Value, right: Value) -> Iterable[tuple[Value, Value]]:
    return zip(pieces(left, LUT_INPUTS // 2), pieces(right, LUT_INPUTS // 2), strict=True)

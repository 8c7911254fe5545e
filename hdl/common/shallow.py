"""Wide logic, cut into six-input pieces that the synthesizer is told to keep.

Left alone, a mapper that thinks it has slack strings a wide AND or OR into a chain of small LUTs.
"""

from collections.abc import Iterable

from amaranth import Cat, Const, Module, Mux, Signal, Value

from qfpga.spec.hints import KEEP_HINT

LUT_INPUTS = 6
_TAPS = {2: 0, 3: 1, 4: 2, 5: 2, 6: 4, 7: 5}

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


def gated(value: Value, passes: Value) -> Value:
    """`value`, or else 0. As gates, which Yosys does not turn into a register's slow reset."""
    return value & passes.replicate(len(value))


def any_of(m: Module, bits: Value, name: str) -> Value:
    """`bits.any()`, as a tree."""
    while len(bits) > 1:
        bits = kept(m, Cat(piece.any() for piece in pieces(bits)), name)
    return bits


def all_pieces(m: Module, bits: Value, name: str) -> Value:
    """Fewer bits, which are all set if `bits` are."""
    return kept(m, Cat(piece.all() for piece in pieces(bits)), name)


def less_in_gates(m: Module, left: Value, right: Value, name: str) -> Value:
    """`left < right` for unsigned operands of one width: a short carry chain is slower."""
    result: Value = Const(0)
    for n, (ours, theirs) in enumerate(_paired(left, right)):
        below: Value = Const(0)
        for a, b in zip(bits_of(ours), bits_of(theirs), strict=True):
            below = Mux(a ^ b, b, below)
        if not isinstance(right, Const):
            below = kept(m, below, f"{name}_below{n}_")
        result = below | ((ours == theirs) & result)
    return result


def chosen_from(index: Value, options: list[Value]) -> Value:
    """`options[index]`, as a tree of multiplexers."""
    for bit in bits_of(index):
        options = [
            Mux(bit, options[at + 1], options[at]) if at + 1 < len(options) else options[at]
            for at in range(0, len(options), 2)
        ]
    return options[0]


def counted_up(count: Value, step: Value) -> Value:
    """`count + step`, wrapping, in plain gates: a short carry chain is slower than one LUT."""
    return Cat(bit ^ (step & count[:n].all()) for n, bit in enumerate(bits_of(count)))


def next_slot(slot: Value) -> Value:
    """The slot of a queue after this one, in an order that takes a single LUT.

    It is a shift register with feedback, which the last term leads through zero too.
    """
    return Cat(slot[-1] ^ slot[_TAPS[len(slot)]] ^ ~slot[:-1].any(), slot[:-1])


def counted_down(count: Value, step: Value) -> Value:
    return ~counted_up(~count, step)


def _paired(left: Value, right: Value) -> Iterable[tuple[Value, Value]]:
    return zip(pieces(left, LUT_INPUTS // 2), pieces(right, LUT_INPUTS // 2), strict=True)

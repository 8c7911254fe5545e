"""Operators and part selects as Verilog expressions."""

from collections.abc import Callable

from qfpga.synth.verilog.cells import Nets
from qfpga.synth.verilog.names import literal
from qfpga.synth.verilog.wires import Wire, Wires, operands

_UNARY = {"-": "-", "~": "~", "b": "|", "r|": "|", "r&": "&", "r^": "^"}


def _without_zeros(nets: Nets) -> Nets:
    while len(nets) > 1 and nets[-1] == 0:
        nets = nets[:-1]
    return nets


def _without_sign(nets: Nets) -> Nets:
    while len(nets) > 1 and nets[-1] == nets[-2]:
        nets = nets[:-1]
    return nets


def _is_sign_extended(nets: Nets) -> bool:
    return len(nets) > 1 and nets[-1] == nets[-2] and nets[-1] > 1


def define_operator(wires: Wires, wire: Wire) -> None:
    operator = wire.cell.operator
    inputs = operands(wire.cell, wire.width)
    texts = [wires(nets) for nets in inputs]
    signed = [f"$signed({wires(_without_sign(nets))})" for nets in inputs]
    # Verilog takes the width and sign of arithmetic from all that surrounds it. An expression on
    # full-width unsigned operands is safe anywhere; any other gets a wire of its own.
    wire.foldable = len(inputs[0]) == wire.width or operator not in ("u>>", "s>>")
    if operator == "r&" and not inputs[0]:
        wire.expression = literal(1, 1)
    elif len(inputs) == 1:
        wire.expression = _UNARY[operator] + texts[0]
    elif operator == "m":
        wire.expression = "{} ? {} : {}".format(*texts)
    elif operator in ("<<", "u>>", "s>>") and max(inputs[1], default=0) < 2:
        # A constant shift is wiring; left as an operator, it hides registers from DSP packing.
        value = inputs[0]
        amount = min(sum(bit << n for n, bit in enumerate(inputs[1])), len(value))
        fill = (value[-1] if operator == "s>>" else 0,) * amount
        shifted = fill + value if operator == "<<" else value[amount:] + fill
        wire.expression, wire.foldable = wires(shifted[: wire.width]), True
    elif operator in ("+", "-", "*") and any(map(_is_sign_extended, inputs)):
        # Synthesis sizes a multiplier, and fills a DSP, only from operands marked as signed.
        wire.expression, wire.foldable = f" {operator} ".join(signed), False
    elif operator == "s>>":
        wire.expression, wire.foldable = f"{signed[0]} >>> {texts[1]}", False
    elif operator in ("s<", "s>", "s<=", "s>="):
        wire.expression = f" {operator[1:]} ".join(signed)
    elif operator[1:] in ("//", "%"):
        raise NotImplementedError("Division has no place in a pipelined core")
    else:
        wire.expression = f" {operator.removeprefix('u')} ".join(texts)


def mux_tree(wires: Wires, select: Nets, leaf: Callable[[int, int], str | None]) -> str:
    """Choose by one bit of `select` at a time, from the top: the form that maps to LUTs best.

    `leaf(low, count)` is the result for all of those values of `select`, or None if they differ.
    """

    def branch(low: int, bits: int) -> str:
        if (result := leaf(low, 1 << bits)) is not None:
            return result
        bits -= 1
        one, zero = branch(low + (1 << bits), bits), branch(low, bits)
        return one if one == zero else f"({wires(select[bits : bits + 1])} ? {one} : {zero})"

    return branch(0, len(select))


def define_part(wires: Wires, wire: Wire) -> None:
    cell = wire.cell
    value, offset = cell.value, _without_zeros(cell.offset)
    if cell.stride == 1:
        shifted = f"$signed({wires(value)}) >>>" if cell.signed else f"{wires(value)} >>"
        wire.expression = f"{shifted} {wires(offset)}"
        return

    def word(low: int, count: int) -> str | None:
        start = low * cell.stride
        if count > 1 and start < len(value):
            return None
        padding = (value[-1] if cell.signed else 0,) * wire.width
        return wires((*value[start : start + wire.width], *padding)[: wire.width])

    wire.expression = mux_tree(wires, offset, word) if value else literal(0, wire.width)

"""Registers, memories and foreign instances."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from qfpga.spec.hints import KEEP_HINT
from qfpga.synth.verilog.cells import Choice, Clock, WritePort
from qfpga.synth.verilog.choices import Assign, Body, decision_tree, statements, under
from qfpga.synth.verilog.names import attribute_list, constant, literal
from qfpga.synth.verilog.wires import Wire, Wires, cell_nets

_SHORTEST_LOOP = 8
_LONGEST_LOOP = 32_768  # Vivado gives up on a loop of more than 65,536 turns
_WORDS_A_LINE = 4
_ZERO_BLOCK = 256


def _always(wires: Wires, clock: Clock, lines: list[str], also: str = "") -> str:
    return "\n".join(under(f"always @({clock.edge}edge {wires([clock.net])}{also})", lines))


def _when(wires: Wires, enable: int, line: str) -> str:
    return line if enable == 1 else f"if ({wires([enable])}) {line}"


def define_register(wires: Wires, wire: Wire) -> None:
    cell, bits = wire.cell, slice(wire.start, wire.start + wire.width)
    initial = literal(cell.init >> wire.start, wire.width)
    data, body = cell.data, Body()
    source = wires.netlist.cells[data[0] >> 16]
    if (
        isinstance(source, Choice)
        and data[0] not in wires.netlist.driven
        and data == cell_nets(data[0] >> 16, 0, len(source.default))
    ):
        data, body = source.default, decision_tree(wires.netlist, source, wire.start, wire.width)
    if data[bits] != wire.nets:
        body.insert(0, Assign(0, data[bits]))
    lines, also = statements(wires, wire, body), ""
    if cell.reset != 0:
        also = f" or posedge {wires([cell.reset])}"
        lines = [_when(wires, cell.reset, f"{wire} <= {initial};"), *under("else", lines)]
    wire.kind, wire.suffix = "reg", f" = {initial}"
    # Yosys merges twin flip-flops unless the process has the hint, and not only the signal.
    hints = "".join(f"(* {name} *) " for name in (KEEP_HINT, "keep") if name in wire.attributes)
    wire.statements = hints + _always(wires, cell.clock, lines, also)


def _initial_words(wire: Wire, words: Sequence[int]) -> Iterator[str]:
    at, singles = 0, []
    for word, run in groupby(words):
        end, value = at + len(list(run)), literal(word, wire.width)
        if end - at < _SHORTEST_LOOP:
            singles += [f"{wire}[{address}] = {value};" for address in range(at, end)]
        else:
            for low in range(at, end, _LONGEST_LOOP):
                high = min(end, low + _LONGEST_LOOP)
                yield f"for (_i = {low}; _i < {high}; _i = _i + 1) {wire}[_i] = {value};"
        at = end
    for first in range(0, len(singles), _WORDS_A_LINE):
        yield " ".join(singles[first : first + _WORDS_A_LINE])


def _initial_contents(wire: Wire, words: Sequence[int]) -> list[str]:
    if any(words) or len(words) <= _ZERO_BLOCK:
        lines = (f"  {line}" for line in _initial_words(wire, words))
        return [f"initial begin : {wire}_initial", "  integer _i;", *lines, "end"]
    # Yosys takes time in the square of a block's length. Only zeros, which are every FPGA's
    # default, are trusted to many blocks: vendors document the single one above.
    depth, step = len(words), max(_ZERO_BLOCK, len(words) // _ZERO_BLOCK)
    return [
        f"genvar _{wire};",
        f"generate for (_{wire} = 0; _{wire} < {depth}; _{wire} = _{wire} + {step})",
        f"begin : {wire}_zeros",
        "  integer _i;",
        f"  initial for (_i = _{wire}; _i < _{wire} + {step} && _i < {depth}; _i = _i + 1)",
        f"    {wire}[_i] = {literal(0, wire.width)};",
        "end endgenerate",
    ]


def define_memory(wires: Wires, wire: Wire, write_ports: list[WritePort]) -> None:
    cell = wire.cell
    wire.kind, wire.width, wire.suffix = "reg", cell.width, f" [0:{len(cell.init) - 1}]"
    wire.attributes = cell.attributes
    blocks = _initial_contents(wire, cell.init)
    for port in write_ports:
        word, lines, low = f"{wire}[{wires(port.address)}]", [], 0
        for enable, run in groupby(port.enables):
            high = low + len(list(run))
            part = "" if high - low == cell.width else f"[{high - 1}:{low}]"
            lines.append(_when(wires, enable, f"{word}{part} <= {wires(port.data[low:high])};"))
            low = high
        blocks.append(_always(wires, port.clock, lines))
    wire.statements = "\n".join(blocks)


def define_read_port(wires: Wires, wire: Wire) -> None:
    cell = wire.cell
    (memory,) = wires.of_cell[cell.memory]
    word = f"«{memory.index}:0:{cell.width}»[{wires(cell.address)}]"
    if cell.clock is None:
        wire.expression = word
        return
    wire.kind, wire.suffix = "reg", f" = {literal(0, wire.width)}"
    wire.statements = _always(wires, cell.clock, [_when(wires, cell.enable, f"{wire} <= {word};")])


def define_instance(wires: Wires, wire: Wire, outputs: list[Wire]) -> None:
    cell = wire.cell
    parameters = ", ".join(f".{name}({constant(each)})" for name, each in cell.parameters.items())
    ports = [f".{name}({wires(nets)})" for name, nets in cell.inputs.items()]
    ports += [f".{name}({output})" for name, output in zip(cell.outputs, outputs, strict=True)]
    head = attribute_list(cell.attributes) + cell.kind + (f" #({parameters})" if parameters else "")
    wire.kind, wire.statements = "", instantiation(head, str(wire), ports)


def instantiation(module: str, name: str, ports: list[str]) -> str:
    return f"{module} {name} (\n  " + ",\n  ".join(ports) + "\n);"

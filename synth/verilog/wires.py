"""One-bit nets, gathered into the named vectors that the Verilog declares."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from qfpga.synth.verilog import cells
from qfpga.synth.verilog.cells import Nets
from qfpga.synth.verilog.names import literal

# Whether a wire is declared or folded into its one reader, and what each module calls it, is
# known only once all logic is written. Until then the text holds «wire:low bit:bit count».
REFERENCE = re.compile(r"«(\d+):(\d+):(\d+)»")

# The low bits of these results depend on their operands' low bits alone.
_NARROWABLE = frozenset(["~", "+", "-", "*", "&", "|", "^", "<<", "m"])


@dataclass(eq=False)
class Wire:
    """A vector, a memory or a foreign instance, and the Verilog that defines it."""

    index: int
    module: int
    cell: Any
    start: int
    nets: Nets
    name: str = ""
    attributes: Mapping[str, object] = field(default_factory=dict)
    kind: str = "wire"
    suffix: str = ""  # of the declaration: an initial value, or a memory's range
    expression: str = ""
    foldable: bool = False  # the expression means the same inside any other
    statements: str = ""
    width: int = 0

    def __post_init__(self) -> None:
        self.width = self.width or len(self.nets)

    def __str__(self) -> str:
        return f"«{self.index}:0:{self.width}»"


def cell_nets(cell: int, start: int, width: int) -> Nets:
    return tuple(range((cell << 16) + start, (cell << 16) + start + width))


def operands(cell: cells.Operator, width: int) -> list[Nets]:
    """An operator's inputs, cut down to what the low `width` bits of its result need."""
    whole = {"m": 0, "<<": 1}.get(cell.operator)
    return [
        nets[:width] if cell.operator in _NARROWABLE and at != whole else nets
        for at, nets in enumerate(cell.inputs)
    ]


class Wires:
    """Every wire of a netlist. `wires(nets)` is an unsigned expression exactly that wide."""

    def __init__(self, netlist: cells.Netlist) -> None:
        self.netlist = netlist
        self.all: list[Wire] = []
        self.of_cell: dict[int, list[Wire]] = defaultdict(list)
        self._bits: dict[int, tuple[Wire, int]] = {}
        widths = self._used_widths()
        for index, cell in enumerate(netlist.cells):
            for start, width, name in self._outputs(index, cell, widths[index]):
                self._add(index, cell, start, width, name)

    def __call__(self, nets: Sequence[int]) -> str:
        parts = list(self._parts(tuple(nets))) or ["1'b0"]
        return parts[0] if len(parts) == 1 else "{" + ", ".join(reversed(parts)) + "}"

    def temporary(self, module: int, width: int, expression: str) -> str:
        """A wire for an expression that is read more than once."""
        self.all.append(Wire(len(self.all), module, None, 0, (), width=width))
        self.all[-1].expression = expression
        return str(self.all[-1])

    def _parts(self, nets: Nets) -> Iterator[str]:
        at = 0
        while at < len(nets):
            end = at + 1
            if nets[at] < 2:
                while end < len(nets) and nets[end] < 2:
                    end += 1
                yield literal(sum(bit << n for n, bit in enumerate(nets[at:end])), end - at)
            else:
                wire, low = self._bits[nets[at]]
                if end < len(nets) and nets[end] == nets[at]:
                    while end < len(nets) and nets[end] == nets[at]:
                        end += 1
                    yield f"{{{end - at}{{«{wire.index}:{low}:1»}}}}"
                else:
                    limit = min(len(nets), at + wire.width - low)
                    while end < limit and nets[end] == nets[end - 1] + 1:
                        end += 1
                    yield f"«{wire.index}:{low}:{end - at}»"
            at = end

    def _used_widths(self) -> dict[int, int]:
        """How many low bits of each cell are read, so that `count + 1` loses its carry bit."""
        widths: dict[int, int] = defaultdict(int)

        def read(values: Iterable[Iterable[int]]) -> None:
            for nets in values:
                for net in nets:
                    widths[net >> 16] = max(widths[net >> 16], (net & 0xFFFF) + 1)

        # A cell reads a later cell only through a signal, so one backward pass sees every reader.
        read(signal.layout[()] for signal in self.netlist.signals)
        read(self.netlist.outputs.values())
        for index, cell in reversed(list(enumerate(self.netlist.cells))):
            read(operands(cell, widths[index]) if isinstance(cell, cells.Operator) else cell.reads)
        return widths

    def _outputs(self, index: int, cell: cells.Cell, used: int) -> list[tuple[int, int, str]]:
        """The start, width and name (where the cell knows it) of each of a cell's wires."""
        match cell:
            case cells.Inputs():
                return [(*span, name) for name, span in cell.ports.items()]
            case cells.Memory():
                return [(0, 0, cell.name)]
            case cells.Instance():
                ports = [
                    (at, size, f"{cell.name}_{pin}") for pin, (at, size) in cell.outputs.items()
                ]
                return [(0, 0, cell.name), *ports]
            case cells.Register():
                return self._split(index, len(cell.data))
            case cells.Choice():
                return self._split(index, len(cell.default))
            case cells.Operator() | cells.Part():
                return [(0, used, "")] if used else []
            case cells.ReadPort():
                (memory,) = self.of_cell[cell.memory]
                return [(0, cell.width, f"{memory.name}_data")]
        return []

    def _split(self, index: int, width: int) -> list[tuple[int, int, str]]:
        """One wire a field, where the fields tile the signal: names survive, words stay short."""
        nets = cell_nets(index, 0, width)
        if not nets or nets[0] not in self.netlist.driven:
            return [(0, width, "")]
        signal = self.netlist.driven[nets[0]]
        parents = {path[:-1] for path in signal.layout if path}
        named = zip(signal.layout, signal.fields, strict=True)
        leaves = sorted((bits, name) for path, (name, bits) in named if path not in parents)
        if tuple(net for bits, _ in leaves for net in bits) != nets:
            return [(0, width, signal.name)]
        return [(bits[0] - nets[0], len(bits), name) for bits, name in leaves if bits]

    def _add(self, index: int, cell: cells.Cell, start: int, width: int, name: str) -> None:
        nets = cell_nets(index, start, width)
        wire = Wire(len(self.all), cell.module, cell, start, nets, name)
        if index and nets and nets[0] in self.netlist.driven:
            signal = self.netlist.driven[nets[0]]
            if isinstance(cell, cells.Register | cells.Choice):
                wire.attributes = signal.attributes
            elif known := [name for name, bits in signal.fields if bits[:width] == nets]:
                wire.name, wire.attributes = name or known[0], signal.attributes
        self.all.append(wire)
        self.of_cell[index].append(wire)
        self._bits.update((net, (wire, bit)) for bit, net in enumerate(nets))

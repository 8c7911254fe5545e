"""The logic that the outputs depend on, and who reads each wire."""

import re
from collections import defaultdict
from typing import Any

from qfpga.spec.hints import KEEP_HINT
from qfpga.synth.verilog import cells, storage
from qfpga.synth.verilog.choices import choice_expression
from qfpga.synth.verilog.operators import define_operator, define_part
from qfpga.synth.verilog.wires import REFERENCE, Wire, Wires

_LONGEST_FOLD = 90  # characters, with references not yet named
_ONE_TERM = re.compile(r"\{[^{}]*\}")


class Logic:
    """Defines every live wire, and folds those that have no name and one reader into it.

    `outputs` holds the expression of each top-level output; `readers` lists, for each wire that
    remains, the modules that read it; `hints` names what a nameless wire feeds.
    """

    def __init__(self, netlist: cells.Netlist) -> None:
        self.wires = wires = Wires(netlist)
        self.outputs = {name: wires(nets) for name, nets in netlist.outputs.items()}
        self.readers: dict[Wire, list[int]] = {}
        self.hints: dict[Wire, str] = {}
        self._sliced: set[Wire] = set()
        self._folded: dict[Wire, str] = {}
        self._pending: list[Wire] = []
        self._write_ports: dict[cells.Cell, list[cells.WritePort]] = defaultdict(list)
        for cell in netlist.cells:
            if isinstance(cell, cells.WritePort):
                self._write_ports[netlist.cells[cell.memory]].append(cell)

        for name, expression in self.outputs.items():
            self._read(expression, 0, name)
        for wire in wires.all:
            kept = KEEP_HINT in wire.attributes or "keep" in wire.attributes
            if kept or isinstance(wire.cell, cells.Instance | cells.Inputs):
                self._read(str(wire), wire.module, wire.name)
        while self._pending:
            wire = self._pending.pop()
            self._define(wire)
            self._read(
                wire.expression + wire.statements, wire.module, wire.name or self.hints[wire]
            )
        self._fold()

    def _read(self, text: str, module: int, hint: str) -> None:
        for index, _, count in REFERENCE.findall(text):
            wire = self.wires.all[int(index)]
            if wire not in self.readers:
                self.readers[wire], self.hints[wire] = [], hint
                self._pending.append(wire)
            self.readers[wire].append(module)
            if int(count) != wire.width:
                self._sliced.add(wire)

    def _define(self, wire: Wire) -> None:
        wires = self.wires
        match wire.cell:
            case cells.Operator():
                define_operator(wires, wire)
            case cells.Part():
                define_part(wires, wire)
            case cells.Choice():
                wire.expression = choice_expression(wires, wire)
            case cells.Register():
                storage.define_register(wires, wire)
            case cells.Memory():
                storage.define_memory(wires, wire, self._write_ports[wire.cell])
            case cells.ReadPort():
                storage.define_read_port(wires, wire)
            case cells.Instance() if not wire.nets:
                outputs = wires.all[wire.index + 1 : wire.index + 1 + len(wire.cell.outputs)]
                storage.define_instance(wires, wire, outputs)

    def _fold(self) -> None:
        # Operands come before their readers, so each expression is complete when its turn comes.
        for wire in sorted(self.readers, key=lambda wire: wire.index):
            wire.expression = self._unfold(wire.expression)
            lone = self.readers[wire] == [wire.module] and wire not in self._sliced
            short = len(wire.expression) <= _LONGEST_FOLD
            if wire.foldable and lone and short and not (wire.name or wire.attributes):
                self._folded[wire] = wire.expression
                del self.readers[wire]
        for wire in self.readers:
            wire.expression = self._unfold(wire.expression)
            wire.statements = self._unfold(wire.statements)
        self.outputs = {name: self._unfold(text) for name, text in self.outputs.items()}

    def _unfold(self, text: str) -> str:
        def replace(match: Any) -> str:
            inner = self._folded.get(self.wires.all[int(match[1])])
            if inner is None:
                return match[0]
            before, after = (
                text[max(match.start() - 3, 0) : match.start()],
                text[match.end() : match.end() + 1],
            )
            alone = (before[-1:], after) in (("(", ")"), ("[", "]"), ("", ""))
            # `~` binds tighter than any binary operator, but not than another unary one.
            inverted = inner.startswith("~") and REFERENCE.fullmatch(inner[1:])
            tight = inverted and before[-1:] in ("", " ", "(", "{")
            bare = alone or tight or (before == "<= " and after == ";")
            whole = self._unfold(inner)
            return whole if bare or _ONE_TERM.fullmatch(inner) else f"({whole})"

        return REFERENCE.sub(replace, text)

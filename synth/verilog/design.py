"""A whole design as text: ports, hierarchy and module names."""

import gc
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from amaranth.hdl import ClockDomain, Fragment, Signal, Value
from amaranth.lib import wiring

from qfpga.spec.errors import QfpgaError
from qfpga.synth.comments import comment
from qfpga.synth.verilog.cells import Netlist
from qfpga.synth.verilog.logic import Logic
from qfpga.synth.verilog.lowering import lower
from qfpga.synth.verilog.names import Namespace, attribute_list, bit_range, check_name
from qfpga.synth.verilog.storage import instantiation
from qfpga.synth.verilog.wires import REFERENCE, Wire

PortAttributes = Mapping[str, Mapping[str, object]]

_LINE_LENGTH = 100


@contextmanager
def _no_collection() -> Iterator[None]:
    """A netlist is millions of small objects that all stay alive; scanning them is wasted."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_no_collection()
def to_verilog(
    component: wiring.Component, name: str, port_attributes: PortAttributes | None = None
) -> str:
    """`component` as module `name`, after its submodules, whose names all start with `name`.

    Member `bus.addr` becomes port `bus_addr`. Unless the component defines the `sync` domain
    itself, that domain's clock is `aclk`, and its synchronous reset is the active-low `aresetn`.
    """
    fragment = Fragment.get(component, None)
    ports: dict[str, tuple[Value, wiring.Flow]] = {}
    if "sync" not in fragment.domains:
        sync, aresetn = ClockDomain("sync"), Signal()
        assert sync.rst is not None
        sync.clk.name, sync.rst.name = "aclk", "reset"
        fragment.add_domains(sync)
        fragment.add_statements("comb", sync.rst.eq(~aresetn))
        ports = {"aclk": (sync.clk, wiring.In), "aresetn": (aresetn, wiring.In)}
    for path, member, value in component.signature.flatten(component):
        if len(Value.cast(value)):
            ports["_".join(map(str, path))] = (Value.cast(value), member.flow)
    if name in ports:
        raise QfpgaError(f"{name!r} cannot name a Verilog module: one of its ports has that name")
    inputs, outputs = (
        {port: value for port, (value, flow) in ports.items() if flow == way}
        for way in (wiring.In, wiring.Out)
    )
    netlist = lower(fragment, check_name(name), inputs, outputs)
    return _Design(netlist, list(ports), port_attributes or {}).text


def _wrapped(text: str) -> str:
    """Indented for a module's body, with long lines broken."""
    lines = []
    for line in textwrap.indent(text, "  ").splitlines():
        if len(line) <= _LINE_LENGTH or '"' in line:
            lines.append(line)
        else:
            hang = " " * (len(line) - len(line.lstrip()) + 4)
            lines += textwrap.wrap(
                line,
                _LINE_LENGTH,
                subsequent_indent=hang,
                break_long_words=False,
                break_on_hyphens=False,
            )
    return "\n".join(lines)


def _bare(expression: str) -> str:
    """Without brackets that enclose the whole."""
    depth = 0
    for bracket in re.finditer(r"[()]", expression):
        depth += 1 if bracket[0] == "(" else -1
        if depth == 0:
            whole = expression[0] == "(" and bracket.end() == len(expression)
            return expression[1:-1] if whole else expression
    return expression


class _Design:
    def __init__(self, netlist: Netlist, ports: list[str], attributes: PortAttributes) -> None:
        self._modules, self._logic = netlist.modules, Logic(netlist)
        self._outputs, self._ports, self._port_attributes = netlist.outputs, ports, attributes
        # For each module, its wires and how they cross its boundary: "input", "output" or "".
        self._flows: dict[int, dict[Wire, str]] = defaultdict(dict)
        for wire in sorted(self._logic.readers, key=lambda wire: wire.index):
            self._route(wire)
        self._instances = {0: self._modules[0].name}
        self._module_names = Namespace()
        self._definitions: dict[tuple[str, str], str] = {}
        self._write(0)
        self.text = "\n".join(
            f"{doc}module {name} {body}" for (doc, body), name in self._definitions.items()
        )

    def _lineage(self, module: int) -> list[int]:
        parent = self._modules[module].parent
        return [module] if parent is None else [module, *self._lineage(parent)]

    def _route(self, wire: Wire) -> None:
        source = self._lineage(wire.module)
        highest = 0
        for reader in set(self._logic.readers[wire]):
            for module in self._lineage(reader):
                if module in source:
                    highest = max(highest, source.index(module))
                    break
                self._flows[module][wire] = "input"
        for level, module in enumerate(source[: highest + 1]):
            self._flows[module][wire] = "output" if level < highest else ""

    def _name_wires(self, module: int, space: Namespace) -> dict[Wire, str]:
        wires, flows = self._logic.wires, self._flows[module]
        signals = reversed(self._modules[module].signals)
        local = {nets: name for signal in signals for name, nets in signal.fields}
        names = {}
        if module == 0:
            claimed = {port: space.claim(port) for port in self._ports}
            names = {wire: claimed[wire.name] for wire in wires.of_cell[0]}
            for port, expression in self._logic.outputs.items():
                if (match := REFERENCE.fullmatch(expression)) and match[2] == "0":
                    wire = wires.all[int(match[1])]
                    if wire.width == int(match[3]):
                        names.setdefault(wire, claimed[port])
        for child in self._modules[module].children:
            self._instances[child] = space.claim(self._modules[child].name)
        for wire in sorted(flows, key=lambda wire: not wire.name):
            wish = wire.name or f"{self._logic.hints[wire]}_term"
            if flows[wire] == "input":
                wish = local.get(wire.nets) or wish
            elif wire.module != module:
                lineage = self._lineage(wire.module)
                wish = f"{self._instances[lineage[lineage.index(module) - 1]]}_{wish}"
            if wire not in names:
                names[wire] = space.claim(wish)
        return names

    def _write(self, module: int) -> tuple[str, dict[Wire, str]]:
        """Define a module, once for all that are alike; return its name and its ports' names."""
        flows, space = self._flows[module], Namespace()
        names = self._name_wires(module, space)

        def resolve(match: Any) -> str:
            wire, low, count = self._logic.wires.all[int(match[1])], int(match[2]), int(match[3])
            if count == wire.width:
                return names[wire]
            return names[wire] + (f"[{low}]" if count == 1 else f"[{low + count - 1}:{low}]")

        def declare(wire: Wire, attributes: Mapping[str, object], direction: str = "") -> str:
            own = wire.module == module
            kind = f"{direction} {wire.kind if own else 'wire'}".strip()
            listed = attribute_list({**(wire.attributes if own else {}), **attributes})
            return f"{listed}{kind} {bit_range(wire.width)}{names[wire]}{wire.suffix * own}"

        blocks = []
        for wire in flows:
            if wire.module == module and wire.expression:
                blocks.append(f"assign {wire} = {_bare(wire.expression)};")
            elif wire.module == module and wire.statements:
                blocks.append(wire.statements)
        for child in self._modules[module].children:
            if self._flows[child]:
                kind, pins = self._write(child)
                connections = [f".{pin}({wire})" for wire, pin in pins.items()]
                blocks.append(instantiation(kind, self._instances[child], connections))

        ports = {
            wire: names[wire] for way in ("input", "output") for wire in flows if flows[wire] == way
        }
        header = [declare(wire, {}, flows[wire]) for wire in ports]
        if module == 0:
            by_name = {name: wire for wire, name in names.items()}
            for port in self._ports:
                attributes = self._port_attributes.get(port, {})
                if port in by_name:
                    direction = "output" if port in self._outputs else "input"
                    ports[by_name[port]] = port
                    header.append(declare(by_name[port], attributes, direction))
                else:
                    size = bit_range(len(self._outputs[port]))
                    header.append(f"{attribute_list(attributes)}output wire {size}{port}")
                    blocks.append(f"assign {port} = {self._logic.outputs[port]};")
        declarations = [
            f"{declare(wire, {})};" for wire in flows if wire.kind and wire not in ports
        ]
        inside = "\n\n".join(filter(None, ["\n".join(declarations), "\n".join(blocks)]))
        body = "(\n{}\n);\n{}\nendmodule\n".format(
            _wrapped(",\n".join(header)), _wrapped(REFERENCE.sub(resolve, inside))
        )
        definition = comment(self._modules[module].doc.replace("`", "'")), body
        if definition not in self._definitions:
            path = [self._instances[each] for each in reversed(self._lineage(module))]
            self._definitions[definition] = self._module_names.claim("_".join(path))
        return self._definitions[definition], ports

"""From Amaranth to the writer's cells: the one file that uses Amaranth's private API."""

import inspect
from collections.abc import Mapping
from typing import Any

from amaranth.hdl import Fragment, Value, _ir, _nir

from qfpga.synth.verilog import cells


def lower(
    fragment: Fragment, name: str, inputs: Mapping[str, Value], outputs: Mapping[str, Value]
) -> cells.Netlist:
    """The netlist of `fragment`. Anything that the writer has no cell for is refused."""
    ports = {port: (value, _ir.PortDirection.Input) for port, value in inputs.items()}
    ports |= {port: (value, _ir.PortDirection.Output) for port, value in outputs.items()}
    design = fragment.prepare(ports, hierarchy=(name,))
    # Of `build_netlist`, all but the routing of nets through modules, which the writer does itself.
    netlist = _nir.Netlist()
    _ir._emit_netlist(netlist, design)
    netlist.check_comb_cycles()
    netlist.resolve_all_nets()

    named = {
        id(signal): cells.Named(
            signal.name, signal.attrs, {path: tuple(each.value) for path, each in layout.items()}
        )
        for signal, layout in netlist.signal_fields.items()
    }
    docs = {info.name: _doc(each.origins or ()) for each, info in design.fragments.items()}
    return cells.Netlist(
        cells=[_cell(cell, netlist.cells) for cell in netlist.cells],
        modules=[
            cells.Module(
                # Amaranth numbers a submodule that shares its name with a signal.
                module.name[-1].partition("$")[0],
                docs[module.name],
                module.parent,
                module.submodules,
                [named[id(signal)] for signal in module.signal_names],
            )
            for module in netlist.modules
        ],
        outputs={port: tuple(nets) for port, nets in netlist.top.ports_o.items()},
        signals=list(named.values()),
        driven={
            net: named[id(netlist.late_to_signal[late][0])]
            for late, net in reversed(netlist.connections.items())
            if net.is_cell
        },
    )


def _doc(origins: tuple[object, ...]) -> str:
    """The docstring of the class that a module was elaborated from, or else of its file."""
    for kind in map(type, origins):
        if kind.__module__.startswith("amaranth.lib."):
            return f"Amaranth's {kind.__module__}.{kind.__name__}."
        if not kind.__module__.startswith("amaranth."):
            return inspect.cleandoc(kind.__doc__ or inspect.getmodule(kind).__doc__ or "")
    return ""


def _cell(cell: Any, others: list[Any]) -> cells.Cell:
    at = cell.module_idx
    clock = cells.Clock(getattr(cell, "clk", 0), getattr(cell, "clk_edge", ""))
    match cell:
        case _nir.Top():
            return cells.Inputs(at, cell.ports_i)
        case _nir.Operator():
            return cells.Operator(at, cell.operator, tuple(map(tuple, cell.inputs)))
        case _nir.Part():
            value, offset = tuple(cell.value), tuple(cell.offset)
            return cells.Part(at, value, cell.value_signed, offset, cell.stride)
        case _nir.Matches():
            return cells.Cell(at)  # only the `PriorityMatch` after it reads it
        case _nir.PriorityMatch():
            tests = [others[net.cell] if net.is_cell else None for net in cell.inputs]
            test = next((tuple(each.value) for each in tests if each), ())
            return cells.Match(at, cell.en, test, tuple(each and each.patterns for each in tests))
        case _nir.AssignmentList():
            steps = (cells.Assignment(a.cond, a.start, tuple(a.value)) for a in cell.assignments)
            return cells.Choice(at, tuple(cell.default), tuple(steps))
        case _nir.FlipFlop():
            return cells.Register(at, tuple(cell.data), cell.init, clock, cell.arst)
        case _nir.Memory():
            return cells.Memory(at, cell.name, cell.width, cell.init, cell.attributes)
        case _nir.SyncWritePort():
            address, data, enables = tuple(cell.addr), tuple(cell.data), tuple(cell.en)
            return cells.WritePort(at, cell.memory, address, data, enables, clock)
        case _nir.AsyncReadPort():
            return cells.ReadPort(at, cell.memory, tuple(cell.addr), cell.width)
        case _nir.SyncReadPort() if cell.transparent_for:
            raise NotImplementedError(
                f"Memory {others[cell.memory].name!r} has a transparent read port, which Vivado "
                "may build wrongly"
            )
        case _nir.SyncReadPort():
            return cells.ReadPort(at, cell.memory, tuple(cell.addr), cell.width, cell.en, clock)
        case _nir.Instance() if not cell.ports_io:
            pins = {pin: tuple(nets) for pin, nets in cell.ports_i.items()}
            return cells.Instance(
                at, cell.type, cell.name, cell.parameters, cell.attributes, pins, cell.ports_o
            )
    raise NotImplementedError(
        f"The Verilog writer cannot write the {type(cell).__name__} from {cell.src_loc}"
    )

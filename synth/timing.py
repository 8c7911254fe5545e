"""Longest register-to-register paths over a netlist, by the delays of `delays.py`."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from qfpga.spec.errors import QfpgaError
from qfpga.synth import delays
from qfpga.synth.area import BLOCK_RAMS, FLIP_FLOPS
from qfpga.synth.delays import CLOCK, REGISTER, Pin
from qfpga.synth.netlist import Netlist

_PORT = "port"


class Step(NamedTuple):
    """A path has passed a cell of type `through` at `time_ns`, and is on the net `signal`."""

    time_ns: float
    through: str
    signal: str
    loads: int


@dataclass(frozen=True)
class TimingPath:
    period_ns: float  # skew included
    steps: tuple[Step, ...]

    @property
    def mhz(self) -> float:
        return 1000 / self.period_ns

    def __str__(self) -> str:
        cells = " > ".join(
            step.through + (f"(x{step.loads})" if step.loads > 16 else "") for step in self.steps
        )
        first, last = self.steps[0].signal, self.steps[-1].signal
        return f"{self.mhz:4.0f} MHz  {first} -> {last}  [{cells}]"


class _End(NamedTuple):
    """The setup of a register in `cell`, or an output port."""

    cell: str
    pin: str


class _Stage(NamedTuple):
    cell: str
    name: str
    inside: bool = True


class Timing:
    """The arrival time at every net, stage and register input; a later one if `cautious`."""

    def __init__(self, netlist: Netlist, *, cautious: bool = False) -> None:
        self._netlist, self._cautious = netlist, cautious
        self._arcs: dict[Hashable, list[tuple[Hashable, float]]] = defaultdict(list)
        for name, port in netlist.ports.items():
            for net in (bit for bit in port["bits"] if isinstance(bit, int)):
                if port["direction"] == "input":
                    self._arcs[net].append((CLOCK, delays.CLOCK_TO_OUT))
                else:
                    delay = self._net_delay(net, _PORT, "") + delays.SETUP
                    self._arcs[_End(_PORT, name)].append((net, delay))
        for name, cell in netlist.cells.items():
            self._add_cell(name, cell)

        sources = {node: [source for source, _ in arcs] for node, arcs in self._arcs.items()}
        try:
            self._order = list(TopologicalSorter(sources).static_order())
        except CycleError as error:
            raise QfpgaError("the netlist has a combinational loop") from error
        self._time: dict[Hashable, float] = {CLOCK: 0.0}
        self._previous: dict[Hashable, Hashable] = {}
        for node in self._order:
            for source, delay in self._arcs.get(node, ()):
                if source in self._time and self._time[source] + delay > self._time.get(node, -1):
                    self._time[node], self._previous[node] = self._time[source] + delay, source

    def worst_paths(self, count: int) -> list[TimingPath]:
        """The slowest paths, one for each register (all of its bits together), slowest first."""
        ends = [node for node in self._time if isinstance(node, _End)]
        worst: dict[str, _End] = {}
        for end in sorted(ends, key=self._time.__getitem__, reverse=True):
            if len(worst) == count:
                break
            worst.setdefault(self._end_name(end), end)
        paths = [self._path(end) for end in worst.values()]
        limits = {delays.own_period(cell): name for name, cell in self._netlist.cells.items()}
        for period, name in limits.items():
            if period:
                through = f"{self._netlist.cells[name]['type']}'s own limit"
                step = Step(period, through, self._netlist.cell_name(name), 0)
                paths.append(TimingPath(period, (step,)))
        return sorted(paths, key=lambda path: -path.period_ns)[:count]

    def owners(self) -> dict[str, str]:
        """For each cell, a register that it is part of or feeds: flattening leaves no more."""
        feeds: dict[Hashable, str] = {}
        for node in reversed(self._order):
            if isinstance(node, _End):
                feeds[node] = self._end_name(node)
            for source, _ in self._arcs.get(node, ()) if node in feeds else ():
                feeds.setdefault(source, feeds[node])
        owners = {
            cell: feeds[net] for net, (cell, _) in self._netlist.drivers.items() if net in feeds
        }
        clocked = {node.cell for node in self._arcs if isinstance(node, _End)} - {_PORT}
        return owners | {cell: self._netlist.cell_name(cell) for cell in clocked}

    def _driver(self, net: int) -> tuple[str, str]:
        """The type of the cell that drives `net`, and its pin."""
        driver, output = self._netlist.drivers.get(net, (None, ""))
        return self._netlist.cells[driver]["type"] if driver else _PORT, output

    def _net_delay(self, net: int, sink: str, pin: str) -> float:
        delay = delays.net_delay(*self._driver(net), sink, pin, self._netlist.loads[net])
        return max(delay, delays.SLOW_NET) if delay and self._cautious else delay

    def _cell_arcs(self, cell: dict[str, Any]) -> Iterator[delays.Arc]:
        if not self._cautious:
            return delays.arcs(cell)
        data = cell["connections"].get("D", ()) if cell["type"] in FLIP_FLOPS else ()
        after_block_ram = any(self._driver(net)[0] in BLOCK_RAMS for net in data)
        return delays.cautious_arcs(cell, after_block_ram=after_block_ram)

    def _add_cell(self, name: str, cell: dict[str, Any]) -> None:
        def nodes(pin: Pin) -> Iterator[Hashable]:
            port, bits = (
                (pin, slice(None)) if isinstance(pin, str) else (pin[0], slice(pin[1], pin[1] + 1))
            )
            if port in cell["port_directions"]:
                yield from (net for net in cell["connections"][port][bits] if isinstance(net, int))
            else:
                yield CLOCK if port == CLOCK else _Stage(name, port)

        for source, target, delay in self._cell_arcs(cell):
            pin = source if isinstance(source, str) else source[0]
            incoming = [
                (
                    node,
                    delay
                    + (self._net_delay(node, cell["type"], pin) if isinstance(node, int) else 0),
                )
                for node in nodes(source)
            ]
            for node in [_End(name, pin)] if target == REGISTER else nodes(target):
                self._arcs[node] += incoming

    def _end_name(self, end: _End) -> str:
        return end.pin if end.cell == _PORT else self._netlist.cell_name(end.cell)

    def _path(self, end: _End) -> TimingPath:
        netlist, steps = self._netlist, []
        node: Hashable = end
        while node != CLOCK:
            loads = 0
            if isinstance(node, _End):
                kind = (
                    _PORT
                    if node.cell == _PORT
                    else f"{netlist.cells[node.cell]['type']}.{node.pin}"
                )
                signal = self._end_name(node)
            elif isinstance(node, _Stage):
                kind, signal = f"DSP {node.name}", netlist.cell_name(node.cell)
            else:
                assert isinstance(node, int)
                driver, _ = netlist.drivers.get(node, (None, ""))
                kind = netlist.cells[driver]["type"] if driver else _PORT
                signal, loads = netlist.net_name(node), netlist.loads[node]
                if driver and self._previous[node] == CLOCK:
                    signal = netlist.cell_name(driver)
            steps.append(Step(round(self._time[node], 3), kind, signal, loads))
            node = self._previous[node]
        return TimingPath(round(self._time[end] + delays.SKEW, 3), tuple(reversed(steps)))

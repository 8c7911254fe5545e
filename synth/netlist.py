"""A flat netlist from Yosys, with the designer's names for its nets and cells."""

import re
from collections import Counter, defaultdict
from itertools import takewhile
from typing import Any

from qfpga.synth.delays import is_clock

# The writer brackets every comparison, so a register's name is the one after a closing bracket,
# `else`, `begin` or a case label.
_STATEMENT = re.compile(
    r"\bmodule (\w+) *\(|assign (\w+) =[^;]*"
    r"|always @[^;]*?(?:\)|else|begin|:)\s+(\w+)(?:\[[\d:]+\])?\s+<="
)


class Netlist:
    """`cells` by name, the `drivers` (cell, pin) of each net, and its number of `loads`."""

    def __init__(self, module: dict[str, Any], verilog: str) -> None:
        self.ports: dict[str, Any] = module["ports"]
        self.cells: dict[str, Any] = {
            name: cell for name, cell in module["cells"].items() if cell["type"] != "$scopeinfo"
        }
        self.drivers: dict[int, tuple[str, str]] = {}
        self.loads: Counter[int] = Counter()
        for name, cell in self.cells.items():
            for pin, bits in cell["connections"].items():
                if cell["port_directions"][pin] == "output":
                    self.drivers.update(dict.fromkeys(bits, (name, pin)))
                elif not is_clock(cell["type"], pin):
                    self.loads.update(bits)
        for port in self.ports.values():
            self.loads.update(port["bits"] if port["direction"] == "output" else ())

        self._names: dict[int, str] = {}
        for name, wire in module["netnames"].items():
            for index, net in enumerate(() if wire["hide_name"] else wire["bits"]):
                self._names.setdefault(net, f"{name}[{index}]" if wire["bits"][1:] else name)
        self._assigned = _assignments(verilog)
        self._instances: dict[str, list[str]] = defaultdict(list)
        for name, cell in module["cells"].items():
            if cell["type"] == "$scopeinfo":
                self._instances[cell["attributes"]["module"]].append(f"{name}.")

    def net_name(self, net: int) -> str:
        """Such as `learner.td_error[3]`; empty for a net that synthesis made up."""
        return self._names.get(net, "")

    def cell_name(self, name: str) -> str:
        """The register, memory or product that a clocked cell holds, with its module's path."""
        cell = self.cells[name]
        if cell["type"].startswith("RAM"):
            return re.sub(r"(\.\d+)+(\.genblk\d+.*)?$", "", name)
        nets = (net for pin in ("Q", "P", "D") for net in cell["connections"].get(pin, ()))
        alias = next(filter(None, map(self.net_name, nets)), "")
        # Flattening keeps one of a net's names, often a reader's. The cell's line is surer.
        line = re.search(r"design\.v:(\d+)", cell.get("attributes", {}).get("src", ""))
        if line is None or int(line[1]) not in self._assigned:
            return alias.partition("[")[0] or cell["type"]
        module, signal = self._assigned[int(line[1])]
        paths = self._instances.get(module, [""])
        return max(paths, key=lambda path: _shared_levels(path, alias)) + signal


def _shared_levels(first: str, second: str) -> int:
    levels = zip(first.split("."), second.split("."), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], levels)))


def _assignments(verilog: str) -> dict[int, tuple[str, str]]:
    """The module and the signal that each line of an `assign` or an `always` block drives."""
    assigned, module, line, position = {}, "", 1, 0
    verilog = re.sub(r"^//.*", "", verilog, flags=re.MULTILINE)
    for match in _STATEMENT.finditer(verilog):
        line += verilog.count("\n", position, match.start())
        position, module = match.start(), match[1] or module
        for inside in range(line, line + match[0].count("\n") + 1) if not match[1] else ():
            assigned[inside] = module, match[2] or match[3]
    return assigned

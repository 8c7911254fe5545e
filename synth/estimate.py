"""Area, as reported by Yosys, and the clock, as estimated by the timing model."""

from collections import defaultdict
from dataclasses import dataclass

from qfpga.spec.parts import Part
from qfpga.synth.area import Area
from qfpga.synth.netlist import Netlist
from qfpga.synth.timing import Timing, TimingPath
from qfpga.synth.yosys import xc7_netlist

# A netlist knows no distances, so a design that spreads over the chip is not trusted to be fast.
LARGE_SHARE = 0.20
LARGE_DESIGN_MHZ = 300.0
SAFE_SHARE = 0.9
"""Of the cautious clock, for a default one: the model knows no jitter either."""


@dataclass(frozen=True)
class Estimate:
    """`paths` are the slowest, one for each register; the first sets the clock.
    `cautious_paths` are the same with slower wires and block RAMs.

    `registers` gives each cell to the register, memory or DSP that it is part of or feeds.
    """

    area: Area
    paths: tuple[TimingPath, ...]
    cautious_paths: tuple[TimingPath, ...]
    registers: dict[str, list[str]]

    @property
    def fmax_mhz(self) -> float:
        return self.paths[0].mhz

    @property
    def cautious_mhz(self) -> float:
        return self.cautious_paths[0].mhz

    @property
    def throughput_mhz(self) -> float:
        """The clock that a rate may be computed at."""
        large = max(self.area.shares.values()) > LARGE_SHARE
        return min(self.fmax_mhz, LARGE_DESIGN_MHZ) if large else self.fmax_mhz

    @property
    def cautious_throughput_mhz(self) -> float:
        return min(self.cautious_mhz, self.throughput_mhz)

    def safe_mhz(self, part: Part) -> float:
        """A clock that this design should reach on `part` without coaxing."""
        return SAFE_SHARE * part.speed * self.cautious_throughput_mhz

    def modules(self, depth: int = 99) -> dict[str, Area]:
        """Area by module, to `depth` levels ("" is the top); shared logic counts for one user."""
        cells: dict[str, list[str]] = defaultdict(list)
        for register, kinds in self.registers.items():
            cells[".".join(register.split(".")[:-1][:depth])] += kinds
        return {module: Area.of(cells[module]) for module in sorted(cells)}


def estimate(verilog: str, top: str, *, paths: int = 100) -> Estimate:
    return analyse(Netlist(xc7_netlist(verilog, top), verilog), paths=paths)


def analyse(netlist: Netlist, *, paths: int = 100) -> Estimate:
    timing = Timing(netlist)
    owners = timing.owners()
    registers = defaultdict(list)
    for name, cell in netlist.cells.items():
        registers[owners.get(name, "")].append(cell["type"])
    area = Area.of(cell["type"] for cell in netlist.cells.values())
    cautious = Timing(netlist, cautious=True).worst_paths(paths)
    return Estimate(area, tuple(timing.worst_paths(paths)), tuple(cautious), dict(registers))

"""A whole Vivado project that puts a core on a board."""

from dataclasses import asdict, dataclass
from math import prod

from qfpga.hdl.boards.catalogue import Board, find_board
from qfpga.hdl.boards.top import BoardTop, Rates, System
from qfpga.spec.config import CoreConfig
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.link import DEFAULT_BAUD
from qfpga.spec.regmap import Image
from qfpga.synth.area import XC7K325T
from qfpga.synth.comments import comment
from qfpga.synth.estimate import Estimate, estimate
from qfpga.synth.export import core_verilog, default_name
from qfpga.synth.ip.render import template
from qfpga.synth.verilog import to_verilog

SAFE_SHARE = 0.7
"""Of the estimate, for the default clock: the timing model is good to a few tens of percent."""
CLOCK_STEP_MHZ = 10

# The clock is not known before the estimate. At a high one, the bridge's timers are their widest.
_PROBE_MHZ = 400
_BLOCK_RAM_BITS = 36 * 1024
_LUT_BITS = 64
_RESOURCES = {
    "lut": "LUTs",
    "lutram": "memory LUTs",
    "ff": "flip-flops",
    "bram": "block RAMs",
    "dsp": "DSPs",
}


@dataclass(frozen=True)
class Project:
    """`files` are texts by path, from the folder that holds the core's Verilog."""

    board: Board
    rates: Rates
    estimate: Estimate
    files: dict[str, str]

    @property
    def summary(self) -> str:
        clock_mhz, estimated = self.rates.clock_hz / 1e6, self.estimate.fmax_mhz
        warning = ", so expect Vivado to refuse it" * (clock_mhz > estimated)
        return (
            f"{self.board.title}: {clock_mhz:g} MHz against an estimated {estimated:.0f}{warning}; "
            f"{self.rates.baud} baud. {self.board.name}/README.md says how to build and program it."
        )


def top_name(name: str, board: Board) -> str:
    return f"{name}_{board.name}"


def top_verilog(config: CoreConfig, name: str, board: Board, rates: Rates) -> str:
    """The board's top module, which instantiates the core as module `name`."""
    top = top_name(name, board)
    header = (
        f"{top}: {name} on the {board.title}, at {rates.clock_hz / 1e6:g} MHz and "
        f"{rates.baud} baud. Generated; do not edit."
    )
    modules = to_verilog(BoardTop(config, name, board, rates), top)
    return f"{comment(header)}\n`timescale 1ns / 1ps\n\n{modules}"


def _check_request(config: CoreConfig, board: Board, clock_mhz: float | None, baud: int) -> None:
    """Refuse at once what would otherwise be refused only after synthesis."""
    Rates.choose(board, _PROBE_MHZ if clock_mhz is None else clock_mhz, baud)
    windows = register_map(config).windows.values()
    bits = config.agents * sum(prod(window.shape) * window.width for window in windows)
    if bits > (room := XC7K325T.bram * _BLOCK_RAM_BITS + XC7K325T.lutram * _LUT_BITS):
        raise QfpgaError(
            f"this build does not fit the {board.title}: its tables alone take {bits / 1e6:.1f} "
            f"Mbit, and the chip has {room / 1e6:.1f}"
        )


def board_project(
    config: CoreConfig,
    board: str,
    *,
    image: Image | None = None,
    autostart: bool = False,
    name: str | None = None,
    clock_mhz: float | None = None,
    baud: int | None = None,
) -> Project:
    """The project round the core that `ip_files` writes. Yosys tells whether it fits."""
    found, baud = find_board(board), DEFAULT_BAUD if baud is None else baud
    _check_request(config, found, clock_mhz, baud)
    name = default_name(config) if name is None else name
    core = core_verilog(config, image, autostart=autostart, name=name)
    probe = System(config, name, Rates.choose(found, _PROBE_MHZ, DEFAULT_BAUD))
    estimated = estimate(core + to_verilog(probe, f"{name}_system"), f"{name}_system")
    if not estimated.area.fits:
        needs = [
            f"{used:,g} {_RESOURCES[resource]} of {getattr(XC7K325T, resource):,}"
            for resource, used in asdict(estimated.area).items()
            if used > getattr(XC7K325T, resource)
        ]
        raise QfpgaError(f"this build does not fit the {found.title}: it takes {', '.join(needs)}")
    if clock_mhz is None:
        clock_mhz = SAFE_SHARE * estimated.throughput_mhz // CLOCK_STEP_MHZ * CLOCK_STEP_MHZ
    rates = Rates.choose(found, clock_mhz, baud)

    top = top_name(name, found)
    facts = {"name": name, "top": top, "board": found, "rates": rates, "estimate": estimated}
    files = {f"{top}.v": top_verilog(config, name, found, rates)}
    for file in "pins.xdc", "build.tcl", "program.tcl", "README.md":
        files[file] = template(f"board.{file}").render(facts, kind=config.kind)
    return Project(
        found, rates, estimated, {f"{found.name}/{f}": text for f, text in files.items()}
    )

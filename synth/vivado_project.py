"""A whole Vivado project for a 7-series board, at a clock that the timing model finds safe."""

from dataclasses import asdict

from qfpga.hdl.boards.pll import Pll
from qfpga.synth.board import BoardDesign, Project
from qfpga.synth.estimate import Estimate, estimate
from qfpga.synth.verilog import to_verilog

# The clock is not known before the estimate. At a high one, the system's timers are their widest.
_PROBE = Pll(400_000_000, 1, 1, 1)


def system_estimate(design: BoardDesign) -> Estimate:
    """Of all on the board but the clock's primitives: the bridge or the pins' logic too."""
    top = f"{design.module}_system"
    return estimate(
        "".join([*design.sources.values(), to_verilog(design.system(_PROBE), top)]), top
    )


def vivado_project(design: BoardDesign, clock_mhz: float | None = None) -> Project:
    """Yosys tells whether it fits."""
    design.check(clock_mhz)
    part, estimated = design.board.part, system_estimate(design)
    used = asdict(estimated.area)
    part.check_fit(used)

    if clock_mhz is None:
        pll = design.pll(estimated.safe_mhz(part), given=False)
    else:
        pll = design.pll(clock_mhz)
    clock_mhz, low, high = float(pll.output_hz / 1e6), estimated.cautious_mhz, estimated.fmax_mhz
    timing = f"the timing model gives {low:.0f} to {high:.0f} on a Kintex-7 -2"
    if part.speed < 1:
        timing += f", of which this part is taken to reach {part.speed:.0%}"
    if clock_mhz > high * part.speed:
        timing += ", so expect Vivado to refuse it"
    scripts = ["pins.xdc", "build.tcl", "program.tcl"]
    return Project(design, clock_mhz, timing, design.files(pll, scripts, timing=timing, used=used))

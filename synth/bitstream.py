"""A bitstream for an ECP5 board, at a clock that closes."""

from collections.abc import Callable
from typing import NamedTuple

from qfpga.hdl.boards.pll import Pll
from qfpga.spec.errors import QfpgaError
from qfpga.synth import ecp5
from qfpga.synth.board import BoardDesign, Project
from qfpga.synth.yowasp import NEXTPNR

FIRST_MHZ = 100
"""Where the search starts. Each clock is a new synthesis, since timers are built for it."""

_CLOCKS = 4  # that are tried before giving up
_SEEDS = 3  # for one clock, while it misses narrowly
_NARROW = 0.94
_MARGIN = 0.96  # of what one run reached, for the next to aim at
_WORTH_ANOTHER_RUN = 1.15

Progress = Callable[[str], object]


class Attempt(NamedTuple):
    pll: Pll
    seed: int
    netlist: ecp5.Netlist
    routed: ecp5.Routed

    @property
    def clock_mhz(self) -> float:
        return float(self.pll.output_hz / 1e6)

    @property
    def closes(self) -> bool:
        return self.routed.holds and self.routed.fmax_mhz >= self.clock_mhz


def ecp5_project(design: BoardDesign, clock_mhz: float | None = None) -> Project:
    """The files to build by hand. Nothing is synthesized, so nothing is known of the clock."""
    design.check(clock_mhz)
    pll = design.pll(FIRST_MHZ if clock_mhz is None else clock_mhz)
    return _project(design, pll, 1, "not routed: `qfpga build` finds a clock that closes", None)


def routed_project(design: BoardDesign, attempt: Attempt) -> Project:
    timing = f"routed by nextpnr for up to {attempt.routed.fmax_mhz:.1f}"
    return _project(design, attempt.pll, attempt.seed, timing, attempt.netlist.used)


def close_timing(design: BoardDesign, clock_mhz: float | None, progress: Progress) -> Attempt:
    """A routed design that meets `clock_mhz`; if that is None, about the best clock it can."""
    if not design.board.part.is_ecp5:
        raise QfpgaError(
            f"only Vivado makes bitstreams for the {design.board.title}: `qfpga generate` with the "
            "same arguments writes its project"
        )
    design.check(clock_mhz)
    progress(f"Building with nextpnr {NEXTPNR.version}; each step takes about a minute")
    attempt = _attempt(design, design.pll(FIRST_MHZ if clock_mhz is None else clock_mhz), progress)
    if clock_mhz is None and attempt.closes:
        faster = design.pll(_MARGIN * attempt.routed.fmax_mhz, given=False)
        if faster.output_hz > _WORTH_ANOTHER_RUN * attempt.pll.output_hz:
            bolder = _attempt(design, faster, progress)
            return bolder if bolder.closes else attempt
    for _ in range(_CLOCKS - 1):
        if clock_mhz is None and not attempt.closes:
            reached = min(attempt.routed.fmax_mhz, attempt.clock_mhz)
            attempt = _attempt(design, design.pll(_MARGIN * reached, given=False), progress)
    if not attempt.closes:
        cause = (
            f"it reaches {attempt.routed.fmax_mhz:.1f}" if attempt.routed.holds else "a hold time"
        )
        advice = "leave out --clock" if clock_mhz else "give a lower --clock"
        raise QfpgaError(
            f"this build misses timing at {attempt.clock_mhz:g} MHz ({cause}), so it gets no "
            f"bitstream: {advice} (see {attempt.routed.folder / 'nextpnr.log'})"
        )
    return attempt


def _attempt(design: BoardDesign, pll: Pll, progress: Progress) -> Attempt:
    """The first placement that closes, or else the last."""
    progress(f"Synthesizing for {pll.output_hz / 1e6:g} MHz")
    netlist = ecp5.synthesize(design.verilog(pll), design.top)
    design.board.part.check_fit(netlist.used)
    for seed in range(1, _SEEDS + 1):
        progress("Placing and routing" + f" again, from seed {seed}" * (seed > 1))
        routed = ecp5.route(netlist, design.board.part, design.render("pins.lpf"), seed)
        attempt = Attempt(pll, seed, netlist, routed)
        progress(f"It {'closes' if attempt.closes else 'misses'}: {routed.fmax_mhz:.1f} MHz")
        if attempt.closes or routed.fmax_mhz < _NARROW * attempt.clock_mhz:
            break
    return attempt


def _project(
    design: BoardDesign, pll: Pll, seed: int, timing: str, used: dict[str, int] | None
) -> Project:
    routing = ecp5.routing_arguments(design.board.part, seed)
    facts = {"timing": timing, "used": used, "routing": routing, "synthesis": ecp5.SYNTH_ECP5}
    files = design.files(pll, ["pins.lpf", "synth.ys"], **facts)
    return Project(design, float(pll.output_hz / 1e6), timing, files)

"""A bitstream for an ECP5 board, at a clock that closes."""

from math import sqrt
from typing import NamedTuple

from qfpga.hdl.boards.pll import Pll
from qfpga.spec.errors import QfpgaError
from qfpga.synth import ecp5
from qfpga.synth.board import BoardDesign, Project
from qfpga.synth.ecp5 import Progress
from qfpga.synth.yowasp import NEXTPNR

FIRST_MHZ = 100
"""Where the search starts. Each clock is a new synthesis, since timers are built for it."""

_SMALL_LUTS = 7_000
"""Beyond this, wires grow with a design's side and the clock falls. Routing is then slow too, so
the search starts where it is likely to close, and does not try for more."""

_CLOCKS = 4  # that are tried before giving up
_SEEDS = 3  # for one clock, while it misses narrowly
_NARROW = 0.94
_MARGIN = 0.96  # of what one run reached, for the next to aim at
_WORTH_ANOTHER_RUN = 1.15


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
    progress(f"Building with nextpnr {NEXTPNR.version}")
    pll = design.pll(FIRST_MHZ if clock_mhz is None else clock_mhz)
    netlist = _synthesize(design, pll, progress)
    share = sqrt(_SMALL_LUTS / max(netlist.used["lut"], 1))
    large = clock_mhz is None and share < _MARGIN
    if large:
        attempt = _attempt(design, design.pll(share * FIRST_MHZ, given=False), progress)
    else:
        attempt = _route(design, pll, netlist, progress)
    if clock_mhz is None and attempt.closes and not large:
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
    return _route(design, pll, _synthesize(design, pll, progress), progress)


def _synthesize(design: BoardDesign, pll: Pll, progress: Progress) -> ecp5.Netlist:
    progress(f"Synthesizing for {pll.output_hz / 1e6:g} MHz")
    netlist = ecp5.synthesize(design.verilog(pll), design.top)
    design.board.part.check_fit(netlist.used)
    return netlist


def _route(design: BoardDesign, pll: Pll, netlist: ecp5.Netlist, progress: Progress) -> Attempt:
    """The first placement that closes, or else the last."""
    for seed in range(1, _SEEDS + 1):
        progress(
            f"Placing and routing {netlist.used['lut']:,} LUTs"
            + f" again, from seed {seed}" * (seed > 1)
        )
        routed = ecp5.route(netlist, design.board.part, design.render("pins.lpf"), seed, progress)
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

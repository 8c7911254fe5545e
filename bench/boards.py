"""The default cores on boards, serial bridge included: routed for the ULX3S, else estimated."""

from functools import partial
from pathlib import Path
from typing import Any

from bench.markdown import table
from bench.store import Figures, Jobs
from qfpga.hdl.boards.board_file import find_board
from qfpga.spec.cores import CONFIGS
from qfpga.synth.bitstream import close_timing
from qfpga.synth.board import BoardDesign
from qfpga.synth.vivado_project import system_estimate, vivado_project

VIVADO_BOARDS = "kc705", "genesys2", "arty-a7-35"


def jobs(quick: bool) -> Jobs:
    measures = {} if quick else {"routed": routed, "estimated": estimated}
    return {
        f"{kind} {how}": partial(job, kind) for kind in CONFIGS for how, job in measures.items()
    }


def routed(kind: str) -> dict[str, Any]:
    attempt = close_timing(BoardDesign(CONFIGS[kind](), find_board("ulx3s")), None, print)
    clocks = {"clock_mhz": attempt.clock_mhz, "fmax_mhz": attempt.routed.fmax_mhz}
    return {name: round(mhz, 1) for name, mhz in clocks.items()} | attempt.netlist.used


def estimated(kind: str) -> dict[str, Any]:
    designs = {board: BoardDesign(CONFIGS[kind](), find_board(board)) for board in VIVADO_BOARDS}
    found = system_estimate(designs[VIVADO_BOARDS[0]])
    clocks = {board: vivado_project(design).clock_mhz for board, design in designs.items()}
    clocks |= {"cautious_mhz": found.cautious_mhz, "fmax_mhz": found.fmax_mhz}
    return {name: round(mhz, 1) for name, mhz in clocks.items()}


def page(figures: Figures, folder: Path) -> str:
    built = [
        (
            kind,
            *(f"{found[clock]:g} MHz" for clock in ("clock_mhz", "fmax_mhz")),
            *(f"{found[cells]:,}" for cells in ("lut", "ff", "bram", "dsp")),
        )
        for kind in CONFIGS
        if (found := figures.get(f"{kind} routed"))
    ]
    planned = [
        (
            kind,
            f"{found['cautious_mhz']:.0f} to {found['fmax_mhz']:.0f} MHz",
            *(f"{found[board]:g} MHz" for board in VIVADO_BOARDS),
        )
        for kind in CONFIGS
        if (found := figures.get(f"{kind} estimated"))
    ]
    head = "Core", "Clock", "Routed for", "LUT4s", "Flip-flops", "Block RAMs", "Multipliers"
    text = f"""## Boards

Each default core with its serial bridge. `qfpga build CORE --board ulx3s` makes these bitstreams
for an ECP5-85F of speed grade 6; the timing is nextpnr's, and none has run on a board.

{table(head, built)}
"""
    if planned:
        text += f"""
`qfpga generate CORE --board BOARD` gives Vivado these clocks, from the timing model's range.

{table(("Core", "Estimated, Kintex-7 -2", *(f"`{board}`" for board in VIVADO_BOARDS)), planned)}
"""
    return text

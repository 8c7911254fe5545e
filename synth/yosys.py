"""Our Yosys scripts, and their cached results."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qfpga.spec.hints import KEEP_HINT
from qfpga.synth.cache import cached
from qfpga.synth.yowasp import YOSYS

OBEY_HINTS = f"setattr -set keep 1 a:{KEEP_HINT}"
SYNTH_XC7 = "synth_xilinx -family xc7 -flatten -abc9 -noiopad -noclkbuf"

# ABC9 builds a model of each LUT RAM that has contents of its own. That changes no cell, but in a
# wide QHD core it takes more than the 4 GB that WebAssembly has.
_FORGET_CONTENTS = (
    "setparam -unset INIT -unset INIT_A -unset INIT_B -unset INIT_C -unset INIT_D "
    "t:RAM32* t:RAM64* t:RAM128* t:RAM256*"
)
_ZERO_FILL = re.compile(r"genvar \w+;\s+generate for [^<]+< (\d+);.*?endgenerate", re.DOTALL)
_AGENT = re.compile(r" agent\d+ \(")
_LARGEST_ZERO_FILL = 16_384  # words, over all lanes


def yosys_folder(verilog: str, script: str) -> Path:
    """The cached folder in which `script` ran, after `verilog` and its hints were read."""
    script = f"read_verilog design.v\n{OBEY_HINTS}\n{script}\n"

    def build(folder: Path) -> None:
        (folder / "design.v").write_text(verilog, encoding="utf-8")
        (folder / "script.ys").write_text(script, encoding="utf-8")
        YOSYS.run(["-q", "-l", "yosys.log", "script.ys"], folder)

    return cached("yosys", [verilog, script, YOSYS.version], build)


def without_large_fills(verilog: str) -> str:
    """Yosys spends minutes on unrolling the loop that clears a large RAM, which changes no cell."""
    most = _LARGEST_ZERO_FILL // max(len(_AGENT.findall(verilog)), 1)
    return _ZERO_FILL.sub(
        lambda fill: fill[0] if int(fill[1]) <= most else "\n" * fill[0].count("\n"), verilog
    )


def xc7_netlist(verilog: str, top: str, *, tied_low: Iterable[str] = ()) -> dict[str, Any]:
    """The flat 7-series netlist of module `top`, in Yosys's JSON form.

    The one-bit inputs in `tied_low` are held at 0, which removes the logic that serves them.
    """
    ties = "".join(
        f"proc {top}\ncd {top}\ndelete -input w:{port}\nconnect -nounset -set {port} 1'b0\ncd ..\n"
        for port in tied_low
    )
    first, rest = (f"{SYNTH_XC7} -top {top} -run {steps}" for steps in (":map_luts", "map_luts:"))
    script = f"{ties}{first}\n{_FORGET_CONTENTS}\n{rest}\njson -o netlist.json {top}"
    folder = yosys_folder(without_large_fills(verilog), script)
    return json.loads((folder / "netlist.json").read_bytes())["modules"][top]


def xc7_sources(verilog: str, top: str) -> dict[str, str]:
    """The 7-series netlist as Verilog, with Yosys's models of its cells, to simulate.

    Those models leave block RAMs empty, so here every memory is built of LUTs.
    """
    script = (
        f"setattr -unset ram_style\n{SYNTH_XC7} -nobram -top {top}\n"
        "splitnets\nopt_clean -purge\nwrite_verilog -noattr netlist.v"
    )
    netlist = (yosys_folder(verilog, script) / "netlist.v").read_text(encoding="utf-8")
    return {"netlist.v": netlist, "cells_sim.v": YOSYS.library("xilinx/cells_sim.v")}

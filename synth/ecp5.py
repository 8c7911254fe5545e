"""Synthesis, place and route, and packing for a Lattice ECP5, each cached."""

import json
import re
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from qfpga.spec.parts import Part
from qfpga.synth.cache import cached
from qfpga.synth.yosys import without_large_fills, yosys_folder
from qfpga.synth.yowasp import ECPPACK, NEXTPNR

SYNTH_ECP5 = "synth_ecp5"

Progress = Callable[[str], object]

_REPORT_SECONDS = 30
_PACKAGES = {"bg": "CABGA", "mg": "CSFBGA", "tg": "TQFP", "tn": "TQFP"}


@dataclass(frozen=True)
class Netlist:
    """`used` counts its cells as `spec.parts` does."""

    path: Path
    used: dict[str, int]


@dataclass(frozen=True)
class Routed:
    """`fmax_mhz` is nextpnr's; `holds` is false if any path is too short, whatever the clock."""

    folder: Path
    fmax_mhz: float
    holds: bool

    def bitstream(self) -> bytes:
        config = (self.folder / "routed.config").read_bytes()

        def build(folder: Path) -> None:
            (folder / "routed.config").write_bytes(config)
            ECPPACK.run(["--compress", "routed.config", "design.bit"], folder)
            (folder / "routed.config").unlink()

        return (cached("ecppack", [config, ECPPACK.version], build) / "design.bit").read_bytes()


def synthesize(verilog: str, top: str) -> Netlist:
    script = f"{SYNTH_ECP5} -top {top} -json netlist.json"
    path = yosys_folder(without_large_fills(verilog), script) / "netlist.json"
    cells = json.loads(path.read_bytes())["modules"][top]["cells"]
    count = Counter(cell["type"] for cell in cells.values())
    rams = count["TRELLIS_DPR16X4"]
    used = {
        # A small RAM takes two more LUTs for its write port.
        "lut": count["LUT4"] + 2 * count["CCU2C"] + 6 * rams,
        "lutram": 4 * rams,
        "ff": count["TRELLIS_FF"],
        "bram": count["DP16KD"],
        "dsp": count["MULT18X18D"],
    }
    return Netlist(path, used)


def routing_arguments(part: Part, seed: int) -> list[str]:
    """nextpnr's, in a folder that holds netlist.json and pins.lpf."""
    family, size = part.device.lower().removeprefix("lfe5").split("-")
    device = f"--{family}-{size[:-1]}k".replace("--u-", "--")
    package = _PACKAGES[part.package[:2]] + part.package[2:]
    files = "--json netlist.json --lpf pins.lpf --textcfg routed.config"
    return f"{device} --package {package} --speed {part.grade} --seed {seed} {files}".split()


def route(netlist: Netlist, part: Part, constraints: str, seed: int, progress: Progress) -> Routed:
    """Place and route, whether or not the clock closes."""
    cells = netlist.path.read_bytes()
    arguments = routing_arguments(part, seed)
    arguments += ["--timing-allow-fail", "--report", "report.json", "--log", "nextpnr.log"]

    def build(folder: Path) -> None:
        (folder / "netlist.json").write_bytes(cells)
        (folder / "pins.lpf").write_text(constraints, encoding="utf-8")
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(_REPORT_SECONDS):
                progress(f"  {phase(_log(folder))}")

        (folder / "nextpnr.log").touch()
        threading.Thread(target=watch, daemon=True).start()
        try:
            NEXTPNR.run(arguments, folder)
        finally:
            ended.set()
        (folder / "netlist.json").unlink()

    folder = cached("nextpnr", [cells, constraints, *arguments, NEXTPNR.version], build)
    clocks = json.loads((folder / "report.json").read_bytes())["fmax"].values()
    holds = "Hold/min time violation" not in _log(folder).rpartition("Routing complete")[2]
    return Routed(folder, min(clock["achieved"] for clock in clocks), holds)


def phase(log: str) -> str:
    """What nextpnr is doing, from its log so far."""
    if left := re.findall(r"^Info: +\d+ \|.*\| +(\d+)\|.*\|$", log, re.MULTILINE):
        return f"routing: {int(left[-1]):,} connections to go"
    return "refining the placement" if "HeAP Placer Time" in log else "placing"


def _log(folder: Path) -> str:
    return (folder / "nextpnr.log").read_text(encoding="utf-8", errors="replace")

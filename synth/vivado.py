"""Vivado's own figures, where it is installed: run the IP's script, then read its reports."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from qfpga.spec.config import CoreConfig
from qfpga.spec.errors import QfpgaError
from qfpga.spec.parts import DEFAULT_PART
from qfpga.synth.area import Area
from qfpga.synth.cache import cached, run_tool
from qfpga.synth.export import default_name
from qfpga.synth.ip import ip_files, write_files

_NUMBER = r"(-?\d+(?:\.\d+)?)"


@dataclass(frozen=True)
class Routed:
    """`critical_path` is its two ends; `power_w` is the whole chip's, static power included."""

    area: Area
    fmax_mhz: float
    critical_path: tuple[str, ...]
    power_w: float
    folder: Path


def vivado_program() -> str:
    if program := shutil.which("vivado"):
        return program
    raise QfpgaError("vivado is not on PATH; source its settings64 script, or leave out --vivado")


def implement(config: CoreConfig, clock_mhz: float, part: str = DEFAULT_PART) -> Routed:
    """Place and route the core out of context, aiming at `clock_mhz`."""
    name, files, program = (
        default_name(config),
        ip_files(config, clock_mhz=clock_mhz, part=part),
        vivado_program(),
    )

    def build(folder: Path) -> None:
        write_files(folder, files)
        script = f"vivado/{name}_implement.tcl"
        run_tool("Vivado", [program, "-mode", "batch", "-source", script], folder)

    return read_reports(cached("vivado", [program, *files.values()], build) / "reports" / name)


def read_reports(folder: Path) -> Routed:
    """The figures in `utilization.rpt`, `timing.rpt` and `power.rpt`."""

    def find(report: str, pattern: str, what: str) -> tuple[str, ...]:
        path = folder / f"{report}.rpt"
        text = path.read_text(encoding="utf-8", errors="replace")
        if match := re.search(pattern, text, re.MULTILINE):
            return match.groups()
        raise QfpgaError(f"{path} does not give {what}")

    def cell(report: str, label: str) -> float:
        # Before placement a label ends in a star, and a power too high to be believed has a note.
        return float(find(report, rf"^\|\s*{re.escape(label)}\*?\s*\|\s*{_NUMBER}", label)[0])

    area = Area(
        lut=int(cell("utilization", "Slice LUTs")),
        lutram=int(cell("utilization", "LUT as Memory")),
        ff=int(cell("utilization", "Slice Registers")),
        bram=cell("utilization", "Block RAM Tile"),
        dsp=int(cell("utilization", "DSPs")),
    )
    (slack,) = find("timing", rf"WNS\(ns\).*\n[ -]+\n\s*{_NUMBER}", "the worst slack")
    (period,) = find("timing", rf"^\s*\S+\s+\{{[\d. ]+\}}\s+{_NUMBER}", "the clock's period")
    ends = find("timing", r"^\s*Source:\s+(\S+)[\s\S]*?^\s*Destination:\s+(\S+)", "a path")
    # A block RAM's or a DSP's own limit is no part of the setup slack. The worst is listed first.
    (least,) = find("timing", rf"^Min Period(?:\s+\S+){{3}}\s+{_NUMBER}", "the least period")
    fmax = 1000 / max(float(period) - float(slack), float(least))
    return Routed(area, fmax, ends, cell("power", "Total On-Chip Power (W)"), folder)

"""The figures of `synthesis.py`, for a person to read."""

from typing import Any

from qfpga.spec.cores import CONFIGS
from qfpga.spec.parts import find_part
from qfpga.synth import export
from qfpga.synth.estimate import LARGE_DESIGN_MHZ

_RESOURCES = {
    "lut": "LUTs",
    "lutram": "  as memory",
    "ff": "Flip-flops",
    "bram": "Block RAMs",
    "dsp": "DSPs",
}


def describe(report: dict[str, Any]) -> str:
    sizes = export.describe(CONFIGS[report["core"]](**report["config"]))
    blocks = [f"{report['core']} core: {sizes}", _table(report), _notes(report), _path(report)]
    if "modules" in report:
        width = max(map(len, report["modules"]))
        rows = [" " * width + "".join(f"{name:>8}" for name in _RESOURCES)]
        for name, area in report["modules"].items():
            rows.append(f"{name or '(top)':{width}}" + "".join(f"{n:8g}" for n in area.values()))
        blocks.append("\n".join(["Area by module, reported by Yosys:", *rows]))
    if "paths" in report:
        blocks.append("\n".join(["Slowest paths, estimated:", *report["paths"]]))
        blocks.append("\n".join(["Slowest paths, cautious:", *report["cautious_paths"]]))
    return "\n\n".join(blocks)


def compare(reports: list[dict[str, Any]], sizes: list[str]) -> str:
    """One line a build, led by the sizes in which they differ."""
    keys = [*_RESOURCES, "cautious_mhz", "fmax_mhz", "updates_per_clock", "updates_per_second"]
    keys = [key for key in keys if key in reports[0]]
    rows = [[*sizes, *keys, "fits"]]
    for report in reports:
        figures = [f"{report[key]:,.{'0f' if report[key] > 9999 else '4g'}}" for key in keys]
        fits = "yes" if report["fits"] else "NO"
        rows.append([*(str(int(report["config"][size])) for size in sizes), *figures, fits])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths)) for row in rows]
    device = find_part(reports[0]["part"]).device
    routed = reports[0]["source"] == "vivado"
    sources = (
        "Area and clock by Vivado" if routed else "Area by Yosys; clock estimated for Kintex-7 -2"
    )
    return "\n".join([*lines, f"{sources}; any rate counted in simulation; fit on the {device}."])


def _span(low: float, high: float) -> str:
    ends = (f"{end:,.0f}" if end >= 100 else f"{end:.3g}" for end in (low, high))
    return " to ".join(dict.fromkeys(ends))


def _table(report: dict[str, Any]) -> str:
    paper, routed = report["paper"] or {}, report["source"] == "vivado"
    reported = f"reported by {'Vivado' if routed else 'Yosys'}"
    rows = [
        (
            "",
            "this core",
            f"of {find_part(report['part']).device}",
            "the paper" if paper else "",
            "",
        )
    ]
    for key, label in _RESOURCES.items():
        share, theirs = f"{report['shares'][key]:.1%}", f"{paper[key]:,g}" if paper else ""
        rows.append((label, f"{report[key]:,g}", share, theirs, reported))
    clock = f"{_span(report['cautious_mhz'], report['fmax_mhz'])} MHz"
    theirs = f"{paper['clock_mhz']} MHz" if paper else ""
    rows.append(("Clock", clock, "", theirs, reported if routed else "cautious to estimated"))
    if routed:
        theirs = f"{paper['power_mw']} mW" if paper else ""
        rows.append(("Power", f"{report['power_w'] * 1000:.0f} mW", "", theirs, reported))
    if "updates" in report:
        counted = "counted in simulation"
        if report["core"] == "qhd":
            rows.append(("Clocks an update", f"{report['cycles_per_update']:.1f}", "", "", counted))
        else:
            ours, theirs = f"{report['updates_per_clock']:.3f}", "<= 1" if paper else ""
            rows.append(("Updates a clock", ours, "", theirs, counted))
        rates = report["cautious_updates_per_second"], report["updates_per_second"]
        ours = f"{_span(*(rate / 1e6 for rate in rates))} M"
        theirs = f"<= {paper['clock_mhz']} M" if paper else ""
        rows.append(("Updates a second", ours, "", theirs, "the count times the clock"))
        if report["latency"] is not None:
            rows.append(("Clocks to an action", str(report["latency"]), "", "", counted))
    return "\n".join("{:20}{:>18}{:>13}{:>11}   {}".format(*row).rstrip() for row in rows)


def _notes(report: dict[str, Any]) -> str:
    part = find_part(report["part"])
    over = part.shortfall(report)
    notes = [
        f"Does NOT fit the {part.device}: it takes {over}." if over else f"Fits the {part.device}."
    ]
    if report["source"] != "vivado":
        slower = f"; on {part.name}, count on {part.speed:.0%} of that" * (part.speed < 1)
        notes.append(f"Clocks and rates are estimated for Kintex-7 -2 alone{slower}.")
    if "updates" in report:
        notes.append(
            f"Workload: {report['workload']}; {report['updates']:,} updates, "
            f"of which {report['writes'] / report['updates']:.2%} wrote."
        )
        if report["rate_mhz"] < report["fmax_mhz"]:
            notes.append(f"A build this large is rated at no more than {LARGE_DESIGN_MHZ:.0f} MHz.")
    if report["paper"]:
        notes.append("The paper's figures are quoted, and are for a core with no bus or streams.")
    if "reports" in report:
        notes.append(f"Vivado's reports are in {report['reports']}")
    return "\n".join(notes)


def _path(report: dict[str, Any]) -> str:
    lines = ["Critical path:"]
    for step in report["critical_path"]:
        if "time_ns" in step:
            loads = f"  ({step['loads']} loads)" if step["loads"] > 1 else ""
            lines.append(
                f"  {step['time_ns']:5.2f} ns  {step['through']:14} {step['signal']}{loads}"
            )
        else:
            lines.append(f"  {step['signal']}")
    return "\n".join(line.rstrip() for line in lines)

"""Whole tabular cores, bus included: the default, a large table, and many lanes."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bench.markdown import millions, share, table
from bench.rows import LIKE_THE_PAPER
from bench.store import Figures, Jobs
from qfpga.host.agents.backends import size_flags
from qfpga.host.studies.throughput import TABULAR_UPDATES
from qfpga.host.synthesis import synthesize
from qfpga.spec.tabular.config import TabularConfig

BUILDS = {
    "default": TabularConfig(),
    "large": TabularConfig(states=16_384),
    "5-lanes": TabularConfig(lanes=5),
    "full-chip": replace(LIKE_THE_PAPER, lanes=40),
}
_KEYS = ("lut", "ff", "bram", "dsp", "shares", "fmax_mhz", "rate_mhz", "updates", "writes")
_KEYS += ("cycles", "updates_per_clock", "updates_per_second")


def jobs(quick: bool) -> Jobs:
    if quick:
        return {"default": partial(measure, BUILDS["default"], 200_000)}
    return {name: partial(measure, config, TABULAR_UPDATES) for name, config in BUILDS.items()}


def measure(config: TabularConfig, updates: int) -> dict[str, Any]:
    report = synthesize(config, updates=updates)
    return {key: report[key] for key in _KEYS}


def page(figures: Figures, folder: Path) -> str:
    built = {name: figures[name] for name in BUILDS if name in figures}
    head = ["build", "LUT", "FF", "BRAM", "DSP", "fullest resource", "MHz", "updates a clock"]
    rows = [
        [
            name,
            *(f"{build[key]:,g}" for key in ("lut", "ff", "bram", "dsp")),
            share(max(build["shares"].values()), 1),
            _clock(build),
            f"{build['updates_per_clock']:.2f}",
            share(build["writes"], build["updates"]),
            millions(build["updates_per_second"]),
        ]
        for name, build in built.items()
    ]
    flags = "\n".join(f"- {name}: `qfpga synth {size_flags(BUILDS[name])}`" for name in built)
    return f"""
## Whole tabular cores

Each is synthesized and simulated whole, with its bus, on the workload above. Lanes are independent
agents with their own seeds: their updates are added up, and divided by the slowest lane's clocks.
A build that takes over 20% of any resource of the XC7K325T is rated at 300 MHz at most.

{table([*head, "wrote", "updates a second"], rows)}

{flags}
"""


def _clock(build: Any) -> str:
    estimated, rated = round(build["fmax_mhz"]), round(build["rate_mhz"])
    return f"{estimated}" if estimated == rated else f"{estimated}, rated at {rated}"

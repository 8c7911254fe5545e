"""Whole tabular cores, bus included: the default, a large table, and many lanes."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bench.markdown import millions, share, table
from bench.rows import LIKE_THE_PAPER
from bench.store import Figures, Jobs
from qfpga.host.agents.backends import size_flags
from qfpga.host.studies.throughput import NOISY_SETTINGS, SLIP, TABULAR_UPDATES, count_throughput
from qfpga.host.synthesis import synthesize
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth.estimate import LARGE_DESIGN_MHZ, LARGE_SHARE

BUILDS = {
    "default": TabularConfig(),
    "large": TabularConfig(states=16_384),
    "5-lanes": TabularConfig(lanes=5),
    "full-chip": replace(LIKE_THE_PAPER, lanes=69),
    "noisy-chip": replace(LIKE_THE_PAPER, lanes=27, outcomes=3),
}
NOISY_UPDATES = 2_000_000
_KEYS = ("lut", "ff", "bram", "dsp", "shares", "fmax_mhz", "cautious_mhz")


def jobs(quick: bool) -> Jobs:
    if quick:
        return {"default": partial(measure, BUILDS["default"], 200_000)}
    return {
        name: partial(measure, config, NOISY_UPDATES if config.outcomes > 1 else TABULAR_UPDATES)
        for name, config in BUILDS.items()
    }


def measure(config: TabularConfig, updates: int) -> dict[str, Any]:
    counted = count_throughput(config, updates, noisy=config.outcomes > 1)
    report = synthesize(config, updates=0)
    large = max(report["shares"].values()) > LARGE_SHARE
    rate_mhz = min(report["fmax_mhz"], LARGE_DESIGN_MHZ) if large else report["fmax_mhz"]
    return {key: report[key] for key in _KEYS} | {
        **{key: getattr(counted, key) for key in ("updates", "writes", "cycles")},
        "lanes": config.lanes,
        "updates_per_clock": counted.updates_per_clock,
        "rate_mhz": rate_mhz,
        "updates_per_second": round(counted.updates_per_clock * rate_mhz * 1e6),
    }


def page(figures: Figures, folder: Path) -> str:
    built = {name: figures[name] for name in BUILDS if name in figures}
    head = ["build", "LUT", "FF", "BRAM", "DSP", "fullest resource", "MHz (cautious)"]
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
The noisy chip runs {NOISY_UPDATES:,} updates a lane of `grid32x32` with a slip of {SLIP}, at
{", ".join(f"{name} {rate}" for name, rate in NOISY_SETTINGS.items())}.

{table([*head, "updates a clock", "wrote", "updates a second"], rows)}

{flags}
"""


def _clock(build: Any) -> str:
    estimated, rated = round(build["fmax_mhz"]), round(build["rate_mhz"])
    return f"{estimated} ({build['cautious_mhz']:.0f})" + f", rated at {rated}" * (
        estimated != rated
    )

"""QHD over D and lanes: area, clock, rate and latency, each row from one Verilog file."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.markdown import millions, share, table
from bench.store import Figures, Jobs
from qfpga.device.driver import Driver
from qfpga.hdl.qhd.timing import beat_period, limits
from qfpga.host.synthesis import synthesize
from qfpga.sim.benches.qhd_cases import QHDPair, cases
from qfpga.sim.compiled import Simulator
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.registers import EXTRA_STEPS
from qfpga.spec.regmap import Command, Source

# D and lanes, with 4 inputs and 2 actions. The first is the default build, and the last has the
# fewest clocks an update of any at D = 2,048 that fits the XC7K325T with room to spare.
BUILDS = [(1024, 8), (2048, 2), (2048, 8), (2048, 128)]

_KEPT = ("lut", "lutram", "ff", "bram", "dsp", "shares", "fmax_mhz", "rate_mhz", "workload")
_KEPT += ("cautious_mhz",)
_KEPT_COUNTS = ("updates", "writes", "cycles_per_update", "updates_per_second", "latency")
_BATCH = 4


def build(dim: int, lanes: int) -> dict[str, Any]:
    """`latency` is from an observation to its action when the core only infers."""
    config = QHDConfig(dim=dim, lanes=lanes)
    report, bounds = synthesize(config), limits(config)
    figures = {key: report[key] for key in _KEPT + _KEPT_COUNTS}
    with Simulator.of(config) as simulator:
        pair = QHDPair(Driver(simulator), np.random.default_rng(0), fresh=True)
        pair.settle(source=Source.LIVE, batch=_BATCH, replay_count=_BATCH, extra_steps=EXTRA_STEPS)
        figures |= _while_learning(pair, simulator)
        # A figure counts only if this very build is exact.
        for case in cases(config):
            pair.count_afresh()
            case(pair, 40)
    figures["period_with_batch_4"] = beat_period(config, _BATCH, extra_steps=EXTRA_STEPS)
    return {"dim": dim, "lanes": lanes, **figures, "limits": bounds}


def _while_learning(pair: QHDPair, simulator: Simulator) -> dict[str, int]:
    """Clocks from a live beat to its answer, and until its batch is written."""
    driver: Any = pair.device
    beats = pair.beats(8)
    beats["flags"] = 0
    pair.feed(beats[:-2])
    driver.command(Command.STOP)
    before = driver.counters()
    pair.feed(beats[-2:-1])
    after = driver.counters()
    assert after["updates"] - before["updates"] == _BATCH
    driver.feed(b"")  # starts the core, which then needs a few clocks
    driver.read("status")
    start = simulator.clocks
    pair.feed(beats[-1:])
    return {
        "latency_with_batch_4": simulator.clocks - start - 1,
        "written_with_batch_4": after["cycles"] - before["cycles"],
    }


def jobs(quick: bool) -> Jobs:
    builds = [(64, 1)] if quick else BUILDS
    return {f"{dim}x{lanes}": partial(build, dim, lanes) for dim, lanes in builds}


def page(figures: Figures, folder: Path) -> str:
    head = ["D", "Lanes", "LUTs", "Flip-flops", "Block RAMs", "DSPs", "Fullest resource", "MHz"]
    head += ["Clocks an update", "Updates a second", "Wrote", "Clocks to act"]
    head += ["While learning", "Batch written", "Beat period"]
    rows = [
        [
            *(f"{row[key]:,g}" for key in ("dim", "lanes", "lut", "ff", "bram", "dsp")),
            f"{max(row['shares'].values()):.1%}",
            f"{row['cautious_mhz']:.0f} to {row['fmax_mhz']:.0f}",
            f"{row['cycles_per_update']:.1f}",
            f"{millions(row['updates_per_second'])} at {row['rate_mhz']:.0f} MHz",
            share(row["writes"], row["updates"]),
            f"{row['latency']:,}",
            *(f"{row[f'{key}_with_batch_4']:,}" for key in ("latency", "written", "period")),
        ]
        for row in sorted(figures.values(), key=lambda row: (row["dim"], row["lanes"]))
    ]
    return f"""## QHD: speed and area

Each row is one whole core, bus included, with 4 inputs, 2 actions and the default number format;
the default build has D = 1,024 and 8 lanes. Area is reported by Yosys and the clock is estimated,
cautiously and not;
a build that takes over a fifth of any resource is rated at no more than 300 MHz. Clocks are
counted in simulation, over some 2,000 updates of random transitions in replayed batches of 128,
with both encodings and the shared step. The last four columns are clocks from a live beat: to its
answer when inferring (sent at once after the last answer, it waits a clock) and when learning,
until a batch of 4 is written, and to the next beat if that
is never to wait. That period comes from the core's timetable, and allows for a leak. Each build was
also checked against the golden model. [qhd.md](qhd.md#clocks) says what binds.

{table(head, rows)}
"""

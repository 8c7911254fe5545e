"""QHD over D and lanes: area, clock, rate and latency, each row from one Verilog file."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.markdown import millions, share, table
from bench.store import Figures, Jobs
from qfpga.device.driver import Driver
from qfpga.hdl.qhd.timing import answer_latency, limits
from qfpga.host.synthesis import synthesize
from qfpga.sim.benches.qhd_cases import QHDPair, cases
from qfpga.sim.compiled import Simulator
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.regmap import Source

# D and lanes, with 4 inputs and 2 actions. The first is the default build, and the last the fastest
# at D = 2,048 that keeps within 80% of the XC7K325T's DSPs.
BUILDS = [(1024, 8), (8192, 8), (2048, 2), (2048, 8), (2048, 28), (2048, 82)]

_KEPT = ("lut", "lutram", "ff", "bram", "dsp", "shares", "fmax_mhz", "rate_mhz", "workload")
_KEPT_COUNTS = ("updates", "writes", "cycles_per_update", "updates_per_second", "latency")
_BATCH = 4


def build(dim: int, lanes: int) -> dict[str, Any]:
    """`latency` is from an observation to its action when the core only infers."""
    config = QHDConfig(dim=dim, lanes=lanes)
    report, bounds = synthesize(config), limits(config)
    figures = {key: report[key] for key in _KEPT + _KEPT_COUNTS}
    with Simulator.of(config) as simulator:
        pair = QHDPair(Driver(simulator), np.random.default_rng(0), fresh=True)
        pair.settle(source=Source.LIVE, batch=_BATCH, replay_count=_BATCH)
        beats = pair.beats(4)
        beats["flags"] = 0
        for n in range(len(beats)):
            before = simulator.clocks
            pair.feed(beats[n : n + 1])
        figures["latency_with_batch_4"] = simulator.clocks - before - 1
        # A figure counts only if this very build is exact.
        for case in cases(config):
            pair.count_afresh()
            case(pair, 40)
    figures["latency_bound_with_batch_4"] = answer_latency(config, _BATCH)
    return {"dim": dim, "lanes": lanes, **figures, "limits": bounds}


def jobs(quick: bool) -> Jobs:
    builds = [(64, 1)] if quick else BUILDS
    return {f"{dim}x{lanes}": partial(build, dim, lanes) for dim, lanes in builds}


def page(figures: Figures, folder: Path) -> str:
    head = ["D", "Lanes", "LUTs", "Flip-flops", "Block RAMs", "DSPs", "Fullest resource", "MHz"]
    head += ["Clocks an update", "Updates a second", "Wrote", "Clocks to act", "With a batch of 4"]
    rows = [
        [
            *(f"{row[key]:,g}" for key in ("dim", "lanes", "lut", "ff", "bram", "dsp")),
            f"{max(row['shares'].values()):.1%}",
            f"{row['fmax_mhz']:.0f}",
            f"{row['cycles_per_update']:.1f}",
            f"{millions(row['updates_per_second'])} at {row['rate_mhz']:.0f} MHz",
            share(row["writes"], row["updates"]),
            f"{row['latency']:,}",
            f"{row['latency_with_batch_4']:,}",
        ]
        for row in sorted(figures.values(), key=lambda row: (row["dim"], row["lanes"]))
    ]
    return f"""## QHD: speed and area

Each row is one whole core, bus included, with 4 inputs, 2 actions and the default number format;
the default build has D = 1,024 and 8 lanes. Area is reported by Yosys and the clock is estimated;
a build that takes over a fifth of any resource is rated at no more than 300 MHz. Clocks are
counted in simulation, over some 2,000 updates of random transitions in replayed batches of 128,
with both encodings. The last two columns run from a live beat to its answer: when only inferring,
and when learning. Each build was also checked against the golden model. [qhd.md](qhd.md#clocks)
says what binds.

{table(head, rows)}
"""

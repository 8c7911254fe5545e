"""Updates a clock over whole default runs, and the latency of the live loop."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import qfpga
from bench.markdown import millions, share, table
from bench.store import Figures, Jobs
from qfpga.hdl.tabular.agent import answer_latency
from qfpga.host.studies.throughput import count_throughput
from qfpga.host.synthesis import synthesize
from qfpga.spec.tabular.config import TabularConfig

PROBLEMS: dict[str, tuple[str, dict[str, Any]]] = {
    "Taxi": ("Taxi-v4", {}),
    "FrozenLake-4x4-slippery": ("FrozenLake-v1", {}),
    "FrozenLake-8x8-slippery": ("FrozenLake8x8-v1", {}),
    "CliffWalking-slippery": ("CliffWalkingSlippery-v1", {}),
    "Taxi-rainy": ("Taxi-v4", {"is_rainy": True}),
}
_DEFAULT = TabularConfig()
LIVE_BUILDS = {
    "default": _DEFAULT,
    "masks": replace(_DEFAULT, masks=True),
    "no environment": replace(_DEFAULT, outcomes=0),
}


def jobs(quick: bool) -> Jobs:
    runs = {name: partial(default_run, *problem) for name, problem in PROBLEMS.items()}
    return ({} if quick else runs) | {"live": partial(latencies, quick)}


def default_run(problem: str, env_args: dict[str, Any]) -> dict[str, Any]:
    agent = qfpga.QLearning(problem, env_args=env_args, progress=False).learn()
    report, config = agent.report(evaluate=False), agent.config
    return {key: report[key] for key in ("updates", "writes", "cycles")} | {
        "table": f"{config.states} x {config.actions} x {config.bits}",
        "short_pipeline": config.short_pipeline,
        "fmax_mhz": synthesize(config, updates=0)["fmax_mhz"],
    }


def latencies(quick: bool) -> dict[str, Any]:
    return {
        name: {
            "counted": count_throughput(config, updates=1).latency,
            "bound": answer_latency(config),
            "bound_for_all_walkers": answer_latency(config, config.walkers),
        }
        for name, config in list(LIVE_BUILDS.items())[: 1 if quick else None]
    }


def page(figures: Figures, folder: Path) -> str:
    runs = table(
        [
            "problem",
            "table",
            "pipeline",
            "updates",
            "wrote",
            "updates a clock",
            "MHz",
            "updates a second",
        ],
        [
            [
                name,
                run["table"],
                "short" if run["short_pipeline"] else "deep",
                f"{run['updates']:,}",
                share(run["writes"], run["updates"]),
                f"{run['updates'] / run['cycles']:.3f}",
                f"{run['fmax_mhz']:.0f}",
                millions(run["updates"] / run["cycles"] * run["fmax_mhz"] * 1e6),
            ]
            for name in PROBLEMS
            if (run := figures.get(name))
        ],
    )
    live = table(
        ["build, at 1,024 x 4 x 16", "counted", "worst case, one environment", "worst case, 32"],
        [[name, *clocks.values()] for name, clocks in figures.get("live", {}).items()],
    )
    return f"""
## Gymnasium problems and the live loop

One agent over a whole `qfpga train` with no flags, on the core that it chooses. Clocks are counted
in simulation, and the clock rate is estimated for the same Verilog.

{runs}

Clocks from the handshake of a live beat to its answer, with `m_axis` ready and the bus quiet. The
worst cases are computed from the pipeline's stages.

{live}
"""

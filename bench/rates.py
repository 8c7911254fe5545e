"""What one plant gets from the tabular core, and updates a clock over whole default runs."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import qfpga
from bench.markdown import millions, share, table
from bench.store import Figures, Jobs
from qfpga.hdl.tabular.agent import answer_latency
from qfpga.hdl.tabular.timing import beat_spacing
from qfpga.host.studies import one_plant
from qfpga.host.synthesis import synthesize
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.tabular.registers import Rule

PROBLEMS: dict[str, tuple[str, dict[str, Any]]] = {
    "Taxi": ("Taxi-v4", {}),
    "FrozenLake-4x4-slippery": ("FrozenLake-v1", {}),
    "FrozenLake-8x8-slippery": ("FrozenLake8x8-v1", {}),
    "CliffWalking-slippery": ("CliffWalkingSlippery-v1", {}),
    "Taxi-rainy": ("Taxi-v4", {"is_rainy": True}),
}
_DEFAULT = TabularConfig()
LOOPS = {
    "Q-learning": (_DEFAULT, Rule.Q_LEARNING),
    "SARSA": (_DEFAULT, Rule.SARSA),
    "masks": (replace(_DEFAULT, masks=True), Rule.SARSA),
}
DECISIONS, WALK_UPDATES = 10_000, 1_000_000


def jobs(quick: bool) -> Jobs:
    runs = {name: partial(default_run, *problem) for name, problem in PROBLEMS.items()}
    return {"plant": partial(plant, quick)} | ({} if quick else runs)


def _clocks(config: TabularConfig) -> dict[str, Any]:
    report = synthesize(config, updates=0)
    return {key: report[key] for key in ("fmax_mhz", "cautious_mhz")}


def default_run(problem: str, env_args: dict[str, Any]) -> dict[str, Any]:
    agent = qfpga.QLearning(problem, env_args=env_args, progress=False).learn()
    report, config = agent.report(evaluate=False), agent.config
    assert isinstance(config, TabularConfig)
    return {key: report[key] for key in ("updates", "writes", "cycles")} | {
        "table": f"{config.states} x {config.actions} x {config.bits}",
        **_clocks(config),
    }


def plant(quick: bool) -> dict[str, Any]:
    loops = {
        name: one_plant.live_plant(config, DECISIONS, rule=rule)
        | {
            "spacing": beat_spacing(config),
            "worst": answer_latency(config, sarsa=rule == Rule.SARSA),
            "worst_for_all": answer_latency(config, config.walkers, sarsa=rule == Rule.SARSA),
            "inferring": one_plant.inferring(config, DECISIONS)["cycles"],
        }
        for name, (config, rule) in list(LOOPS.items())[: 1 if quick else None]
    }
    return _clocks(_DEFAULT) | {
        "loops": loops,
        "lone_walker": one_plant.lone_walker(_DEFAULT, DECISIONS),
        "recorded_walk": one_plant.recorded_walk(_DEFAULT, DECISIONS if quick else WALK_UPDATES),
        "cost_of_reading": round(one_plant.cost_of_reading(_DEFAULT, DECISIONS), 4),
    }


def per_second(run: Figures, mhz: float) -> str:
    return millions(run["updates"] / run["cycles"] * mhz * 1e6)


def page(figures: Figures, folder: Path) -> str:
    head = ["problem", "table", "updates", "wrote", "updates a clock", "MHz (cautious)"]
    runs = [
        [
            name,
            run["table"],
            f"{run['updates']:,}",
            share(run["writes"], run["updates"]),
            f"{run['updates'] / run['cycles']:.3f}",
            f"{run['fmax_mhz']:.0f} ({run['cautious_mhz']:.0f})",
            per_second(run, run["fmax_mhz"]),
        ]
        for name in PROBLEMS
        if (run := figures.get(name))
    ]
    return f"""{_plant_page(figures["plant"]) if "plant" in figures else ""}
## Gymnasium problems

One agent over a whole `qfpga train` with no flags, on the core that it chooses. Clocks are counted
in simulation, and the clock rate is estimated for the same Verilog.

{table([*head, "updates a second"], runs)}
"""


def _plant_page(found: Figures) -> str:
    mhz = found["fmax_mhz"]
    head = ["rule or build", "clocks to answer", "if beats are this far apart", "worst case"]
    head += ["worst case, 32 plants", "clocks a decision", "clocks a decision, only inferring"]
    loops = [
        [
            name,
            " to ".join(map(str, loop["latencies"])),
            loop["spacing"],
            loop["worst"],
            loop["worst_for_all"],
            f"{loop['cycles'] / DECISIONS:.2f}",
            f"{loop['inferring'] / DECISIONS:.2f}",
        ]
        for name, loop in found["loops"].items()
    ]
    rates = [
        [
            name,
            share(run["writes"], run["updates"]),
            f"{run['cycles'] / run['updates']:.2f}",
            per_second(run, mhz),
            per_second(run, found["cautious_mhz"]),
        ]
        for name, run in {
            "A live plant": found["loops"]["Q-learning"],
            "One on-chip walker": found["lone_walker"],
            "A recorded random walk on `grid32x32`, with noisy rewards": found["recorded_walk"],
        }.items()
    ]
    clocks = f"a second at {mhz:.0f} MHz", f"at the cautious {found['cautious_mhz']:.0f}"
    return f"""
## One plant

The default tabular core (1,024 x 4 x 16 bits, bus included), counted in simulation with `m_axis`
ready and the bus quiet. The plant replies in the clock after each answer and goes round all the
states, with every update written; so does the walker. The spacing and the worst cases, which are
for a plant that returns to a state at once, are computed from the pipeline's stages.

{table(head, loops)}

{table(["one trajectory", "wrote", "clocks an update", *clocks], rates)}

Reading `q` over the bus without rest slows an on-chip run by {found["cost_of_reading"]:.1%}.
"""

"""What the write-back filter saves, and what it costs in learning."""

import statistics
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.markdown import table
from bench.optimal import until_optimal
from bench.store import Figures, Jobs
from qfpga.device.driver import Driver
from qfpga.host.reports import plots
from qfpga.host.studies.activity import activity
from qfpga.host.studies.throughput import benchmark_grid, paper_image
from qfpga.sim.compiled import Simulator
from qfpga.spec.numbers import rate_word, word_range
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.tabular.registers import WriteFilter

CONFIG = TabularConfig(states=256)
GRID, PROBLEM = benchmark_grid(CONFIG.states, CONFIG.actions)
EPSILONS = (0.01, 0.03, 0.1, 0.3, 1.0)
SEEDS = 5
UPDATES = 200_000


def jobs(quick: bool) -> Jobs:
    return {
        f"{mode.name.lower()}-{epsilon}": partial(measure, mode, epsilon, 1 if quick else SEEDS)
        for mode in WriteFilter
        for epsilon in (EPSILONS[2:3] if quick else EPSILONS)
    }


def measure(mode: WriteFilter, epsilon: float, seeds: int) -> dict[str, Any]:
    with Simulator.of(CONFIG) as simulator:
        driver, runs = Driver(simulator), []
        for seed in range(seeds):
            driver.write(_image(mode, epsilon, seed))
            runs.append((until_optimal(driver, PROBLEM, 10 * UPDATES) or {}).get("updates", np.inf))
    median = statistics.median(runs)
    return _activity(_image(mode, epsilon, 0)) | {
        "until_optimal": None if median == np.inf else median,
        "seeds": seeds,
    }


def _image(mode: WriteFilter, epsilon: float, seed: int) -> dict[str, Any]:
    image = paper_image(CONFIG, PROBLEM, seed)
    # The increase filter needs a table that starts below every true value; the host does the same.
    step = int(image["reward_0"].min())
    low = np.floor(step / (1 - image["gamma"] / rate_word(1))).astype(int)
    start = max(low, word_range(CONFIG.bits)[0]) if mode is WriteFilter.INCREASE else 0
    return image | {"write_filter": mode, "epsilon": rate_word(epsilon), "q": start}


def _activity(image: dict[str, Any]) -> dict[str, Any]:
    """The counts over a run's first `UPDATES` updates."""
    with Simulator.of(CONFIG, toggles=True) as simulator:
        driver = Driver(simulator)
        driver.write(image)
        found = activity(CONFIG, simulator, partial(driver.run, UPDATES))
        counters = driver.counters()
    return {key: counters[key] for key in ("updates", "writes", "cycles")} | {
        "toggles": found.within("agent0"),
        "ram_reads": found.ram_reads,
        "visited": _visited(image),
    }


def _visited(image: dict[str, Any]) -> float:
    """The share of pairs that the run updates. A walker's record names its next update's pair."""
    seen = np.zeros((CONFIG.states, CONFIG.actions), bool)
    with Simulator.of(CONFIG) as simulator:
        driver = Driver(simulator)
        driver.write(image)
        for _ in range(UPDATES // CONFIG.walkers):
            seen[tuple(driver.read("walker_state", "walker_action").values())] = True
            driver.run(CONFIG.walkers)
    return float(seen[PROBLEM.live].mean())


def page(figures: Figures, folder: Path) -> str:
    runs = {
        (epsilon, mode): figures[f"{mode}-{epsilon}"]
        for epsilon in EPSILONS
        for mode in (mode.name.lower() for mode in WriteFilter)
        if f"{mode}-{epsilon}" in figures
    }
    _plot(runs, folder / "filters.png")
    head = [
        "epsilon",
        "filter",
        "table writes",
        "block RAM reads an update",
        "toggles an update",
        "updates a clock",
        "pairs visited",
    ]
    rows = [
        [
            *key,
            f"{run['writes']:,}",
            f"{run['ram_reads'] / run['updates']:.2f}",
            f"{run['toggles'] / run['updates']:.0f}",
            f"{run['updates'] / run['cycles']:.2f}",
            f"{run['visited']:.1%}",
            f"{run['until_optimal']:,}" if run["until_optimal"] else f"over {10 * UPDATES:,}",
        ]
        for key, run in runs.items()
    ]
    return f"""
## The write-back filter

![RAM writes under each filter](images/filters.png)

Counted in simulation on `{GRID}` at 16 bits, with alpha = gamma = 0.875, over the first
{UPDATES:,} updates. Toggles are the changes of every flip-flop bit in the agent, the RAMs' contents
and the bus aside. A write to the table goes to two RAMs, the rows and their summaries. An update
reads those two, and four of the environment's.
The last column is the median of {next(iter(runs.values()))["seeds"]} seeds.
`increase` starts from a table at the least possible value, and the others from zero. This is our
evidence on power: with no Vivado, we give no milliwatts.

{table([*head, "updates until optimal"], rows)}
"""


def _plot(runs: dict[tuple[float, str], Any], path: Path) -> None:
    figure, plot = plots.axes(f"RAM writes in the first {UPDATES:,} updates on {GRID}")
    for mode in dict.fromkeys(mode for _, mode in runs):
        points = [(epsilon, run["writes"]) for (epsilon, of), run in runs.items() if of == mode]
        plot.loglog(*zip(*points, strict=True), marker="o", label=mode)
    plot.set(xlabel="epsilon", ylabel="writes")
    plot.legend()
    figure.savefig(path, dpi=120)

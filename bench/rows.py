"""One agent beside each of the paper's 32 builds."""

from dataclasses import asdict, replace
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

from bench.markdown import table
from bench.optimal import until_optimal
from bench.store import Figures, Jobs
from qfpga.device.driver import Driver
from qfpga.hdl.bus.table import ram_costs, ram_style
from qfpga.host.reports import plots
from qfpga.host.studies.throughput import TABULAR_UPDATES, benchmark_grid, paper_image
from qfpga.host.synthesis import synthesize
from qfpga.sim.compiled import Simulator
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth.area import Area
from qfpga.synth.estimate import analyse
from qfpga.synth.export import core_verilog, default_name
from qfpga.synth.netlist import Netlist
from qfpga.synth.paper import PaperRow, paper_rows
from qfpga.synth.yosys import xc7_netlist

# What the paper's design does not have either; and a palette, since a grid has three rewards.
LIKE_THE_PAPER = TabularConfig(
    streams=False, sarsa=False, decay=False, start_table=False, age_bits=8, palette=4
)
_BITS_A_BLOCK = 36_864
_MOST_LUTS_A_BLOCK = 256
_HALF_BLOCK_SHAPES = ((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2))


def name_of(row: PaperRow) -> str:
    return f"{row.bits}x{row.actions}x{row.states}"


def jobs(quick: bool) -> Jobs:
    rows = [row for row in paper_rows() if not quick or name_of(row) == "16x4x64"]
    return {name_of(r): partial(measure, r, 200_000 if quick else TABULAR_UPDATES) for r in rows}


def measure(row: PaperRow, updates: int) -> dict[str, Any]:
    config = replace(LIKE_THE_PAPER, states=row.states, actions=row.actions, bits=row.bits)
    # Small tables move to LUTs, the cheapest first, if that meets the paper's block RAM.
    if can_hold(row) or not row.bram:
        config = next((c for c in _trades(config) if _block_rams(c) <= row.bram), config)
    whole = synthesize(config, updates=updates)
    _, problem = benchmark_grid(row.states, row.actions)
    with Simulator.of(config) as simulator:
        driver = Driver(simulator)
        driver.write(paper_image(config, problem))
        optimal = until_optimal(driver, problem, updates)
    keys = (
        "fmax_mhz",
        "cautious_mhz",
        "updates",
        "writes",
        "cycles",
        "updates_per_clock",
        "updates_per_second",
    )
    return {key: whole[key] for key in keys} | {
        "agent": asdict(agent_area(config)),
        "whole": {key: whole[key] for key in ("lut", "ff")},
        "lut_ram": config.lut_ram,
        "optimal": optimal,
    }


def agent_area(config: TabularConfig) -> Area:
    """The agent's module of the exported file alone, with the bus's read-back held off."""
    verilog, top = core_verilog(config), f"{default_name(config)}_agent0"
    return analyse(Netlist(xc7_netlist(verilog, top, tied_low=["bus_reading"]), verilog)).area


def _trades(config: TabularConfig) -> list[TabularConfig]:
    costs = (ram_costs(*memory) for memory in _memories(config))
    worths = sorted({0, *(ceil(luts / blocks) for luts, blocks in costs)})
    return [replace(config, lut_ram=luts) for luts in worths if luts <= _MOST_LUTS_A_BLOCK]


def _memories(config: TabularConfig) -> list[tuple[int, int]]:
    """The depth and width of the table's rows, of their summaries, and of the outcomes."""
    states, actions, bits = config.states, config.actions, config.bits
    outcomes = states * actions, config.state_bits + 1 + config.palette_bits
    return [(states, actions * bits), (states, bits + actions), outcomes]


def _block_rams(config: TabularConfig) -> float:
    return sum(
        min(ceil(depth / rows) * ceil(width / bits) for rows, bits in _HALF_BLOCK_SHAPES) / 2
        for depth, width in _memories(config)
        if ram_style(depth, width, config.lut_ram) == "block"
    )


def can_hold(row: PaperRow) -> bool:
    """Whether the paper's block RAM has the bits for the table, the rewards and the next states."""
    next_state = (row.states - 1).bit_length() + 1
    return row.states * row.actions * (2 * row.bits + next_state) <= row.bram * _BITS_A_BLOCK


def measured(figures: Figures) -> list[tuple[PaperRow, Any]]:
    return [(row, figures[name_of(row)]) for row in paper_rows() if name_of(row) in figures]


def speed_up(row: PaperRow, ours: Any) -> float:
    return float(ours["updates_per_second"] / (row.clock_mhz * 1e6))


def page(figures: Figures, folder: Path) -> str:
    rows = measured(figures)
    _plot(rows, folder / "rows.png")
    area = table(
        [
            "bits x actions x states",
            "LUT",
            "LUTRAM",
            "FF",
            "BRAM",
            "DSP",
            "`lut_ram`",
            "bus LUT",
            "bus FF",
        ],
        [
            [
                name_of(row),
                *(
                    f"{ours['agent'][k]:g} / {getattr(row, k):g}"
                    for k in ("lut", "lutram", "ff", "bram", "dsp")
                ),
                ours["lut_ram"],
                *(ours["whole"][k] - ours["agent"][k] for k in ("lut", "ff")),
            ]
            for row, ours in rows
        ],
    )
    speed = table(
        [
            "bits x actions x states",
            "MHz (cautious)",
            "updates a clock",
            "wrote",
            "M updates/s",
            "times the paper",
            "the same, a LUT",
            "optimal after",
            "updates a clock until then",
        ],
        [
            [
                name_of(row),
                f"{ours['fmax_mhz']:.0f} ({ours['cautious_mhz']:.0f}) / {row.clock_mhz}",
                f"{ours['updates_per_clock']:.3f}",
                f"{ours['writes'] / ours['updates']:.2%}",
                f"{ours['updates_per_second'] / 1e6:.0f}",
                f"{speed_up(row, ours):.2f}",
                f"{speed_up(row, ours) * row.lut / ours['agent']['lut']:.2f}",
                *_optimal(ours),
            ]
            for row, ours in rows
        ],
    )
    over = [row for row, ours in rows if ours["agent"]["bram"] > row.bram]
    too_small = ", ".join(name_of(row) for row in over if not can_hold(row)) or "none"
    missed = ", ".join(name_of(row) for row in over if can_hold(row)) or "none"
    absent = ", ".join(name_of(row) for row in paper_rows() if name_of(row) not in figures)
    return f"""
## The paper's 32 rows

![Updates a second of one agent, beside the paper's clock](images/rows.png)

Each cell is ours / the paper's (quoted). One datapath commits at most one update a clock, so the
paper's clock stands for its rate. `make bench ARGS=rows:16x4x1024` repeats one row.
{absent and f"Not measured: {absent}."}

The workload is the squarest grid of that many states, with 4 or 8 moves, alpha = gamma = 0.875,
epsilon 0.01, one agent, 32 walkers and the first {rows[0][1]["updates"]:,} updates. Updates a clock
are counted in simulation; the clock is estimated for the whole core, bus included. "Optimal after"
is the first check (they are 5% apart) at which the greedy policy is optimal from the grid's start,
by exact evaluation, with its time at the estimated clock.

{speed}

Like the paper's, these builds have no streams, SARSA, decay or start distribution, and their time
limit has 8 bits: `--no-streams --no-sarsa --no-decay --no-start-table --age-bits 8`. Unlike the
paper's, they keep the grid's three rewards in a palette (`--palette 4`). Area is
reported by Yosys, for the learner, the policy and the environment, with their settings, run control
and load paths: the `agent0` module of the same file. The bus columns are the rest: AXI logic,
read-back and counters. Our LUT figure includes the LUTRAM.

{area}

`--lut-ram` moves small tables to LUTs where that meets the paper's block RAM. We still take more
on these rows:

- where the paper's figure cannot hold one copy of the table and the environment: {too_small};
- where it can: {missed}.
"""


def _optimal(ours: Any) -> list[str]:
    if not (found := ours["optimal"]):
        return ["not reached", ""]
    microseconds = found["cycles"] / ours["fmax_mhz"]
    rate = found["updates"] / found["cycles"]
    return [f"{found['updates']:,} ({microseconds:,.1f} us)", f"{rate:.2f}"]


def _plot(rows: list[tuple[PaperRow, Any]], path: Path) -> None:
    figure, plot = plots.axes("One agent beside the paper", (7.2, 4.4))
    for bits, actions in dict.fromkeys((row.bits, row.actions) for row, _ in rows):
        family = [(row, ours) for row, ours in rows if (row.bits, row.actions) == (bits, actions)]
        states = [row.states for row, _ in family]
        rates = [ours["updates_per_second"] / 1e6 for _, ours in family]
        (line,) = plot.plot(states, rates, marker="o", label=f"{bits} bits, {actions} actions")
        plot.plot(states, [row.clock_mhz for row, _ in family], "--x", color=line.get_color())
    plot.set_xscale("log", base=2)
    plot.set(xlabel="states", ylabel="million updates a second", ylim=(0, None))
    plot.legend(
        title="solid: ours (estimated clock); dashed: the paper's clock", ncols=2, loc=(0.22, 0.55)
    )
    figure.savefig(path, dpi=120)

"""The top of the results page, whose table the README repeats."""

from pathlib import Path

from bench import rows
from bench.markdown import millions, share, table
from bench.store import Figures

PAPER_CLOCK, PAPER_CLAIM = "at most 190 M, the paper's clock", "875 M, the paper's largest claim"
_README_MARK = "<!-- make bench -->"


def headline(figures: dict[str, Figures]) -> str:
    return f"""# Results

`make bench` measures everything here and writes this page, in a few hours on two cores. An
interrupted run goes on where it stopped. `ARGS=SECTION` or `ARGS=SECTION:NAME` measures a part,
`ARGS=--quick` makes a short trial in `build/bench/quick`, and `ARGS=--page` only redraws.

Clocks are **counted** in simulation of the exported Verilog. Area is **reported by Yosys**. The
clock rate is **estimated** by a [timing model](synthesis.md), and so is every time and rate.
Others' figures are **quoted**. Nothing has been through Vivado or on a board.

{summary(figures)}
"""


def summary(figures: dict[str, Figures]) -> str:
    builds, plant = figures["builds"], figures["rates"].get("plant")

    def best_cpu(start: str) -> str:
        found = figures["baselines"].items()
        rates = [each["updates_per_second"] for name, each in found if name.startswith(start)]
        return f"{millions(max(rates))}, one CPU core in tuned C (timed)" if rates else ""

    def agents(name: str, label: str) -> tuple[str, Figures | None]:
        build = builds.get(name)
        return label.format(f"**sum of {build and build['lanes']} agents**"), build

    clock = plant and {"rate_mhz": plant["fmax_mhz"], "cautious_mhz": plant["cautious_mhz"]}
    lines = [
        ("One live plant", plant and plant["loops"]["Q-learning"] | clock, ""),
        ("One recorded trajectory", plant and plant["recorded_walk"] | clock, best_cpu("replay")),
        (*agents("noisy-chip", "A full chip on a slippery grid, {}"), best_cpu("noisy")),
        ("The paper's grid, one agent", builds.get("default"), PAPER_CLOCK),
        (*agents("5-lanes", "The same, {}"), PAPER_CLAIM),
        (*agents("full-chip", "The same on a full chip, {}"), best_cpu("tabular")),
        ("QHD, D = 2,048, one agent", _fastest_qhd(figures["qhd_speed"]), best_cpu("qhd")),
    ]
    head = ["Workload", "Updates a clock (counted)", "That wrote", "MHz (estimated)"]
    rates = table(
        [*head, "Updates a second", "Beside"],
        [[name, *_cells(run), beside] for name, run, beside in lines if run],
    )
    return "\n\n".join(filter(None, [plant and _for_one_plant(plant), rates, _notes(figures)]))


def _for_one_plant(plant: Figures) -> str:
    loop, clocks = plant["loops"]["Q-learning"], (plant["fmax_mhz"], plant["cautious_mhz"])
    wait = max(loop["latencies"])
    fast, slow = (f"{1000 * wait / mhz:.0f}" for mhz in clocks)
    most, least = (millions(loop["updates"] / loop["cycles"] * mhz * 1e6) for mhz in clocks)
    return f"""\
A table of 1,024 x 4 x 16 bits answers an observation in **{wait} clocks, {fast} to {slow} ns**,
while it learns. One plant gets **{least} to {most} decisions a second**, each with an update. The
ranges run between the cautious clock and the estimated one."""


def _fastest_qhd(builds: Figures) -> Figures | None:
    wide = [build for build in builds.values() if build["dim"] == 2048]
    return max(wide, key=lambda build: build["updates_per_second"], default=None)


def _cells(run: Figures) -> list[str]:
    rate = run["updates"] / run["cycles"] if "cycles" in run else 1 / run["cycles_per_update"]
    mhz = run["rate_mhz"]
    cautious = min(run.get("cautious_mhz", mhz), mhz)
    return [
        f"{rate:.3g}" if rate > 0.1 else f"1 in {1 / rate:.1f}",
        share(run["writes"], run["updates"]),
        f"{mhz:.0f}" + f" (cautious: {cautious:.0f})" * (cautious < mhz),
        millions(rate * mhz * 1e6),
    ]


def _notes(figures: dict[str, Figures]) -> str:
    notes = "Plain C replays one trajectory faster than any one agent can."
    if not (measured := rows.measured(figures["rows"])):
        return notes
    gains = [rows.speed_up(row, ours) for row, ours in measured]
    dense = [rows.speed_up(row, ours) * row.lut / ours["agent"]["lut"] for row, ours in measured]
    return f"""{notes}
On {len(measured)} of the paper's rows, one agent's updates a second are {_span(gains)} times the
paper's clock, and {_span(dense)} times as many for each LUT."""


def _span(values: list[float]) -> str:
    return f"{min(values):.2f} to {max(values):.2f}"


def update_readme(path: Path, figures: dict[str, Figures]) -> None:
    before, _, after = path.read_text(encoding="utf-8").split(_README_MARK)
    path.write_text(_README_MARK.join([before, f"\n{summary(figures)}\n", after]), encoding="utf-8")

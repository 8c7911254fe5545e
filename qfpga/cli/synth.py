"""`qfpga synth`: area, clock and rate of one build, or of a grid of them."""

import json
from itertools import product
from typing import Any

import click

from qfpga.cli.sizes import CORE, core_config, size_axis, size_options
from qfpga.spec.parts import DEFAULT_PART, find_7_series


@click.command()
@click.argument("core", type=CORE)
@size_options
@click.option(
    "--part",
    default=DEFAULT_PART,
    show_default=True,
    help="The 7-series or Zynq-7000 device to judge the area against, such as xc7z020.",
)
@click.option(
    "--updates",
    type=click.IntRange(min=0),
    metavar="N",
    help="Updates to simulate in each lane for the rate; 0 skips the simulation. "
    "[default: 10,000,000 tabular, 2,000 qhd]",
)
@click.option("--paths", type=click.IntRange(0, 100), default=0, help="List the N slowest paths.")
@click.option("--modules", is_flag=True, help="List the area of each module.")
@click.option("--vivado", is_flag=True, help="Place and route with Vivado, and report its figures.")
@click.option(
    "--clock",
    "clock_mhz",
    type=float,
    metavar="MHZ",
    help="Vivado's target. [default: the estimated clock]",
)
@click.option(
    "--grid",
    multiple=True,
    metavar="SIZE=A,B,...",
    help="Sweep a size, such as states=64,1024, and print one line a build. Repeatable.",
)
@click.option("--jobs", type=click.IntRange(min=1), help="A sweep's local processes.")
@click.option("--dask", metavar="ADDRESS|local", help="Run a sweep on this Dask cluster.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
def command(
    core: str,
    grid: tuple[str, ...],
    jobs: int | None,
    dask: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Synthesize a core, estimate its clock on a Kintex-7 -2, and count its rate."""
    from qfpga.host.reports.synthesis_text import compare, describe
    from qfpga.host.studies.executors import open_executor
    from qfpga.host.synthesis import synthesize, synthesize_all

    if flags["clock_mhz"] is not None and not flags["vivado"]:
        raise click.UsageError("--clock is Vivado's target, so it needs --vivado")
    if (jobs or dask) and not grid:
        raise click.UsageError("--jobs and --dask spread a sweep, so they need --grid")
    options = {name: flags[name] for name in ("updates", "paths", "modules", "vivado", "clock_mhz")}
    options["part"] = find_7_series(flags["part"]).name
    if not grid:
        report = synthesize(core_config(core, flags), **options)
        click.echo(json.dumps(report) if as_json else describe(report))
        return
    axes = dict(map(size_axis, grid))
    points = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    configs = [core_config(core, flags | point) for point in points]
    with open_executor(jobs, dask) as executor:
        reports = synthesize_all(configs, executor, **options)
    click.echo(json.dumps({"builds": reports}) if as_json else compare(reports, list(axes)))

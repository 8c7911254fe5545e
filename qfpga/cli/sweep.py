"""`qfpga sweep`."""

import json
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from qfpga.cli import agent_options as options
from qfpga.cli.rescue import rescue
from qfpga.host.agents.catalogue import SETTINGS
from qfpga.host.agents.settings import literal


def _grid(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    grid = {}
    for key, text in options.assignments(ctx, param, texts).items():
        name = key.replace("-", "_")
        parse = SETTINGS[name][1]["kind"].parse if name in SETTINGS else literal
        # Brackets hold one value that has commas of its own.
        values = re.findall(r"[\[(]([^\])]*)[\])]|([^,\s][^,]*)", text)
        grid[name] = [parse((several or one).strip()) for several, one in values]
    return grid


@click.command()
@click.argument("problem")
@options.with_options(
    click.option(
        "--grid",
        metavar="SETTING=A,B,...",
        multiple=True,
        callback=_grid,
        help="Values to try of one of the settings below, such as alpha=0.1,0.5. Repeatable.",
    ),
    click.option("--seeds", type=int, default=10, show_default=True, help="How many, from 0."),
    click.option(
        "--lanes",
        type=int,
        help="Tabular: agents that share one core [default: all that a board has, or else 1]. "
        "QHD: dimensions handled in a clock.",
    ),
    click.option(
        "--jobs", type=click.IntRange(min=1), help="Local processes. [default: one a processor]"
    ),
    click.option("--dask", metavar="ADDRESS|local", help="Run on this Dask cluster instead."),
    options.AGENT,
    options.ENV_ARGS,
    *options.setting_options("seed", "lanes"),
    *options.PLACES,
    click.option(
        "--out",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="Write the runs, their summary, their episodes and pictures here.",
    ),
    options.JSON,
)
def command(
    problem: str,
    grid: dict[str, Any],
    jobs: int | None,
    dask: str | None,
    kind: str | None,
    out: Path | None,
    as_json: bool,
    **keywords: Any,
) -> None:
    """Train on PROBLEM for every seed at every point of a grid of settings."""
    from qfpga.host.studies.executors import open_executor
    from qfpga.host.studies.sweep import sweep
    from qfpga.host.studies.sweep_results import check_unused

    if out is not None:
        check_unused(out)
    result = None
    try:
        with options.running(as_json), ExitStack() as stack:
            executor = stack.enter_context(open_executor(jobs, dask)) if jobs or dask else None
            result = sweep(problem, grid, agent=kind, executor=executor, **options.given(keywords))
            if out is not None:
                result.save(out)
    except BaseException as error:
        if (finished := result or getattr(error, "sweep", None)) and finished.runs:
            folder = rescue(finished.save, out, out_is_free=True)
            click.echo(f"saved the {len(finished.runs):,} finished runs in {folder}", err=True)
        raise
    summary = result.summary()
    if as_json:
        click.echo(json.dumps({"summary": summary, "runs": result.table()}))
        return
    rows = [list(summary[0]), *([_cell(value) for value in row.values()] for row in summary)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.rjust, row, widths)))
    click.echo("low and high bound the mean return with 95% confidence (a bootstrap over seeds)")


def _cell(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)

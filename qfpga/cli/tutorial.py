"""`qfpga tutorial`."""

import json
from pathlib import Path

import click

from qfpga.cli import agent_options as options


@click.command()
@options.with_options(
    click.option(
        "--out",
        type=click.Path(path_type=Path, file_okay=False),
        default="tutorial",
        show_default=True,
        metavar="DIR",
        help="Where the results and the plots go.",
    ),
    click.option("--seeds", type=click.IntRange(1, 1000), default=10, show_default=True),
    click.option(
        "--backend",
        type=click.Choice(["golden", "sim", "float"]),
        default="golden",
        show_default=True,
        help="The circuit's bit-exact model, the simulated circuit (ten times slower), or floats.",
    ),
    click.option("--jobs", type=click.IntRange(1), help="Processes. [default: one for each core]"),
    options.JSON,
)
def command(out: Path, seeds: int, backend: str, jobs: int | None, as_json: bool) -> None:
    """Run the QHD tutorial's experiments: both grids, at batch 2, 4, 8 and 16, with plots."""
    from qfpga.host.studies import tutorial
    from qfpga.host.studies.executors import open_executor

    tutorial.check_folder(out)
    with open_executor(jobs) as executor:
        runs = tutorial.run_all(seeds, backend, executor)
    tutorial.write_results(out, runs, backend)
    rows = tutorial.summary(runs)
    if as_json:
        click.echo(json.dumps({"backend": backend, "rows": rows}))
        return
    click.echo("grid     batch  final-50 reward  shortest path  both goals met")
    for row in rows:
        rewards, grid = row["final_50_rewards"], tutorial.GRIDS[row["grid"]]
        shortest = f"{row['greedy_paths'].count(grid.shortest)}/{seeds}"
        click.echo(
            f"{row['grid']:8} {row['batch']:5}  {min(rewards):6.3f} to {max(rewards):.3f}  "
            f"{shortest:>13}  {row['passed']:{13 - len(str(seeds))}}/{seeds}"
        )
    click.echo(f"saved: {out}")

"""`qfpga eval`."""

import dataclasses
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from qfpga.cli import agent_options as options
from qfpga.spec.errors import QfpgaError


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@options.with_options(
    click.option(
        "--episodes", type=options.Count(), help="How many. [default: 100, or more if cheap]"
    ),
    click.option("--seed", type=int, help="The episodes' seed. [default: as in the report]"),
    click.option("--problem", help="Play this in place of the problem that the agent learned on."),
    options.ENV_ARGS,
    options.JSON,
)
def command(
    folder: Path,
    episodes: int | None,
    seed: int | None,
    problem: str | None,
    env_args: dict[str, Any],
    as_json: bool,
) -> None:
    """Play the greedy policy of the agent saved in DIR, on fresh episodes."""
    from qfpga.host.agents.agent import load

    if env_args and problem is None:
        raise QfpgaError("--env-arg needs the --problem that it applies to")
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        agent = load(folder, problem, env_args=env_args)
        evaluation = dataclasses.asdict(agent.evaluate(episodes, seed))
    click.echo(json.dumps(evaluation) if as_json else options.return_line(evaluation))

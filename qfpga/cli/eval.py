"""`qfpga eval`."""

import json
from pathlib import Path
from typing import Any

import click

from qfpga.cli import agent_options as options
from qfpga.host.agents.settings import count
from qfpga.spec.errors import QfpgaError


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@options.with_options(
    click.option(
        "--episodes",
        type=count().parse,
        metavar="N",
        help="How many. [default: 100, or more if cheap]",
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
    from qfpga.host.agents.loading import load
    from qfpga.host.reports.text import beside_line, return_line

    if env_args and problem is None:
        raise QfpgaError("--env-arg needs the --problem that it applies to")
    with options.running(as_json):
        agent = load(folder, problem, env_args=env_args)
        played = agent.compare(agent.evaluate(episodes, seed))
    if as_json:
        click.echo(
            json.dumps(
                played["evaluation"] | {n: played[n] for n in ("random_return", "threshold")}
            )
        )
    else:
        click.echo(f"{return_line(played['evaluation'])}\n{beside_line(played)}")

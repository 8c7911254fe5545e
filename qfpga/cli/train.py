"""`qfpga train`."""

import json
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import click

from qfpga.cli import agent_options as options
from qfpga.cli.rescue import rescue
from qfpga.host.agents.settings import flag
from qfpga.spec.errors import QfpgaError


@click.command()
@click.argument("problem", required=False)
@options.with_options(
    options.AGENT,
    options.ENV_ARGS,
    *options.setting_options(),
    *options.PLACES,
    click.option(
        "--resume",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="Go on training a saved agent, with its own settings.",
    ),
    click.option(
        "--out",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="Save the agent, its report, its learning curve and pictures here.",
    ),
    options.JSON,
)
def command(
    problem: str | None,
    kind: str | None,
    env_args: dict[str, Any],
    resume: Path | None,
    out: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Train an agent on PROBLEM.

    PROBLEM is a Gymnasium id (or module:Id for your own), gridRxC, a text map, or a log (.csv or
    .npz) with the columns state, action, reward, next_state and terminated.
    """
    from qfpga.host.agents.backends import size_flags
    from qfpga.host.agents.loading import AGENTS, agent_kind, load
    from qfpga.host.agents.saving import check_writable
    from qfpga.host.problems.tasks import open_task
    from qfpga.host.reports.text import arrows, run_lines

    places = {name: settings.pop(name) for name in ("eval_env", "backend", "baud")}
    settings, updates = options.given(settings), None
    if out is not None:
        check_writable(out)
    with options.running(as_json):
        if resume is not None:
            updates = settings.pop("updates", None)
            if name := next(iter(settings), "agent" if kind else None):
                raise QfpgaError(f"a resumed agent keeps its settings; drop {flag(name)}")
            if env_args and problem is None:
                raise QfpgaError("--env-arg needs the PROBLEM that it applies to")
            agent = load(resume, problem, env_args=env_args, **places)
        elif problem is None:
            raise click.UsageError("Missing argument 'PROBLEM'.")
        else:
            task = open_task(problem, env_args)
            agent = AGENTS[agent_kind(kind, task, settings.get("bins"))](task, **places, **settings)
        agent.logs_notes, before = False, agent.updates
        out_is_free = out is not None and not (out / "model.npz").exists()
        try:
            report = agent.learn(updates).report()
            if out is not None:
                agent.save(out)
        except BaseException as error:
            if agent.updates > before and (out or isinstance(error, KeyboardInterrupt)):
                folder = rescue(partial(agent.save, evaluate=False), out, out_is_free=out_is_free)
                click.echo(
                    f"saved {agent.updates:,} updates in {folder}; --resume goes on from there",
                    err=True,
                )
            raise
    if as_json:
        click.echo(json.dumps(report))
    else:
        layout = agent.task.problem and agent.task.problem.layout
        grid = arrows(layout, agent.predict(range(agent.task.problem.states))[0]) if layout else []
        saved = [] if out is None else [f"saved: {out}"]
        _print(
            [
                f"core: {size_flags(agent.config)}",
                *(f"  {row}" for row in grid),
                *run_lines(report),
                *saved,
            ]
        )
    for note in report["notes"]:
        click.echo(f"note: {note}", err=True)


def _print(lines: Iterable[str]) -> None:
    # A console that has no arrows must not cost the user the rest of the result.
    encoding = sys.stdout.encoding or "utf-8"
    click.echo("\n".join(lines).encode(encoding, "replace").decode(encoding))

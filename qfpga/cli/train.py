"""`qfpga train`."""

import json
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from qfpga.cli import agent_options as options
from qfpga.spec.errors import QfpgaError


@click.command()
@click.argument("problem", required=False)
@options.with_options(
    options.AGENT,
    options.ENV_ARGS,
    click.option("--seed", type=int, help="[default: 0]"),
    *options.COMMON_OPTIONS,
    *options.TABULAR_OPTIONS,
    *options.QHD_OPTIONS,
    click.option("--lanes", type=int, help="QHD: dimensions handled in a clock. [default: 8]"),
    *options.BACKEND_OPTIONS,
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
    backend: str,
    baud: int | None,
    resume: Path | None,
    out: Path | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Train an agent on PROBLEM.

    PROBLEM is a Gymnasium id (or module:Id for your own), gridRxC, a text map, or a CSV log with
    the columns state, action, reward, next_state and terminated.
    """
    from qfpga.host.agents.agent import agent_class, load
    from qfpga.host.agents.backends import size_flags
    from qfpga.host.agents.saving import check_writable
    from qfpga.host.problems.tasks import open_task

    settings, updates = options.given(settings), None
    if out is not None:
        check_writable(out)
    # An environment may print, and standard output is for the result.
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        if resume is not None:
            updates = settings.pop("updates", None)
            if flag := next(iter(settings), "agent" if kind else None):
                raise QfpgaError(
                    f"a resumed agent keeps its settings; drop --{flag.replace('_', '-')}"
                )
            if env_args and problem is None:
                raise QfpgaError("--env-arg needs the PROBLEM that it applies to")
            agent = load(resume, problem, env_args=env_args, backend=backend, baud=baud)
        elif problem is None:
            raise click.UsageError("Missing argument 'PROBLEM'.")
        else:
            task = open_task(problem, env_args)
            chosen = agent_class(kind or ("tabular" if task.discrete else "qhd"))
            agent = chosen(task, backend=backend, baud=baud, **settings)
        try:
            agent.learn(updates)
            report = agent.report()
        except (KeyboardInterrupt, Exception):
            _rescue(agent, out)
            raise
        if out is not None:
            agent.save(out)
    if as_json:
        click.echo(json.dumps(report))
    else:
        core = f"core: {size_flags(agent.config)}"
        saved = [] if out is None else [f"saved: {out}"]
        _print([core, *agent.describe(report), *_common_lines(report), *saved])
    for note in report["notes"]:
        if note not in agent.warned:
            click.echo(f"note: {note}", err=True)


def _rescue(agent: Any, out: Path | None) -> None:
    """Save what a run that was cut short has learned, though never over an earlier agent."""
    if not agent.counters["updates"]:
        return
    interrupted = isinstance(sys.exception(), KeyboardInterrupt)
    if out is None or (not interrupted and (out / "model.npz").exists()):
        if out is None and not interrupted:
            return
        out = Path(tempfile.mkdtemp(prefix="qfpga-"))
    agent.save(out, evaluate=False)
    click.echo(
        f"saved {agent.counters['updates']:,} updates in {out}; --resume goes on from there",
        err=True,
    )


def _common_lines(report: Mapping[str, Any]) -> Iterable[str]:
    updates = report["updates"]
    line = f"updates: {updates:,} on {report['backend']}"
    line += f", of which {report['writes'] / max(updates, 1):.1%} wrote"
    yield f"{line} and {report['saturations']:,} saturated, in {report['seconds']:.1f} s"
    if cycles := report.get("cycles"):
        rate = (updates - report.get("resumed_at_update", 0)) / cycles
        yield f"clocks: {cycles:,} counted, {rate:.3g} updates a clock"
    if "evaluation" in report:
        yield options.return_line(report["evaluation"])


def _print(lines: Iterable[str]) -> None:
    # A console that has no arrows must not cost the user the rest of the result.
    encoding = sys.stdout.encoding or "utf-8"
    click.echo("\n".join(lines).encode(encoding, "replace").decode(encoding))

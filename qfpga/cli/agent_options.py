"""The options that `train`, `eval` and `sweep` share. Each becomes a keyword of the same name."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TypeVar

import click

from qfpga.host.agents.catalogue import SETTINGS
from qfpga.host.agents.settings import flag, literal

Command = TypeVar("Command", bound=Callable[..., Any])


def assignments(
    ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]
) -> dict[str, str]:
    """A callback for options that are given as KEY=VALUE."""
    for text in texts:
        if not text.partition("=")[0] or "=" not in text:
            raise click.BadParameter(f"{text!r} is not of the form KEY=VALUE", ctx, param)
    return dict(text.split("=", 1) for text in texts)


def with_options(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set, so that the agent's own defaults hold for the others."""
    return {name: value for name, value in options.items() if value is not None}


def setting_options(*left_out: str) -> Iterator[Callable[[Any], Any]]:
    """An option for each setting of either agent."""
    for name, (agent, facts) in SETTINGS.items():
        kind, usual = facts["kind"], facts["usual"]
        text = f"{agent + ': ' if agent else ''}{facts['doc']}" + f" [default: {usual}]" * (
            usual is not None
        )
        if name in left_out:
            continue
        if kind.metavar:
            yield click.option(flag(name), type=kind.parse, metavar=kind.metavar, help=text)
        else:
            names = "/".join(filter(None, (flag(name), facts["off"])))
            yield click.option(names, is_flag=True, default=None, help=text)


@contextmanager
def running(as_json: bool) -> Iterator[None]:
    """While environments run: they may print, and any ending signal winds up as Ctrl-C does."""
    from qfpga.host.agents.progress import ENDING_SIGNALS

    fatal = [number for number in ENDING_SIGNALS if signal.getsignal(number) is signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


AGENT = click.option(
    "--agent",
    "kind",
    metavar="tabular|qhd",
    help="[default: tabular for discrete observations, qhd for continuous ones]",
)
ENV_ARGS = click.option(
    "--env-arg",
    "env_args",
    metavar="KEY=VALUE",
    multiple=True,
    callback=lambda *call: {key: literal(text) for key, text in assignments(*call).items()},
    help="An option of the environment, as a Python literal or else a string. Grids and maps take "
    "moves, slip, goal_reward, step_reward, hole_reward and time_limit. Repeatable.",
)
JSON = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and no more.")

PLACES = [
    click.option("--eval-env", metavar="PROBLEM", help="Evaluate on this problem, as for a log."),
    click.option(
        "--backend",
        metavar="sim|golden|float|PORT",
        help="The simulated circuit (the default), its bit-exact model, floats, or a board's port.",
    ),
    click.option("--baud", type=int, help="The board's baud rate, if not the default."),
]

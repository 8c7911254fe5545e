"""What `generate` and `build` share: the flags that say what to export, and their meaning."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qfpga.cli.sizes import CORE, Function, flag, size_options, sizes_of
from qfpga.spec.errors import QfpgaError
from qfpga.spec.link import DEFAULT_BAUD

if TYPE_CHECKING:
    from qfpga.synth.ip.export import Export


def _number_or_path(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


_FOLDER = click.Path(path_type=Path)
_RATE: dict[str, Any] = {"type": float, "metavar": "0..1"}
_BAKED = "name", "alpha", "gamma", "epsilon", "seed", "set", "autostart"
_UNTRAINED_ONLY = "initial_q", "fraction_bits"
_OPTIONS = [
    click.argument("core", type=CORE, required=False),
    click.option("--out", type=_FOLDER, required=True, metavar="DIR", help="Where the files go."),
    click.option(
        "--from",
        "saved",
        type=_FOLDER,
        metavar="DIR",
        help="A saved agent: the core is sized for it, holds what it learned, and acts from reset. "
        "Sizes and options that it survives may be given too.",
    ),
    click.option(
        "--ports",
        type=_FOLDER,
        metavar="FILE.toml",
        help="Also write NAME_controller: the core behind the sensor ports that this file lists.",
    ),
    size_options,
    click.option(
        "--name", help="The top module, and the prefix of all others. [default: qfpga_CORE]"
    ),
    click.option("--alpha", **_RATE, help="Bake in this constant learning rate."),
    click.option("--gamma", **_RATE, help="Bake in this discount."),
    click.option("--epsilon", **_RATE, help="Bake in this constant chance to explore."),
    click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Bake in this seed."),
    click.option(
        "--initial-q",
        type=_number_or_path,
        metavar="X|FILE.npy",
        help="Start every value at this number, or a table's at these, states x actions.",
    ),
    click.option(
        "--fraction-bits",
        type=int,
        metavar="N",
        help="Of rewards and values, in an untrained core. [default: what leaves room for them]",
    ),
    click.option(
        "--set",
        multiple=True,
        metavar="NAME=VALUE",
        help="Bake in a register's reset value or a table's contents: a whole number, a rate such "
        "as epsilon_floor=0.05, a choice such as rule=sarsa, or for a table a .npy file of words.",
    ),
    click.option(
        "--autostart/--no-autostart",
        default=None,
        help="Take beats from reset on, with no command from the bus. [default: only with --from]",
    ),
    click.option("--baud", type=int, help=f"The board's serial rate. [default: {DEFAULT_BAUD}]"),
    click.option(
        "--force", is_flag=True, help="Replace files that were edited or are not qfpga's."
    ),
]


def export_options(function: Function) -> Function:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def chosen_export(options: dict[str, Any]) -> "Export":
    """From the values of `export_options`."""
    from qfpga.host.agents.export.untrained import untrained_export

    core, saved, ports = options["core"], options["saved"], options["ports"]
    baked = {name: options[name] for name in _BAKED}
    blank = {name: options[name] for name in _UNTRAINED_ONLY if options[name] is not None}
    if saved:
        from qfpga.host.agents.export.trained import trained_export
        from qfpga.host.agents.loading import load

        if blank:
            raise QfpgaError(f"the agent in {saved} has its own values; drop {flag(min(blank))}")
        agent = load(saved)
        if core not in (None, kind := agent.config.kind):
            raise QfpgaError(f"{saved} holds a {kind} agent, not a {core} one")
        sizes = sizes_of(kind, options)
        return trained_export(agent.state, agent.deployment(), ports, **sizes, **baked)
    if not core:
        raise click.UsageError(f"name a core ({' or '.join(CORE.choices)}), or give --from DIR")
    return untrained_export(core, ports, **sizes_of(core, options), **baked, **blank)


def show_notes(export: "Export") -> None:
    for note in export.notes:
        click.echo(f"note: {note}", err=True)

"""`qfpga generate`: a core's Verilog, and the files that make it IP."""

import dataclasses
from pathlib import Path
from typing import Any

import click

from qfpga.cli.sizes import CORE, core_config, flag, given_sizes, size_options
from qfpga.spec.config import CoreConfig
from qfpga.spec.errors import QfpgaError
from qfpga.spec.link import DEFAULT_BAUD

_FOLDER = click.Path(path_type=Path)
_RATE: dict[str, Any] = {"type": float, "metavar": "0..1"}


@click.command()
@click.argument("core", type=CORE, required=False)
@click.option("--out", type=_FOLDER, required=True, metavar="DIR", help="Where the files go.")
@click.option(
    "--from",
    "saved",
    type=_FOLDER,
    metavar="DIR",
    help="A saved agent: the core is sized for it, holds what it learned, and acts from reset.",
)
@size_options
@click.option("--name", help="The top module, and the prefix of all others. [default: qfpga_CORE]")
@click.option("--alpha", **_RATE, help="Bake in this constant learning rate.")
@click.option("--gamma", **_RATE, help="Bake in this discount.")
@click.option("--epsilon", **_RATE, help="Bake in this constant chance to explore.")
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Bake in this seed.")
@click.option(
    "--set",
    "values",
    multiple=True,
    metavar="NAME=VALUE",
    help="Bake in a register's reset value or a table's contents: a whole number, a rate such "
    "as epsilon_floor=0.05, a choice such as rule=sarsa, or for a table a .npy file of words.",
)
@click.option(
    "--autostart/--no-autostart",
    default=None,
    help="Take beats from reset on, with no command from the bus. [default: only with --from]",
)
@click.option(
    "--board",
    metavar="kc705|genesys2",
    help="Also write a Vivado project for this board, with a serial link to `qfpga train`.",
)
@click.option("--baud", type=int, help=f"The board's serial rate. [default: {DEFAULT_BAUD}]")
@click.option(
    "--clock",
    type=float,
    metavar="MHZ",
    help="The clock to constrain. [default: 300; on a board, 70% of the estimate]",
)
@click.option("--part", help="The part in Vivado's scripts. [default: xc7k325tffg900-2]")
@click.option("--force", is_flag=True, help="Replace files that were edited or are not qfpga's.")
def command(core: str | None, out: Path, saved: Path | None, force: bool, **options: Any) -> None:
    """Write a core's Verilog, with its bench, register descriptions and Vivado scripts."""
    from qfpga.synth.ip import ip_files, write_files
    from qfpga.synth.ip.baking import baked_image

    if saved:
        config, image, header = _deployment(saved, core, given_sizes(options))
    elif core:
        config, image, header = core_config(core, options), {}, []
    else:
        raise click.UsageError(f"name a core ({' or '.join(CORE.choices)}), or give --from DIR")
    rates = {name: options[name] for name in ("alpha", "gamma", "epsilon")}
    image |= baked_image(config, rates, options["seed"], options["values"])
    autostart = bool(saved) if options["autostart"] is None else options["autostart"]
    targets = {"name": options["name"], "clock_mhz": options["clock"], "part": options["part"]}
    given = {name: value for name, value in targets.items() if value is not None}
    project = None
    if options["board"] is not None:
        from qfpga.synth.board import board_project

        if given.pop("part", None):
            raise QfpgaError("--board sets the part; drop --part")
        project = board_project(
            config,
            options["board"],
            image=image,
            autostart=autostart,
            baud=options["baud"],
            **given,
        )
        given["clock_mhz"] = project.rates.clock_hz / 1e6
    elif options["baud"] is not None:
        raise QfpgaError("--baud is the rate of a board's serial link; give --board too")
    files = ip_files(config, image=image, autostart=autostart, header=header, **given)
    files |= project.files if project else {}
    click.echo("\n".join(map(str, write_files(out, files, force=force))))
    if project:
        click.echo(project.summary, err=True)


def _deployment(
    saved: Path, core: str | None, sizes: dict[str, Any]
) -> tuple[CoreConfig, dict[str, Any], list[str]]:
    import qfpga

    config, image, header = qfpga.load(saved).deployment()
    if core not in (None, config.kind):
        raise QfpgaError(f"{saved} holds a {config.kind} agent, not a {core} one")
    if fixed := [flag(name) for name in sizes if name != "lanes"]:
        raise QfpgaError(f"the agent in {saved} sets {', '.join(fixed)}; only --lanes is free")
    return dataclasses.replace(config, **sizes), image, header

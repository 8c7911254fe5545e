"""`qfpga verify`: one build's Verilog against the golden model, under cocotb."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from qfpga.cli.sizes import CORE, core_config, size_options, sizes_of
from qfpga.spec.errors import QfpgaError


@click.command()
@click.argument("core", type=CORE)
@size_options
@click.option(
    "--ports",
    type=click.Path(path_type=Path),
    metavar="FILE.toml",
    help="Check the controller with these ports, round an untrained core.",
)
@click.option("--simulator", type=click.Choice(["verilator", "icarus"]), help="[default: both]")
@click.option(
    "--waveform",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write every signal of the run under Verilator to this VCD file.",
)
def command(
    core: str, ports: Path | None, simulator: str | None, waveform: Path | None, **sizes: Any
) -> None:
    """Compare every action and stored word of the exported Verilog with the golden model's."""
    config = core_config(core, sizes)
    if waveform and simulator == "icarus":
        raise click.UsageError("--waveform comes from the run under Verilator")
    if not (find_spec("cocotb") and find_spec("cocotbext")):
        raise QfpgaError("verifying needs cocotb: pip install 'qfpga[cocotb]'")
    from qfpga.sim.runner import SIMULATORS, run_bench

    check: Any = partial(run_bench, f"qfpga.sim.benches.{core}", config, tests="any_size")
    if ports:
        from qfpga.host.agents.export.untrained import untrained_export
        from qfpga.sim.benches.controller import check_controller

        export = untrained_export(core, ports, **sizes_of(core, sizes))
        assert export.controller
        check = partial(check_controller, export.controller, export.image)
    for each in [simulator] if simulator else SIMULATORS:
        what = f"{core} {'controller' if ports else 'core'}"
        click.echo(f"Checking the {what} under {each.capitalize()} ... ", nl=False)
        try:
            check(each, waveform=waveform if each == "verilator" else None, quiet=True)
        except QfpgaError:
            click.echo("failed")
            raise
        click.echo("bit for bit the golden model")
    if waveform:
        click.echo(f"Waveform: {waveform}")

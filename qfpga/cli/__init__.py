"""The `qfpga` command. Each subcommand is the `command` of a module here, imported when used."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import click

from qfpga.spec.errors import QfpgaError

# The summaries stand here so that `qfpga --help` imports no subcommand.
COMMANDS: dict[str, str] = {
    "train": "Train an agent on the simulated circuit, a model of it, or a board.",
    "eval": "Play a saved agent on fresh episodes.",
    "sweep": "Train over a grid of settings and seeds, and compare them.",
    "tutorial": "Run the QHD tutorial's experiments, and plot them.",
    "generate": "Write a core's Verilog and the files that make it IP.",
    "build": "Make a bitstream for an ECP5 board, such as the ULX3S.",
    "synth": "Report a core's area, estimated clock and rate.",
    "verify": "Check a core's Verilog against the golden model, under cocotb.",
    "virtual-board": "Simulate a board, UART and all, on a serial port that train can use.",
}

INTERRUPTED = 130  # what a shell reports for a program that SIGINT ended


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="qfpga", prog_name="qfpga")
def group() -> None:
    """Reinforcement learning in FPGA hardware: train on the circuit, then take its Verilog."""


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"qfpga: {' '.join(message.splitlines())}", err=True)
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command, turning whatever the user can put right into one line on standard error."""
    try:
        status = group.main(arguments, prog_name="qfpga", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(f"error: {error.format_message()}", error.exit_code)
    except (QfpgaError, OSError) as error:
        _fail(f"error: {error}", 1)
    except click.Abort:
        _fail("interrupted", INTERRUPTED)
    sys.exit(status if isinstance(status, int) else 0)

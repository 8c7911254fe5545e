"""`qfpga build`: all that `generate` writes, and a bitstream."""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

import click

from qfpga.cli.exporting import chosen_export, export_options, show_notes
from qfpga.spec.errors import QfpgaError


@click.command()
@export_options
@click.option(
    "--board",
    required=True,
    metavar="NAME|FILE.toml",
    help="ulx3s (the 85F), ulx3s-45f, ulx3s-25f, ulx3s-12f, or your own ECP5 board.",
)
@click.option(
    "--clock", type=float, metavar="MHZ", help="The clock to reach. [default: one that closes]"
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
def command(out: Path, board: str, clock: float | None, as_json: bool, **options: Any) -> None:
    """Synthesize, place, route and pack a core for an ECP5 board. It needs no other tools."""
    from qfpga.synth.bitstream import close_timing, routed_project
    from qfpga.synth.ip import check_files, write_files

    started = time.monotonic()

    def progress(text: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - started), 60)
        click.echo(f"[{minutes}:{seconds:02}] {text}", err=True)

    export = chosen_export(options)
    design = export.on_board(board, options["baud"])
    design.check(clock)
    files = export.files()
    check_files(out, files, force=options["force"])
    _check_writable(out)
    show_notes(export)
    attempt = close_timing(design, clock, progress)
    progress("Packing")
    project, name = routed_project(design, attempt), f"{design.board.name}/{design.top}.bit"
    everything: dict[str, str | bytes] = {
        **files,
        **project.files,
        name: attempt.routed.bitstream(),
    }
    write_files(out, everything, force=options["force"])

    load = design.load_command(str(out / name))
    report = {
        "bitstream": str(out / name),
        "clock_mhz": round(project.clock_mhz, 3),
        "fmax_mhz": round(attempt.routed.fmax_mhz, 3),
        "part": design.board.part.name,
        **attempt.netlist.used,
        "baud": design.line_baud,
        "load": load,
    }
    click.echo(json.dumps(report) if as_json else f"{project.summary} To load it:\n{load}")


def _check_writable(out: Path) -> None:
    """Now, and not after minutes of routing."""
    existing = next(folder for folder in (out, *out.parents) if folder.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise QfpgaError(f"cannot write in {existing}: {error.strerror}") from error

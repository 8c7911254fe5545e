"""`qfpga generate`: a core's Verilog, and the files that make it IP."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qfpga.cli.exporting import chosen_export, export_options, show_notes
from qfpga.spec.errors import QfpgaError
from qfpga.spec.parts import DEFAULT_PART

if TYPE_CHECKING:
    from qfpga.synth.ip.export import Export


@click.command()
@export_options
@click.option(
    "--board",
    metavar="NAME|FILE.toml",
    help="Also write a project for this board, with a serial link to `qfpga train`: kc705, "
    "genesys2, arty-a7-35, arty-a7-100, ulx3s, or your own.",
)
@click.option(
    "--part",
    help="The part in Vivado's scripts. A 7-series or Zynq-7000 one is checked to hold the core. "
    f"[default: {DEFAULT_PART}, unchecked]",
)
@click.option(
    "--clock",
    type=float,
    metavar="MHZ",
    help="The clock to constrain. [default: 300; with --board or --part, below the cautious clock]",
)
def command(
    out: Path, board: str | None, part: str | None, clock: float | None, **options: Any
) -> None:
    """Write a core's Verilog, with its bench, register descriptions and Vivado scripts."""
    from qfpga.synth.ip import write_files

    export = chosen_export(options)
    if board is not None and part is not None:
        raise QfpgaError("--board sets the part; drop --part")
    if board is not None:
        files, summary = _for_board(export, board, options["baud"], clock)
    elif options["baud"] is not None:
        raise QfpgaError("--baud is the rate of a board's serial link; give --board too")
    elif part is not None:
        files, summary = _for_part(export, part, clock)
    else:
        files, summary = export.files(clock_mhz=clock), ""
    click.echo("\n".join(map(str, write_files(out, files, force=options["force"]))))
    show_notes(export)
    if summary:
        click.echo(summary, err=True)


def _for_board(
    export: "Export", board: str, baud: int | None, clock_mhz: float | None
) -> tuple[dict[str, str], str]:
    from qfpga.synth.bitstream import ecp5_project
    from qfpga.synth.vivado_project import vivado_project

    design = export.on_board(board, baud)
    if design.board.part.is_ecp5:
        project, files = ecp5_project(design, clock_mhz), export.files()
    else:
        project = vivado_project(design, clock_mhz)
        files = export.files(part=design.board.part.name, clock_mhz=project.clock_mhz)
    advice = f"{design.board.name}/README.md says how to build and program it."
    return files | project.files, f"{project.summary} {advice}"


def _for_part(export: "Export", name: str, clock_mhz: float | None) -> tuple[dict[str, str], str]:
    from qfpga.synth.estimate import estimate
    from qfpga.synth.ip import judged_part

    files = export.files(part=name, clock_mhz=clock_mhz)
    if (part := judged_part(name)) is None:
        return files, f"{name} is no 7-series part, so qfpga has not checked that the core fits it."
    estimated = estimate(*export.design(files))
    part.check_fit(used := asdict(estimated.area))
    if clock_mhz is None:
        clock_mhz = round(estimated.safe_mhz(part))
        files = export.files(part=name, clock_mhz=clock_mhz)
    return files, (
        f"Fits the {part.device}, with at most {max(part.shares(used).values()):.0%} of any "
        f"resource. Constrained to {clock_mhz:g} MHz; the timing model gives "
        f"{estimated.cautious_mhz:.0f} to {estimated.fmax_mhz:.0f} on a Kintex-7 -2."
    )

"""What `generate` and `build` share: the flags that say what to export, and their meaning."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qfpga.cli.sizes import CORE, Function, core_config, flag, given_sizes, size_options
from qfpga.spec.config import CoreConfig
from qfpga.spec.errors import QfpgaError
from qfpga.spec.link import DEFAULT_BAUD

if TYPE_CHECKING:
    from qfpga.synth.board import BoardDesign

_FOLDER = click.Path(path_type=Path)
_RATE: dict[str, Any] = {"type": float, "metavar": "0..1"}
_OPTIONS = [
    click.argument("core", type=CORE, required=False),
    click.option("--out", type=_FOLDER, required=True, metavar="DIR", help="Where the files go."),
    click.option(
        "--from",
        "saved",
        type=_FOLDER,
        metavar="DIR",
        help="A saved agent: the core is sized for it, holds what it learned, and acts from reset.",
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
        "--set",
        "values",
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


@dataclass(frozen=True)
class Export:
    """A core, with all that is baked into it."""

    config: CoreConfig
    image: dict[str, Any]
    header: list[str]
    autostart: bool
    name: str | None

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Export":
        """From the values of `export_options`."""
        from qfpga.synth.ip.baking import baked_image

        core, saved = options["core"], options["saved"]
        if saved:
            config, image, header = _deployment(saved, core, given_sizes(options))
        elif core:
            config, image, header = core_config(core, options), {}, []
        else:
            raise click.UsageError(f"name a core ({' or '.join(CORE.choices)}), or give --from DIR")
        rates = {name: options[name] for name in ("alpha", "gamma", "epsilon")}
        image |= baked_image(config, rates, options["seed"], options["values"])
        autostart = bool(saved) if options["autostart"] is None else options["autostart"]
        return cls(config, image, header, autostart, options["name"])

    def files(self, **target: Any) -> dict[str, str]:
        """`target` is the part and the clock of `ip_files`."""
        from qfpga.synth.ip import ip_files

        baked: dict[str, Any] = {
            "image": self.image,
            "autostart": self.autostart,
            "header": self.header,
        }
        return ip_files(self.config, name=self.name, **baked, **target)

    def design(self, files: dict[str, str]) -> tuple[str, str]:
        """The Verilog among `files` that is to be synthesized, and its top module."""
        from qfpga.synth.export import default_name

        top = default_name(self.config) if self.name is None else self.name
        return files[f"{top}.v"], top

    def on_board(self, board: str, baud: int | None) -> "BoardDesign":
        from qfpga.hdl.boards.board_file import find_board
        from qfpga.synth.board import BoardDesign
        from qfpga.synth.ip import started_image

        image = started_image(self.config, self.image, autostart=self.autostart)
        return BoardDesign(self.config, find_board(board), image, self.autostart, self.name, baud)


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

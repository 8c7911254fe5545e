"""One export: a core, all that is baked into it, and the controller round it if there is one."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from qfpga.spec.config import CoreConfig
from qfpga.spec.controller.config import ControllerConfig
from qfpga.spec.controller.ports import Ports
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Source
from qfpga.spec.units import Binned, Units
from qfpga.synth.export import default_name
from qfpga.synth.ip import ip_files, started_image, target_of
from qfpga.synth.ip.baking import baked_image
from qfpga.synth.ip.controller import clock_ports, controller_files, controller_verilog

if TYPE_CHECKING:
    from qfpga.synth.board import BoardDesign

_USUAL_COVER = 0.6  # just over what a port gives if it should have been signed


@dataclass(frozen=True, kw_only=True)
class Export:
    """
    Attributes:
        header: Lines for the top of the Verilog, and for the manual page.
        notes: What was chosen or changed for the user. They are shown, and follow the header.
    """

    config: CoreConfig
    image: dict[str, Any] = field(default_factory=dict)
    units: Units | None = None
    ports: Ports | None = None
    header: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    autostart: bool = False
    name: str | None = None

    def baked(
        self,
        *,
        name: str | None = None,
        seed: int | None = None,
        values: Iterable[str] = (),
        autostart: bool | None = None,
        **rates: float | None,
    ) -> Self:
        """With the user's own settings on top; see `baked_image`."""
        image = self.image | baked_image(self.config, rates, seed, values)
        autostart = self.autostart if autostart is None else autostart
        notes = self.notes
        if self.controller:
            if not autostart or image.get("source", Source.LIVE) != Source.LIVE:
                raise QfpgaError(
                    "a controller takes live samples from reset on: drop --no-autostart or source"
                )
            notes += tuple(_unreached(self.controller))
        image = started_image(self.config, image, autostart=autostart)
        return dataclasses.replace(self, name=name, image=image, autostart=autostart, notes=notes)

    @cached_property
    def controller(self) -> ControllerConfig | None:
        if self.ports is None or self.units is None:
            return None
        return ControllerConfig.of(self.config, self.ports, self.units)

    @property
    def top(self) -> str:
        """The module that a design instantiates."""
        core = default_name(self.config) if self.name is None else self.name
        return f"{core}_controller" if self.controller else core

    def files(self, **target: Any) -> dict[str, str]:
        """`target` is the `part` and the `clock_mhz` that Vivado's scripts aim at."""
        target, header = target_of(**target), [*self.header, *self.notes]
        files = ip_files(
            self.config,
            image=self.image,
            autostart=self.autostart,
            header=header,
            name=self.name,
            units=self.units,
            controller=self.controller,
            **target,
        )
        if self.controller:
            files |= controller_files(self.controller, self.image, self.top, header, **target)
        return files

    def design(self, files: dict[str, str]) -> tuple[str, str]:
        """The Verilog among `files` that is to be synthesized, and its top module."""
        return files[f"{self.top}.v"], self.top

    def on_board(self, board: str, baud: int | None) -> "BoardDesign":
        from qfpga.hdl.boards.board_file import find_board
        from qfpga.hdl.boards.pins import Controller
        from qfpga.synth.board import BoardDesign

        found, on_pins = find_board(board), None
        if config := self.controller:
            if config.ports.bus:
                raise QfpgaError("a controller on a board's pins has no bus; drop that option")
            on_pins = Controller(
                self.top,
                {f"{self.top}.v": controller_verilog(config, self.image, self.top)},
                inputs={port.name: port.bits for port in config.sample} | {"learn": 1},
                outputs={port.name: port.bits for port in config.answer},
                clocks=clock_ports(config),
            )
        return BoardDesign(self.config, found, self.image, self.autostart, self.name, baud, on_pins)


def _unreached(config: ControllerConfig) -> Iterable[str]:
    """Notes on ports that can give the agent only a part of what it knows."""
    for conversion, part in zip(config.placings, config.units.counted, strict=True):
        if conversion.reached < part.size:
            kind = "bins" if isinstance(part, Binned) else "values"
            name = conversion.port.name
            yield f"{name} can reach only {conversion.reached:,} of its {part.size:,} {kind}."
    for line, scaled in zip(config.scalings, config.units.scaled, strict=True):
        least, most = line.port.reach
        low, high = scaled.centre - scaled.scale, scaled.centre + scaled.scale
        if min(most, high) - max(least, low) < _USUAL_COVER * (high - low):
            yield (
                f"{line.port.name} gives only {least:g} to {most:g}, where the agent expects "
                f"{low:.3g} to {high:.3g}; check its scale, offset and sign."
            )
    if max(map(abs, config.ports.reward.reach)) * 2.0**config.units.fraction_bits < 1:
        yield "Every reward rounds to nothing in the agent's words; check its scale."

"""The files that make a core drop-in IP, all from its configuration and its register map."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qfpga.spec.config import CoreConfig
from qfpga.spec.controller.config import ControllerConfig
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.parts import DEFAULT_PART, Part, find_7_series
from qfpga.spec.regmap import Image, Source
from qfpga.spec.units import Units
from qfpga.synth.comments import comment
from qfpga.synth.export import core_verilog, default_name
from qfpga.synth.ip.baking import behaviour
from qfpga.synth.ip.folder import check_files, write_files
from qfpga.synth.ip.meaning import ports_meaning, words_meaning
from qfpga.synth.ip.render import TOOL_FILES, render
from qfpga.synth.ip.vectors import bench_vectors

__all__ = [
    "CLOCK_MHZ",
    "check_files",
    "generate",
    "ip_files",
    "judged_part",
    "started_image",
    "target_of",
    "write_files",
]

CLOCK_MHZ = 300.0
"""The clock that is constrained by default on a Kintex-7 -2. A slower part gets its share."""
_FASTEST_MHZ = 710  # a global clock buffer's limit on a Kintex-7 -2 (DS182)
_NEWER_PART = re.compile(r"x[caq]([akvzs]u|k2|u\d|v[cehmp])[a-z0-9-]+", re.IGNORECASE)
"""UltraScale and Versal parts, which Vivado's scripts can aim at although we cannot judge them."""

_TEMPLATES = {
    "{}.h": "header.h",
    "{}.rdl": "registers.rdl",
    "{}.md": "page.md",
    "sim/{}_tb.v": "bench.v",
    **TOOL_FILES,
}


def judged_part(name: str) -> Part | None:
    """The part, or None for one that is too new for us. Anything else is refused."""
    return None if _NEWER_PART.fullmatch(name) else find_7_series(name)


def started_image(config: CoreConfig, image: Image, *, autostart: bool) -> dict[str, Any]:
    """`image`, checked. A core that starts by itself takes live beats, unless it says otherwise."""
    regmap = register_map(config)
    checked = regmap.checked(image)
    if autostart and Source.LIVE in regmap.sources:
        checked.setdefault("source", int(Source.LIVE))
    if autostart and checked.get("source", regmap.sources[0]) == Source.CHIP:
        raise QfpgaError("a core that starts by itself learns from its streams, not on chip")
    return checked


def target_of(clock_mhz: float | None = None, part: str = DEFAULT_PART) -> dict[str, Any]:
    """The clock and the part that Vivado's scripts aim at, checked."""
    speed = 1.0
    if known := judged_part(part):
        part, speed = known.name, known.speed
    clock_mhz = speed * CLOCK_MHZ if clock_mhz is None else clock_mhz
    if not 1 <= clock_mhz <= _FASTEST_MHZ:
        raise QfpgaError(f"the clock must be from 1 to {_FASTEST_MHZ} MHz, not {clock_mhz:g}")
    return {"clock_mhz": clock_mhz, "part": part}


def ip_files(
    config: CoreConfig,
    *,
    image: Image | None = None,
    autostart: bool = False,
    header: Sequence[str] = (),
    name: str | None = None,
    units: Units | None = None,
    controller: ControllerConfig | None = None,
    **target: Any,
) -> dict[str, str]:
    """The text of each file of a core, by relative path.

    `image` gives reset values and initial memory; `header` is any text for the top of the Verilog;
    `units` and `controller` are described beside the registers; `target` is for `target_of`.
    """
    name = default_name(config) if name is None else name
    image = started_image(config, image or {}, autostart=autostart)
    target = target_of(**target)
    verilog = core_verilog(config, image, autostart=autostart, name=name)
    lines = [*header, *words_meaning(config, units), behaviour(config, image)]
    values: dict[str, Any] = {
        "name": name,
        "config": config,
        "image": image,
        "autostart": autostart,
        "units": units,
        "lines": "\n".join(lines).splitlines(),
        "ports": list(ports_meaning(controller)) if controller else [],
        "clocks": ("aclk",),
        "vectors": bench_vectors(config, image, autostart=autostart),
        **target,
    }
    files = {path.format(name): render(template, **values) for path, template in _TEMPLATES.items()}
    return {f"{name}.v": comment("\n".join(lines)) + verilog, **files}


def generate(
    config: CoreConfig, folder: Path, *, force: bool = False, **options: Any
) -> list[Path]:
    """Write `ip_files(config, **options)` into `folder`, and return their paths."""
    return write_files(folder, ip_files(config, **options), force=force)

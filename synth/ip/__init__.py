"""The files that make a core drop-in IP, all from its configuration and its register map."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qfpga.spec.config import CoreConfig
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Image, Source
from qfpga.synth.comments import comment
from qfpga.synth.export import core_verilog, default_name
from qfpga.synth.ip.baking import behaviour
from qfpga.synth.ip.folder import write_files
from qfpga.synth.ip.render import render
from qfpga.synth.ip.vectors import bench_vectors

__all__ = ["CLOCK_MHZ", "PART", "generate", "ip_files", "write_files"]

PART = "xc7k325tffg900-2"
CLOCK_MHZ = 300.0
_FASTEST_MHZ = 710  # a global clock buffer's limit in this speed grade (DS182)

_TEMPLATES = {
    "{}.h": "header.h",
    "{}.rdl": "registers.rdl",
    "{}.md": "registers.md",
    "{}.core": "fusesoc.core",
    "sim/{}_tb.v": "bench.v",
    "sim/{}.vlt": "waivers.vlt",
    "yosys/{}.ys": "synth.ys",
    "vivado/{}_ooc.xdc": "ooc.xdc",
    "vivado/{}_package.tcl": "package.tcl",
    "vivado/{}_implement.tcl": "implement.tcl",
}


def ip_files(
    config: CoreConfig,
    *,
    image: Image | None = None,
    autostart: bool = False,
    header: Sequence[str] = (),
    name: str | None = None,
    clock_mhz: float = CLOCK_MHZ,
    part: str = PART,
) -> dict[str, str]:
    """The text of each file, by relative path.

    `image` gives reset values and initial memory; `header` is any text for the top of the Verilog;
    `clock_mhz` and `part` are what Vivado's scripts aim at.
    """
    name = default_name(config) if name is None else name
    regmap = register_map(config)
    image = regmap.checked(image or {})
    if not 1 <= clock_mhz <= _FASTEST_MHZ:
        raise QfpgaError(f"the clock must be from 1 to {_FASTEST_MHZ} MHz, not {clock_mhz:g}")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9-]*", part):
        raise QfpgaError(f"{part!r} is not the name of a part, such as {PART}")
    if autostart and Source.LIVE in regmap.sources:
        image.setdefault("source", int(Source.LIVE))
    if autostart and image.get("source", regmap.sources[0]) == Source.CHIP:
        raise QfpgaError("a core that starts by itself learns from its streams, not on chip")

    verilog = core_verilog(config, image, autostart=autostart, name=name)
    values: dict[str, Any] = {
        "name": name,
        "config": config,
        "image": image,
        "autostart": autostart,
        "clock_mhz": clock_mhz,
        "part": part,
        "vectors": bench_vectors(config, image, autostart=autostart),
    }
    files = {path.format(name): render(template, **values) for path, template in _TEMPLATES.items()}
    return {f"{name}.v": comment("\n".join([*header, behaviour(config, image)])) + verilog, **files}


def generate(
    config: CoreConfig, folder: Path, *, force: bool = False, **options: Any
) -> list[Path]:
    """Write `ip_files(config, **options)` into `folder`, and return their paths."""
    return write_files(folder, ip_files(config, **options), force=force)

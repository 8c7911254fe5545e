"""A core's Verilog file: the one text that is simulated, synthesized and shipped."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np

import qfpga.golden
import qfpga.hdl
import qfpga.spec
from qfpga.spec.config import CoreConfig
from qfpga.spec.cores import register_map
from qfpga.spec.regmap import Image
from qfpga.synth.cache import cached
from qfpga.synth.comments import comment

# The cores have no delays, but simulators refuse a design in which only some files have a scale.
TIMESCALE = "`timescale 1ns / 1ps\n"

# UG994, "List of Supported X_ Attributes". The buses are inferred by name alone.
PORT_ATTRIBUTES = {
    "aclk": {
        "X_INTERFACE_INFO": "xilinx.com:signal:clock:1.0 aclk CLK",
        "X_INTERFACE_PARAMETER": "ASSOCIATED_BUSIF s_axi:s_axis:m_axis, ASSOCIATED_RESET aresetn",
    },
    "aresetn": {
        "X_INTERFACE_INFO": "xilinx.com:signal:reset:1.0 aresetn RST",
        "X_INTERFACE_PARAMETER": "POLARITY ACTIVE_LOW",
    },
    "irq": {
        "X_INTERFACE_INFO": "xilinx.com:signal:interrupt:1.0 irq INTERRUPT",
        "X_INTERFACE_PARAMETER": "SENSITIVITY LEVEL_HIGH",
    },
}


def default_name(config: CoreConfig) -> str:
    return f"qfpga_{config.kind}"


def describe(config: CoreConfig) -> str:
    names = [field.name for field in config.register_fields()]
    names += [name for name in config.interface_bits() if getattr(config, name)]
    return ", ".join(f"{name} {int(getattr(config, name))}" for name in names)


def core_verilog(
    config: CoreConfig,
    image: Image | None = None,
    *,
    autostart: bool = False,
    name: str | None = None,
) -> str:
    """The core for `config`, with `image` baked in. Nothing is elaborated on a cache hit."""
    top = default_name(config) if name is None else name
    baked = register_map(config).checked(image or {})

    def write() -> str:
        from qfpga.hdl.cores import build_core
        from qfpga.synth.verilog import check_name, to_verilog

        check_name(top)
        return to_verilog(build_core(config, baked, autostart), top, PORT_ATTRIBUTES)

    modules = cached_modules((config, autostart, top), baked, write)
    header = f"{top}: the {config.kind} core of qfpga {version('qfpga')}. Generated; do not edit."
    return f"{comment(header)}{comment(describe(config))}\n{TIMESCALE}\n{modules}"


def cached_modules(design: object, image: Image, write: Callable[[], str]) -> str:
    """The Verilog from `write`, which only `design`'s text, the image and our source decide."""

    def build(folder: Path) -> None:
        (folder / "core.v").write_text(write(), encoding="utf-8")

    key: list[str | bytes] = [repr(design), version("amaranth")]
    for item, value in sorted(image.items()):
        key += [item, value.tobytes() if isinstance(value, np.ndarray) else str(value)]
    here = Path(__file__)
    packages = *qfpga.spec.__path__, *qfpga.golden.__path__, *qfpga.hdl.__path__
    for package in *packages, str(here.with_name("verilog")):
        key += [source.read_bytes() for source in sorted(Path(package).rglob("*.py"))]
    key += [here.read_bytes(), here.with_name("comments.py").read_bytes()]
    return (cached("verilog", key, build) / "core.v").read_text(encoding="utf-8")

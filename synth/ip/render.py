"""Fills the templates beside this file from a core's register map."""

import json
from collections.abc import Iterator
from enum import IntFlag
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import jinja2
import numpy as np

from qfpga.spec import beats, regmap
from qfpga.spec.beat_registers import with_beat_registers
from qfpga.spec.config import CoreConfig
from qfpga.spec.cores import register_map, value_bits
from qfpga.spec.qhd.formats import INPUT_FRACTION_BITS
from qfpga.spec.regmap import Image
from qfpga.spec.units import strides
from qfpga.synth.export import describe
from qfpga.synth.yosys import OBEY_HINTS, SYNTH_XC7

TOOL_FILES = {
    "{}.core": "fusesoc.core",
    "sim/{}.vlt": "waivers.vlt",
    "yosys/{}.ys": "synth.ys",
    "vivado/{}_ooc.xdc": "ooc.xdc",
    "vivado/{}_package.tcl": "package.tcl",
    "vivado/{}_implement.tcl": "implement.tcl",
}
"""The templates that serve a core and a controller alike, by path."""


class StreamField(NamedTuple):
    name: str
    low: int  # in tdata
    bits: int  # of one element
    elements: int
    signed: bool


def stream_fields(layout: np.dtype[np.void]) -> Iterator[StreamField]:
    for name, (kind, offset, *_) in (layout.fields or {}).items():
        element = kind.base
        count = kind.itemsize // element.itemsize
        yield StreamField(name, 8 * offset, 8 * element.itemsize, count, element.kind == "i")


def _c_literal(value: str | float) -> str:
    """Octal escapes keep any text from ending the string, or from forming a trigraph."""
    if not isinstance(value, str):
        return repr(value)
    data = value.encode(errors="replace")
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data)
    return f'"{"".join(plain)}"'


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"fields": stream_fields, "quoted": json.dumps, "describe": describe}
    environment.filters |= {"c_literal": _c_literal, "strides": strides}
    environment.tests["flags"] = lambda values: bool(values) and issubclass(values, IntFlag)
    environment.globals |= {
        "version": version("qfpga"),
        "OBEY_HINTS": OBEY_HINTS,
        "SYNTH_XC7": SYNTH_XC7,
        "INPUT_FRACTION_BITS": INPUT_FRACTION_BITS,
        "value_bits": value_bits,
        "Access": regmap.Access,
        "BeatFlag": beats.BeatFlag,
        "AnswerFlag": beats.AnswerFlag,
    }
    return environment


def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


def render(file: str, *, config: CoreConfig, image: Image, **values: Any) -> str:
    registers = with_beat_registers(register_map(config), config)
    resets = {name: int(image.get(name, each.reset)) for name, each in registers.registers.items()}
    return template(file).render(config=config, image=image, map=registers, resets=resets, **values)

"""The files of a controller. Its Verilog holds a core of its own, and needs no other file."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from qfpga.golden.controller import ControllerModel
from qfpga.spec.controller.config import ControllerConfig
from qfpga.spec.regmap import Image
from qfpga.synth.comments import comment
from qfpga.synth.export import PORT_ATTRIBUTES, TIMESCALE, cached_modules, describe
from qfpga.synth.ip.baking import learning
from qfpga.synth.ip.controller_vectors import exchanges, packed, sample_count
from qfpga.synth.ip.meaning import ports_meaning
from qfpga.synth.ip.render import TOOL_FILES, render

_BUS_ATTRIBUTES = {
    "clk": {
        "X_INTERFACE_INFO": "xilinx.com:signal:clock:1.0 clk CLK",
        "X_INTERFACE_PARAMETER": "ASSOCIATED_BUSIF s_axi, ASSOCIATED_RESET rst_n",
    },
    "rst_n": PORT_ATTRIBUTES["aresetn"]
    | {"X_INTERFACE_INFO": "xilinx.com:signal:reset:1.0 rst_n RST"},
    "irq": PORT_ATTRIBUTES["irq"],
}


def clock_ports(config: ControllerConfig) -> tuple[str, ...]:
    return ("clk", "plant_clk") if config.ports.plant_clock else ("clk",)


def controller_verilog(config: ControllerConfig, image: Image, name: str) -> str:
    attributes = _BUS_ATTRIBUTES if config.ports.bus else {}

    def write() -> str:
        from qfpga.hdl.controller.top import ControllerTop
        from qfpga.synth.verilog import to_verilog

        return to_verilog(ControllerTop(config, image), name, attributes)

    lines = [
        f"{name}: a controller on the {config.core.kind} core of qfpga {version('qfpga')}. "
        "Generated; do not edit.",
        describe(config.core),
        f"While learn is high, {learning(config.core, image)}",
        *(f"  {port}: {meaning}".replace("`", "") for port, _, _, meaning in ports_meaning(config)),
    ]
    header = comment("\n".join(lines))
    return f"{header}\n{TIMESCALE}\n{cached_modules((config, name, attributes), image, write)}"


def controller_files(
    config: ControllerConfig, image: Image, name: str, header: Sequence[str], **target: Any
) -> dict[str, str]:
    """`name` is the controller's module, and `target` the `part` and the `clock_mhz`."""
    verilog = comment("\n".join(header)) + controller_verilog(config, image, name)
    model, steps = ControllerModel(config, image), []
    for reset, learn, sample, answer in exchanges(model, sample_count(config)):
        steps += ["reset;"] * reset
        steps += [
            f"ask({learn:d}, {packed(config.sample, sample)}, {packed(config.answer, answer)});"
        ]
    values = {"name": name, "config": config.core, "image": image, "controller": config, **target}
    templates = TOOL_FILES | {"sim/{}_tb.v": "controller_bench.v"}
    return {f"{name}.v": verilog} | {
        path.format(name): render(file, **values, clocks=clock_ports(config), steps=steps)
        for path, file in templates.items()
    }

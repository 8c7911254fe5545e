"""A controller with a plain port for each sensor."""

from typing import Any

from amaranth import ClockDomain, Module, Mux, ResetSignal, Shape, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.common.synchroniser import synchronised
from qfpga.hdl.controller.crossing import PLANT
from qfpga.hdl.controller.streams import StreamController, bus_members
from qfpga.spec.controller.config import ControllerConfig
from qfpga.spec.regmap import Image


class ControllerTop(wiring.Component):
    """A learning controller.

    It takes a sample of its inputs at a rising edge at which `in_valid` and `in_ready` are high.
    `out_valid` is then high for one clock, and from that clock on the outputs hold the answer.
    """

    clk: Signal
    plant_clk: Signal
    rst_n: Signal
    in_valid: Signal
    in_ready: Signal
    learn: Signal
    out_valid: Signal
    s_axi: Any
    irq: Signal

    def __init__(self, config: ControllerConfig, image: Image) -> None:
        self._config, self._image = config, image
        super().__init__(
            {
                "clk": In(1),
                **({"plant_clk": In(1)} if config.ports.plant_clock else {}),
                "rst_n": In(1),
                "in_valid": In(1),
                "in_ready": Out(1),
                **{port.name: In(Shape(port.bits, port.signed)) for port in config.sample},
                "learn": In(1),
                "out_valid": Out(1),
                **{port.name: Out(Shape(port.bits, port.signed)) for port in config.answer},
                **bus_members(config),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, plant = self._config, self._clocks(m)
        m.submodules.loop = loop = StreamController(config, self._image)
        m.d.comb += [loop.i.payload[p.name].eq(getattr(self, p.name)) for p in config.sample]
        m.d.comb += [
            loop.i.valid.eq(self.in_valid),
            self.in_ready.eq(loop.i.ready),
            loop.learn.eq(self.learn),
            self.out_valid.eq(loop.o.valid),
            loop.o.ready.eq(1),
        ]
        safe = {n: shown[self._image.get("safe_action", 0)] for n, shown in config.actions.items()}
        for name in (port.name for port in config.answer):
            port = getattr(self, name)
            last = Signal(port.shape(), name=f"last_{name}", init=safe.get(name, 0))
            m.d[plant] += last.eq(port)
            m.d.comb += port.eq(Mux(loop.o.valid, loop.o.payload[name], last))
        if config.ports.bus:
            wiring.connect(m, wiring.flipped(self.s_axi), loop.s_axi)
            m.d.comb += self.irq.eq(loop.irq)
        return m

    def _clocks(self, m: Module) -> str:
        """Make the clock domains, and give the name of the plant's."""
        m.domains.sync = sync = ClockDomain()
        m.d.comb += sync.clk.eq(self.clk)
        if not self._config.ports.plant_clock:
            m.d.comb += ResetSignal().eq(~self.rst_n)
            return "sync"

        m.domains += (plant := ClockDomain(PLANT))
        # A reset lasts until the plant's side has had it, however slow that side's clock is.
        released, resetting = Signal(reset_less=True), Signal(init=1, reset_less=True)
        plant_runs = synchronised(m, released, "released", PLANT)
        plant_ran = synchronised(m, plant_runs, "plant_runs")
        m.d.sync += [
            released.eq(self.rst_n & (released | ~plant_ran)),
            resetting.eq(~self.rst_n | ~released | ~plant_ran),
        ]
        m.d.comb += [
            plant.clk.eq(self.plant_clk),
            ResetSignal(PLANT).eq(~plant_runs),
            ResetSignal().eq(resetting),
        ]
        return PLANT

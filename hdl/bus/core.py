"""A whole core: one or more agents behind AXI4-Lite and a pair of streams."""

from collections.abc import Callable
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.axi_lite import AxiLite
from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.bus.beat_registers import BeatRegisters
from qfpga.hdl.bus.control import RunControl
from qfpga.hdl.bus.decoder import Decoder
from qfpga.hdl.bus.router import Router
from qfpga.hdl.bus.signatures import axi_lite, axi_stream
from qfpga.spec.config import CoreConfig
from qfpga.spec.cores import register_map
from qfpga.spec.regmap import Image


def _stream_members(config: CoreConfig) -> dict[str, wiring.Member]:
    return {
        "s_axis": In(axi_stream(config.beat.itemsize)),
        "m_axis": Out(axi_stream(config.answer.itemsize)),
    }


class Agent(wiring.Component):
    """All of one learner but its side of the bus.

    A subclass's `elaborate` adds `control` as a submodule, builds each of its registers with
    `bank.register`, serves each window, and feeds the counters other than `cycles`.

    Attributes
    ----------
    lane:
        Its place in the core. The streams are connected only in lane 0.
    """

    s_axis: Any
    m_axis: Any

    def __init__(self, config: Any, bank: RegisterBank, control: RunControl, lane: int) -> None:
        self.config, self.bank, self.control, self.lane = config, bank, control, lane
        super().__init__(_stream_members(config))


class Core(wiring.Component):
    """What is exported.

    Parameters
    ----------
    image:
        Reset values of registers, and the tables' contents at configuration, for every lane.
    autostart:
        Start at reset, with no command from the bus.
    """

    s_axi: Any
    s_axis: Any
    m_axis: Any
    irq: Signal

    def __init__(
        self,
        config: CoreConfig,
        agent: Callable[[Any, RegisterBank, RunControl, int], Agent],
        image: Image | None = None,
        *,
        autostart: bool = False,
    ) -> None:
        self.config, self.regmap = config, register_map(config)
        self._agent, self._autostart = agent, autostart
        self._image = self.regmap.checked(image or {})
        bus = In(axi_lite(self.regmap.address_width))
        super().__init__({"s_axi": bus, **_stream_members(config), "irq": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.axi = axi = AxiLite(self.regmap.address_width)
        wiring.connect(m, wiring.flipped(self.s_axi), axi.axi)
        port, s_axis, m_axis = axi.port, wiring.flipped(self.s_axis), wiring.flipped(self.m_axis)
        if self.config.beat_registers:
            registers = BeatRegisters(self.config, self.regmap.address_width)
            port, s_axis, m_axis = registers.insert(m, port, s_axis, m_axis)
        ports = [port]
        if self.config.agents > 1:
            m.submodules.router = router = Router(self.regmap, self.config.agents)
            wiring.connect(m, port, router.port)
            ports = router.lanes

        done = []
        for lane, port in enumerate(ports):
            bank = RegisterBank(self.regmap, self._image)
            control = RunControl(bank, autostart=self._autostart)
            m.submodules[f"agent{lane}"] = agent = self._agent(self.config, bank, control, lane)
            m.submodules[f"decoder{lane}"] = decoder = Decoder(bank)
            wiring.connect(m, port, decoder.port)
            if lane == 0:
                wiring.connect(m, s_axis, agent.s_axis)
                wiring.connect(m, agent.m_axis, m_axis)
            done.append(control.done)
        m.d.sync += self.irq.eq(Cat(done).any())
        return m

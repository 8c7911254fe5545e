"""The learn pin."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.signatures import axi_lite
from qfpga.spec.regmap import RegisterMap

_READ_CHANNELS = "ar", "r"


class LearnSwitch(wiring.Component):
    """Writes the core's `learn` register whenever `wanted` changes.

    It goes through the bus, which first lets the core finish its updates, so the change falls
    exactly between two samples. The user's own writes, if there is a bus, take turns with it.
    """

    wanted: Signal
    settled: Signal
    core: Any
    user: Any

    def __init__(self, regmap: RegisterMap, *, learning: bool, bus: bool) -> None:
        self._offset, self._learning, self._bus = regmap.offsets["learn"], learning, bus
        axi = axi_lite(regmap.address_width)
        user = {"user": In(axi)} if bus else {}
        super().__init__({"wanted": In(1), "settled": Out(1), "core": Out(axi), **user})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        core = self.core
        learning = Signal(init=self._learning)
        switching, serving = Signal(), Signal()
        differs = self.wanted != learning
        idle, finished = ~switching & ~serving, core.bvalid & core.bready
        switch = idle & differs
        serve = idle & ~differs & self.user.awvalid & self.user.wvalid if self._bus else 0
        with m.If(switch):
            m.d.sync += learning.eq(self.wanted)
        m.d.sync += [
            switching.eq(switch | switching & ~finished),
            core.awvalid.eq(switch | serve | core.awvalid & ~core.awready),
            core.wvalid.eq(switch | serve | core.wvalid & ~core.wready),
        ]
        m.d.comb += self.settled.eq(~differs & ~switching)

        write: dict[str, Any] = {"awaddr": self._offset, "wdata": learning}
        write |= {"wstrb": 0b1111, "bready": 1}
        if self._bus:
            user = self.user
            write = {name: Mux(serving, getattr(user, name), own) for name, own in write.items()}
            m.d.sync += serving.eq(serve | serving & ~finished)
            for name in "awready", "wready", "bvalid":
                m.d.comb += getattr(user, name).eq(getattr(core, name) & serving)
            m.d.comb += user.bresp.eq(core.bresp)
            for name, member in core.signature.members.items():
                if name.startswith(_READ_CHANNELS):
                    sink, source = (core, user) if member.flow == Out else (user, core)
                    m.d.comb += getattr(sink, name).eq(getattr(source, name))
        m.d.comb += [getattr(core, name).eq(value) for name, value in write.items()]
        return m

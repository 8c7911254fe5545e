"""Several agents behind one word port."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.decoder import SELECT_LATENCY, select_word
from qfpga.hdl.bus.signatures import word_port
from qfpga.hdl.common.shallow import bits_of
from qfpga.hdl.common.staged import Staged, registered
from qfpga.spec.regmap import WORD_BYTES, RegisterMap


class Router(wiring.Component):
    """Holds the `lane` register, and passes every other access to the agent that it names.

    Writing a lane that does not exist is an error, and changes nothing.
    """

    port: Any
    lanes: Any

    def __init__(self, regmap: RegisterMap, lanes: int) -> None:
        self._regmap = regmap
        signature = word_port(regmap.address_width)
        super().__init__({"port": In(signature), "lanes": Out(signature).array(lanes)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        port, lane = self.port, Signal(self._regmap["lane"].width)
        started = Staged(m, port.start, 0, "started", clear=0)[1]
        ours = registered(m, port.address == self._regmap.offsets["lane"] // WORD_BYTES, "ours")
        absent = registered(m, port.wdata[: len(lane)] >= len(self.lanes), "absent")
        selected = registered(m, Cat(lane == n for n in range(len(self.lanes))), "selected")

        replies = []
        for select, agent in zip(bits_of(selected), self.lanes, strict=True):
            m.d.sync += agent.start.eq(started & ~ours & select)
            for member in "address", "write", "wdata", "strobes":
                m.d.comb += getattr(agent, member).eq(getattr(port, member))
            replies.append((select, Cat(agent.error, agent.rdata)))
        any_done = Cat(agent.done for agent in self.lanes).any()
        done = Staged(m, any_done, 0, "done", clear=0)
        reply = select_word(m, replies, done[1] | done[SELECT_LATENCY])

        refused = port.strobes[0] & absent
        with m.If(started & ours & port.strobes[0] & ~absent):
            m.d.sync += lane.eq(port.wdata)
        m.d.sync += port.done.eq(done[1 + SELECT_LATENCY] | (started & ours))
        reply = registered(m, Mux(ours, Cat(refused, lane), reply), "reply")
        m.d.comb += Cat(port.error, port.rdata).eq(reply)
        return m

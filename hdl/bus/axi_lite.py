"""The AXI4-Lite subordinate."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.signatures import OKAY, SLVERR, axi_lite, word_port
from qfpga.hdl.common.staged import registered


class AxiLite(wiring.Component):
    """Turns AXI4-Lite into a word port. Every output is a register.

    It serves one transfer at a time. Reads and writes take turns if both are waiting, so neither
    can starve the other, and it takes a write once both its address and its data are on offer.
    """

    axi: Any
    port: Any

    def __init__(self, address_width: int) -> None:
        super().__init__(
            {"axi": In(axi_lite(address_width)), "port": Out(word_port(address_width))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        axi, port = self.axi, self.port
        read_turn = Signal(init=1)
        write_turn = Signal()
        offered = axi.awvalid & axi.wvalid
        take_write = write_turn & offered
        yields = read_turn & ~axi.arvalid & offered  # so that an idle bus toggles nothing
        take_read = read_turn & axi.arvalid
        m.d.sync += [
            read_turn.eq(
                ((write_turn | (read_turn & ~axi.arvalid)) & ~offered) | (axi.bvalid & axi.bready)
            ),
            write_turn.eq(yields | (axi.rvalid & axi.rready)),
            axi.awready.eq(take_write),
            axi.arready.eq(take_read),
            port.start.eq(axi.awready | axi.arready),
            axi.bvalid.eq((port.done & port.write) | (axi.bvalid & ~axi.bready)),
            axi.rvalid.eq((port.done & ~port.write) | (axi.rvalid & ~axi.rready)),
        ]
        request = {
            "address": Mux(write_turn, axi.awaddr, axi.araddr)[2:],
            "write": write_turn,
            "wdata": axi.wdata,
            "strobes": Mux(write_turn, axi.wstrb, 0),
        }
        with m.If(read_turn | write_turn):
            held = {name: registered(m, value, name) for name, value in request.items()}
        with m.If(port.done):
            response = registered(m, Mux(port.error, SLVERR, OKAY), "response")
            rdata = registered(m, Mux(port.error, 0, port.rdata), "read_word")
        m.d.comb += [getattr(port, name).eq(value) for name, value in held.items()]
        m.d.comb += [axi.wready.eq(axi.awready), axi.rdata.eq(rdata)]
        m.d.comb += [axi.bresp.eq(response), axi.rresp.eq(response)]
        return m

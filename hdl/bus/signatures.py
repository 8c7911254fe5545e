"""The buses: AXI4-Lite and AXI4-Stream outside, and a simpler port within."""

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.spec.regmap import WORD_BITS, WORD_BYTES

OKAY, SLVERR = 0b00, 0b10


def axi_lite(address_width: int) -> wiring.Signature:
    """AXI4-Lite, as its manager sees it."""
    return wiring.Signature(
        {
            "awaddr": Out(address_width),
            "awprot": Out(3),
            "awvalid": Out(1),
            "awready": In(1),
            "wdata": Out(WORD_BITS),
            "wstrb": Out(WORD_BYTES),
            "wvalid": Out(1),
            "wready": In(1),
            "bresp": In(2),
            "bvalid": In(1),
            "bready": Out(1),
            "araddr": Out(address_width),
            "arprot": Out(3),
            "arvalid": Out(1),
            "arready": In(1),
            "rdata": In(WORD_BITS),
            "rresp": In(2),
            "rvalid": In(1),
            "rready": Out(1),
        }
    )


def axi_stream(data_bytes: int) -> wiring.Signature:
    """AXI4-Stream, as its transmitter sees it."""
    return wiring.Signature(
        {"tdata": Out(8 * data_bytes), "tvalid": Out(1), "tready": In(1), "tlast": Out(1)}
    )


def word_port(address_width: int) -> wiring.Signature:
    """One access at a time, as its initiator sees it.

    `start` is high for a clock, and the request is held until `done` is. `address` counts words,
    `strobes` are 0 for a read, and `error` and `rdata` are valid with `done`.
    """
    return wiring.Signature(
        {
            "start": Out(1),
            "address": Out(address_width - 2),
            "write": Out(1),
            "wdata": Out(WORD_BITS),
            "strobes": Out(WORD_BYTES),
            "done": In(1),
            "error": In(1),
            "rdata": In(WORD_BITS),
        }
    )

"""The bridge's side of a core's ports: one bus access or one beat at a time."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.signatures import axi_lite, axi_stream
from qfpga.spec.link import Identity
from qfpga.spec.regmap import WORD_BITS


def core_signature(identity: Identity) -> wiring.Signature:
    """The ports of a core that the bridge joins, from the bridge's side."""
    return wiring.Signature(
        {
            "s_axi": Out(axi_lite(identity.address_bits)),
            "s_axis": Out(axi_stream(identity.beat_bytes)),
            "m_axis": In(axi_stream(identity.answer_bytes)),
        }
    )


def access_signature(identity: Identity) -> wiring.Signature:
    """One operation on a core, from the side that asks for it.

    `read`, `write`, `send` and `ask` are pulses that start it, and `abandon` is one that gives up.
    The operands stay put while `busy` is high. `word_in` and `answer` hold a result for the one
    clock in which `got_word` or `got_answer` is high. `failed` is a pulse for a bus error.
    """
    return wiring.Signature(
        {
            **{name: Out(1) for name in ("read", "write", "send", "ask", "abandon", "last")},
            "offset": Out(identity.address_bits),
            "word_out": Out(WORD_BITS),
            "beat": Out(8 * identity.beat_bytes),
            **{name: In(1) for name in ("busy", "failed", "got_word", "got_answer")},
            "word_in": In(WORD_BITS),
            "answer": In(8 * identity.answer_bytes),
        }
    )


class Master(wiring.Component):
    """Carries out each `access` on the bus and the streams of `core`.

    Every ready is a flip-flop that rises a clock after its valid, so that the bridge adds nothing
    to the core's paths. Answers that nobody asked for are taken and dropped.
    """

    access: Any
    core: Any

    def __init__(self, identity: Identity) -> None:
        super().__init__(
            {"access": In(access_signature(identity)), "core": Out(core_signature(identity))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        access, bus = self.access, self.core.s_axi
        beats, answers = self.core.s_axis, self.core.m_axis

        m.d.comb += [
            bus.awaddr.eq(access.offset),
            bus.araddr.eq(access.offset),
            bus.wdata.eq(access.word_out),
            bus.wstrb.eq(-1),
            beats.tdata.eq(access.beat),
            beats.tlast.eq(access.last),
            access.word_in.eq(bus.rdata),
            access.got_word.eq(bus.rready),
            access.answer.eq(answers.tdata),
        ]

        for start, valid, ready in [
            (access.write, bus.awvalid, bus.awready),
            (access.write, bus.wvalid, bus.wready),
            (access.read, bus.arvalid, bus.arready),
            (access.send | access.ask, beats.tvalid, beats.tready),
        ]:
            m.d.sync += valid.eq(start | valid & ~ready & ~access.abandon)
        for valid, ready in [
            (bus.bvalid, bus.bready),
            (bus.rvalid, bus.rready),
            (answers.tvalid, answers.tready),
        ]:
            m.d.sync += ready.eq(valid & ~ready)

        response_due = Signal()
        answer_due = Signal()
        responded = bus.bready | bus.rready | access.abandon
        m.d.sync += [
            response_due.eq(access.read | access.write | response_due & ~responded),
            answer_due.eq(access.ask | answer_due & ~access.got_answer & ~access.abandon),
            access.got_answer.eq(answer_due & answers.tvalid & ~answers.tready),
            access.busy.eq(Cat(response_due, answer_due, beats.tvalid).any()),
        ]
        # Both of AXI's error responses have the top bit set.
        m.d.sync += access.failed.eq(bus.bready & bus.bresp[1] | bus.rready & bus.rresp[1])
        return m

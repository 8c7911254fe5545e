"""Beats in and answers out."""

from typing import Any

import numpy as np
from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.signatures import axi_stream
from qfpga.hdl.common.ring import Ring, ring_memory
from qfpga.hdl.common.staged import registered
from qfpga.spec.beats import ANSWER, AnswerFlag


def beat_field(tdata: Value, layout: np.dtype[np.void], name: str) -> Value:
    """A field of `tdata`, where the configuration's record layout puts it."""
    assert layout.fields is not None
    kind, offset = layout.fields[name][:2]
    field = tdata[8 * offset : 8 * (offset + kind.itemsize)]
    return field.as_signed() if kind.kind == "i" else field


def has_flag(flags: Value, flag: int) -> Value:
    return flags[flag.bit_length() - 1]


class AnswerQueue(wiring.Component):
    """Holds answers until `m_axis` takes them, so that no pipeline has to stall.

    Members
    -------
    valid, action, bad, last:
        An answer. It is offered on `m_axis` `latency` clocks later.
    room:
        Another beat may be taken, even with `in_flight` answers still to come.
    """

    valid: Signal
    action: Signal
    bad: Signal
    last: Signal
    room: Signal
    m_axis: Any

    latency = Ring.latency + 1

    def __init__(self, *, actions: int, in_flight: int) -> None:
        # Half the depth is for answers to come; a quarter is slack for `room` being registered.
        self._slot_bits = max((2 * in_flight - 1).bit_length(), 5)
        super().__init__(
            {
                "valid": In(1),
                "action": In(range(actions)),
                "bad": In(1),
                "last": In(1),
                "room": Out(1),
                "m_axis": Out(axi_stream(ANSWER.itemsize)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        out, answer = self.m_axis, Cat(self.action, self.bad, self.last)
        m.submodules.ring = ring = Ring(slot_bits=self._slot_bits)
        port = ring_memory(m, "ram", answer, push=self.valid, slot=ring.tail[:-1])
        action = beat_field(out.tdata, ANSWER, "action")[: len(self.action)]
        bad = has_flag(beat_field(out.tdata, ANSWER, "flags"), AnswerFlag.BAD)
        m.d.comb += [
            ring.push.eq(self.valid),
            ring.ready.eq(out.tready | ~out.tvalid),
            port.addr.eq(ring.cursor),
            port.en.eq(ring.ready),
            Cat(action, bad, out.tlast).eq(port.data),
        ]
        held = registered(m, (ring.tail - ring.cursor)[: len(ring.tail)], "held")
        m.d.sync += [
            out.tvalid.eq(ring.queued | ~ring.ready),
            self.room.eq(~held[self._slot_bits - 2 :].any()),
        ]
        return m

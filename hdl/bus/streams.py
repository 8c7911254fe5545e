"""Beats in and answers out."""

from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.signatures import axi_stream
from qfpga.hdl.bus.table import lut_memory
from qfpga.hdl.common.shallow import counted_down, counted_up, next_slot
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

    Parameters
    ----------
    slots:
        A power of two. By default half are for answers still to come, and a quarter are slack for
        `room` being acted on late.

    Members
    -------
    valid, action, value, bad, recorded, last:
        An answer, from registers. If none is waiting, it is offered on `m_axis` in the same clock.
    room:
        Another beat may be taken, even with `in_flight` answers still to come.
    """

    valid: Signal
    action: Signal
    value: Signal
    bad: Signal
    recorded: Signal
    last: Signal
    room: Signal
    m_axis: Any

    latency = 0

    def __init__(
        self,
        *,
        actions: int,
        in_flight: int,
        layout: np.dtype[np.void] = ANSWER,
        value_bits: int = 0,
        slots: int | None = None,
    ) -> None:
        self._layout = layout
        self._slot_bits = ((slots or max(2 * in_flight, 16)) - 1).bit_length()
        super().__init__(
            {
                "valid": In(1),
                "action": In(range(actions)),
                "value": In(signed(value_bits) if value_bits else 0),
                "bad": In(1),
                "recorded": In(1),
                "last": In(1),
                "room": Out(1),
                "m_axis": Out(axi_stream(layout.itemsize)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        out, valid, one = self.m_axis, self.valid, Const(1)
        given = {
            name: getattr(self, name) for name in ("action", "value", "bad", "recorded", "last")
        }
        layout = data.StructLayout({name: value.shape() for name, value in given.items()})
        head, tail = Signal(self._slot_bits), Signal(self._slot_bits)
        held, waiting = Signal(self._slot_bits + 1), Signal()
        (oldest,) = lut_memory(m, "ram", Cat(given.values()), valid, tail, [head])
        answer = layout(Mux(waiting, oldest, Cat(given.values())))
        flags = beat_field(out.tdata, self._layout, "flags")
        m.d.comb += [
            out.tvalid.eq(waiting | valid),
            beat_field(out.tdata, self._layout, "action").eq(answer.action),
            has_flag(flags, AnswerFlag.BAD).eq(answer.bad),
            has_flag(flags, AnswerFlag.RECORDED).eq(answer.recorded),
            out.tlast.eq(answer.last),
        ]
        if len(self.value):
            m.d.comb += beat_field(out.tdata, self._layout, "value").eq(answer.value)

        leaves = out.tvalid & out.tready
        with m.If(valid):
            m.d.sync += tail.eq(next_slot(tail))
        with m.If(leaves):
            m.d.sync += head.eq(next_slot(head))
        with m.If(valid ^ leaves):
            m.d.sync += held.eq(Mux(valid, counted_up(held, one), counted_down(held, one)))
            m.d.sync += waiting.eq(valid | held[1:].any())
        m.d.sync += self.room.eq(~held[self._slot_bits - 2 :].any())
        return m

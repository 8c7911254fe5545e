"""Samples and answers between the plant's clock and the core's."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.common.staged import registered
from qfpga.hdl.common.synchroniser import synchronised

PLANT = "plant"
"""The name of the plant's clock domain."""


class Crossing(wiring.Component):
    """Carries one sample over, and its answer back, whatever the two clocks are.

    Each is held still in a register while a bit that toggles tells the other side of it.

    Members
    -------
    i, learn, o:
        On the plant's clock.
    sample, learning, answer:
        The same, on the core's.
    """

    i: Any
    learn: Signal
    o: Any
    sample: Any
    learning: Signal
    answer: Any

    def __init__(self, sample: Any, answer: Any) -> None:
        samples, answers = stream.Signature(sample), stream.Signature(answer)
        plant = {"i": In(samples), "learn": In(1), "o": Out(answers)}
        super().__init__(
            {**plant, "sample": Out(samples), "learning": Out(1), "answer": In(answers)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o, sample, answer = self.i, self.o, self.sample, self.answer
        request, reply, served, heard = Signal(), Signal(), Signal(), Signal()
        empty = Signal(init=1)
        take, given = i.valid & i.ready, o.valid & o.ready

        learn = Signal(reset_less=True)
        crossing_sample = Signal(i.payload.shape(), reset_less=True)
        with m.If(empty):
            m.d[PLANT] += [crossing_sample.eq(i.payload), learn.eq(self.learn)]
        m.d[PLANT] += [
            request.eq(request ^ take),
            empty.eq(given | empty & ~take),
            i.ready.eq(given | empty & ~take),
        ]

        # `valid` is a clock behind the request, so `learning` cannot arrive after it.
        asked = synchronised(m, request, "request")
        m.d.sync += [
            served.eq(asked),
            sample.valid.eq((asked != served) | sample.valid & ~sample.ready),
            reply.eq(reply ^ answer.valid),
        ]
        m.d.comb += [
            sample.payload.eq(crossing_sample),
            self.learning.eq(synchronised(m, learn, "learn")),
            answer.ready.eq(1),
        ]
        with m.If(answer.valid):
            crossing_answer = registered(m, answer.payload, "crossing_answer")

        replied = synchronised(m, reply, "reply", PLANT)
        m.d[PLANT] += [heard.eq(replied), o.valid.eq((replied != heard) | o.valid & ~o.ready)]
        with m.If(replied != heard):
            m.d[PLANT] += o.payload.eq(crossing_answer)
        return m

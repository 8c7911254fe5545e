"""When a turn may be taken."""

from amaranth import Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.common.shallow import counted_down, counted_up, kept
from qfpga.hdl.common.staged import registered


class Admission(wiring.Component):
    """Credits, which stand in for back-pressure: no stage of the pipeline ever stalls.

    Parameters
    ----------
    depth:
        The learner's queue. A slot is left for the bus, and a pair for a turn that was answered.

    Members
    -------
    last, paired:
        No more than `last + 1` turns may be under way, nor more than the queue holds, of single
        entries or of pairs. They may change only while the agent is not `active`.
    take, release:
        A turn begins; one gives its credit back.
    room:
        There is a credit for a `take` in the next clock.
    drained:
        All that was taken more than two clocks ago has been released.
    """

    last: Signal
    paired: Signal
    active: Signal
    take: Signal
    release: Signal
    room: Signal
    drained: Signal

    def __init__(self, *, last_bits: int, depth: int) -> None:
        self._depth = depth
        super().__init__(
            {
                "last": In(last_bits),
                "paired": In(1),
                "active": In(1),
                "take": In(1),
                "release": In(1),
                "room": Out(1),
                "drained": Out(1),
            }
        )

    @staticmethod
    def most(depth: int, *, paired: bool) -> int:
        """How many turns can be under way."""
        return depth // 2 - 2 if paired else depth - 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        credits = Signal(range(self._depth), reset_less=True)
        singles, pairs = (self.most(self._depth, paired=paired) for paired in (False, True))
        fits = registered(m, Mux(self.paired, self.last < pairs, self.last < singles), "fits")
        limit = Mux(fits, self.last + 1, Mux(self.paired, pairs, singles))[: len(credits)]
        limit = registered(m, limit, "limit")
        # `take` comes late in its clock, so the count hears of it a clock later, and `room` allows
        # for both.
        taken = Signal()
        with m.If(~self.active):
            m.d.sync += credits.eq(limit)
        with m.Elif(taken ^ self.release):
            one = Const(1)
            m.d.sync += credits.eq(Mux(taken, counted_down(credits, one), counted_up(credits, one)))
        m.d.sync += [taken.eq(self.take), self.drained.eq(credits == limit)]
        one_spare = kept(m, credits[1:].any() | (credits[0] & ~taken), "one_spare")
        two_spare = kept(m, credits[2:].any() | (credits[1] & (credits[0] | ~taken)), "two_spare")
        m.d.comb += self.room.eq(Mux(self.take, two_spare, one_spare))
        return m

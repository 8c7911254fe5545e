"""Issues queued entries in order, and lets none commit on a stale value."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.common.shallow import (
    bits_of,
    counted_down,
    counted_up,
    equal_pieces,
    gated,
    kept,
    next_slot,
    pieces,
)
from qfpga.hdl.common.staged import Staged, registered

QUEUE_DEPTH = 32
"""As deep as one LUT RAM."""

RETRY_CLOCKS = 2
"""The least delay of an entry that is sent back."""

_PRESSURE_BITS = 3
_ONE_LUT = 5
"""Yosys would rather cut a function of six inputs in two."""


class Sequencer(wiring.Component):
    """The control of the learner's pipeline, in which no stage ever stalls.

    An entry may have read a row that an update ahead of it has yet to write. That is known a clock
    after it issues. While writes are common, it goes back to the queue and waits for that update.
    While they are rare, it runs ahead; if the update does write, all that follows it is dropped and
    issued again. Either way the same values are committed in the same order.

    Parameters
    ----------
    commit_stage:
        The stage at which an entry writes. All that reaches it is good.
    window:
        The greatest distance, in clocks, at which an entry can miss a write.
    wait:
        The distance to which a waiting entry falls back; 0 leaves out the logic for waiting.
    pair_gap:
        The least distance between the two entries of a pair.

    Members
    -------
    push, tail:
        An entry joins the queue, in this slot. It can issue in the next clock.
    cursor, first, second:
        The slot of the entry at stage 0, and whether that is one of a pair.
    misses, row_misses:
        At stage 1. Bit `n`: the entry cannot see a write, to the summary or to the row that it
        read, by the one `n + 1` clocks ahead.
    may_run_ahead:
        If not, nothing is dropped after stage 1, so an answer is final at once.
    valid:
        For each stage, whether it holds an entry.
    flush, rewinds:
        All before `commit_stage` is dropped; those of stages 0 and 1 are, for either reason.
    wants_write, write:
        The entry before `commit_stage` is to write; and the one at `commit_stage` does.
    idle:
        Nothing was queued or in flight a clock ago.
    """

    push: Signal
    tail: Signal
    cursor: Signal
    first: Signal
    second: Signal
    misses: Signal
    row_misses: Signal
    may_run_ahead: Signal
    valid: Signal
    flush: Signal
    rewinds: Signal
    wants_write: Signal
    write: Signal
    idle: Signal

    def __init__(
        self, *, commit_stage: int, window: int, wait: int, pair_gap: int, depth: int
    ) -> None:
        self._commit, self._wait, self._pair_gap = commit_stage, wait, pair_gap
        super().__init__(
            {
                "push": In(1),
                "tail": Out(range(depth)),
                "cursor": Out(range(depth)),
                "first": In(1),
                "second": In(1),
                "misses": In(window),
                "row_misses": In(window),
                "may_run_ahead": In(1),
                "valid": Out(commit_stage + 1),
                "flush": Out(1),
                "rewinds": Out(1),
                "wants_write": In(1),
                "write": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        commit, valid, cursor = self._commit, self.valid, self.cursor
        flush, stale = self.flush, Signal()
        wary = Signal()  # the entry at stage 1 would rather wait than run ahead
        commits = kept(m, self.moves(commit - 1) & ~stale, "commits")
        m.d.sync += valid[1:].eq(Cat((self.moves(stage) for stage in range(commit - 1)), commits))
        first = Staged(m, self.first, 0, "first")[commit - 1]
        closed = Signal()
        m.d.sync += [self.write.eq(commits & self.wants_write), closed.eq(commits & ~first)]

        bold = valid[1] & ~wary
        if self._wait:
            careful = self._often_writes(m, closed) | ~self.may_run_ahead
            careful = Staged(m, careful, -1, "careful")
            m.d.sync += wary.eq(self.moves(0) & careful[0])
            # What can wait a clock has registers of its own, which keeps `rewinds` shallow.
            misses = (
                Staged(m, self.misses, 1, "misses")[2] | Staged(m, self.row_misses, 1, "rows")[2]
            )
            self._run_ahead(m, Staged(m, bold, 1, "bold", clear=flush)[2], misses, 2, stale, flush)
            near, paused = self._wait_for_writes(m, wary, misses)
            paused |= near & valid[1] & careful[1]
        else:
            self._run_ahead(m, bold, self.misses | self.row_misses, 1, stale, flush)
            paused = Const(0)
            m.d.comb += self.rewinds.eq(flush)

        # The first entry of a pair leaves nothing behind it, so the two are issued again together.
        oldest = Signal.like(cursor)
        newest = Signal.like(cursor, reset_less=True)
        second = Staged(m, self.second, 0, "second")[commit - 1]
        after = Mux(second, next_slot(next_slot(oldest)), next_slot(oldest))
        m.d.sync += oldest.eq(oldest ^ gated(oldest ^ after, commits & ~first))
        with m.If(self.push):
            m.d.sync += [self.tail.eq(next_slot(self.tail)), newest.eq(self.tail)]
        onward = cursor ^ gated(cursor ^ next_slot(cursor), valid[0])
        again = Mux(flush, oldest, registered(m, cursor, "slot")) if self._wait else oldest
        m.d.sync += cursor.eq(Mux(self.rewinds, again, onward))

        refilled, left_over = Signal(), Signal()
        queued = refilled | left_over
        emptied = valid[0] & equal_pieces(m, cursor, newest, "at_newest").all()
        refills, remains = self.push | self.rewinds, kept(m, queued & ~emptied, "remains")
        m.d.sync += [
            refilled.eq(refills),
            left_over.eq(remains),
            valid[0].eq((refills | remains) & ~kept(m, paused, "paused")),
            self.idle.eq(~(queued | flush | valid[1:].any())),
        ]
        return m

    def moves(self, stage: int) -> Value:
        """Whether an entry goes on from this stage. One before the commit may yet prove stale."""
        return self.valid[stage] & ~(self.rewinds if stage < 2 else self.flush)

    def _run_ahead(
        self, m: Module, bold: Value, misses: Value, at: int, stale: Signal, flush: Signal
    ) -> None:
        """Mark each update that the entry `at` this stage ran ahead of; flush if one writes."""
        marks = {at + 1 + n: bold & miss for n, miss in enumerate(bits_of(misses))}
        marked: Value = Const(0)
        for stage in range(at + 1, self._commit):
            marked = registered(m, marked | marks.get(stage, 0), f"marked_at{stage + 1}")
        wrote = Staged(m, self.write, self._commit, "wrote", clear=0)
        late = [mark & wrote[stage] for stage, mark in marks.items() if stage >= self._commit]
        m.d.comb += stale.eq(self.write & marked)
        m.d.sync += flush.eq(stale | Cat(late).any())

    def _wait_for_writes(self, m: Module, wary: Value, missed: Value) -> tuple[Value, Value]:
        """Drive `rewinds`. Returns whether that entry must pause, and whether an older one is."""
        longest = self._wait - RETRY_CLOCKS - 1  # a nearer miss needs more than a retry's delay
        # A miss that does not fit this LUT is retried too soon, and only sent back again.
        rows = max(_ONE_LUT - longest, 0) if longest > _ONE_LUT // 2 else longest
        near = kept(m, Cat(self.misses[:longest], self.row_misses[:rows]).any(), "near")
        far = Cat(self.misses[longest : self._wait - 1], self.row_misses[rows:])
        far = kept(m, Cat(piece.any() for piece in pieces(far, _ONE_LUT)), "far")
        m.d.comb += self.rewinds.eq(kept(m, self.flush | (wary & (near | far.any())), "rewinding"))

        was_wary = Staged(m, wary, 1, "wary", clear=0)[2]
        pause: Value = Const(0)
        for clock in reversed(range(max(longest, self._pair_gap) - 1)):
            held = Signal(name=f"paused{clock}")
            m.d.sync += held.eq(pause)
            pause = held | (was_wary & missed[: max(longest - 1 - clock, 0)].any())
            if clock < self._pair_gap - 1:
                pause |= self.valid[0] & self.first
        return near, kept(m, pause, "pausing")

    def _often_writes(self, m: Module, closed: Value) -> Value:
        """Whether about half or more of the recent updates wrote, where waiting is the faster."""
        pressure = Signal(_PRESSURE_BITS)
        up, down = self.write & ~pressure.all(), closed & ~self.write & pressure.any()
        m.d.sync += pressure.eq(counted_down(counted_up(pressure, up), down))
        return pressure[-1]

"""Start, stop, pause and the budget of a run."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.common.shallow import counted_down, equal_pieces, kept, pieces
from qfpga.hdl.common.staged import Staged, registered
from qfpga.spec.regmap import Command

WAKE_CLOCKS = 6
"""From the last bus write to the first beat: time for registers derived from settings."""

DRAINED_LAG = 3
"""`drained` may go on being high for this many clocks after a beat is taken."""

SETTLE_CLOCKS = 5
"""From `drained` to parked: time for the last writes and carries to land."""

_LAP_BITS = 3


class RunControl(wiring.Component):
    """Lets an agent take work while it is started, within its budget, and the bus is not waiting.

    Otherwise it lets what was taken drain, and parks the agent at that update boundary. It owns
    `command`, `status`, `budget` and the `cycles` counter.

    Members
    -------
    go:
        The agent may take a beat in this clock.
    take:
        It does, which uses one unit of the budget.
    drained:
        Nothing that it took is unfinished.
    active:
        It is taking work or draining. These clocks count as `cycles`.
    done:
        A budget ran out; the interrupt.
    """

    go: Signal
    take: Signal
    drained: Signal
    active: Signal
    done: Signal

    def __init__(self, bank: RegisterBank, *, autostart: bool = False) -> None:
        self._bank, self._autostart = bank, autostart
        super().__init__(
            {"go": Out(1), "take": In(1), "drained": In(1), "active": Out(1), "done": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bank = self._bank
        started = Signal(init=self._autostart)
        parked = Signal(init=1)
        running = Signal()
        draining = Signal()
        spent = Signal()

        wake = parked & started & ~bank.hold
        pause = running & (bank.hold | spent)
        finish = draining & self.drained
        woken = Staged(m, wake, 0, "waking", clear=0)[WAKE_CLOCKS]
        paused = Staged(m, pause, 0, "pausing", clear=0)[DRAINED_LAG]
        settled = Staged(m, finish, 0, "settling", clear=0)[SETTLE_CLOCKS]
        start, stop, acknowledge = map(
            bank.commanded, (Command.START, Command.STOP, Command.ACKNOWLEDGE)
        )
        expired = settled & spent
        rearm = Signal(init=1)
        # `take` comes late in its clock, so the count hears of it a clock later.
        taken = Staged(m, self.take, 0, "taken", clear=0)[1]
        last_beat = kept(m, self._last_beat(m, taken, rearm), "last_beat")
        spending = taken & registered(m, last_beat, "was_last")
        going = kept(m, self.go & ~bank.hold, "going")
        m.d.sync += [
            bank.resetting.eq(0),
            parked.eq(settled | (parked & ~wake)),
            running.eq(woken | (running & ~pause)),
            draining.eq(paused | (draining & ~finish)),
            self.active.eq(woken | (self.active & ~finish)),
            self.go.eq(woken | (going & ~(self.take & last_beat))),
            started.eq((started | start) & ~stop & ~expired),
            self.done.eq(expired | (self.done & ~start & ~acknowledge)),
            rearm.eq(bank.strobes["budget"].any() | expired),
            spent.eq(spending | (spent & ~rearm)),
        ]
        m.d.comb += [bank.parked.eq(parked), bank.status.eq(Cat(started, self.done))]
        bank.count(m, "cycles", self.active)
        return m

    def _last_beat(self, m: Module, taken: Value, rearm: Value) -> Value:
        """Whether the next beat is the last of the budget.

        Only the budget's lowest bits count down with the beats. Their laps are counted up and
        compared with the rest at leisure, which also takes a third of the LUTs of a wide loadable
        counter. Once the laps have wrapped, they never meet a budget of 0 again.
        """
        budget = self._bank.register(m, "budget")
        left = Signal(_LAP_BITS, reset_less=True)
        laps = Signal(len(budget) - _LAP_BITS + 1, reset_less=True)
        wrapped = Signal(reset_less=True)
        with m.If(registered(m, taken & ~left.any(), "lapped")):
            m.d.sync += laps.eq(laps + 1)
        m.d.sync += wrapped.eq(wrapped | laps[-1])
        m.d.sync += left.eq(counted_down(left, taken))
        with m.If(rearm):
            m.d.sync += [left.eq(budget), laps.eq(0), wrapped.eq(0)]
        same = equal_pieces(m, laps[:-1], budget[_LAP_BITS:], "lap_pieces")
        reached = registered(m, Cat(piece.all() for piece in pieces(same)), "reached")
        return registered(m, reached.all() & ~wrapped, "last_lap") & (left == Mux(taken, 2, 1))

"""The QHD agent: for each beat, choose an action, store the transition, and learn a batch."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring

from qfpga.hdl.bus.core import Agent
from qfpga.hdl.bus.rng import RandomSource
from qfpga.hdl.bus.schedule import Schedule
from qfpga.hdl.bus.streams import AnswerQueue
from qfpga.hdl.common.arithmetic import less
from qfpga.hdl.common.policy import Pick, explores, safe
from qfpga.hdl.common.staged import Staged, registered
from qfpga.hdl.qhd.intake import Intake
from qfpga.hdl.qhd.learner import Learner
from qfpga.hdl.qhd.replay import Replay
from qfpga.hdl.qhd.timing import DECODE_CLOCKS
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.registers import BATCH_BITS, DECAY_SHIFT, SAMPLE_BITS, Tick


class QHDAgent(Agent):
    """`golden.qhd.rule.feed` in hardware.

    It works on one beat at a time, and prepares each job while the learner runs the one before.
    """

    config: QHDConfig

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, bank = self.config, self.bank
        m.submodules.control = self.control
        m.submodules.intake = self._intake = intake = Intake(config, bank)
        m.submodules.replay = self._replay = replay = Replay(config, bank)
        m.submodules.learner = self._learner = learner = Learner(config, bank)
        m.submodules.random = self._random = random = RandomSource(bank)
        m.submodules.alpha = self._alpha = Schedule(bank, "alpha", shift=DECAY_SHIFT)
        m.submodules.epsilon = self._epsilon = Schedule(bank, "epsilon", shift=DECAY_SHIFT)
        m.submodules.pick = self._pick = Pick(actions=config.actions, masked=config.masks)
        m.submodules.answers = self._answers = AnswerQueue(actions=config.actions, in_flight=1)
        self._learn, self._batch = bank.register(m, "learn"), bank.register(m, "batch")
        self._idle = Signal(init=1, name="idle")
        self._target_period = bank.register(m, "target_period")

        m.d.comb += [
            replay.put.eq(intake.listing & intake.transition & self._learn),
            replay.element.eq(intake.element),
            replay.outcome.eq(intake.outcome),
            replay.fraction.eq(random.word),
            replay.newest.eq(registered(m, self._batch == 0, "no_replay")),
            replay.walker.eq(intake.walker),
            replay.open.eq(intake.open),
            intake.next_open.eq(Mux(intake.transition & self._learn, replay.joined, 0)),
        ]
        self._streams(m)
        self._describe_job(m)
        self._sequence(m)

        counted = Staged(m, intake.listed, 0, "counted", clear=0)[1]
        for name, amount in {
            "updates": learner.committed,
            "writes": learner.wrote,
            "saturations": learner.saturated,
            "bad_beats": counted & intake.bad,
            "episodes": counted & intake.transition & intake.ended,
            "total_return": Mux(counted & intake.transition, intake.outcome.reward, 0),
        }.items():
            bank.count(m, name, amount)
        return m

    def _streams(self, m: Module) -> None:
        intake, learner, answers, beats = self._intake, self._learner, self._answers, self.s_axis
        take = beats.tvalid & beats.tready
        m.d.comb += intake.offered.eq(beats.tvalid & self._idle)
        with m.If(intake.offered):
            last = registered(m, beats.tlast, "last_beat")
        # A live beat is taken only when its pass can start at once, so that its answer is never
        # late. If none is waiting, the time goes to writing the last updates.
        unhurried = intake.live & (~beats.tvalid | learner.blocked)
        flush = self._idle & (~self.control.go | unhurried)
        free = learner.due & ~learner.blocked & ~(flush & learner.owing)
        welcome = Signal()
        m.d.sync += [learner.flush.eq(flush), welcome.eq(answers.room & (free | ~intake.live))]
        m.d.comb += [
            learner.running.eq(self.control.go),
            beats.tready.eq(self._idle & self.control.go & welcome),
            self.control.take.eq(take),
            intake.take.eq(take),
            intake.tdata.eq(beats.tdata),
            intake.answered.eq(learner.answered),
            intake.answer.eq(learner.answer),
            answers.valid.eq(learner.answered),
            answers.action.eq(learner.answer),
            answers.bad.eq(intake.bad),
            answers.last.eq(last),
        ]
        wiring.connect(m, answers.m_axis, wiring.flipped(self.m_axis))

    def _describe_job(self, m: Module) -> None:
        """All of a job but its kind. The random word stands still until its job is taken."""
        intake, replay, word = self._intake, self._replay, self._random.word
        order, drawn = self._learner.orders.payload, replay.drawn_outcome
        explore = (explores(word, self._epsilon.rate) & self._learn) | intake.bad
        fallback = registered(m, safe(self.bank.register(m, "safe_action"), intake.allowed), "safe")
        pick = Mux(intake.bad, fallback, Mux(self._learn, self._pick.action, 0))
        use_target = registered(m, self._target_period != 0, "use_target")
        m.d.comb += [
            self._pick.word.eq(word),
            self._pick.allowed.eq(intake.allowed),
            order.from_target.eq(use_target & ~order.act),
            order.action.eq(Mux(order.act, pick, drawn.action)),
            order.allowed.eq(Mux(order.act, intake.allowed, ~drawn.forbidden)),
            order.explore.eq(registered(m, explore, "explore")),
            order.terminated.eq(drawn.terminated),
            order.overdue.eq(self._overdue(m)),
            order.reward.eq(drawn.reward),
            order.discount.eq(replay.discount),
            order.alpha.eq(self._alpha.rate),
            order.dither.eq(word[SAMPLE_BITS:]),
            self._learner.states[0].eq(replay.states[0]),
            self._learner.states[1].eq(Mux(order.act, intake.observation, replay.states[1])),
        ]

    def _overdue(self, m: Module) -> Value:
        """Whether the transition that was stored last ends a second late episode in a row."""
        intake = self._intake
        must_finish, before = (self.bank.register(m, name) for name in ("must_finish", "timed_out"))
        timed_out = intake.ended & ~intake.outcome.terminated
        with m.If(self._replay.store):
            with m.If(intake.ended):
                m.d.sync += before.eq(timed_out)
            return registered(m, must_finish & before & timed_out, "overdue")

    def _due(self, m: Module, name: str, period: Value) -> Value:
        """Whether the transition that was stored last ends a period of the `target` or `leak`."""
        if f"{name}_age" not in self.bank.values:
            return Const(0)
        age, due = self.bank.register(m, f"{name}_age"), Signal(name=f"{name}_due")
        used = registered(m, period != 0, f"{name}_used")
        expired = registered(m, ~less(registered(m, age + 1, "older"), period), "expired")
        with m.If(self._replay.store):
            m.d.sync += due.eq(expired & used)
            with m.If(used):
                m.d.sync += age.eq(Mux(expired, 0, age + 1))
        return due

    def _sequence(self, m: Module) -> None:
        intake, replay, learner = self._intake, self._replay, self._learner
        orders, order, batch = learner.orders, learner.orders.payload, self._batch
        copy_due = self._due(m, "target", self._target_period)
        leak_due = self._due(m, "leak", self.bank.register(m, "leak_period"))
        each_transition = self.bank.register(m, "tick") == Tick.TRANSITION
        remaining = Signal(BATCH_BITS)
        more = Signal()
        tick = Signal()
        m.d.comb += [self._alpha.tick.eq(tick), self._epsilon.tick.eq(tick)]
        # A tick is at least a clock before the next beat, whose choice to explore follows epsilon.
        assert self._epsilon.latency <= DECODE_CLOCKS

        with m.If(orders.ready):
            m.d.sync += Cat(orders.valid, order.learn, order.act, order.copy, order.leak).eq(0)
            m.d.comb += self._random.take.eq(order.learn | (order.act & self._learn))
        asked = intake.take & intake.live
        with m.If(Staged(m, asked, 1, "asked", clear=0)[DECODE_CLOCKS + self._pick.latency]):
            m.d.sync += [orders.valid.eq(1), order.act.eq(1)]
        choosing = Signal()  # the job that acts has not been taken
        unanswered = Signal()
        m.d.sync += [
            choosing.eq(asked | (choosing & ~orders.ready)),
            unanswered.eq(asked | (unanswered & ~learner.answered)),
            self.control.drained.eq(self._idle & learner.idle),
            Cat(replay.store, tick).eq(0),
        ]
        with m.If(intake.take):
            m.d.sync += self._idle.eq(0)

        with m.FSM():
            with m.State("list"), m.If(intake.listed):
                m.next = "finish"
                with m.If(intake.transition & self._learn):
                    m.d.sync += replay.store.eq(1)
                    m.next = "store"
            with m.State("store"):
                m.d.comb += replay.join.eq(intake.live)
                m.next = "plan"
            with m.State("plan"), m.If(~choosing & ~replay.joining):
                m.d.sync += remaining.eq(batch | replay.newest)
                m.d.sync += more.eq(~less(replay.count, batch))
                m.next = "next"
                with m.If(copy_due | leak_due):
                    m.d.sync += Cat(orders.valid, order.copy, order.leak).eq(
                        Cat(1, copy_due, leak_due)
                    )
                    m.next = "offer"
            with m.State("next"):
                with m.If(more):
                    m.d.comb += replay.draw.eq(1)
                    m.d.sync += [remaining.eq(remaining - 1), more.eq(remaining[1:].any())]
                    m.next = "draw"
                with m.Else():
                    m.d.sync += tick.eq(intake.ended | each_transition)
                    m.next = "finish"
            with m.State("draw"), m.If(replay.drawn):
                m.d.sync += [orders.valid.eq(1), order.learn.eq(1)]
                m.next = "offer"
            with m.State("offer"), m.If(orders.ready):
                m.next = "next"
            with m.State("finish"), m.If(~unanswered):
                m.d.comb += intake.retire.eq(intake.live)
                m.d.sync += self._idle.eq(1)
                m.next = "list"

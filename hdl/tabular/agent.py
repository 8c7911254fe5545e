"""One tabular agent: turns are taken, made into transitions, learned from and answered."""

from amaranth import Cat, Const, Fragment, Module, Mux, Signal, Value
from amaranth.lib import wiring

from qfpga.golden.policy import POLICY_BITS
from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.bus.control import RunControl
from qfpga.hdl.bus.core import Agent
from qfpga.hdl.bus.rng import RandomSource
from qfpga.hdl.bus.schedule import Schedule
from qfpga.hdl.bus.streams import AnswerQueue
from qfpga.hdl.common.policy import Pick, explores, safe
from qfpga.hdl.common.staged import Staged, computed, registered
from qfpga.hdl.tabular.admission import Admission
from qfpga.hdl.tabular.environment import Environment
from qfpga.hdl.tabular.intake import HANDSHAKE_STAGE, Intake
from qfpga.hdl.tabular.learner import Learner
from qfpga.hdl.tabular.sequencer import QUEUE_DEPTH
from qfpga.hdl.tabular.step import experience_fields, step_layout
from qfpga.hdl.tabular.walkers import Walkers
from qfpga.spec.cores import register_map
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.tabular.registers import Rule


class TabularAgent(Agent):
    """Everything before the learner's queue happens once for each turn, and is never undone.

    Stage 0 is the clock after a turn is taken, in which its walker is read.
    """

    config: TabularConfig

    def __init__(
        self, config: TabularConfig, bank: RegisterBank, control: RunControl, lane: int
    ) -> None:
        super().__init__(config, bank, control, lane)
        self._walkers = Walkers(config, bank)
        self._environment = Environment(config, bank) if config.outcomes else None
        self._intake = Intake(config) if config.streams and lane == 0 else None
        self._pick = Pick(actions=config.actions, masked=config.masks and lane == 0)
        self._alpha, self._epsilon = Schedule(bank, "alpha"), Schedule(bank, "epsilon")
        tag_bits = len(self._walkers.turn) + (2 if self._intake else 0)
        self._learner = Learner(config, bank, tag_bits=tag_bits)

        self._sources = sources = [source for source in (self._environment, self._intake) if source]
        self._step_stage = max(source.step_stage for source in sources) + 1
        self._moved_stage = max(source.moved_stage for source in sources) + 1
        self._pick_stage = Intake.step_stage + 1 if self._intake and config.masks else 1
        self._push_stage = max(
            self._step_stage + 1,  # the push drives long nets, so it shares its stage with no other
            self._moved_stage + self._epsilon.latency + 1,
            self._pick_stage + self._pick.latency,
        )
        # An update that matches the one before it may wait a clock, even for nothing.
        in_front = self._push_stage - HANDSHAKE_STAGE + 1
        self.latency = in_front + self._learner.latency + AnswerQueue.latency
        self.worst_gap = self._learner.worst_gap

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bank, walkers, learner = self.bank, self._walkers, self._learner
        m.submodules.control = self.control
        m.submodules.walkers = walkers
        m.submodules.learner = learner
        m.submodules.random = random = RandomSource(bank)

        source = bank.register(m, "source")
        self._from = {
            kind: registered(m, source == kind, f"from_{kind.name.lower()}")
            if (self._environment if kind is Source.CHIP else self._intake)
            else Const(0)
            for kind in Source
        }
        self._learn = bank.register(m, "learn")
        self._random_first = bank.register(m, "random_first")
        self._sarsa = bank.register(m, "rule") == Rule.SARSA
        self._take = Signal()
        self._valid = Staged(m, self._take, HANDSHAKE_STAGE, "valid", clear=0)
        self._word = Staged(m, random.word[:POLICY_BITS], 1, "policy_bits")
        self._turn = Staged(m, walkers.turn, 0, "turn")
        m.d.comb += random.take.eq(self._valid[1])

        self._take_turns(m, self._answer(m))
        self._feed_sources(m, random.word)
        step = {
            name: self._either(m, name, [(s.step[name], s.step_stage) for s in self._sources])
            for name, _ in step_layout(self.config)
        }
        moved = self._either(m, "moved", [(s.moved, s.moved_stage) for s in self._sources])
        self._place_walker(m, step, moved)
        self._push(m, step, moved)
        return m

    def _take_turns(self, m: Module, answers_have_room: Value) -> None:
        bank, control, walkers, origin = self.bank, self.control, self._walkers, self._from
        last_chip, last_live = bank.register(m, "last_walker"), bank.register(m, "last_live_walker")
        last = registered(m, Mux(origin[Source.LIVE], last_live, last_chip), "last")
        m.submodules.admission = admission = Admission(last_bits=max(len(last), 5))
        welcome = origin[Source.RECORDED] | (origin[Source.LIVE] & answers_have_room)
        welcome = registered(m, welcome, "welcome")
        walk = registered(m, admission.room & origin[Source.CHIP], "may_walk")
        listen = registered(m, admission.room & welcome, "may_listen")
        # A turn that only looks up a first action is no update, which is known too late to overlap.
        singly = registered(m, origin[Source.CHIP] & self._learn & ~self._random_first, "singly")
        moved = self._environment.moved if self._environment else 0
        m.d.comb += [
            admission.last.eq(Mux(origin[Source.RECORDED], QUEUE_DEPTH - 1, Mux(singly, 0, last))),
            admission.active.eq(control.active),
            admission.take.eq(self._take),
            admission.committed.eq(self._learner.committed),
            control.drained.eq(admission.drained),
            control.take.eq(Mux(singly, self._valid[1] & moved, self._take)),
            self._take.eq(control.go & (walk | (listen & self.s_axis.tvalid))),
            self.s_axis.tready.eq(control.go & listen),
            walkers.take.eq(self._valid[0] & ~origin[Source.RECORDED]),
            walkers.last.eq(last),
        ]

    def _feed_sources(self, m: Module, word: Value) -> None:
        if environment := self._environment:
            m.submodules.environment = environment
            m.d.comb += [
                environment.take.eq(self._valid[0] & self._from[Source.CHIP]),
                environment.turn.eq(self._walkers.turn),
                environment.random_first.eq(self._random_first & self._learn),
                environment.walker.eq(self._walkers.walker),
                environment.word.eq(word),
            ]
        if intake := self._intake:
            m.submodules.intake = intake
            m.d.comb += [
                intake.tdata.eq(self.s_axis.tdata),
                intake.walker.eq(self._walkers.walker),
                intake.recorded.eq(self._from[Source.RECORDED]),
                intake.sarsa.eq(self._sarsa),
            ]

    def _either(self, m: Module, name: str, said: list[tuple[Value, int]]) -> Staged:
        """What the source in use says, given what each says and at which stage."""
        stage = max(known for _, known in said)
        values = [Staged(m, value, known, name)[stage] for value, known in said]
        value = Mux(self._from[Source.CHIP], *values) if len(values) > 1 else values[0]
        return Staged(m, value, stage, name)

    def _from_stream(self, m: Module, name: str, on_chip: int) -> Staged:
        """Something that only the intake says."""
        if not self._intake:
            return Staged(m, on_chip, 0, name)
        value = Mux(self._from[Source.CHIP], on_chip, getattr(self._intake, name))
        return computed(m, value, Intake.step_stage, name)

    def _place_walker(self, m: Module, step: dict[str, Staged], moved: Staged) -> None:
        stage, walkers = self._step_stage, self._walkers
        state, ended = step["observation"][stage], step["ended"][stage]
        is_turn = self._valid[stage - 1] & ~self._from[Source.RECORDED]
        if self._environment:
            state = Mux(ended & self._from[Source.CHIP], self._environment.start, state)
        m.d.comb += [
            walkers.place.eq(registered(m, is_turn, "place")),
            walkers.placed.eq(self._turn[stage]),
            walkers.state.eq(state),
            walkers.fresh.eq(ended),
        ]
        counts = self._valid[stage] & moved[stage]
        self.bank.count(m, "episodes", ended, when=counts)
        self.bank.count(m, "total_return", step["reward"][stage], when=counts)

    def _push(self, m: Module, step: dict[str, Staged], moved: Staged) -> None:
        """Add the policy's random choices and the learning rate, and queue the transition."""
        stage, transition = self._push_stage, self._learner.transition
        m.submodules.pick = picker = self._pick
        m.submodules.alpha = alpha = self._alpha
        m.submodules.epsilon = epsilon = self._epsilon

        learns = moved[moved.stage] & self._learn
        update = computed(m, learns, moved.stage, "update")
        tick = registered(m, self._valid[moved.stage] & learns, "tick")
        rate_stage = update.stage + epsilon.latency
        may_explore = self._learn & ~self._from[Source.RECORDED]
        explore = may_explore & explores(self._word[rate_stage], epsilon.rate)
        explore = computed(m, explore, rate_stage, "explore")[stage]

        allowed = self._from_stream(m, "allowed", (1 << self.config.actions) - 1)
        pick = Staged(m, picker.action, self._pick_stage + picker.latency, "pick")[stage]
        bad = self._from_stream(m, "bad", 0)
        fallback = safe(self.bank.register(m, "safe_action"), allowed[stage - 1])
        pick = Mux(bad[stage], registered(m, fallback, "safe_action"), Mux(self._learn, pick, 0))
        last = Staged(m, self.s_axis.tlast, HANDSHAKE_STAGE, "last")
        m.d.comb += [
            alpha.tick.eq(tick),
            epsilon.tick.eq(tick),
            picker.word.eq(self._word[self._pick_stage]),
            self._learner.push.eq(self._valid[stage]),
            transition.update.eq(update[stage]),
            transition.alpha.eq(Staged(m, alpha.rate, rate_stage, "alpha")[stage]),
            transition.pick.eq(pick),
            transition.at_random.eq(explore | step["at_random"][stage]),
            transition.allowed.eq(Mux(explore & self._sarsa, 1 << pick, allowed[stage])),
            transition.clipped.eq(self._from_stream(m, "clipped", 0)[stage]),
            transition.tag.eq(Cat(self._turn[stage], bad[stage], last[stage])),
        ]
        if self.config.masks:
            m.d.comb += picker.allowed.eq(allowed[self._pick_stage])
        for name in experience_fields(self.config):
            m.d.comb += transition[name].eq(step[name][stage])
        self.bank.count(m, "bad_beats", bad[stage], when=self._valid[stage])

    def _answer(self, m: Module) -> Value:
        """Hand each next action to its walker and to `m_axis`. Returns whether that has room."""
        learner, walkers = self._learner, self._walkers
        m.d.comb += [
            walkers.answer.eq(learner.committed & ~self._from[Source.RECORDED]),
            walkers.answered.eq(learner.tag),
            walkers.action.eq(learner.next_action),
        ]
        if not self._intake:
            return Const(0)
        m.submodules.answers = answers = AnswerQueue(
            actions=self.config.actions, in_flight=min(self.config.walkers, QUEUE_DEPTH)
        )
        wiring.connect(m, answers.m_axis, wiring.flipped(self.m_axis))
        m.d.comb += [
            answers.valid.eq(learner.committed & self._from[Source.LIVE]),
            answers.action.eq(learner.next_action),
            Cat(answers.bad, answers.last).eq(learner.tag[len(walkers.turn) :]),
        ]
        return answers.room


def answer_latency(config: TabularConfig, live_walkers: int = 1) -> int:
    """The most clocks from a live beat's handshake to its answer, while `m_axis` is ready."""
    bank = RegisterBank(register_map(config))
    agent = TabularAgent(config, bank, RunControl(bank), 0)
    Fragment.get(agent, None)  # Amaranth warns of a circuit that is made and never elaborated
    in_flight = min(live_walkers, QUEUE_DEPTH)
    return agent.latency + (in_flight * agent.worst_gap if in_flight > 1 else 0)

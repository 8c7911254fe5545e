"""One tabular agent: turns are taken, made into entries, answered and learned from."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.bus.control import RunControl
from qfpga.hdl.bus.core import Agent
from qfpga.hdl.bus.rng import RandomSource
from qfpga.hdl.bus.streams import AnswerQueue
from qfpga.hdl.common.shallow import any_of, kept
from qfpga.hdl.common.staged import Staged, registered
from qfpga.hdl.tabular.admission import Admission
from qfpga.hdl.tabular.entries import Entries
from qfpga.hdl.tabular.entry import PUSH
from qfpga.hdl.tabular.environment import Environment
from qfpga.hdl.tabular.intake import Intake
from qfpga.hdl.tabular.learner import Learner
from qfpga.hdl.tabular.sequencer import QUEUE_DEPTH
from qfpga.hdl.tabular.settings import Settings
from qfpga.hdl.tabular.timing import epsilon_pace, worst_answer_clocks
from qfpga.hdl.tabular.turns import Turns
from qfpga.hdl.tabular.walkers import Walkers
from qfpga.spec.tabular.config import TabularConfig


class TabularAgent(Agent):
    """A tabular learner with its walkers, and an environment or streams to give them turns."""

    config: TabularConfig

    def __init__(
        self,
        config: TabularConfig,
        bank: RegisterBank,
        control: RunControl,
        lane: int,
        *,
        depth: int = QUEUE_DEPTH,
    ) -> None:
        super().__init__(config, bank, control, lane)
        self._depth = depth
        bank.windows["q"].self_timed = True

    def elaborate(self, platform: object) -> Module:
        m, config, bank, beats = Module(), self.config, self.bank, self.s_axis
        m.submodules.control = self.control
        m.submodules.random = random = RandomSource(bank)
        m.submodules.walkers = self._walkers = walkers = Walkers(config, bank)
        world, intake = None, None
        if config.outcomes:
            m.submodules.environment = world = Environment(config, bank)
        if config.streams and self.lane == 0:
            m.submodules.intake = intake = Intake(config)
            m.d.comb += [intake.tdata.eq(beats.tdata), intake.tlast.eq(beats.tlast)]

        self._settings = settings = Settings(m, config, bank, streams=intake is not None)
        given = {"word": random.word, "running": self.control.active, "beats": beats.tvalid}
        self._turns = turns = Turns(m, config, settings, walkers, world, intake, **given)
        entries = Entries(m, config, bank, settings, turns, walkers)
        self._learner = learner = Learner(config, bank, due=entries.due, depth=self._depth)
        m.submodules.learner = learner
        m.d.comb += [learner.entry[name].eq(value) for name, value in entries.fields.items()]
        m.d.comb += [
            random.take.eq(turns.closed[1]),
            learner.push.eq(entries.push),
            learner.learn.eq(settings.learn),
            learner.may_run_ahead.eq(settings.eager),
        ]
        self._admit(m, self._serve_bus(m, entries.slot), self._answer(m))
        return m

    def _serve_bus(self, m: Module, slot: Signal) -> Value:
        """Give each access to `q` an entry. Returns whether it needs the next clock's take."""
        window, paired = self.bank.windows["q"], self._settings.paired
        asking, storing = Signal(name="bus_asking"), self._learner.storing
        asked = Staged(m, window.read | window.write, 0, "bus_asked", clear=0)
        m.d.sync += [
            asking.eq(asked[0] | (asked[1] & paired)),  # a pair's second entry may be due
            slot.eq(Mux(paired, asked[1], asked[0])),
            storing.eq(window.write | (storing & ~window.ready)),
        ]
        return asking

    def _answer(self, m: Module) -> Value:
        """Hand each next action to its walker and to `m_axis`. Returns whether that has room."""
        config, walkers, learner, tag = self.config, self._walkers, self._learner, self._learner.tag
        m.d.comb += [
            walkers.answer.eq(learner.answered & ~tag.recorded.any()),
            walkers.answered.eq(tag.walker),
            walkers.action.eq(learner.action),
        ]
        if not self._turns.intake:
            return Const(0)
        m.submodules.answers = answers = AnswerQueue(
            actions=config.actions,
            in_flight=self._depth,
            layout=config.answer,
            value_bits=config.bits * config.best_value,
        )
        wiring.connect(m, answers.m_axis, wiring.flipped(self.m_axis))
        m.d.sync += answers.valid.eq(learner.answering & self._settings.live)
        m.d.comb += [
            answers.action.eq(learner.action),
            answers.value.eq(Mux(tag.bad | tag.recorded, 0, learner.value)),
            answers.bad.eq(tag.bad),
            answers.recorded.eq(tag.recorded & config.mixed),
            answers.last.eq(tag.last),
        ]
        return answers.room

    def _admit(self, m: Module, bus_asks: Value, answers_have_room: Value) -> None:
        """Take a turn whenever there is a credit for it, and nothing else needs the clock."""
        settings, turns, learner = self._settings, self._turns, self._learner
        control, walkers, take = self.control, self._walkers, turns.take
        chip = settings.chip_for("take")
        bits = max(len(settings.last), (self._depth - 1).bit_length())
        m.submodules.admission = admission = Admission(last_bits=bits, depth=self._depth)

        last, free, rests = settings.last, ~bus_asks, settings.paired
        logged: Value = Const(0)
        if turns.intake:
            # A beat waits for its walker's last answer only in order to learn from it.
            unlimited = settings.recorded | (settings.live & ~settings.learn)
            last = registered(m, Mux(unlimited, (1 << bits) - 1, last), "last_credit")
            welcome = settings.chip | settings.recorded | (settings.live & answers_have_room)
            rests, resting = self._pace(m)
            free = free & registered(m, welcome, "welcome") & ~resting
            logged = turns.intake.offer.recorded & ~chip
        welcoming = Signal()
        goes_on = admission.room & kept(m, free, "free") & ~(take & rests)
        m.d.sync += welcoming.eq(goes_on | (self._lone_walker_is_due(m) & ~bus_asks))
        looks_up = registered(
            m, settings.chip & settings.learn & ~settings.random_first, "looks_up"
        )
        m.d.comb += [
            take.eq(kept(m, control.go & welcoming & (chip | self.s_axis.tvalid), "taking")),
            self.s_axis.tready.eq(control.go & welcoming & ~chip),
            admission.last.eq(last),
            admission.paired.eq(settings.paired),
            admission.active.eq(control.active),
            admission.take.eq(take),
            admission.release.eq(Mux(settings.eager, learner.committed, learner.answering)),
            control.take.eq(kept(m, take & ~(looks_up & walkers.walker.fresh), "spends")),
            control.drained.eq(admission.drained & learner.idle),
            walkers.take.eq(take & ~logged),
            walkers.last.eq(settings.last),
        ]

    def _pace(self, m: Module) -> tuple[Value, Value]:
        """Whether a clock must follow each take with none; and whether the next must, too."""
        settings, turns = self._settings, self._turns
        learns_live, rests = settings.live & settings.learn, settings.paired
        resting: Value = Const(0)
        if turns.takes.stream == PUSH:
            rests |= learns_live  # while the next walker's state is read
        if self.config.decay:
            decays = registered(m, any_of(m, self.bank.values["epsilon_decay"], "steps"), "decays")
            paced = registered(m, learns_live & decays, "paced")
            closed = (turns.closed[n] for n in range(1, epsilon_pace(self.config) - 2))
            recent = kept(m, Cat(turns.hold, closed).any(), "recent")
            rests, resting = rests | paced, registered(m, paced & (turns.take | recent), "resting")
        return registered(m, rests, "rests"), resting

    def _lone_walker_is_due(self, m: Module) -> Value:
        """A lone walker on chip takes its next turn as its answer is chosen, and is handed that."""
        settings, turns, learner = self._settings, self._turns, self._learner
        lone: Value = Const(0)
        forwarded = Signal(name="lone_answered")
        if self.config.waits and turns.world:
            with m.If(~self.control.active):
                alone = ~settings.last.any() & ~self._walkers.turn.any()
                lone = registered(m, alone & settings.chip & ~settings.paired, "lone")
            m.d.sync += forwarded.eq(self.control.active & (forwarded | (lone & learner.answering)))
        m.d.comb += turns.action.eq(Mux(forwarded, learner.action, turns.planned))
        return lone & learner.about_to_answer


def answer_latency(config: TabularConfig, live_walkers: int = 1, *, sarsa: bool = True) -> int:
    """The most clocks from a live beat's handshake to its answer, while `m_axis` is ready.

    Without `sarsa` it holds for Q-learning alone. `timing.answer_clocks` is the usual figure.
    """
    return worst_answer_clocks(config, live_walkers, sarsa=sarsa)

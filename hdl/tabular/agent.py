"""One tabular agent: turns are taken, made into entries, answered and learned from."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring

from qfpga.golden.tabular.model import START_TRIAL_AT
from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.bus.control import RunControl
from qfpga.hdl.bus.core import Agent
from qfpga.hdl.bus.rng import RandomSource
from qfpga.hdl.bus.schedule import Schedule
from qfpga.hdl.bus.streams import AnswerQueue
from qfpga.hdl.common.policy import Pick, explores
from qfpga.hdl.common.shallow import any_of, gated, kept
from qfpga.hdl.common.staged import Staged, computed, latest, registered
from qfpga.hdl.tabular.admission import Admission
from qfpga.hdl.tabular.entry import PUSH, entry_layout, makes_pairs
from qfpga.hdl.tabular.environment import Environment
from qfpga.hdl.tabular.intake import Intake
from qfpga.hdl.tabular.learner import Learner
from qfpga.hdl.tabular.sequencer import QUEUE_DEPTH
from qfpga.hdl.tabular.stages import Stages
from qfpga.hdl.tabular.timing import CHECKED, Takes, epsilon_pace, worst_answer_clocks
from qfpga.hdl.tabular.walkers import Walkers
from qfpga.spec.numbers import RATE_BITS
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.tabular.registers import Rule

_FEW_WALKERS_BITS = 3
"""Up to 8 walkers cannot fill the pipeline, so they gain more from answers that are final."""

Known = tuple[Value | int, int]
"""A value, and how many clocks after its turn's take it is known."""


class TabularAgent(Agent):
    """Makes each turn, on chip or from a beat, into entries for the learner.

    All of this happens once for each turn, and is never undone. What is known of a turn holds
    until the next, so the second entry of a pair, a clock after the first, sees the same.
    """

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
        self._depth, self._takes = depth, Takes.of(config)
        self._environment = Environment(config, bank) if config.outcomes else None
        self._intake = Intake(config) if config.streams and lane == 0 else None
        bank.windows["q"].self_timed = True

    def elaborate(self, platform: object) -> Module:
        self._m = m = Module()
        m.submodules.control = self.control
        m.submodules.walkers = self._walkers = walkers = Walkers(self.config, self.bank)
        self._read_settings()

        self._take, self._slot = Signal(name="take"), Signal(name="bus_slot")
        self._taken = Staged(m, self._take, 0, "taken", clear=0)
        closed = Signal()  # the clock after the take, or for a pair the clock after that
        m.d.sync += closed.eq(Mux(self._paired, self._taken[1], self._take))
        self._closed = Staged(m, closed, 1, "closed", clear=0)
        self._hold = Signal(name="hold_turn")
        m.d.sync += self._hold.eq(self._take & self._paired)
        with m.If(~self._hold):
            self._turn = registered(m, walkers.turn, "turn")
            self._left = registered(m, walkers.walker.state, "walker_left")
            self._planned = registered(m, walkers.walker.action, "walker_planned")
            # With no random first action, an on-chip episode's first turn only looks one up.
            self._moved = registered(m, self._random_first | ~walkers.walker.fresh, "walker_moves")
        self._action = Signal.like(walkers.action, name="walker_action")

        self._step = step = self._steps()
        entry = self._addresses() | self._draws() | self._checks()
        entry |= {name: step[name] for name in ("terminated", "reward", "clipped", "allowed")}
        wanted, layout = Stages.of(self.config).wanted, entry_layout(self.config)
        entry = {name: value for name, value in entry.items() if layout[name].width}
        due = {
            name: max(
                PUSH, *(entry[other].stage for other in entry if wanted[other] == wanted[name])
            )
            for name in entry
        }
        m.submodules.learner = learner = Learner(self.config, self.bank, due=due, depth=self._depth)
        m.d.comb += [learner.entry[name].eq(value[due[name]]) for name, value in entry.items()]
        m.d.comb += [
            learner.push.eq(self._push),
            learner.learn.eq(self._learn),
            learner.may_run_ahead.eq(self._eager),
        ]
        self._admit(learner, self._answer(learner))
        return m

    def _read_settings(self) -> None:
        m, bank, config = self._m, self.bank, self.config
        source = bank.register(m, "source")

        def setting(value: Value, name: str, *, possible: object = True) -> Value:
            return registered(m, value, name) if possible else Const(0)

        self._recorded = setting(source == Source.RECORDED, "from_log", possible=self._intake)
        self._live = setting(source == Source.LIVE, "from_live", possible=self._intake)
        self._chip: Value = Const(self._environment is not None)
        if self._environment and self._intake:
            self._chip = setting(source == Source.CHIP, "from_chip")
        self._chip_takes = self._chip_for("take")
        self._learn = learn = bank.register(m, "learn")
        self._sarsa = bank.register(m, "rule") == Rule.SARSA
        self._random_first = setting(learn & bank.register(m, "random_first"), "starts_at_random")
        searches = (source != Source.CHIP) & (config.masks and self._intake is not None)
        self._searches = setting(searches, "searches", possible=config.masks)
        paired = learn & (self._sarsa | searches)
        self._paired = setting(paired, "paired", possible=makes_pairs(config))
        self._looks = setting(paired | searches, "looks", possible=makes_pairs(config))

        last_chip, last_live = bank.register(m, "last_walker"), bank.register(m, "last_live_walker")
        self._last = Mux(source == Source.LIVE, last_live, last_chip) if self._intake else last_chip
        if self._intake:
            self._last = setting(self._last, "last")
        many = (source == Source.CHIP) & last_chip[_FEW_WALKERS_BITS:].any()
        eager = (source == Source.RECORDED) | many
        self._eager = setting(eager, "eager") if config.waits else Const(1)

    def _chip_for(self, name: str) -> Value:
        """`_chip`, from a register of its own, which a wide multiplexer needs."""
        if isinstance(self._chip, Const):
            return self._chip
        return registered(self._m, self._chip, f"{name}_from_chip", keep=True)

    def _either(
        self, name: str, chip: Known | None, stream: Known | None, *, late: bool = False
    ) -> Staged:
        """What the source in use says. If it is `late` in its clock, a register follows."""
        m, lines = self._m, []
        for source, said, take in (
            (self._environment, chip, self._takes.chip),
            (self._intake, stream, self._takes.stream),
        ):
            if source and said:
                lines.append(Staged(m, said[0], take + said[1], name))
        stage = latest(*lines)
        if len(lines) == 1:
            return Staged(m, lines[0][stage], stage, name)
        chip_in_use = self._chip_for(name) if len(lines[0][stage]) > 4 else self._chip
        value = Mux(chip_in_use, *(line[stage] for line in lines))
        return computed(m, value, stage, name) if late else Staged(m, value, stage, name)

    def _at(self, line: Staged, stage: int) -> Value:
        """A line that counts from the take, at a stage of the source in use."""
        if not self._intake:
            return line[stage - self._takes.chip]
        on_stream = line[stage - self._takes.stream]
        return (
            Mux(self._chip, line[stage - self._takes.chip], on_stream)
            if self._environment
            else on_stream
        )

    def _steps(self) -> dict[str, Staged]:
        """What happened in the turn, from whichever source is in use."""
        m, config, walkers = self._m, self.config, self._walkers
        m.submodules.random = self._random = random = RandomSource(self.bank)
        m.d.comb += random.take.eq(self._closed[1])
        self._trial = Staged(m, random.word[START_TRIAL_AT:][:RATE_BITS], 1, "trial")
        self._turns = Staged(m, self._turn, 1, "turn")
        chip: dict[str, Known] = {}
        stream: dict[str, Known] = {}
        if world := self._environment:
            m.submodules.environment = world
            known = world.latency_of(config)
            m.d.comb += [
                world.hold.eq(self._hold | ~self.control.active | ~self._chip),
                world.turn.eq(walkers.turn),
                world.taken.eq(self._taken[1] & self._chip_for("tables")),
                world.walker.state.eq(self._left),
                world.walker.action.eq(self._action),
                world.word.eq(random.word),
                world.moved.eq(self._moved),
                world.place.eq(self._closed[known + 1] & self._chip),
                world.placed.eq(self._turns[known + 1]),
            ]
            if config.start_table:
                m.d.comb += world.start_trial.eq(self._trial[world.trial_stage])
            chip = {
                "terminated": (world.terminated, known),
                "restarts": (world.ended, known),
                "action": (self._action, 1),
                "reward": (world.reward, known),
                "ended": (world.ended, known),
                "next_state": (world.next_state, known + 1),
                "allowed": (Const(-1, config.actions), 1),
            }
        if intake := self._intake:
            m.submodules.intake = intake
            beat = intake.beat
            m.d.comb += [
                intake.tdata.eq(self.s_axis.tdata),
                intake.tlast.eq(self.s_axis.tlast),
                intake.load.eq(self.s_axis.tvalid & ~self._hold),
                intake.recorded.eq(self._recorded),
                intake.sarsa.eq(self._sarsa),
                intake.safe_action.eq(self.bank.register(m, "safe_action")),
            ]
            same = "terminated", "reward", "clipped", "allowed", "bad", "last", "recorded"
            stream = {
                **{name: (beat[name], 1) for name in (*same, "next_action", "safe_action")},
                "action": (Mux(beat.names_action, beat.action, self._planned), 1),
                "restarts": (Const(0), 1),
                "logged": (beat.recorded, 1),
                "ended": (beat.ended | beat.bad, 1),
                "next_state": (Mux(beat.bad, 0, beat.observation), 1),
            }
        else:
            self.bank.register(m, "safe_action")
        for name in "clipped", "bad", "last", "recorded", "logged", "next_action", "safe_action":
            chip[name] = Const(0), 1
        registers = "reward", "clipped", "bad", "ended", "next_state", "recorded", "safe_action"
        return {
            name: self._either(name, chip.get(name), stream.get(name), late=name in registers)
            for name in chip | stream
        }

    def _addresses(self) -> dict[str, Staged]:
        """Push each turn's entries, and the bus's, with the fields that address the tables."""
        m, step = self._m, self._step
        state, action = self.bank.windows["q"].index
        bus, second, other = Signal(name="bus_push"), Signal(name="second"), Signal(name="other")
        bus_next = self._at(Staged(m, self._slot, -1, "slot", clear=0), PUSH - 1)
        if self._intake and self._takes.stream == PUSH:
            # A beat is pushed in the clock of its handshake, which comes late.
            walks = self._chip & self._taken[PUSH - 1 - self._takes.chip]
            walks = Staged(m, walks, 0, "walks", clear=0)
            pairs_now = self._take & kept(m, self._paired & ~self._chip, "pairs_beats")
            second_next = walks[1] & self._paired
            other_next = kept(m, bus_next | second_next, "other_anyway")
            pushes = Signal()
            m.d.sync += pushes.eq(other_next | walks[0] | pairs_now)
            self._push = pushes | (self._take & ~self._chip_takes)
            second_next, other_next = second_next | pairs_now, other_next | pairs_now
        else:
            turn = self._at(self._taken, PUSH)
            second_next = turn & self._paired
            other_next, self._push = bus_next | second_next, turn | other
        m.d.sync += [bus.eq(bus_next), second.eq(second_next), other.eq(other_next)]
        row, observation = self._rows(other, bus_next, state)
        fields = {
            "state": row,
            "observation": observation,
            "first": self._paired & ~other,
            "second": second,
            "bus": bus,
            "searches": self._searches & ~other,
        }
        entry = {name: Staged(m, value, PUSH, name) for name, value in fields.items()}
        stage = max(step["action"].stage, PUSH)
        action = Mux(entry["bus"][stage], action, step["action"][stage])
        self._first = entry["first"]
        self._cell_action = entry["action"] = Staged(m, action, stage, "action")
        return entry

    def _rows(self, other: Value, bus_next: Value, bus_row: Value) -> tuple[Value, Value]:
        """The row and the summary that an entry reads; an `other` one is a second or the bus's."""
        m, takes, intake = self._m, self._takes, self._intake
        chip: dict[str, Known] = {}
        stream: dict[str, Known] = {}
        if world := self._environment:
            known = world.latency_of(self.config)
            chip = {"left": (world.state, known - 1), "reached": (world.observation, known)}
        at_once = intake is not None and takes.stream == PUSH
        if intake:
            offer, own = intake.offer, self._walkers.walker.state
            # With no clock to spare, the next walker's state is read before its beat comes.
            logged = offer.recorded & (self._take if at_once and self.config.mixed else 1)
            left = Mux(logged, offer.state, own)
            if not at_once:
                # A beat is not held for a second entry, so the first reads its state a clock late.
                line = Staged(m, left, 0, "beat_left")
                left = Mux(self._looks, line[1], line[0])
            stream = {"left": (left, -at_once), "reached": (offer.observation, 0)}
        left = self._either("left", chip.get("left"), stream.get("left"))[PUSH - 1]
        reached = self._either("reached", chip.get("reached"), stream.get("reached"))[PUSH]
        row = registered(m, Mux(bus_next, bus_row, left), "row", keep=True)
        if not intake:
            return Mux(self._looks & ~other, reached, row), reached
        reached = Mux(other, row, reached)  # `tdata` may be anything then
        if not at_once:
            return Mux(self._looks, reached, row), reached
        from_beat = self._looks | (offer.recorded & ~self._chip & ~other)
        return Mux(from_beat, Mux(self._looks, reached, offer.state), row), reached

    def _draws(self) -> dict[str, Staged]:
        """The policy's random choices. The word is the turn's in the clock after its take."""
        m, config, step, word = self._m, self.config, self._step, self._random.word
        m.submodules.pick = picker = Pick(actions=config.actions, masked=config.masks)
        m.submodules.epsilon = self._epsilon = epsilon = Schedule(self.bank, "epsilon")
        every_action = Const(-1, config.actions)
        allowed = Mux(self._chip, every_action, self._intake.beat.allowed) if self._intake else -1
        m.d.comb += [picker.word.eq(word), picker.allowed.eq(allowed)]
        drawn = gated(picker.action, self._learn), 1 + picker.latency
        pick = self._either("drawn", drawn, drawn)

        # On chip, turns follow too closely for epsilon to be ready at once; see `epsilon_pace`.
        trial = self._trial
        chip, stream = (
            (registered(m, self._learn & explores(trial[at], epsilon.rate), "explores"), at + 1)
            for at in (1 + epsilon.latency, 1)
        )
        explore = self._either("explore", chip, stream)
        stage = latest(pick, explore, step["restarts"], step["bad"])
        recorded = step["recorded"][stage]
        refused = step["bad"][stage] | recorded
        fields = {
            "answer": Mux(refused, step["safe_action"][stage], pick[stage]),
            "forced": refused | explore[stage] | step["restarts"][stage],
            "follows": self._sarsa & (recorded | explore[stage]),
        }
        entry = {name: Staged(m, value, stage, name) for name, value in fields.items()}
        stage = latest(pick, self._cell_action, step["logged"])
        following = Mux(step["logged"][stage], step["next_action"][stage], pick[stage])
        column = Mux(self._first[stage], following, self._cell_action[stage])
        return entry | {"pick": pick, "column": Staged(m, column, stage, "column")}

    def _checks(self) -> dict[str, Staged]:
        """Find whether the turn is an update; then move its walker, count it and tick the rates."""
        m, bank, step, walkers = self._m, self.bank, self._step, self._walkers
        stage = CHECKED if self._intake else step["next_state"].stage
        if self._intake:
            turn: Value = registered(m, self._at(self._turns, stage - 1), "placed")
        else:
            turn = self._at(self._turns, stage)
        moving = self._either("moving", (self._moved, 1), (Const(0), 1))[stage - 1]
        if self._intake:
            beat = self._intake.beat
            first, logged, bad = (
                Staged(m, flag, self._takes.stream + 1, "flag")[stage - 1]
                for flag in (beat.first, beat.recorded, beat.bad)
            )
            m.d.comb += walkers.asked.eq(self._turns[stage - 1 - self._takes.stream])
            good = ~self._chip & ~kept(m, bad, "bad")
            goes_on = kept(m, good & ~first, "goes_on") & ~walkers.is_fresh
            moving = kept(m, moving | (good & logged), "moves_anyway") | goes_on
        moved = computed(m, moving, stage - 1, "moved")

        closes, ticks = Signal(name="closes"), Signal(name="may_tick")
        closing = self._at(self._closed, stage - 1)
        m.d.sync += [closes.eq(closing), ticks.eq(closing & self._learn)]
        m.d.comb += [
            walkers.place.eq(closes & ~step["recorded"][stage]),
            walkers.placed.eq(turn),
            walkers.state.eq(step["next_state"][stage]),
            walkers.fresh.eq(step["ended"][stage]),
        ]
        counts = closes & moved[stage]
        bank.count(m, "episodes", step["ended"][stage], when=counts)
        bank.count(m, "total_return", step["reward"][stage], when=counts)
        bank.count(m, "bad_beats", step["bad"][stage], when=closes)

        m.submodules.alpha = alpha = Schedule(bank, "alpha")
        early = kept(m, self._closed[1] & self._learn & self._moved, "early_tick")
        ticked = Mux(self._chip_takes, early, ticks & moved[stage])
        m.d.comb += [
            alpha.tick.eq(kept(m, ticks & moved[stage], "alpha_tick")),
            self._epsilon.tick.eq(kept(m, ticked, "epsilon_tick")),
        ]
        tag = turn
        if self.config.streams:
            tag = Cat(tag, *(step[name][stage] for name in ("bad", "last", "recorded")))
        return {
            "moved": moved,
            "tag": Staged(m, tag, stage, "tag"),
            "alpha": Staged(m, alpha.rate, stage + alpha.latency, "alpha"),
        }

    def _answer(self, learner: Learner) -> Value:
        """Hand each next action to its walker and to `m_axis`. Returns whether that has room."""
        m, config, walkers, tag = self._m, self.config, self._walkers, learner.tag
        m.d.comb += [
            walkers.answer.eq(learner.answered & ~tag.recorded.any()),
            walkers.answered.eq(tag.walker),
            walkers.action.eq(learner.action),
        ]
        if not self._intake:
            return Const(0)
        m.submodules.answers = answers = AnswerQueue(
            actions=config.actions,
            in_flight=self._depth,
            layout=config.answer,
            value_bits=config.bits * config.best_value,
        )
        wiring.connect(m, answers.m_axis, wiring.flipped(self.m_axis))
        m.d.sync += answers.valid.eq(learner.answering & self._live)
        m.d.comb += [
            answers.action.eq(learner.action),
            answers.value.eq(Mux(tag.bad | tag.recorded, 0, learner.value)),
            answers.bad.eq(tag.bad),
            answers.recorded.eq(tag.recorded & config.mixed),
            answers.last.eq(tag.last),
        ]
        return answers.room

    def _admit(self, learner: Learner, answers_have_room: Value) -> None:
        """Take a turn whenever there is a credit for it, and the bus does not want the clock."""
        m, config, control, walkers = self._m, self.config, self.control, self._walkers
        take, chip, paired = self._take, self._chip_takes, self._paired
        bits = max(len(self._last), (self._depth - 1).bit_length())
        m.submodules.admission = admission = Admission(last_bits=bits, depth=self._depth)
        # A beat waits for its walker's last answer only in order to learn from it.
        unlimited = self._recorded | (self._live & ~self._learn)

        window, asking = self.bank.windows["q"], Signal(name="bus_asking")
        asked = Staged(m, window.read | window.write, 0, "bus_asked", clear=0)
        m.d.sync += [
            asking.eq(asked[0] | (asked[1] & paired)),  # a pair's second entry may be due
            self._slot.eq(Mux(paired, asked[1], asked[0])),
            learner.storing.eq(window.write | (learner.storing & ~window.ready)),
        ]

        # A lone walker on chip takes its next turn as its answer is being chosen.
        lone: Value = Const(0)
        forwarded = Signal(name="lone_answered")
        if config.waits and self._environment:
            with m.If(~control.active):
                alone = ~self._last.any() & ~walkers.turn.any()
                lone = registered(m, alone & chip & ~paired, "lone")
            m.d.sync += forwarded.eq(control.active & (forwarded | (lone & learner.answering)))
        m.d.comb += self._action.eq(Mux(forwarded, learner.action, self._planned))
        free, rests = ~asking, paired
        if self._intake:
            welcome = chip | self._recorded | (self._live & answers_have_room)
            free &= registered(m, welcome, "welcome")
            if config.decay:
                decays = any_of(m, self.bank.values["epsilon_decay"], "epsilon_decays")
                paced = registered(
                    m, self._live & self._learn & registered(m, decays, "decays"), "paced"
                )
                recent = Cat(
                    self._hold, (self._closed[n] for n in range(1, epsilon_pace(config) - 2))
                )
                free &= ~registered(m, paced & (take | kept(m, recent.any(), "recent")), "resting")
                rests |= paced
            if self._takes.stream == PUSH:
                rests |= self._live & self._learn  # while `_rows` reads the next walker's state
            rests = registered(m, rests, "rests")
        welcoming = Signal()
        goes_on = admission.room & kept(m, free, "free") & ~(take & rests)
        m.d.sync += welcoming.eq(goes_on | (lone & ~asking & learner.about_to_answer))
        logged = self._intake.offer.recorded & ~chip if self._intake else Const(0)
        last = Mux(unlimited, (1 << bits) - 1, self._last)
        looks_up = registered(m, chip & self._learn & ~self._random_first, "looks_up")
        m.d.comb += [
            take.eq(kept(m, control.go & welcoming & (chip | self.s_axis.tvalid), "taking")),
            self.s_axis.tready.eq(control.go & welcoming & ~chip),
            admission.last.eq(registered(m, last, "last_credit") if self._intake else last),
            admission.paired.eq(paired),
            admission.active.eq(control.active),
            admission.take.eq(take),
            admission.release.eq(Mux(self._eager, learner.committed, learner.answering)),
            control.take.eq(kept(m, take & ~(looks_up & walkers.walker.fresh), "spends")),
            control.drained.eq(admission.drained & learner.idle),
            walkers.take.eq(take & ~logged),
            walkers.last.eq(self._last),
        ]


def answer_latency(config: TabularConfig, live_walkers: int = 1, *, sarsa: bool = True) -> int:
    """The most clocks from a live beat's handshake to its answer, while `m_axis` is ready.

    Without `sarsa` it holds for Q-learning alone. `timing.answer_clocks` is the usual figure.
    """
    return worst_answer_clocks(config, live_walkers, sarsa=sarsa)

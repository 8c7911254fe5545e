"""A turn from its take onwards, whichever source it comes from."""

from amaranth import Const, Module, Mux, Signal, Value

from qfpga.golden.tabular.model import START_TRIAL_AT
from qfpga.hdl.common.staged import Staged, computed, latest, registered
from qfpga.hdl.tabular.environment import Environment
from qfpga.hdl.tabular.intake import Intake
from qfpga.hdl.tabular.settings import Settings
from qfpga.hdl.tabular.timing import Takes
from qfpga.hdl.tabular.walkers import Walkers
from qfpga.spec.numbers import RATE_BITS
from qfpga.spec.tabular.config import TabularConfig

Known = tuple[Value | int, int]
"""A value, and how many clocks after its turn's take it is known."""

_FEW_LOADS = 4


class Turns:
    """Built in `m`. What is known of a turn holds for both entries of a pair, a clock apart.

    The sources take their turns at different stages (see `Takes`). `taken`, `closed`, `walker` and
    `trial` count clocks from the take; `step`, `at` and `either` count the learner's stages.

    Attributes
    ----------
    take, taken, closed:
        A turn begins; its delay line; and one that is a clock later for a pair.
    planned, action:
        In the clock after the take: the walker's action by its record, and the one that it takes.
    moves:
        As late: an on-chip turn is a step, and no mere look-up of an episode's first action.
    step:
        What happened in the turn, field by field.
    """

    def __init__(
        self,
        m: Module,
        config: TabularConfig,
        settings: Settings,
        walkers: Walkers,
        world: Environment | None,
        intake: Intake | None,
        *,
        word: Value,
        running: Value,
        beats: Value,
    ) -> None:
        self._m, self._config, self._settings = m, config, settings
        self.world, self.intake, self.takes, self.word = world, intake, Takes.of(config), word
        self.take, self.hold, closed = Signal(name="take"), Signal(name="hold_turn"), Signal()
        self.taken = Staged(m, self.take, 0, "taken", clear=0)
        self.closed = Staged(m, closed, 1, "closed", clear=0)
        m.d.sync += [
            closed.eq(Mux(settings.paired, self.taken[1], self.take)),
            self.hold.eq(self.take & settings.paired),
        ]
        record = walkers.walker
        with m.If(~self.hold):
            walker = registered(m, walkers.turn, "turn")
            state = registered(m, record.state, "walker_left")
            self.planned = registered(m, record.action, "walker_planned")
            self.moves = registered(m, settings.random_first | ~record.fresh, "walker_moves")
        self.walker = Staged(m, walker, 1, "turn")
        self.action = Signal.like(walkers.action, name="walker_action")
        self.trial = Staged(m, word[START_TRIAL_AT:][:RATE_BITS], 1, "trial")

        chip = self._walk(world, walkers.turn, state, running) if world else {}
        stream = self._listen(intake, beats) if intake else {}
        for name in "clipped", "bad", "last", "recorded", "logged", "next_action", "safe_action":
            chip[name] = Const(0), 1
        late = "reward", "clipped", "bad", "ended", "next_state", "recorded", "safe_action"
        self.step = {
            name: self.either(name, chip.get(name), stream.get(name), late=name in late)
            for name in chip | stream
        }

    def either(
        self, name: str, chip: Known | None, stream: Known | None, *, late: bool = False
    ) -> Staged:
        """What the source in use says. If that is `late` in its clock, a register follows."""
        m, settings, lines = self._m, self._settings, []
        for source, said, take in (
            (self.world, chip, self.takes.chip),
            (self.intake, stream, self.takes.stream),
        ):
            if source and said:
                lines.append(Staged(m, said[0], take + said[1], name))
        stage = latest(*lines)
        values = [line[stage] for line in lines]
        if len(values) == 1:
            return Staged(m, values[0], stage, name)
        value = Mux(
            settings.chip_for(name) if len(values[0]) > _FEW_LOADS else settings.chip, *values
        )
        return computed(m, value, stage, name) if late else Staged(m, value, stage, name)

    def at(self, line: Staged, stage: int) -> Value:
        """A line that counts from the take, at a stage of the source in use."""
        sources = (self.world, self.takes.chip), (self.intake, self.takes.stream)
        values = [line[stage - take] for source, take in sources if source]
        return Mux(self._settings.chip, *values) if len(values) > 1 else values[0]

    def _walk(
        self, world: Environment, turn: Value, state: Value, running: Value
    ) -> dict[str, Known]:
        m, config, chip = self._m, self._config, self._settings.chip
        known = world.latency_of(config)
        m.d.comb += [
            world.hold.eq(self.hold | ~running | ~chip),
            world.turn.eq(turn),
            world.taken.eq(self.taken[1] & self._settings.chip_for("tables")),
            world.walker.state.eq(state),
            world.walker.action.eq(self.action),
            world.word.eq(self.word),
            world.moved.eq(self.moves),
            world.place.eq(self.closed[known + 1] & chip),
            world.placed.eq(self.walker[known + 1]),
        ]
        if config.start_table:
            m.d.comb += world.start_trial.eq(self.trial[world.trial_stage])
        return {
            "terminated": (world.terminated, known),
            "restarts": (world.ended, known),
            "action": (self.action, 1),
            "reward": (world.reward, known),
            "ended": (world.ended, known),
            "next_state": (world.next_state, known + 1),
            "allowed": (Const(-1, config.actions), 1),
        }

    def _listen(self, intake: Intake, offered: Value) -> dict[str, Known]:
        settings, beat = self._settings, intake.beat
        self._m.d.comb += [
            intake.load.eq(offered & ~self.hold),
            intake.recorded.eq(settings.recorded),
            intake.sarsa.eq(settings.sarsa),
            intake.safe_action.eq(settings.safe_action),
        ]
        same = "terminated", "reward", "clipped", "allowed", "bad", "last", "recorded"
        return {
            **{name: (beat[name], 1) for name in (*same, "next_action", "safe_action")},
            "action": (Mux(beat.names_action, beat.action, self.planned), 1),
            "restarts": (Const(0), 1),
            "logged": (beat.recorded, 1),  # a clock sooner than `recorded`, where that is late
            "ended": (beat.ended | beat.bad, 1),
            "next_state": (Mux(beat.bad, 0, beat.observation), 1),
        }

"""Makes each turn into entries for the learner. All of this happens once, and is never undone."""

from amaranth import Cat, Const, Module, Mux, Signal, Value

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.bus.schedule import Schedule
from qfpga.hdl.common.policy import Pick, explores
from qfpga.hdl.common.shallow import gated, kept
from qfpga.hdl.common.staged import Staged, computed, latest, registered
from qfpga.hdl.tabular.entry import PUSH, entry_layout
from qfpga.hdl.tabular.settings import Settings
from qfpga.hdl.tabular.stages import Stages
from qfpga.hdl.tabular.timing import CHECKED
from qfpga.hdl.tabular.turns import Known, Turns
from qfpga.hdl.tabular.walkers import Walkers
from qfpga.spec.tabular.config import TabularConfig


class Entries:
    """Built in `m`.

    Attributes
    ----------
    slot:
        To be driven: no turn is taken in the next clock, so the bus's entry can have its place.
    push, fields, due:
        For the learner: an entry begins; each of its fields; and the stage at which that is given.
    """

    def __init__(
        self,
        m: Module,
        config: TabularConfig,
        bank: RegisterBank,
        settings: Settings,
        turns: Turns,
        walkers: Walkers,
    ) -> None:
        self._m, self._config, self._bank = m, config, bank
        self._settings, self._turns, self._walkers = settings, turns, walkers
        self._chip, self.slot = settings.chip_for("entries"), Signal(name="bus_slot")
        lines = self._addresses() | self._draws() | self._checks()
        lines |= {name: turns.step[name] for name in ("terminated", "reward", "clipped", "allowed")}
        wanted, layout = Stages.of(config).wanted, entry_layout(config)
        lines = {name: line for name, line in lines.items() if layout[name].width}
        self.due = {
            name: max(PUSH, *(lines[each].stage for each in lines if wanted[each] == wanted[name]))
            for name in lines
        }
        self.fields = {name: line[self.due[name]] for name, line in lines.items()}

    def _addresses(self) -> dict[str, Staged]:
        """Push each turn's entries, and the bus's, with the fields that address the tables."""
        turns, settings = self._turns, self._settings
        m, step = self._m, turns.step
        state, action = self._bank.windows["q"].index
        bus, second, other = Signal(name="bus_push"), Signal(name="second"), Signal(name="other")
        bus_next = turns.at(Staged(m, self.slot, -1, "slot", clear=0), PUSH - 1)
        if turns.intake and turns.takes.stream == PUSH:
            # A beat is pushed in the clock of its handshake, which comes late.
            walks = settings.chip & turns.taken[PUSH - 1 - turns.takes.chip]
            walks = Staged(m, walks, 0, "walks", clear=0)
            pairs_now = turns.take & kept(m, settings.paired & ~settings.chip, "pairs_beats")
            second_next = walks[1] & settings.paired
            other_next = kept(m, bus_next | second_next, "other_anyway")
            pushes = Signal()
            m.d.sync += pushes.eq(other_next | walks[0] | pairs_now)
            self.push = pushes | (turns.take & ~self._chip)
            second_next, other_next = second_next | pairs_now, other_next | pairs_now
        else:
            turn = turns.at(turns.taken, PUSH)
            second_next = turn & settings.paired
            other_next, self.push = bus_next | second_next, turn | other
        m.d.sync += [bus.eq(bus_next), second.eq(second_next), other.eq(other_next)]
        row, observation = self._rows(other, other_next, bus_next, state)
        fields = {
            "state": row,
            "observation": observation,
            "first": settings.paired & ~other,
            "second": second,
            "bus": bus,
            "searches": settings.searches & ~other,
        }
        entry = {name: Staged(m, value, PUSH, name) for name, value in fields.items()}
        stage = max(step["action"].stage, PUSH)
        action = Mux(entry["bus"][stage], action, step["action"][stage])
        self._first = entry["first"]
        self._cell_action = entry["action"] = Staged(m, action, stage, "action")
        return entry

    def _rows(
        self, other: Value, other_next: Value, bus_next: Value, bus_row: Value
    ) -> tuple[Value, Value]:
        """The row and the summary that an entry reads; an `other` one is a second or the bus's."""
        turns, settings = self._turns, self._settings
        m, takes, intake = self._m, turns.takes, turns.intake
        chip: dict[str, Known] = {}
        stream: dict[str, Known] = {}
        if world := turns.world:
            known = world.latency_of(self._config)
            chip = {"left": (world.state, known - 1), "reached": (world.observation, known)}
        at_once = intake is not None and takes.stream == PUSH
        if intake:
            offer, own = intake.offer, self._walkers.walker.state
            # With no clock to spare, the next walker's state is read before its beat comes.
            logged = offer.recorded & (turns.take if at_once and self._config.mixed else 1)
            left = Mux(logged, offer.state, own)
            if not at_once:
                # A beat is not held for a second entry, so the first reads its state a clock late.
                line = Staged(m, left, 0, "beat_left")
                left = Mux(settings.looks, line[1], line[0])
            stream = {"left": (left, -at_once), "reached": (offer.observation, 0)}
        left = turns.either("left", chip.get("left"), stream.get("left"))[PUSH - 1]
        reached = turns.either("reached", chip.get("reached"), stream.get("reached"))[PUSH]
        row = registered(m, Mux(bus_next, bus_row, left), "row", keep=True)
        if not intake:
            return Mux(settings.looks & ~other, reached, row), reached
        reached = Mux(other, row, reached)  # `tdata` may be anything then
        if not at_once:
            return Mux(settings.looks, reached, row), reached
        not_named = kept(m, ~settings.looks & ~settings.recorded, "not_named")
        from_row = registered(m, other_next | not_named, "from_row")
        if self._config.mixed:
            from_row &= other | ~(offer.recorded & settings.live)
        return Mux(from_row, row, Mux(settings.looks, reached, offer.state)), reached

    def _draws(self) -> dict[str, Staged]:
        """The policy's random choices. The word is the turn's in the clock after its take."""
        turns, settings = self._turns, self._settings
        m, config, step, word = self._m, self._config, turns.step, turns.word
        m.submodules.pick = picker = Pick(actions=config.actions, masked=config.masks)
        m.submodules.epsilon = self._epsilon = epsilon = Schedule(self._bank, "epsilon")
        every_action = Const(-1, config.actions)
        allowed = (
            Mux(settings.chip, every_action, turns.intake.beat.allowed) if turns.intake else -1
        )
        m.d.comb += [picker.word.eq(word), picker.allowed.eq(allowed)]
        drawn = gated(picker.action, settings.learn), 1 + picker.latency
        pick = turns.either("drawn", drawn, drawn)

        # On chip, turns follow too closely for epsilon to be ready at once; see `epsilon_pace`.
        trial = turns.trial
        chip, stream = (
            (registered(m, settings.learn & explores(trial[at], epsilon.rate), "explores"), at + 1)
            for at in (1 + epsilon.latency, 1)
        )
        explore = turns.either("explore", chip, stream)
        stage = latest(pick, explore, step["restarts"], step["bad"])
        recorded = step["recorded"][stage]
        refused = step["bad"][stage] | recorded
        fields = {
            "answer": Mux(refused, step["safe_action"][stage], pick[stage]),
            "forced": refused | explore[stage] | step["restarts"][stage],
            "follows": settings.sarsa & (recorded | explore[stage]),
        }
        entry = {name: Staged(m, value, stage, name) for name, value in fields.items()}
        stage = latest(pick, self._cell_action, step["logged"])
        following = Mux(step["logged"][stage], step["next_action"][stage], pick[stage])
        column = Mux(self._first[stage], following, self._cell_action[stage])
        return entry | {"pick": pick, "column": Staged(m, column, stage, "column")}

    def _checks(self) -> dict[str, Staged]:
        """Find whether the turn is an update; then move its walker, count it and tick the rates."""
        turns, settings = self._turns, self._settings
        m, bank, step, walkers = self._m, self._bank, turns.step, self._walkers
        stage = CHECKED if turns.intake else step["next_state"].stage
        if turns.intake:
            turn: Value = registered(m, turns.at(turns.walker, stage - 1), "placed")
        else:
            turn = turns.at(turns.walker, stage)
        moving = turns.either("moving", (turns.moves, 1), (Const(0), 1))[stage - 1]
        if turns.intake:
            beat = turns.intake.beat
            first, logged, bad = (
                Staged(m, flag, turns.takes.stream + 1, "flag")[stage - 1]
                for flag in (beat.first, beat.recorded, beat.bad)
            )
            m.d.comb += walkers.asked.eq(turns.walker[stage - 1 - turns.takes.stream])
            good = ~settings.chip & ~kept(m, bad, "bad")
            goes_on = kept(m, good & ~first, "goes_on") & ~walkers.is_fresh
            moving = kept(m, moving | (good & logged), "moves_anyway") | goes_on
        moved = computed(m, moving, stage - 1, "moved")

        closes, ticks = Signal(name="closes"), Signal(name="may_tick")
        closing = turns.at(turns.closed, stage - 1)
        m.d.sync += [closes.eq(closing), ticks.eq(closing & settings.learn)]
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
        if self._config.decay:
            early = kept(m, turns.closed[1] & settings.learn & turns.moves, "early_tick")
            ticked = Mux(self._chip, early, ticks & moved[stage])
            m.d.comb += [
                alpha.tick.eq(kept(m, ticks & moved[stage], "alpha_tick")),
                self._epsilon.tick.eq(kept(m, ticked, "epsilon_tick")),
            ]
        tag = turn
        if self._config.streams:
            tag = Cat(tag, *(step[name][stage] for name in ("bad", "last", "recorded")))
        return {
            "moved": moved,
            "tag": Staged(m, tag, stage, "tag"),
            "alpha": Staged(m, alpha.rate, stage + alpha.latency, "alpha"),
        }

"""The learner: entries in, answers out, and exact updates after them."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.bus.table import lut_memory
from qfpga.hdl.common.argmax import BestSet, TieBreak
from qfpga.hdl.common.shallow import bits_of, chosen_from, gated, pieces
from qfpga.hdl.common.staged import Staged, computed, registered
from qfpga.hdl.tabular.entry import PUSH, entry_layout, makes_pairs, tag_layout
from qfpga.hdl.tabular.hazards import Forwarding, key_of, same_state
from qfpga.hdl.tabular.q_table import QTable
from qfpga.hdl.tabular.sequencer import Sequencer
from qfpga.hdl.tabular.stages import FETCHED, Stages, multipliers
from qfpga.hdl.tabular.write_back import WriteBack, early_results, may_change
from qfpga.spec.numbers import RATE_SPARE_BITS
from qfpga.spec.tabular.config import TabularConfig, guard_bits
from qfpga.spec.tabular.registers import WriteFilter


class Learner(wiring.Component):
    """`TabularModel._choose` and `_update`, an entry a clock; `Stages` says what happens when.

    Parameters
    ----------
    due:
        The stage at which each field of `entry` is given: before its `Stages.wanted`, and the same
        for all that are wanted together.
    depth:
        The queue's. There is no back-pressure: keep no more entries than that uncommitted.

    Members
    -------
    push, entry:
        At `PUSH`, and at `due`.
    learn, may_run_ahead:
        Settings; for the second, see `Sequencer`.
    about_to_answer, answering, answered:
        High in three successive clocks, the last at `Stages.answered`, for each turn.
    action, value, tag:
        The last answer: the next action, the best value of its state, and the entry's tag.
    committed:
        A turn is done with.
    storing:
        The bus's entry writes its cell, and does not only read it.
    """

    push: Signal
    entry: data.View
    learn: Signal
    may_run_ahead: Signal
    about_to_answer: Signal
    answering: Signal
    answered: Signal
    action: Signal
    value: Signal
    tag: data.View
    committed: Signal
    idle: Signal
    storing: Signal

    def __init__(
        self, config: TabularConfig, bank: RegisterBank, *, due: Mapping[str, int], depth: int
    ) -> None:
        self._config, self._bank, self._due = config, bank, due
        self._stages = stages = Stages.of(config)
        self.table = QTable(config, bank.windows["q"].init)
        self.discount, self.step = multipliers(config)
        self.sequencer = Sequencer(
            commit_stage=stages.commit,
            window=stages.row_reach - 1,
            wait=stages.reach if config.waits else 0,
            pair_gap=stages.pair_gap,
            depth=depth,
        )
        self.old = Signal(signed(config.bits))
        self.future = Signal(signed(config.bits))
        """The operands of `new_value`, at stage `FETCHED`."""
        super().__init__(
            {
                "push": In(1),
                "entry": In(entry_layout(config)),
                "learn": In(1),
                "may_run_ahead": In(1),
                "about_to_answer": Out(1),
                "answering": Out(1),
                "answered": Out(1),
                "action": Out(config.action_bits),
                "value": Out(signed(config.bits)),
                "tag": Out(tag_layout(config)),
                "committed": Out(1),
                "idle": Out(1),
                "storing": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, at = self._config, self._stages
        m.submodules.sequencer = sequencer = self.sequencer
        m.submodules.table = table = self.table
        m.submodules.write_back = self._back = back = WriteBack(
            config, exact_bits=len(self.step.result)
        )
        m.submodules.rivals = self._tree = BestSet(actions=config.actions, bits=config.bits)
        # An update that cannot change its word does no more work: its registers stay still.
        works = Const(1) if config.short_pipeline else Signal(name="works")
        self._works = Staged(m, works, at.error + 1, "works")
        self._lazy = partial(Staged, m, only=self._works)
        self._field = field = self._queue(m)
        self._rivals = self._lazy(Cat(self._tree.value, self._tree.best), at.ranked, "rivals")
        early = at.exact - config.short_pipeline
        self._column_bits = [
            computed(m, bit, early - 1, f"column{n}")
            for n, bit in enumerate(bits_of(self._one_hot(field["action"][early - 1])))
        ]
        self._old = Staged(m, self.old, FETCHED, "old")
        m.d.comb += [
            sequencer.push.eq(self.push),
            sequencer.first.eq(field["first"][0]),
            sequencer.second.eq(field["second"][0]),
            sequencer.may_run_ahead.eq(self.may_run_ahead),
            self.idle.eq(sequencer.idle),
            table.read.eq(sequencer.valid[0]),
            table.state.eq(field["state"][0]),
            table.observation.eq(field["observation"][0]),
            table.write.eq(sequencer.write),
            table.written_state.eq(field["state"][at.commit]),
            table.written_action.eq(Cat(bit[at.commit] for bit in self._column_bits)),
            table.new_value.eq(back.new),
            table.new_summary.eq(back.summary),
        ]
        looked = Signal(config.bits, reset_less=True)
        row, value, worse = self._read(m, *self._update(m), looked)
        self._rank(m, row)
        self._answer(m, value, worse, looked)
        return m

    def _one_hot(self, action: Value) -> Value:
        return Cat(action == n for n in range(self._config.actions))

    def _queue(self, m: Module) -> dict[str, Staged]:
        """Keep each field from when it is given until it is wanted. One of no bits is 0."""
        sequencer, wanted = self.sequencer, self._stages.wanted
        pushed = Staged(m, self.push, PUSH, "pushed", clear=0)
        tail, cursor = (
            Staged(m, sequencer.tail, PUSH, "tail"),
            Staged(m, sequencer.cursor, 0, "slot"),
        )
        fields, groups = {}, defaultdict(list)
        for name, member in self.entry.shape():
            if member.width:
                groups[wanted[name]].append(name)
            else:
                fields[name] = Staged(m, Const(0), 0, name)
        for stage, names in groups.items():
            (due,) = {self._due[name] for name in names}
            given = {name: self.entry[name] for name in names}
            (words,) = lut_memory(
                m, f"queue{stage}", Cat(given.values()), pushed[due], tail[due], [cursor[stage]]
            )
            view = data.StructLayout({name: value.shape() for name, value in given.items()})(words)
            for name in names:
                line = self._lazy if name == "state" else partial(Staged, m)
                fields[name] = line(view[name], stage, name)
        return fields

    def _read(
        self, m: Module, writers: list[Value], early: Value, looked: Value
    ) -> tuple[list[Staged], Staged, Staged]:
        """The row and the summary that the entry reads, with every write that it may see."""
        config, at, field, table = self._config, self._stages, self._field, self.table
        states, back = field["state"], self._back
        words = pieces(table.row.as_value(), config.bits)
        value, worse = table.summary.value.as_unsigned(), table.summary.worse
        instead = (field["second"][FETCHED], looked) if makes_pairs(config) else None
        if not config.waits:
            misses = [
                same_state(m, key_of(field["state"][0]), states, distance, "same_row")
                | same_state(m, key_of(field["observation"][0]), states, distance, "reached")
                for distance in range(1, at.commit + 1)
            ]
            m.d.comb += self.sequencer.misses.eq(registered(m, Cat(misses), "missed"))
            value = Staged(m, value, 1, "value")[FETCHED]
            return (
                [Staged(m, word, 1, f"word{n}") for n, word in enumerate(words)],
                Staged(m, Mux(*instead, value) if instead else value, FETCHED, "future"),
                Staged(m, worse, 1, "worse"),
            )

        rows, summaries = (
            Forwarding(
                m, field[name][0], states, writers, name, window=at.commit, reach=reach, unless=off
            )
            for name, reach, off in [
                ("state", at.row_reach, Const(0)),
                ("observation", at.reach, field["second"][1]),
            ]
        )
        m.d.comb += [
            self.sequencer.misses.eq(Cat(summaries.misses)),
            self.sequencer.row_misses.eq(Cat(rows.misses)),
        ]

        def results(result: Value, name: str) -> dict[int, Value]:
            line = self._lazy(result.as_unsigned(), at.commit, name)
            return {stage: line[stage] for stage in (at.commit, at.commit + 1)}

        new, greatest = results(back.new, "new"), results(back.summary.value, "greatest")
        if config.short_pipeline:
            rival = self._rivals[at.exact - 1][: config.bits].as_signed()
            new[at.exact], greatest[at.exact] = early_results(m, early, rival)
        row = [
            rows.carry(word, new, f"word{n}", only=bit)
            for n, (word, bit) in enumerate(zip(words, self._column_bits, strict=True))
        ]
        return (
            row,
            summaries.carry(value, greatest, "future", instead=instead),
            summaries.carry(worse, results(back.summary.worse, "new_worse"), "worse"),
        )

    def _rank(self, m: Module, row: list[Staged]) -> None:
        """Take the old value from the row, and find the best of the others beside the DSPs."""
        field, stage, tree = self._field, self._stages.rank, self._tree
        column = field["column" if self._config.sarsa else "action"][FETCHED]
        others = ~self._one_hot(field["action"][stage - 1])
        others = Mux(field["searches"][stage - 1], field["allowed"][stage - 1], others)
        m.d.comb += [
            self.old.eq(chosen_from(column, [word[FETCHED] for word in row])),
            tree.values.eq(Cat(word[stage] for word in row)),
            tree.allowed.eq(registered(m, others, "others")),
        ]

    def _update(self, m: Module) -> tuple[list[Value], Value]:
        """`new_value` and the write filter. Returns which stages may write, and the new value."""
        config, bank, at, field = self._config, self._bank, self._stages, self._field
        sequencer, back, window = self.sequencer, self._back, bank.windows["q"]
        m.submodules.td_error = discount = self.discount
        m.submodules.new_value = step = self.step

        given = FETCHED + 1
        error = Staged(m, field["reward"][given] - self._old[given], given, "error")
        # The bus's entry is an update at a rate of 0, which brings the row's summary up to date.
        # From the queue it is gated, or Yosys would make the DSP's register part of that RAM.
        from_bus = field["bus"][at.error]
        alpha = field["alpha"][at.error] if config.decay else bank.values["alpha"][RATE_SPARE_BITS:]
        rate = gated(alpha, ~from_bus) if config.decay else Mux(from_bus, 0, alpha)
        old = Mux(self.storing, window.wdata.as_signed(), self._old[at.error])
        old_line = self._lazy(registered(m, old, "kept", keep=True), at.error + 1, "kept")
        exact = self._lazy(step.result, at.error + step.latency, "exact")
        falling = Staged(m, discount.result[-1], at.error, "falling")
        gamma = bank.register(m, "gamma")[RATE_SPARE_BITS:]
        # Yosys leaves a register that has constant bits outside its DSP, so these zeros are not.
        due = FETCHED + discount.addend_delay
        unused = field["bus"][due]
        m.d.comb += [
            discount.x.eq(self.future),
            discount.rate.eq(Mux(field["terminated"][FETCHED], 0, gamma)),
            discount.addend.eq(
                Cat(unused.replicate(guard_bits(config.bits)), error[due]).as_signed()
            ),
            step.x.eq(discount.result),
            step.rate.eq(rate),
            step.addend.eq(old_line[at.error + step.addend_delay]),
        ]

        mode = bank.register(m, "write_filter")
        learns = Staged(m, self.learn & ~field["first"][0] & ~field["bus"][0], 0, "learns")
        update = Staged(m, learns[FETCHED] & field["moved"][FETCHED], FETCHED, "update")
        barred = falling[at.error + 1] & (mode == WriteFilter.INCREASE)
        if not config.short_pipeline:
            anyway = from_bus | registered(m, mode == WriteFilter.OFF, "unfiltered")
            works = may_change(m, discount.result, alpha, guard_bits(config.bits), anyway=anyway)
            m.d.comb += [self._works[at.error + 1].eq(works), step.wanted.eq(works)]
        may = Staged(m, update[at.error + 1] & ~barred, at.error + 1, "allowed_to")
        moves = Staged(m, may[at.error + 2] & self._works[at.error + 2], at.error + 2, "may_write")
        must = self.storing | (update[at.exact - 1] & (mode == WriteFilter.OFF))
        m.d.comb += [
            back.old.eq(old_line[at.exact - 1]),
            back.expected.eq(self._works[at.exact - 1]),
            back.working.eq(self._works[at.exact]),
            back.exact.eq(exact[at.exact]),
            back.falling.eq(falling[at.exact]),
            back.rivals.eq(self._rivals[at.exact - 1]),
            back.may_write.eq(moves[at.exact]),
            back.must_write.eq(registered(m, must, "must_write")),
            back.action.eq(Cat(bit[at.exact] for bit in self._column_bits)),
            sequencer.wants_write.eq(back.wanted),
        ]

        valid, bus = sequencer.valid[at.commit], field["bus"][at.commit]
        updated = valid & update[at.commit]
        m.d.comb += [
            self.committed.eq(valid & ~bus & ~field["first"][at.commit]),
            window.ready.eq(valid & bus),
            window.rdata.eq(back.new),
        ]
        bank.count(m, "updates", updated)
        bank.count(m, "writes", sequencer.write & ~bus)
        bank.count(m, "saturations", updated & (back.saturated | field["clipped"][at.commit]))

        writers = [Const(0), sequencer.valid[1] & learns[1]]
        for stage in range(1, at.commit if config.waits else 0):
            known = next(line for line in (moves, may, update, learns) if line.stage <= stage)
            writers.append(Signal(name=f"writer{stage + 1}"))
            m.d.sync += writers[-1].eq(sequencer.moves(stage) & known[stage])
        return writers, step.result

    def _answer(self, m: Module, value: Staged, worse: Staged, looked: Signal) -> None:
        """Choose the next action, and leave a first entry's finding for the second."""
        config, at, field, sequencer = self._config, self._stages, self._field, self.sequencer
        m.d.comb += self.future.eq(value[FETCHED])
        if at.looked > FETCHED or config.best_value:
            # The enable keeps Yosys from merging this register with the DSP's own.
            with m.If(sequencer.valid[FETCHED]):
                later = registered(m, self.future.as_unsigned(), "best_value")
            value.extend(later)
        if config.masks:
            searches, tree = field["searches"][at.looked], self._tree
            greatest = Mux(searches, tree.value.as_unsigned(), value[at.looked])
            value = Staged(m, greatest, at.looked, "allowed_value")
            worse = Staged(m, Mux(searches, ~tree.best, worse[at.looked]), at.looked, "outdone")
        if makes_pairs(config):
            followed = self._old[at.looked].as_unsigned()
            found = Mux(field["follows"][at.looked], followed, value[at.looked])
            with m.If(sequencer.valid[at.looked] & field["first"][at.looked]):
                m.d.sync += looked.eq(found)

        m.submodules.tie_break = tie_break = TieBreak(actions=config.actions)
        stage = at.answered - 1
        start = stage - tie_break.latency
        asks = ~field["second"][stage - 1] & ~field["bus"][stage - 1]
        m.d.comb += [
            tie_break.best.eq(~worse[start]),
            tie_break.pick.eq(field["pick"][start]),
            self.about_to_answer.eq(sequencer.moves(stage - 1) & asks),
        ]
        m.d.sync += [self.answering.eq(self.about_to_answer), self.answered.eq(self.answering)]
        answer = {
            "action": Mux(field["forced"][stage], field["answer"][stage], tie_break.index),
            "value": value[stage] if config.best_value else 0,
            "tag": field["tag"][stage],
        }
        with m.If(self.answering):
            answer = {name: registered(m, each, f"last_{name}") for name, each in answer.items()}
        m.d.comb += [getattr(self, name).eq(each) for name, each in answer.items()]

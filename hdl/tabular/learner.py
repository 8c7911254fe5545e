"""The learner: transitions in, exact updates made, next actions out in the same order."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.golden.tabular.model import GUARD_BITS
from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.common.argmax import ArgMax
from qfpga.hdl.common.arithmetic import ScaledSum
from qfpga.hdl.common.ring import ring_memory
from qfpga.hdl.common.staged import Staged, computed, registered
from qfpga.hdl.tabular.hazards import HazardDetector
from qfpga.hdl.tabular.q_table import QTable
from qfpga.hdl.tabular.sequencer import Sequencer
from qfpga.hdl.tabular.step import experience_fields
from qfpga.hdl.tabular.write_back import WriteBack
from qfpga.spec.numbers import RATE_BITS, RATE_SPARE_BITS
from qfpga.spec.tabular.config import TabularConfig


def transition_layout(config: TabularConfig, tag_bits: int) -> data.StructLayout:
    return data.StructLayout(
        {
            **experience_fields(config),
            "update": 1,  # if not, it only asks for an action
            "alpha": RATE_BITS + 1,
            "pick": config.action_bits,
            "at_random": 1,  # the next action is the pick, not the greedy one
            # The actions over which the maximum is taken. SARSA allows only the next action.
            "allowed": config.actions if config.masks or config.sarsa else 0,
            "clipped": int(config.streams),  # the reward was saturated on its way in
            "tag": tag_bits,  # comes out unchanged
        }
    )


class Learner(wiring.Component):
    """`golden.tabular.model.new_value` and the write filter, one update a clock.

    Members
    -------
    push, transition:
        There is no back-pressure: keep at most `QUEUE_DEPTH` transitions uncommitted.
    committed, next_action, tag:
        A transition is done, `latency` clocks after its push if no hazard is in the way.
    """

    push: Signal
    transition: data.View
    committed: Signal
    next_action: Signal
    tag: Signal

    def __init__(self, config: TabularConfig, bank: RegisterBank, *, tag_bits: int) -> None:
        self._config, self._bank = config, bank
        layout, bits = transition_layout(config, tag_bits), config.bits
        short = config.short_pipeline
        self._table = QTable(config, bank)
        self._tree = ArgMax(
            actions=config.actions,
            bits=bits,
            masked=layout["allowed"].width > 0,
            rounds_a_clock=2 if short else 1,
        )
        self._discount = ScaledSum(
            x_bits=bits,
            addend_bits=bits + 1 + GUARD_BITS,
            shift=RATE_BITS - GUARD_BITS,
            input_registers=not short,
            feeds_a_dsp=True,
        )
        self._step = ScaledSum(
            x_bits=len(self._discount.result),
            addend_bits=bits,
            shift=RATE_BITS + GUARD_BITS,
            ties_to_zero=True,
            input_registers=not short,
            sum_register=not short,
        )

        # The stage at which each value is known. Stage 0 is the head of the queue.
        self._fetched = 1
        self._row = self._fetched + QTable.read_latency
        self._best = self._row + self._tree.latency
        self._old = self._best + self._discount.addend_delay
        self._td_error = self._best + self._discount.latency
        self._exact = self._td_error + self._step.latency
        self._commit = self._exact + WriteBack.latency
        self._sequencer = Sequencer(
            commit_stage=self._commit,
            window=self._window(self._fetched),
            # Only a stochastic problem goes on writing, and so gains from waiting.
            waits=config.streams or config.outcomes > 1,
        )

        self.latency = Sequencer.issue_latency + self._commit + 1
        self.worst_gap = self._commit + 1 + self._sequencer.replay_latency
        """The most clocks that one waiting transition can take to commit after the one before."""
        super().__init__(
            {
                "push": In(1),
                "transition": In(layout),
                "committed": Out(1),
                "next_action": Out(config.action_bits),
                "tag": Out(tag_bits),
            }
        )

    def _window(self, read_stage: int) -> int:
        """How many earlier updates may not yet have written when a read starts at this stage."""
        return self._commit + self._table.write_latency - read_stage

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.sequencer = self._sequencer
        m.submodules.table = table = self._table
        m.submodules.tree = tree = self._tree
        m.submodules.td_error = discount = self._discount
        m.submodules.new_value = step = self._step
        cell_read = self._old - QTable.read_latency
        self._enqueue(m, cell_read)

        narrow = [name for name, _ in self.transition.shape() if name not in ("reward", "alpha")]
        field = self._dequeue(m, self._fetched, *narrow)
        reward = self._dequeue(m, self._old, "reward")["reward"]
        alpha: Value = self.transition.alpha
        if self._config.decay:
            alpha = self._dequeue(m, self._td_error, "alpha")["alpha"][self._td_error]
        cell = Staged(
            m,
            Cat(field["state"][self._fetched], field["action"][self._fetched]),
            self._fetched,
            "cell",
        )
        old = Staged(m, table.cell, self._old, "old")

        # After a terminal step there is nothing to discount; zeroing gamma is off the long path.
        gamma = self._bank.register(m, "gamma")[RATE_SPARE_BITS:]
        gamma = registered(
            m, Mux(field["terminated"][self._best - 1], 0, gamma), "gamma_used", keep=True
        )
        m.d.comb += [
            table.row_state.eq(field["observation"][self._fetched]),
            table.cell_address.eq(cell[cell_read]),
            tree.values.eq(table.row),
            tree.allowed.eq(field["allowed"][self._row]),
            tree.pick.eq(field["pick"][self._row]),
            discount.x.eq(tree.value),
            discount.rate.eq(gamma),
            discount.addend.eq((reward[self._old] - old[self._old]).shift_left(GUARD_BITS)),
            step.x.eq(discount.result),
            step.rate.eq(alpha),
            step.addend.eq(old[self._td_error + step.addend_delay]),
            table.write_address.eq(cell[self._commit]),
        ]
        self._write_back(m, old, field["update"], field["clipped"])

        chosen = Mux(field["at_random"][self._best], field["pick"][self._best], tree.index)
        m.d.sync += self.committed.eq(self._sequencer.commit)
        m.d.comb += [
            self.next_action.eq(computed(m, chosen, self._best, "chosen")[self._commit + 1]),
            self.tag.eq(field["tag"][self._commit + 1]),
        ]
        return m

    def _enqueue(self, m: Module, cell_read: int) -> None:
        m.submodules.hazards = hazards = HazardDetector(
            self._config,
            row_window=self._window(self._fetched),
            cell_window=self._window(cell_read),
        )
        m.d.comb += [
            hazards.valid.eq(self.push),
            hazards.state.eq(self.transition.state),
            hazards.action.eq(self.transition.action),
            hazards.observation.eq(self.transition.observation),
            self._sequencer.push.eq(self.push),
            self._sequencer.matches.eq(hazards.matches),
        ]

    def _dequeue(self, m: Module, stage: int, *names: str) -> dict[str, Staged]:
        """Queue these fields of each transition, and read them out in time for `stage`."""
        layout = data.StructLayout({name: self.transition[name].shape() for name in names})
        port = ring_memory(
            m,
            f"queue_for_stage{stage}",
            Cat(self.transition[name] for name in names),
            push=self.push,
            slot=self._sequencer.push_slot,
        )
        m.d.comb += port.addr.eq(self._sequencer.slots[stage - 1])
        return {name: Staged(m, layout(port.data)[name], stage, name) for name in names}

    def _write_back(self, m: Module, old: Staged, update: Staged, clipped: Staged) -> None:
        bank, sequencer, stage, commit = self._bank, self._sequencer, self._exact, self._commit
        m.submodules.write_back = back = WriteBack(
            bits=self._config.bits, exact_bits=len(self._step.result)
        )
        falling = Staged(m, self._discount.result[-1], self._td_error, "falling")
        m.d.comb += [
            back.mode.eq(bank.register(m, "write_filter")),
            back.update.eq(update[stage]),
            back.old.eq(old[stage]),
            back.exact.eq(self._step.result),
            back.falling.eq(falling[stage]),
            sequencer.wants_write.eq(back.wanted),
            self._table.write.eq(sequencer.write),
            self._table.write_value.eq(back.new),
        ]
        for counter, amount in {
            "updates": update[commit],
            "writes": back.wanted,
            "saturations": update[commit] & (back.saturated | clipped[commit]),
        }.items():
            bank.count(m, counter, registered(m, amount, f"for_{counter}"), when=self.committed)

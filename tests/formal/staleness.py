"""No committed tabular update, and no answer, used a stale value."""

from amaranth import Array, Cat, Module, Mux, Signal, signed

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.tabular.entry import PUSH, entry_layout
from qfpga.hdl.tabular.learner import Learner
from qfpga.hdl.tabular.sequencer import Sequencer
from qfpga.hdl.tabular.stages import FETCHED, Stages
from qfpga.spec.cores import register_map
from qfpga.spec.tabular.registers import WriteFilter
from tests.formal.engine import Proof


def whole_learner(config, *, depth, clocks):
    """Any transitions at any time, whether the pipeline waits or runs ahead.

    The table of 2 x 2 cells is shadowed by registers that take each write at once. What a
    committing update read, as its old value and as its row's summary, must be the shadow's.
    """
    proof, at = Proof(), Stages.of(config)
    m = proof.m
    bank = RegisterBank(register_map(config), {"write_filter": WriteFilter.INCREASE})
    due = {name: PUSH for name, _ in entry_layout(config)}
    m.submodules.learner = learner = Learner(config, bank, due=due, depth=depth)
    table, entry = learner.table, learner.entry

    # A new value of 0 or -1, and an error of either sign, small or large, whatever the arithmetic
    # would say.
    error = Cat(proof.free("size").replicate(len(learner.discount.result) - 1), proof.free("sign"))
    for block, result in (learner.discount, error), (learner.step, proof.free("result")):
        arithmetic = Module()
        arithmetic.d.comb += block.result.eq(result.as_signed())
        block.elaborate = lambda platform, arithmetic=arithmetic: arithmetic

    push = Signal()
    uncommitted = proof.counter("uncommitted", depth, up=push, down=learner.committed)
    m.d.comb += [
        push.eq(proof.free("push") & (uncommitted < depth)),
        learner.push.eq(push),
        learner.learn.eq(1),
        learner.may_run_ahead.eq(proof.free("may_run_ahead")),
        *(entry[name].eq(proof.free(name)) for name in ("state", "observation", "action", "moved")),
    ]

    left, reached = (proof.past(port, at.commit) for port in (table.state, table.observation))
    shadow = [[Signal(signed(1), name=f"shadow{s}{a}") for a in range(2)] for s in range(2)]
    for state, row in enumerate(shadow):
        for action, cell in enumerate(row):
            with m.If(table.write & (left == state) & table.written_action[action]):
                m.d.sync += cell.eq(table.new_value)
    own = [Array(column)[left] for column in zip(*shadow, strict=True)]
    low, high = (Array(column)[reached] for column in zip(*shadow, strict=True))
    old, future = (proof.past(v[-1], at.commit - FETCHED) for v in (learner.old, learner.future))
    # With a pick of 0, the lower action wins a tie.
    chosen = proof.past(learner.action, at.commit - at.answered)

    claims = {
        "the old value is the latest": old == Mux(table.written_action[1], *own[::-1])[0],
        "the future is the latest": future == (low & high)[0],
        "the answer is greedy on the latest values": chosen == (high > low),
    }
    for name, holds in claims.items():
        proof.claim(name, holds, when=learner.committed, clocks=clocks)
    proof.cover("an update reads a row that was written twice", learner.committed & future)
    proof.cover("an update is issued again", learner.sequencer.flush)
    return proof


def commit_control(*, commit_stage, window, wait, depth):
    """With any misses and any writes, entries commit once each, in order, and none commits past
    a write that it missed."""
    proof = Proof()
    m = proof.m
    control = Sequencer(
        commit_stage=commit_stage, window=window, wait=wait, pair_gap=1, depth=depth
    )
    m.submodules.sequencer = control
    commits = control.valid[commit_stage]
    held, due, slot = proof.follow("entry", depth, control.push, commits, control.tail)
    misses = proof.free("misses", max(wait - 1, 0) or window)
    m.d.comb += [
        control.push.eq(proof.free("push") & (held < depth)),
        control.misses.eq(misses),
        control.row_misses.eq(proof.free("row_misses", window)),
        control.may_run_ahead.eq(proof.free("may_run_ahead")),
        control.wants_write.eq(proof.free("wants_write")),
    ]
    missed = proof.past(control.misses | control.row_misses, commit_stage - 1)
    writes = Cat(proof.past(control.write, distance) for distance in range(1, window + 1))
    proof.claim("only what was queued commits", held.any(), when=commits)
    proof.claim(
        "entries commit in order", proof.past(control.cursor, commit_stage) == slot, when=due
    )
    proof.claim("no commit has missed a write", (missed & writes) == 0, when=commits)
    proof.cover("an entry commits past a write", due & writes.any() & missed.any())
    return proof

"""No committed tabular update used a stale value."""

from amaranth import Cat, Module, Mux, Signal

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.tabular import sequencer as sequencing
from qfpga.hdl.tabular.hazards import HazardDetector
from qfpga.hdl.tabular.learner import Learner
from qfpga.spec.cores import register_map
from tests.formal.engine import Proof


def whole_learner(config, *, clocks, full_rate):
    """Any transitions, at any time or, with `full_rate`, in every clock that has room for one.

    One cell of the table, which may be any, is shadowed by a register that takes each write at
    once. What a committing update read of it, in its row or as its old value, must be the shadow.
    """
    proof = Proof()
    m = proof.m
    m.submodules.learner = learner = Learner(config, RegisterBank(register_map(config)), tag_bits=1)
    table, sequencer = learner._table, learner._sequencer

    # Any result and any verdict of the filter may follow, whatever the arithmetic would say.
    arithmetic = Module()
    arithmetic.d.comb += learner._step.result.eq(proof.free("result", len(learner._step.result)))
    learner._step.elaborate = lambda platform: arithmetic

    push = Signal()
    depth = sequencing.QUEUE_DEPTH
    uncommitted = proof.counter("uncommitted", depth, up=push, down=learner.committed)
    m.d.comb += [
        push.eq((1 if full_rate else proof.free("push")) & (uncommitted < depth)),
        learner.push.eq(push),
        learner.transition.eq(proof.free("transition", len(learner.transition.as_value()))),
    ]

    cell = proof.constant("watched", len(table.write_address))
    state, action = cell[: config.state_bits], cell[config.state_bits :]
    known, shadow = Signal(), Signal()
    writes_cell = table.write & (table.write_address == cell)
    with m.If(writes_cell):
        m.d.sync += [known.eq(1), shadow.eq(table.write_value[0])]

    for what, asked, data, stage in [
        ("row", table.row_state == state, table.row[action][0], learner._row),
        ("old value", table.cell_address == cell, table.cell[0], learner._old),
    ]:
        lag = learner._commit - stage
        uses = sequencer.commit & proof.past(asked, table.read_latency + lag) & known
        proof.claim(
            f"the {what} is the latest",
            proof.past(data, lag) == shadow,
            when=uses,
            clocks=clocks,
        )
        proof.cover(f"an update's {what} was written before", uses & shadow)
    return proof


def hazard_detector(config, *, window):
    """No transition that reads what a recent one may write goes unmarked."""
    proof = Proof()
    hazards = HazardDetector(config, row_window=window, cell_window=window)
    proof.m.submodules.hazards = hazards
    for name in "valid", "state", "action", "observation":
        port = getattr(hazards, name)
        proof.m.d.comb += port.eq(proof.free(name, len(port)))
    earlier = cell = Cat(hazards.state, hazards.action)
    reads = []
    for back in range(window):
        kept = Signal(len(cell), name=f"back{back}")
        with proof.m.If(hazards.valid):
            proof.m.d.sync += kept.eq(earlier)
        earlier = kept
        reads.append((kept == cell) | (kept[: config.state_bits] == hazards.observation))
    due, expected = proof.past(hazards.valid), proof.past(Cat(reads))
    proof.claim("every match is marked", (expected & ~hazards.matches) == 0, when=due)
    proof.cover("only the oldest matches", due & (hazards.matches == 1 << window - 1))
    return proof


def commit_control(*, commit_stage, window, waits):
    """With any matches and any writes, updates commit once each, in order, and none commits
    within `window` clocks of a write by an update that it matches."""
    proof = Proof()
    m = proof.m
    control = sequencing.Sequencer(commit_stage=commit_stage, window=window, waits=waits)
    m.submodules.sequencer = control
    depth = sequencing.QUEUE_DEPTH
    matches = proof.free("matches", window)
    entry = Cat(matches, control.push_slot)
    held, due, kept = proof.follow("update", depth, control.push, control.commit, entry)
    m.d.comb += [
        control.push.eq(proof.free("push") & (held < depth)),
        control.matches.eq(proof.past(matches)),
        control.wants_write.eq(proof.free("wants_write")),
    ]

    # For each clock of the window, the write made then, as one bit: how many commits ago it was.
    unseen, recent = 0, Cat(control.write)
    for age in range(window):
        aged = Signal(window, name=f"write_aged{age}")
        m.d.sync += aged.eq(recent)
        unseen, recent = unseen | aged, Mux(control.commit, aged << 1, aged)

    slot = proof.past(control.slots[commit_stage - 1])
    proof.claim("only what was queued commits", held.any(), when=control.commit)
    proof.claim("updates commit in order", slot == kept[window:], when=due)
    proof.claim("no commit has missed a write", (kept[:window] & unseen) == 0, when=due)
    proof.cover("an update commits past a write", due & unseen.any() & kept[:window].any())
    return proof

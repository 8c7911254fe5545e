"""What the live loop promises of each answer, on a whole exported core."""

from amaranth import Cat, Signal

from qfpga.hdl.bus.streams import beat_field
from qfpga.hdl.common.argmax import ArgMax, BestSet, TieBreak
from qfpga.hdl.common.policy import Pick
from qfpga.spec.beats import ANSWER
from qfpga.spec.regmap import Source
from tests.formal.engine import Proof


def _live_core(config, image):
    proof, agent = Proof(), image.pop("agent", None)
    core = proof.core(config, {"source": Source.LIVE, **image}, autostart=True, agent=agent)
    proof.m.d.comb += core.m_axis.tready.eq(1)
    return proof, core


def _closed_loop(config, image):
    """An environment that waits for each answer before it sends any next beat, good or bad."""
    proof, core = _live_core(config, image)
    beats, answers = core.s_axis, core.m_axis
    waiting = Signal()
    payload = Cat(beats.tdata, beats.tlast)
    taken = proof.offer("beat", beats.tvalid, beats.tready, payload, when=~waiting)
    proof.m.d.sync += waiting.eq(taken | waiting & ~answers.tvalid)
    return proof, core, taken, waiting


def answers_in_time(config, bound, *, clocks=None, **image):
    proof, core, _, waiting = _closed_loop(config, image)
    # A thermometer code: bit n says that the beat was taken over n clocks ago.
    age = Signal(bound)
    pending = waiting & ~core.m_axis.tvalid
    proof.m.d.sync += age.eq(Cat(1, age) & pending.replicate(bound))
    proof.claim(f"every beat is answered within {bound} clocks", ~age[-1], clocks=clocks)
    proof.cover("a beat is answered", core.m_axis.tvalid)
    return proof


def answers_on_time(config, latency, spacing, *, clocks, **image):
    """Once the core has started, any beats that are at least `spacing` clocks apart."""
    proof, core = _live_core(config, image)
    beats, started, recent = core.s_axis, Signal(), Signal(spacing - 1)
    proof.m.d.sync += [started.eq(started | beats.tready), recent.eq(Cat(beats.tvalid, recent))]
    proof.m.d.comb += [
        beats.tvalid.eq(started & ~recent.any() & proof.free("offer")),
        beats.tdata.eq(proof.free("beat", len(beats.tdata))),
    ]
    due = proof.past(beats.tvalid, latency)
    proof.claim("every beat is taken at once", beats.tready, when=beats.tvalid, clocks=clocks)
    proof.claim(
        f"and answered in exactly {latency} clocks", core.m_axis.tvalid == due, clocks=clocks
    )
    proof.cover("two answers come as closely as they can", due & proof.past(due, spacing))
    return proof


def masks_are_obeyed(config, *, clocks, **image):
    proof, core, taken, _ = _closed_loop(config, image)
    mask = Signal(config.actions)
    with proof.m.If(taken):
        proof.m.d.sync += mask.eq(beat_field(core.s_axis.tdata, config.beat, "mask"))
    answered, action = core.m_axis.tvalid, beat_field(core.m_axis.tdata, ANSWER, "action")
    proof.claim(
        "the action is allowed, if any is",
        mask.bit_select(action, 1),
        when=answered & mask.any(),
        clocks=clocks,
    )
    proof.cover("a mask forces the last action", answered & (mask == 1 << config.actions - 1))
    proof.cover("a mask allows nothing", answered & (mask == 0))
    return proof


def choices_are_allowed(actions):
    """The blocks that choose an action, in both cores, with any values and random bits."""
    proof = Proof()
    allowed = proof.free("allowed", actions)
    pick = Pick(actions=actions, masked=True)
    tree = ArgMax(actions=actions, bits=3, masked=True)
    proof.m.submodules += [pick, tree]
    proof.m.d.comb += [
        pick.allowed.eq(allowed),
        pick.word.eq(proof.free("word", len(pick.word))),
        tree.allowed.eq(allowed),
        tree.values.eq(proof.free("values", 3 * actions)),
        tree.pick.eq(proof.free("coins", len(tree.pick))),
    ]
    proof.m.submodules.best = best = BestSet(actions=actions, bits=3)
    proof.m.submodules.ties = ties = TieBreak(actions=actions)
    proof.m.d.comb += [
        best.allowed.eq(allowed),
        best.values.eq(tree.values),
        ties.best.eq(best.best),
        ties.pick.eq(tree.pick),
    ]
    for kind, latency, action in [
        ("random", pick.latency, pick.action),
        ("QHD greedy", tree.latency, tree.index),
        ("tabular greedy", best.latency + ties.latency, ties.index),
    ]:
        mask = proof.past(allowed, latency)
        proof.claim(f"the {kind} action is allowed", mask.bit_select(action, 1), when=mask.any())
        proof.cover(f"the {kind} action is the last", (mask > 1) & (action == actions - 1))
    return proof

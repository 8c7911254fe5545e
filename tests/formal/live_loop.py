"""What the live loop promises of each answer, on a whole exported core."""

from amaranth import Cat, Signal

from qfpga.hdl.bus.streams import beat_field
from qfpga.hdl.common.argmax import ArgMax
from qfpga.hdl.common.policy import Pick
from qfpga.spec.beats import ANSWER
from qfpga.spec.regmap import Source
from tests.formal.engine import Proof


def _closed_loop(config, image):
    """An environment that waits for each answer before it sends any next beat, good or bad."""
    proof = Proof()
    core = proof.core(config, {"source": Source.LIVE, **image}, autostart=True)
    beats, answers = core.s_axis, core.m_axis
    waiting = Signal()
    payload = Cat(beats.tdata, beats.tlast)
    taken = proof.offer("beat", beats.tvalid, beats.tready, payload, when=~waiting)
    proof.m.d.comb += answers.tready.eq(1)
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
    """The only two blocks that choose an action, in both cores, with any values and random bits."""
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
    for kind, block, action in ("random", pick, pick.action), ("greedy", tree, tree.index):
        mask = proof.past(allowed, block.latency)
        proof.claim(f"the {kind} action is allowed", mask.bit_select(action, 1), when=mask.any())
        proof.cover(f"the {kind} action is the last", (mask > 1) & (action == actions - 1))
    return proof

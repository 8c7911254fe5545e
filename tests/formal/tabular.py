"""What is proved of the tabular core, and of the blocks that both cores share."""

from dataclasses import replace
from functools import partial

from qfpga.hdl.tabular.agent import TabularAgent, answer_latency
from qfpga.hdl.tabular.timing import answer_clocks, beat_spacing
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.tabular.registers import Rule
from tests.formal import handshakes, live_loop, staleness

LIVE = TabularConfig(states=2, actions=2, bits=8, walkers=2, outcomes=0, decay=False)
MASKED = replace(LIVE, actions=3, walkers=1, masks=True)
LEARNERS = {
    "running ahead": replace(LIVE, sarsa=False, streams=False, outcomes=1),
    "forwarding": replace(LIVE, sarsa=False),
    "short": replace(LIVE, sarsa=False, outcomes=2),
}
# An invariant must relate every pair of a queue's slots, which for 32 takes too long to find.
SHORT_QUEUE = {"agent": partial(TabularAgent, depth=8)}
SARSA = {"rule": Rule.SARSA}

in_time = partial(live_loop.answers_in_time, LIVE, clocks=50, **SHORT_QUEUE)
on_time = partial(live_loop.answers_on_time, clocks=50, **SHORT_QUEUE)

PROOFS = {
    "AXI4-Lite, tabular core": partial(handshakes.axi_lite, LIVE),
    "streams, tabular core": partial(handshakes.streams, LIVE, clocks=30),
    "streams, answer queue": partial(handshakes.answer_queue, slots=8),
    "staleness, sequencer running ahead": partial(
        staleness.commit_control, commit_stage=4, window=4, wait=0, depth=4
    ),
    "staleness, sequencer waiting": partial(
        staleness.commit_control, commit_stage=5, window=4, wait=4, depth=4
    ),
    **{
        f"staleness, learner {name}": partial(staleness.whole_learner, config, depth=8, clocks=34)
        for name, config in LEARNERS.items()
    },
    "masks, 3 actions": partial(live_loop.choices_are_allowed, 3),
    "masks, 8 actions": partial(live_loop.choices_are_allowed, 8),
    "masks, tabular core": partial(live_loop.masks_are_obeyed, MASKED, clocks=36, **SHORT_QUEUE),
    "latency, tabular worst case": partial(in_time, answer_latency(LIVE, sarsa=False)),
    "latency, tabular worst case with SARSA": partial(in_time, answer_latency(LIVE), **SARSA),
    "latency, tabular spaced beats": partial(
        on_time, LIVE, answer_clocks(LIVE), beat_spacing(LIVE), last_live_walker=1
    ),
    "latency, tabular spaced beats with masks and SARSA": partial(
        on_time, MASKED, answer_clocks(MASKED), beat_spacing(MASKED), **SARSA
    ),
    "latency, tabular inferring": partial(on_time, LIVE, answer_clocks(LIVE), 1, learn=0),
}

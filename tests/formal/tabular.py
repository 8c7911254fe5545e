"""What is proved of the tabular core, and of the blocks that both cores share."""

from qfpga.hdl.tabular.agent import answer_latency
from qfpga.spec.tabular.config import TabularConfig
from tests.formal import handshakes, live_loop, staleness
from tests.formal.engine import short_queues

TABULAR = TabularConfig(states=2, actions=2, bits=8, walkers=1, outcomes=0, decay=False)
MASKED = TabularConfig(states=2, actions=3, bits=8, walkers=1, outcomes=0, decay=False, masks=True)


def shortened(proof, **options):
    with short_queues():
        built = proof(**options)
        assert built.graph  # elaborates it, while the queues are short
    return built


PROOFS = {
    "AXI4-Lite, tabular core": lambda: handshakes.axi_lite(TABULAR),
    "streams, tabular core": lambda: handshakes.streams(TABULAR, clocks=60),
    "streams, answer queue": lambda: shortened(handshakes.answer_queue),
    "staleness, hazard detector": lambda: staleness.hazard_detector(TabularConfig(), window=4),
    "staleness, running ahead": lambda: shortened(
        staleness.commit_control, commit_stage=3, window=3, waits=False
    ),
    "staleness, waiting": lambda: shortened(
        staleness.commit_control, commit_stage=3, window=3, waits=True
    ),
    "staleness, learner at full rate": lambda: staleness.whole_learner(
        TABULAR, clocks=50, full_rate=True
    ),
    "staleness, learner at any rate": lambda: staleness.whole_learner(
        TABULAR, clocks=29, full_rate=False
    ),
    "masks, 3 actions": lambda: live_loop.choices_are_allowed(3),
    "masks, 8 actions": lambda: live_loop.choices_are_allowed(8),
    "masks, tabular core": lambda: live_loop.masks_are_obeyed(MASKED, clocks=56),
    "latency, tabular core": lambda: live_loop.answers_in_time(
        TABULAR, answer_latency(TABULAR), clocks=80
    ),
}

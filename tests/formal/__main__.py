"""`make formal`: run every proof, or those whose names contain one of the arguments."""

import sys
import time
import warnings

from amaranth.hdl import UnusedElaboratable

from qfpga.hdl.qhd.timing import answer_latency
from qfpga.hdl.tabular.agent import answer_latency as tabular_bound
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.tabular.config import TabularConfig
from tests.formal import handshakes, live_loop, staleness
from tests.formal.engine import check, short_queues

TABULAR = TabularConfig(states=2, actions=2, bits=8, walkers=1, outcomes=0, decay=False)
MASKED = TabularConfig(states=2, actions=3, bits=8, walkers=1, outcomes=0, decay=False, masks=True)
QHD = QHDConfig(dim=64, inputs=1, actions=2, lanes=16, bits=12, buffer=2)


def shortened(proof, **options):
    with short_queues():
        built = proof(**options)
        assert built.graph  # elaborates it, while the queues are short
    return built


PROOFS = {
    "AXI4-Lite, tabular core": lambda: handshakes.axi_lite(TABULAR),
    "AXI4-Lite, QHD core": lambda: handshakes.axi_lite(QHD),
    "streams, tabular core": lambda: handshakes.streams(TABULAR, clocks=60),
    "streams, QHD core": lambda: handshakes.streams(QHD, clocks=90),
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
        TABULAR, tabular_bound(TABULAR), clocks=80
    ),
    "latency, QHD core": lambda: live_loop.answers_in_time(
        QHD, answer_latency(QHD), clocks=120, learn=0
    ),
}


def main(wanted):
    # Some circuits are built only for their ports or their latencies.
    warnings.simplefilter("ignore", UnusedElaboratable)
    names = [name for name in PROOFS if not wanted or any(word in name for word in wanted)]
    verdicts = []
    for name in names:
        print(name, flush=True)
        start = time.monotonic()
        for verdict in check(PROOFS[name]()):
            seconds, start = time.monotonic() - start, time.monotonic()
            print(f"  {verdict.name}: {verdict.text} ({seconds:.0f} s)", flush=True)
            verdicts.append(verdict.good)
    print(f"{sum(verdicts)} of {len(verdicts)} claims and covers hold")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

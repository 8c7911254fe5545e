# amaranth: UnusedElaboratable=no
"""The QHD core's clock counts, derived from its blocks' latencies."""

from qfpga.hdl.bus.streams import AnswerQueue
from qfpga.hdl.common.policy import Pick
from qfpga.hdl.qhd.bellman import BellmanStages
from qfpga.hdl.qhd.dot import OVERLAP_LEAD, DotStages
from qfpga.hdl.qhd.encoder import encoder_latency
from qfpga.hdl.qhd.replay import draw_latency
from qfpga.hdl.qhd.returns import join_latency
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.registers import MOST_EXTRA_STEPS

LAUNCH_CLOCKS = 2
"""From a job on offer to its first slice."""

DECODE_CLOCKS = 2
"""From a beat's handshake to its job on offer, if the random action is drawn at once."""


class PassStages:
    """When things happen to a pass, in clocks from its first slice."""

    def __init__(self, config: QHDConfig) -> None:
        dot, probe = DotStages(config), encoder_latency(config)
        assert probe >= dot.probe
        self.dot = probe - dot.probe
        self.step = self.dot + dot.step
        self.probe = probe
        self.written = self.dot + dot.written
        self.bellman = self.dot + dot.dots - OVERLAP_LEAD


def limits(config: QHDConfig) -> dict[str, int]:
    """The fewest clocks between updates that each part of the core allows."""
    stages, bellman = PassStages(config), BellmanStages(config)
    round_trip = stages.bellman + config.slices - 1 + bellman.update - stages.step
    return {
        "the lanes": config.slices,
        "the round trip of a step": -(-round_trip // 2),
        "the Bellman unit": bellman.update,
        "the replay buffer": draw_latency(config) + LAUNCH_CLOCKS + 1,
    }


def cycles_per_update(config: QHDConfig) -> int:
    """Clocks from one pass to the next. An update takes one pass, or two if a word is crowded."""
    return max(limits(config).values())


def answer_latency(config: QHDConfig) -> int:
    """Clocks from a live beat's handshake to its answer's `tvalid`, learning or not."""
    offered = DECODE_CLOCKS + pick_latency(config)
    swept = LAUNCH_CLOCKS + PassStages(config).bellman + config.slices - 1
    return offered + swept + BellmanStages(config).answer + AnswerQueue.latency


def pick_latency(config: QHDConfig) -> int:
    return Pick(actions=config.actions, masked=config.masks).latency


def beat_period(
    config: QHDConfig, batch: int, *, extra_steps: int = MOST_EXTRA_STEPS, crowded: bool = False
) -> int:
    """Live beats this many clocks apart never wait, and find every earlier update written.

    The passes are the answer's, one for a leak or a copy, the batch's, and two that write its last
    updates. While a word is `crowded`, an empty one follows each update.
    """
    period = cycles_per_update(config)
    acting = DECODE_CLOCKS + pick_latency(config) + LAUNCH_CLOCKS
    prepared = config.inputs + join_latency(extra_steps) + 8
    first = max(acting + 2 * period, max(prepared, acting) + max(period, draw_latency(config) + 3))
    last = first + (max(batch, 1) * (1 + crowded) - 1 - crowded) * period
    return max(last, answer_latency(config)) + 3 * period + LAUNCH_CLOCKS

"""The QHD core's clock counts, derived from its blocks' latencies."""

from qfpga.hdl.bus.streams import AnswerQueue
from qfpga.hdl.qhd.bellman import BellmanStages
from qfpga.hdl.qhd.dot import OVERLAP_LEAD, DotStages
from qfpga.hdl.qhd.encoder import encoder_latency
from qfpga.hdl.qhd.replay import draw_latency
from qfpga.spec.qhd.config import QHDConfig

LAUNCH_CLOCKS = 2
"""From a job on offer to its first slice."""

SETTLE_CLOCKS = 12
"""The longest that the sequencer waits for a masked pick, or for epsilon after a tick."""


class PassStages:
    """When things happen to a pass, in clocks from its first slice."""

    def __init__(self, config: QHDConfig) -> None:
        dot = DotStages(config)
        probe = max(encoder_latency(config), dot.probe)
        self.encoder = probe - encoder_latency(config)
        self.dot = probe - dot.probe
        self.step = self.dot + dot.step
        self.probe = probe
        self.written = self.dot + dot.written
        self.bellman = self.dot + dot.dots - OVERLAP_LEAD


def limits(config: QHDConfig) -> dict[str, int]:
    """The fewest clocks between updates that each part of the core allows."""
    stages, bellman = PassStages(config), BellmanStages(config)
    # A step is latched in the clock before it is used, two passes after its own.
    round_trip = stages.bellman + config.slices - 1 + bellman.update + 1 - stages.step
    return {
        "the lanes": config.slices,
        "the round trip of a step": -(-round_trip // 2),
        "the Bellman unit": bellman.update,
        "the replay buffer": draw_latency(config) + LAUNCH_CLOCKS + 1,
    }


def cycles_per_update(config: QHDConfig) -> int:
    """Clocks from one pass to the next. An update takes one pass, or two if a word is crowded."""
    return max(limits(config).values())


def answer_latency(config: QHDConfig, batch: int | None = None) -> int:
    """The most clocks from a live beat's handshake to its answer's `tvalid`.

    `batch` is None for a core that only infers.
    """
    stages = PassStages(config)
    act = LAUNCH_CLOCKS + stages.bellman + config.slices - 1 + BellmanStages(config).answer
    clocks = config.inputs + 4 + SETTLE_CLOCKS + act + AnswerQueue.latency
    if batch is None:
        return clocks
    passes = 2 * max(batch, 1) + config.target
    return clocks + draw_latency(config) + 5 + passes * cycles_per_update(config)

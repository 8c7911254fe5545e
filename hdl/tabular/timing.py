"""How long a turn takes to reach the learner, and a beat to be answered."""

from dataclasses import dataclass
from typing import Self

from qfpga.hdl.bus.schedule import DECAY_LATENCY
from qfpga.hdl.bus.streams import AnswerQueue
from qfpga.hdl.common.policy import Pick
from qfpga.hdl.tabular.admission import Admission
from qfpga.hdl.tabular.entry import PUSH, makes_pairs
from qfpga.hdl.tabular.environment import Environment
from qfpga.hdl.tabular.sequencer import QUEUE_DEPTH, RETRY_CLOCKS
from qfpga.hdl.tabular.stages import FETCHED, Stages
from qfpga.spec.tabular.config import TabularConfig

CHECKED = 1
"""The stage at which a turn is known to be an update: its walker moves, and the rates tick."""


@dataclass(frozen=True)
class Takes:
    """The stage at which each source's turn is taken, so that all is known when it is wanted."""

    chip: int
    stream: int

    @classmethod
    def of(cls, config: TabularConfig) -> Self:
        wanted = Stages.of(config).wanted
        due = min(wanted["pick"], wanted["column"] if config.sarsa else FETCHED) - 1
        drawn = due - Pick.latency_of(config.actions, masked=config.masks) - 1
        return cls(min(PUSH - Environment.latency_of(config), drawn), min(PUSH, drawn))


def epsilon_pace(config: TabularConfig) -> int:
    """The least clocks between live beats while epsilon decays: each needs the last one's tick."""
    return CHECKED + DECAY_LATENCY - Takes.of(config).stream


def answer_clocks(config: TabularConfig) -> int:
    """From a live beat's handshake to its answer, unless it waits for an earlier update.

    None does when only inferring, or when beats are at least `beat_spacing` apart.
    """
    return Stages.of(config).answered - Takes.of(config).stream + AnswerQueue.latency


def beat_spacing(config: TabularConfig) -> int:
    """Live beats that are this many clocks apart are all answered in `answer_clocks`."""
    stages = Stages.of(config)
    spacing = stages.row_reach + stages.pair_gap * makes_pairs(config)
    return max(spacing, answer_clocks(config) + 1, epsilon_pace(config) + makes_pairs(config))


def worst_answer_clocks(config: TabularConfig, live_walkers: int, *, sarsa: bool) -> int:
    """The most clocks to an answer, however close the beats and whatever they depend on."""
    stages, clocks = Stages.of(config), answer_clocks(config)
    pairs = config.masks or (config.sarsa and sarsa)
    # An entry that is sent back may overshoot the distance at which it sees a write.
    gap = stages.row_reach + RETRY_CLOCKS - 1
    ahead = min(live_walkers, Admission.most(QUEUE_DEPTH, paired=False)) - 1
    return max(clocks, (1 + pairs) * gap - 1) + ahead * (gap + stages.pair_gap * pairs)

"""What the learner is told of a turn."""

from amaranth import signed
from amaranth.lib import data

from qfpga.spec.numbers import RATE_BITS
from qfpga.spec.tabular.config import TabularConfig

PUSH = -1
"""Stages count from the clock in which an entry reads the tables, if nothing is in its way. It
joins the queue in the clock before. Its later fields follow it there as they become known."""


def makes_pairs(config: TabularConfig) -> bool:
    """SARSA and masks need the row of the state reached, where Q-learning needs only its summary.

    The table has one port, so such a turn is a pair of entries: the first reads that row and
    answers, and the second makes the update with what the first found.
    """
    return config.sarsa or config.masks


def tag_layout(config: TabularConfig) -> data.StructLayout:
    """What the learner hands back unchanged with an answer."""
    streams = int(config.streams)
    return data.StructLayout(
        {"walker": range(config.walkers), "bad": streams, "last": streams, "recorded": streams}
    )


def entry_layout(config: TabularConfig) -> data.StructLayout:
    pairs, masks, sarsa = int(makes_pairs(config)), int(config.masks), int(config.sarsa)
    return data.StructLayout(
        {
            "state": config.state_bits,  # the row that is read, and that an update changes
            "observation": config.state_bits,  # the state reached, whose summary is read
            "first": pairs,
            "second": pairs,
            "bus": 1,  # no turn at all: the bus reads or writes the cell `state`, `action`
            "action": config.action_bits,
            "terminated": 1,
            "searches": masks,  # the answer is the best of the row's `allowed` actions
            "allowed": config.actions * masks,
            "column": config.action_bits * sarsa,  # `action`; in a first entry, the next action
            "follows": sarsa,  # the future is that next action's value, and not the best one
            "moved": 1,  # the turn is a good transition
            "reward": signed(config.bits),
            "clipped": int(config.streams),  # the reward was saturated on its way in
            "pick": config.action_bits,  # breaks ties
            "forced": 1,  # the answer is not the greedy action, but a random or a safe one
            "answer": config.action_bits,  # which is this
            "tag": tag_layout(config).size,
            "alpha": (RATE_BITS + 1) * config.decay,
        }
    )

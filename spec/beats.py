"""What the streams of both cores have in common."""

from enum import IntFlag

import numpy as np


class BeatFlag(IntFlag):
    """The `flags` byte of a beat on `s_axis`."""

    FIRST = 1
    """Live: an episode starts here, so there is no reward and no update."""
    TERMINATED = 2
    """The episode reached an end. Its last observation is worth nothing."""
    TRUNCATED = 4
    """The episode was cut short. Its last observation still counts."""
    APPLIED = 8
    """Live: `action` is what was really applied, in place of the last answer."""
    NEXT_ACTION = 16
    """Recorded: `next_action` is given, as SARSA needs."""
    RECORDED = 32
    """Live, in a `mixed` core: this beat is a recorded transition, and takes no walker's turn."""


class AnswerFlag(IntFlag):
    """The `flags` byte of an answer on `m_axis`."""

    BAD = 1
    """The beat was out of range. Nothing was learned from it, and the action is the safe one."""
    RECORDED = 2
    """The receipt for a beat flagged `RECORDED`. Its action, the safe one, is not to be applied."""


ANSWER = np.dtype([("action", "u1"), ("flags", "u1")])

MOST_ACTIONS = 64
NARROW_MASK_ACTIONS = 16


def mask_type(actions: int) -> str:
    """The type of a beat's `mask`, which has a bit for each action."""
    return "<u2" if actions <= NARROW_MASK_ACTIONS else "<u8"

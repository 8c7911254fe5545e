"""The recorded stream: a log's rows go to the core in file order, over and over."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.host.agents.session import Session
from qfpga.host.problems.logs import Log
from qfpga.spec.beats import BeatFlag


def feed_rows(log: Log, words: tuple[NDArray[Any], ...], session: Session, count: int) -> None:
    """Send the next `count` rows. `words` are their states and next states, for the core."""
    state = session.state
    rows = (state.counters["steps"] - state.log_start + np.arange(count)) % len(log)
    beats = np.zeros(count, state.config.beat)
    beats["state"], beats["observation"] = (column[rows] for column in words)
    beats["action"], beats["mask"] = log.action[rows], ~(-1 << state.actions.count)
    beats["reward"] = np.rint(log.reward[rows] * state.scale)
    cut = log.truncated[rows] * int(BeatFlag.TRUNCATED)
    beats["flags"] = np.where(log.terminated[rows], int(BeatFlag.TERMINATED), cut)
    if log.next_action is not None and "next_action" in (beats.dtype.names or ()):
        beats["next_action"] = log.next_action[rows]
        beats["flags"] |= int(BeatFlag.NEXT_ACTION)
    session.device.feed(beats.tobytes())

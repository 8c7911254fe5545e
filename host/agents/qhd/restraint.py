"""Keeping the values that are learned from a log within what its rewards allow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.host.agents.qhd.policy import ModelPolicy
from qfpga.host.agents.qhd.state import QHDState
from qfpga.host.agents.session import Session

_WATCHED_STATES = 4000
_SLACK = 2  # noise takes a few values past the bound, and does no harm


def watched(states: NDArray[Any]) -> NDArray[Any]:
    """The words of some states from all over a log."""
    return states[:: -(-len(states) // _WATCHED_STATES)]


def restrain(session: Session, state: QHDState, states: NDArray[Any]) -> None:
    """Scale the model down if it values a state far above any return. The policy stays.

    A log cannot try the actions that the model overrates, so the maximum feeds on its own errors,
    and values can grow without end.
    """
    names = [name for name in ("model", "target_model") if name in state.image]
    tables = session.device.read(*names)
    values = ModelPolicy(state, tables["model"], state.fraction_bits).model.values(states)
    level = abs(values.max(axis=-1)).max() * (1 - state.settings.gamma)
    if level > (bound := _SLACK * state.largest_reward * state.scale) > 0:
        factor = bound / level
        session.device.write({n: np.rint(w * factor).astype(np.int64) for n, w in tables.items()})
        session.behind = True

"""The settings with which an exported core goes on learning, with no host to watch it."""

import math

from qfpga.host.agents.qhd.policy import ModelPolicy
from qfpga.host.agents.qhd.state import QHDState
from qfpga.spec.numbers import rate_word
from qfpga.spec.qhd.registers import LEAK_PERIOD

_SURPRISING_SHARE = 1 / 4
_PATIENCE = 8_192


def unattended(state: QHDState, policy: ModelPolicy) -> dict[str, int]:
    """Constant rates, a leak in place of the host's rescaling, and learning only after surprises.

    A core that learns all the time forgets the mistakes that it no longer makes, and makes them
    again. So it leaves its model alone until an error is a good part of its largest value.
    """
    settings, full = state.settings, state.image["replay_count"]
    visited = state.image["replay_state"].T[:full]
    largest = int(abs(policy.model.values(visited)).max(initial=0))
    return {
        # Training may have ended early, with its rates still high.
        "alpha": rate_word(
            math.sqrt((settings.alpha or 0) * (settings.alpha_floor or 0)) or state.rate("alpha")
        ),
        "epsilon": rate_word(settings.epsilon_floor or 0),
        "leak_period": LEAK_PERIOD,
        "tolerance": int(largest * _SURPRISING_SHARE),
        "patience": _PATIENCE,
    }

"""The settings with which an exported core goes on learning, with no host to watch it."""

import numpy as np

from qfpga.host.agents.qhd.policy import ModelPolicy
from qfpga.host.agents.qhd.state import QHDState
from qfpga.spec.numbers import rate_word
from qfpga.spec.qhd.registers import LEAK_PERIOD

_SURPRISING_SHARE = 0.4
_PATIENCE = 8_192


def unattended(state: QHDState, policy: ModelPolicy) -> dict[str, int]:
    """Constant rates, a leak in place of the host's rescaling, and learning only after surprises.

    A core that learns all the time forgets the endings that it now avoids, and meets them again.
    So it leaves its model alone until an error is a good part of its largest value. Where nothing
    ends, the rewards themselves show each slip, and it always learns. Where an ending is the goal,
    failing to reach it makes no large error, so running out of time twice in a row counts as one.
    Once would not do: a good policy misses now and then, and learning's noise makes more misses.
    """
    settings, image = state.settings, state.image
    count, largest, ends_well = image["replay_count"], 0, False
    last_rewards = image["replay_reward"][:count][image["replay_terminated"][:count] != 0]
    if state.terminates or last_rewards.size:
        values = policy.model.values(image["replay_state"].T[:count])
        largest = int(abs(values).max(initial=0))
        if last_rewards.size:
            going_on = np.median(values.max(axis=1)) / policy.scale
            ends_well = last_rewards.max() / state.scale > going_on
    return {
        # Training may have ended early, with its rates still high.
        "alpha": rate_word(settings.alpha_floor or state.rate("alpha")),
        "epsilon": rate_word(settings.epsilon_floor or 0),
        "leak_period": LEAK_PERIOD,
        "tolerance": int(largest * _SURPRISING_SHARE),
        "patience": _PATIENCE,
        "must_finish": int(ends_well),
    }

"""The settings with which an exported core goes on learning, with no host to watch it."""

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
    ends, the rewards themselves show each slip, and it always learns.
    """
    settings, image, largest = state.settings, state.image, 0
    if state.terminates or image["replay_terminated"].any():
        visited = image["replay_state"].T[: image["replay_count"]]
        largest = int(abs(policy.model.values(visited)).max(initial=0))
    return {
        # Training may have ended early, with its rates still high.
        "alpha": rate_word(settings.alpha_floor or state.rate("alpha")),
        "epsilon": rate_word(settings.epsilon_floor or 0),
        "leak_period": LEAK_PERIOD,
        "tolerance": int(largest * _SURPRISING_SHARE),
        "patience": _PATIENCE,
    }

"""What the on-chip environment and the stream both make of a turn."""

from amaranth import Shape, signed
from amaranth.lib import data

from qfpga.spec.tabular.config import TabularConfig


def experience_fields(config: TabularConfig) -> dict[str, Shape | int]:
    """What happened in a step. These reach the learner unchanged."""
    return {
        "state": config.state_bits,
        "action": config.action_bits,
        "reward": signed(config.bits),
        "observation": config.state_bits,
        "terminated": 1,
    }


def step_layout(config: TabularConfig) -> data.StructLayout:
    return data.StructLayout(
        {
            **experience_fields(config),
            "ended": 1,  # the walker's next turn starts an episode
            "at_random": 1,  # the next action is a random one, whatever epsilon says
        }
    )

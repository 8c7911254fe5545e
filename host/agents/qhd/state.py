"""What a QHD agent is: its model, the scaling of its inputs, and the best policy so far."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from qfpga.golden.problem import Integers
from qfpga.host.agents.qhd.scaling import LEAST_WORD, MOST_WORD, Features, Scaling
from qfpga.host.agents.qhd.settings import QHDSettings
from qfpga.host.agents.state import State, Trace
from qfpga.spec.beats import BeatFlag
from qfpga.spec.qhd.config import QHDConfig

_LONGEST_HORIZON = 1_000
_VALUE_HEADROOM = 16
"""Model words grow to many times the Q-values, so a usual Q keeps to this part of its range."""

_REWARDS_BETWEEN_LOOKS = 1_000
_SHORTEST_PLAN = 10_000


@dataclass(kw_only=True, eq=False)
class QHDState(State):
    """
    Attributes:
        best_model, best_fraction_bits: The best policy that training has evaluated, if any.
        best_point: Where that was met, and what it scored then.
        mean_reward, small_reward: The mean size of the first rewards, and their lowest decile.
        lost_rewards: How many rewards were too small for a word, though not far below that decile.
        terminates: Whether any live episode has reached an ending, time limits aside.
        held_inputs: For each input, how often it saturated in training.
        floating: Whether the model was learned with true cosines, by the `float` backend.
    """

    values_table = "model"
    scaled_tables = ("model", "target_model", "replay_reward")

    config: QHDConfig
    settings: QHDSettings
    features: Features
    held_inputs: Integers
    mean_reward: float = 0.0
    small_reward: float = 0.0
    lost_rewards: int = 0
    terminates: bool = False
    floating: bool = False
    best_model: Integers | None = None
    best_fraction_bits: int = 0
    best_point: dict[str, float] | None = None

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling(self.features, self.settings.centre or (), self.settings.scale or ())

    @property
    def shortest_plan(self) -> int:
        return _SHORTEST_PLAN * self.settings.updates_a_step

    def encoder(self) -> Callable[[Any], int]:
        return self.scaling.bits

    def point_for(self, reward: float) -> int:
        """The `fraction_bits` for values made of rewards of up to this size."""
        horizon = 1 / max(1 - self.settings.gamma, 1 / _LONGEST_HORIZON)
        value_bits = max(math.log2(self._usual(reward)) + math.log2(horizon), math.log2(reward))
        whole_bits = math.ceil(value_bits + math.log2(_VALUE_HEADROOM))
        return min(self.config.value_bits - 1 - whole_bits, sys.float_info.max_exp - 1)

    def fitted_point(self, peak: int, reward: float) -> int:
        point = self.fraction_bits - bool(peak >> self.config.bits - 2)
        if reward <= self.largest_reward:
            return point
        # Until the first reward, a model of zeros means the same in any format.
        return (
            min(point, self.point_for(reward))
            if peak or self.largest_reward
            else self.point_for(reward)
        )

    def room(self, peak: int) -> float:
        return _REWARDS_BETWEEN_LOOKS * self._usual(self.largest_reward)

    def note(self, trace: Trace) -> None:
        held = np.isin(trace.beats["observation"], [LEAST_WORD, MOST_WORD])
        self.held_inputs = self.held_inputs + held.sum(axis=0)
        self.terminates |= bool((trace.beats["flags"] & int(BeatFlag.TERMINATED)).any())
        # A well-held plant's cost comes as near to 0 as one likes, and is then no loss.
        rounded_away = abs(trace.rewards[trace.beats["reward"] == 0])
        self.lost_rewards += int(np.count_nonzero(rounded_away > self.small_reward / 2))

    def changes(self, table: str) -> bool:
        return table not in ("theta", "bias")

    def _usual(self, largest: float) -> float:
        """The size of reward to allow for at every step. The largest fits too, if only just."""
        return max(self.mean_reward or largest, largest / _VALUE_HEADROOM)

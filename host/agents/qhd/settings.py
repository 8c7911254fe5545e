"""What a user may set, the defaults, and the named presets."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from qfpga.host.agents.checks import given_settings, rate, whole
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_word
from qfpga.spec.qhd.registers import BATCH_BITS, DECAY_SHIFT, PERIOD_BITS, Tick
from qfpga.spec.schedule import schedule_image

STEPS = 100_000
"""The default budget, in steps of the environment."""

EXPLORING_SHARE = 0.1
"""Epsilon reaches its floor after this share of the budget. Alpha, if it decays, takes it all."""

PRESETS: dict[str, dict[str, Any]] = {
    "tutorial": {
        "dim": 2000,
        "gamma": 0.95,
        "buffer": 200,
        "epsilon_decay": 0.99,
        "kernel": "sinc",
        "bandwidth": math.pi / 2,
        "episodes": 500,
    },
    "mountain-car": {"batch": 8, "buffer": 16_384, "epsilon_floor": 0.01, "updates": 1_200_000},
    "acrobot": {
        "gamma": 0.995,
        "batch": 8,
        "buffer": 2048,
        "epsilon_floor": 0.01,
        "target_period": 50,
        "centre": 0,
        "scale": (1, 1, 1, 1, 4 * math.pi, 9 * math.pi),
        "bandwidth": (1, 1, 1, 1, 4, 4),
    },
}

SIZES = ("dim", "lanes", "bits", "phase_bits", "buffer")
"""The settings that are fields of `QHDConfig`."""

_LEAST = {"seed": 0, "updates": 0, "episodes": 0, "batch": 0, "target_period": 0, "envs": 1}
_RATES = ("gamma", "alpha", "alpha_floor", "epsilon", "epsilon_floor", "epsilon_decay")
_FASTEST_DECAY = 1 - 2.0**-DECAY_SHIFT

PerInput = tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """None leaves a choice to the agent.

    Attributes:
        preset: Names values from `PRESETS` for the settings that are not given.
        updates, episodes: `learn()` ends at whichever comes first. If neither was given, it also
            ends once the problem is solved.
        alpha: The learning rate; constant without `alpha_floor`.
        epsilon: The chance to explore. Given with no floor and no decay, it stays constant.
        epsilon_decay: Multiply epsilon by this after each episode, and not a little at each step.
        batch: Updates after each step; 0 learns each transition once, with no replay.
        target_period: Steps between copies to the target model; 0 for none.
        centre, scale: An input is `(observation - centre) / scale`. One number, or one an input.
        bandwidth, kernel: See `golden.qhd.encoding.base_image`.
        action_mask: Honour `info["action_mask"]`.
        envs: Copies of an environment that was given by name.
        dim, lanes, bits, phase_bits, buffer: See `QHDConfig`.
    """

    preset: str | None = None
    seed: int = 0
    updates: int | None = None
    episodes: int | None = None
    gamma: float = 0.99
    alpha: float = 0.1
    alpha_floor: float | None = None
    epsilon: float = 1.0
    epsilon_floor: float | None = 0.05
    epsilon_decay: float | None = None
    batch: int = 4
    target_period: int = 0
    centre: PerInput | None = None
    scale: PerInput | None = None
    bandwidth: PerInput | None = None
    kernel: str = "gauss"
    action_mask: bool = False
    envs: int = 1
    dim: int | None = None
    lanes: int | None = None
    bits: int | None = None
    phase_bits: int | None = None
    buffer: int | None = None

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> "Settings":
        given = given_settings(cls, keywords, "QHD")
        if given.get("preset", "tutorial") not in list(PRESETS):
            raise QfpgaError(f"preset must be one of {', '.join(PRESETS)}, not {given['preset']!r}")
        preset = dict(PRESETS.get(given.get("preset", ""), {}))
        if "epsilon" in given and not given.keys() & {"epsilon_floor", "epsilon_decay"}:
            preset |= {"epsilon_floor": None, "epsilon_decay": None}
        if given.keys() & {"updates", "episodes"}:
            preset |= {"updates": None, "episodes": None}
        return cls(**preset | given)

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole(value, name, least=least))
        for name, bits in ("batch", BATCH_BITS), ("target_period", PERIOD_BITS):
            if getattr(self, name) >> bits:
                raise QfpgaError(f"{name} must be below {1 << bits:,}, not {getattr(self, name):,}")
        for name in SIZES:
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole(value, name))
        for name in _RATES:
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, rate(value, name))
        for name in "alpha", "epsilon":
            start, floor = getattr(self, name), getattr(self, f"{name}_floor")
            if floor is not None and floor > start:
                raise QfpgaError(f"{name}_floor ({floor}) is above {name} ({start})")
        if self.epsilon_decay is not None and not _FASTEST_DECAY <= self.epsilon_decay < 1:
            raise QfpgaError(
                f"epsilon_decay must be from {_FASTEST_DECAY} to below 1, not {self.epsilon_decay}"
            )
        for name in "centre", "scale", "bandwidth":
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, _numbers(value, name))
        if self.scale is not None and min(self.scale) <= 0:
            raise QfpgaError(f"scale must be above 0, not {min(self.scale)}")

    @property
    def updates_a_step(self) -> int:
        return max(self.batch, 1)

    @property
    def planned_updates(self) -> int:
        return STEPS * self.updates_a_step if self.updates is None else self.updates

    def per_input(self, name: str, default: Any, inputs: int) -> PerInput:
        """`centre`, `scale` or `bandwidth`, with a number for each input."""
        values = np.ravel(default if getattr(self, name) is None else getattr(self, name))
        if len(values) not in (1, inputs):
            raise QfpgaError(f"{name} must be one number or {inputs}, not {len(values)}")
        return tuple(np.resize(values, inputs).astype(float).tolist())

    def image(self) -> dict[str, int]:
        """The registers that the settings stand for."""
        image = {
            "gamma": rate_word(self.gamma),
            "batch": self.batch,
            "target_period": self.target_period,
            "tick": int(Tick.EPISODE if self.epsilon_decay else Tick.TRANSITION),
        }
        steps = self.planned_updates / self.updates_a_step
        ticks = {"alpha": steps, "epsilon": steps * EXPLORING_SHARE}
        if self.epsilon_decay:
            least = 2.0**-16  # as `schedule_image` reads a floor of 0
            fall = max(self.epsilon_floor or 0, least) / max(self.epsilon, least)
            episodes = math.log(fall, self.epsilon_decay)
            ticks = {"alpha": self.episodes or episodes, "epsilon": episodes}
        for name, count in ticks.items():
            start, floor = getattr(self, name), getattr(self, f"{name}_floor")
            floor = start if floor is None else floor
            image |= schedule_image(name, start, floor, count, shift=DECAY_SHIFT)
        return image


def _numbers(value: Any, name: str) -> PerInput:
    try:
        numbers = np.asarray(value, float).ravel()
    except (TypeError, ValueError):
        numbers = np.zeros(0)
    if not numbers.size or not np.isfinite(numbers).all():
        raise QfpgaError(f"{name} must be a finite number, or one for each input, not {value!r}")
    return tuple(numbers.tolist())

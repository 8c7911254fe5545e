"""The QHD agent's own settings, its defaults, and the named presets."""

# ruff: noqa: RUF009 (`setting` makes a dataclass field)

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from qfpga.host.agents.settings import RATE, Kind, Settings, choice, count, finite, setting, size
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_word
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.registers import (
    BATCH_BITS,
    DECAY_SHIFT,
    EXTRA_STEPS,
    MOST_EXTRA_STEPS,
    PERIOD_BITS,
    SHARE,
    Tick,
)
from qfpga.spec.schedule import schedule_image

STEPS = 200_000
"""The default plan, in steps of the environment."""

EXPLORING_SHARE = 0.15
"""Epsilon reaches its floor after this share of the plan. Alpha, if it falls, takes it all."""

BUFFER = 16_384
"""The replay buffer to train with, unless a board's core has another."""

TUTORIAL_RULE = {"share": 0.0, "return_steps": 1}

PRESETS: dict[str, dict[str, Any]] = {
    "tutorial": {
        **TUTORIAL_RULE,
        "alpha": 0.1,
        "batch": 4,
        "dim": 2000,
        "gamma": 0.95,
        "buffer": 200,
        "epsilon_decay": 0.99,
        "kernel": "sinc",
        "bandwidth": math.pi / 2,
        "episodes": 500,
    },
    # The defaults serve these two as well as any settings that were found for them.
    "mountain-car": {},
    "acrobot": {},
}

SIZES = ("dim", "lanes", "bits", "phase_bits", "buffer")
"""The settings that are fields of `QHDConfig`."""

_FASTEST_DECAY = 1 - 2.0**-DECAY_SHIFT

PerInput = tuple[float, ...]


def _per_input(value: Any, name: str) -> PerInput:
    return tuple(
        finite(value, name, "a finite number, or one for each input", (0, 1)).ravel().tolist()
    )


PER_INPUT = Kind("X[,X...]", _per_input)


def _size(name: str, *, tunes: bool = True, usual: int = 0) -> Any:
    field = QHDConfig.__dataclass_fields__[name]
    return setting(
        size(QHDConfig, name),
        field.metadata["doc"],
        usual=f"{usual or field.default:,}",
        tunes=tunes,
    )


@dataclass(frozen=True, kw_only=True)
class QHDSettings(Settings):
    title = "QHD"

    gamma: float = setting(RATE, "The discount.", 0.985, tunes=False)
    preset: str | None = setting(
        choice(PRESETS), "Named values for the settings that are not given."
    )
    batch: int = setting(
        count(0, (1 << BATCH_BITS) - 1), "Updates after each step; 0 for no replay.", 8
    )
    share: float = setting(RATE, "The part of each update that the other actions get too.", SHARE)
    return_steps: int = setting(
        count(1, MOST_EXTRA_STEPS + 1),
        "Rewards in a row that an update learns from; from a log, always one.",
        EXTRA_STEPS + 1,
    )
    target_period: int = setting(
        count(0, (1 << PERIOD_BITS) - 1), "Steps between copies to a target model; 0 for none.", 0
    )
    epsilon_decay: float | None = setting(RATE, "Multiply epsilon by this after each episode.")
    centre: PerInput | None = setting(
        PER_INPUT, "The middle of each input's range.", usual="measured"
    )
    scale: PerInput | None = setting(PER_INPUT, "Half of each input's range.", usual="measured")
    bandwidth: PerInput | None = setting(
        PER_INPUT,
        "Radians of phase for each scale; more tells nearer states apart.",
        usual="suits the inputs",
    )
    kernel: str = setting(
        choice(["mixed", "gauss", "sinc"]), "How similarity falls with distance.", "mixed"
    )
    dim: int | None = _size("dim")
    buffer: int | None = _size("buffer", usual=BUFFER)
    phase_bits: int | None = _size("phase_bits")
    lanes: int | None = _size("lanes", tunes=False)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        given = super().of(keywords)
        preset = dict(PRESETS.get(given.preset or "", {}))
        if "epsilon" in keywords and not keywords.keys() & {"epsilon_floor", "epsilon_decay"}:
            preset = {n: value for n, value in preset.items() if not n.startswith("epsilon")}
        if keywords.keys() & {"updates", "episodes", "passes"}:
            preset = {n: value for n, value in preset.items() if n not in ("updates", "episodes")}
        return super().of(preset | dict(keywords))

    def __post_init__(self) -> None:
        if self.epsilon_decay is not None and not _FASTEST_DECAY <= self.epsilon_decay < 1:
            raise QfpgaError(
                f"epsilon_decay must be from {_FASTEST_DECAY} to below 1, not {self.epsilon_decay}"
            )
        if self.scale is not None and min(self.scale) <= 0:
            raise QfpgaError(f"scale must be above 0, not {min(self.scale)}")

    @property
    def updates_a_step(self) -> int:
        return max(self.batch, 1)

    def completed(self, config: QHDConfig, rows: int | None, **inputs: Any) -> Self:
        """These settings with none left open.

        Args:
            rows: The length of the log, if that is what is learned.
            inputs: The `centre`, `scale` and `bandwidth` for where they were not given.
        """
        chosen: dict[str, Any] = {name: getattr(config, name) for name in SIZES}
        chosen["buffer"] = self.buffer or config.buffer
        for name, default in inputs.items():
            values = np.ravel(default if getattr(self, name) is None else getattr(self, name))
            if len(values) not in (1, config.inputs):
                raise QfpgaError(f"{name} must be one number or {config.inputs}, not {len(values)}")
            chosen[name] = tuple(np.resize(values, config.inputs).astype(float).tolist())
        steps = rows * (self.passes or math.ceil(STEPS / rows)) if rows else STEPS
        chosen["updates"] = steps * self.updates_a_step if self.updates is None else self.updates
        chosen |= self.rates("alpha", 0.25, 0.025) | self.rates("epsilon", 1.0, 0.05)
        if self.epsilon_decay and self.epsilon_floor is None:
            chosen["epsilon_floor"] = 0.05 if chosen["epsilon"] > 0.05 else 0.0
        return dataclasses.replace(self, **chosen)

    def image(self) -> dict[str, int]:
        image = {
            "gamma": rate_word(self.gamma),
            "batch": self.batch,
            "share": rate_word(self.share),
            "extra_steps": self.return_steps - 1,
            "leak_period": 0,  # the host moves the binary point instead, which loses nothing
            "target_period": self.target_period,
            "tick": int(Tick.EPISODE if self.epsilon_decay or self.episodes else Tick.TRANSITION),
        }
        plan = self.episodes or (self.updates or 0) / self.updates_a_step
        ticks = {"alpha": plan, "epsilon": plan * EXPLORING_SHARE}
        if self.epsilon_decay:
            least = 2.0**-16  # as `schedule_image` reads a floor of 0
            fall = max(self.epsilon_floor or 0, least) / max(self.epsilon or 0, least)
            episodes = math.log(fall, self.epsilon_decay)
            ticks = {"alpha": self.episodes or episodes, "epsilon": episodes}
        for name, length in ticks.items():
            start, floor = getattr(self, name), getattr(self, f"{name}_floor")
            image |= schedule_image(name, start, floor, length, shift=DECAY_SHIFT)
        return image

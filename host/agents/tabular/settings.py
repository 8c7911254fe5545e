"""What a user may set, and the defaults that follow from the problem where they do not."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from qfpga.host.agents.checks import given_settings, rate, whole
from qfpga.host.agents.tabular.experience import Survey
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_word
from qfpga.spec.regmap import Source
from qfpga.spec.schedule import schedule_image
from qfpga.spec.tabular.config import AGE_BITS
from qfpga.spec.tabular.registers import Rule, WriteFilter

RULES = {"q-learning": Rule.Q_LEARNING, "sarsa": Rule.SARSA}
WRITE_FILTERS = {mode.name.lower(): mode for mode in WriteFilter}

_LEAST = {"seed": 0, "updates": 0, "bits": 8, "passes": 1, "envs": 1, "walkers": 1}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """None leaves a choice to `completed`.

    Attributes:
        updates: How many `learn()` makes, and over how many alpha and epsilon decay.
        alpha: The learning rate. Given without `alpha_floor`, it stays constant.
        epsilon: The chance to explore. Given without `epsilon_floor`, it stays constant.
        bits: The width of a table word.
        action_mask: Honour `info["action_mask"]`; for a log, take the Bellman maximum only over
            the actions that it shows.
        passes: How many times a log is read.
        envs: Copies of a host-stepped environment to step together.
        walkers: Copies of the on-chip environment.
        exploring_starts: Start on-chip episodes from any state that the problem can reach.
        episode_steps: Where on-chip episodes are cut short; 0 for never.
    """

    seed: int = 0
    updates: int | None = None
    gamma: float = 0.99
    alpha: float | None = None
    alpha_floor: float | None = None
    epsilon: float | None = None
    epsilon_floor: float | None = None
    bits: int | None = None
    write_filter: str = "changed"
    rule: str = "q-learning"
    action_mask: bool = False
    passes: int | None = None
    envs: int | None = None
    walkers: int | None = None
    exploring_starts: bool = True
    episode_steps: int | None = None

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> "Settings":
        return cls(**given_settings(cls, keywords, "tabular"))

    def __post_init__(self) -> None:
        for name, least in (_LEAST | {"episode_steps": 0}).items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole(value, name, least=least))
        for name in "gamma", "alpha", "alpha_floor", "epsilon", "epsilon_floor":
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, rate(value, name))
        for name, choices in ("write_filter", WRITE_FILTERS), ("rule", RULES):
            if (value := getattr(self, name)) not in choices:
                raise QfpgaError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        if (self.episode_steps or 0) >> AGE_BITS:
            raise QfpgaError(f"episode_steps must be below {1 << AGE_BITS:,}")
        if self.increase_only and self.sarsa:
            raise QfpgaError(
                "the increase filter keeps the luckiest target, and SARSA's are random "
                "wherever it explores; use --write-filter changed"
            )

    @property
    def sarsa(self) -> bool:
        return self.rule == "sarsa"

    @property
    def decays(self) -> bool:
        """Whether completed settings have a rate that falls."""
        return (self.alpha, self.epsilon) != (self.alpha_floor, self.epsilon_floor)

    @property
    def increase_only(self) -> bool:
        return self.write_filter == "increase"

    def completed(self, source: Source, survey: Survey, bits: int) -> "Settings":
        """These settings, with the rates and the budget that suit the problem surveyed."""
        updates = survey.budget if self.updates is None else self.updates
        alpha, alpha_floor = self.alpha, self.alpha_floor
        if alpha is None and alpha_floor is None and survey.deterministic and not self.sarsa:
            alpha = 1.0  # with no noise to average away, each target is right
        elif alpha is None:
            alpha = max(0.5, alpha_floor or 0)
            if alpha_floor is None:
                # The last rate averages over as many of a pair's visits as leave values time to
                # travel, and is large enough that what it adds does not round away.
                visits = max(updates, 1) / survey.pairs
                alpha_floor = min(max(survey.horizon / visits, 2.0 ** (8 - bits), 5e-4), alpha)

        epsilon, epsilon_floor = self.epsilon, self.epsilon_floor
        if epsilon is None:
            # Starting anywhere explores by itself. Otherwise only random moves find the rewards.
            roams = source == Source.CHIP and self.exploring_starts
            epsilon = max(0.15 if roams else 1.0, epsilon_floor or 0)
            if epsilon_floor is None:
                epsilon_floor = 0.01 if self.sarsa else min(epsilon, 0.2)
        for name, start, floor in (
            ("alpha", alpha, alpha_floor),
            ("epsilon", epsilon, epsilon_floor),
        ):
            if floor is not None and floor > start:
                raise QfpgaError(f"{name}_floor ({floor}) is above {name} ({start})")
        return dataclasses.replace(
            self,
            updates=updates,
            bits=bits,
            alpha=alpha,
            alpha_floor=alpha if alpha_floor is None else alpha_floor,
            epsilon=epsilon,
            epsilon_floor=epsilon if epsilon_floor is None else epsilon_floor,
        )

    def image(self) -> dict[str, int]:
        """The registers that completed settings stand for."""
        image = {
            "gamma": rate_word(self.gamma),
            "write_filter": int(WRITE_FILTERS[self.write_filter]),
            "rule": int(RULES[self.rule]),
        }
        for name in "alpha", "epsilon":
            start, floor = getattr(self, name), getattr(self, f"{name}_floor")
            image |= schedule_image(name, start, floor, self.updates or 0)
        return image

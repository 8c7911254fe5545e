"""The tabular agent's own settings, and the defaults that follow from the problem."""

# ruff: noqa: RUF009 (`setting` makes a dataclass field)

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from qfpga.host.agents.settings import FLAG, Kind, Settings, choice, count, setting, size
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_word
from qfpga.spec.schedule import schedule_image
from qfpga.spec.tabular.config import AGE_BITS, TabularConfig
from qfpga.spec.tabular.registers import Rule, WriteFilter

RULES = {"q-learning": Rule.Q_LEARNING, "sarsa": Rule.SARSA}
WRITE_FILTERS = {mode.name.lower(): mode for mode in WriteFilter}


def _parse_bins(text: str) -> Any:
    from qfpga.host.problems.observations import parse_bins

    return parse_bins(text)


def _plain_bins(bins: Any, name: str) -> Any:
    """They are checked against the observations that they are for."""
    if isinstance(bins, str):
        return _parse_bins(bins)
    return (
        [list(each) if np.iterable(each) else each for each in bins] if np.iterable(bins) else bins
    )


BINS = Kind("N[,N...]", _plain_bins, _parse_bins)


@dataclass(frozen=True, kw_only=True)
class TabularSettings(Settings):
    title = "tabular"

    bins: Any = setting(
        BINS,
        "Put continuous observations in a table: a count, or edges, for each number.",
        tunes=False,
    )
    settle: bool | None = setting(
        FLAG,
        "If the table ends short of what its experience supports, finish it on the host.",
        usual="on, unless another setting steers the learning",
        off="--no-settle",
    )
    rule: str = setting(choice(RULES), "The update rule.", "q-learning")
    write_filter: str = setting(
        choice(WRITE_FILTERS), "Which updates write to the table.", "changed"
    )
    walkers: int | None = setting(
        size(TabularConfig, "walkers"),
        "Copies of the on-chip environment.",
        usual=str(TabularConfig.walkers),
    )
    exploring_starts: bool = setting(
        FLAG,
        "Start on-chip episodes in any reachable state, with a random action.",
        True,
        off="--own-starts",
    )
    episode_steps: int | None = setting(
        count(0, (1 << AGE_BITS) - 1),
        "Cut on-chip episodes short after this many steps; 0 for never.",
        usual="4; with --own-starts, the problem's limit",
    )

    def __post_init__(self) -> None:
        if self.increase_only and self.sarsa:
            raise QfpgaError(
                "the increase filter keeps the luckiest target, and SARSA's are random "
                "wherever it explores; use --write-filter changed"
            )
        if self.settle and self.sarsa:
            raise QfpgaError("settling gives Q-learning's values, not SARSA's; drop --settle")

    @property
    def sarsa(self) -> bool:
        return self.rule == "sarsa"

    @property
    def increase_only(self) -> bool:
        return self.write_filter == "increase"

    @property
    def decays(self) -> bool:
        """Whether completed settings have a rate that falls."""
        return (self.alpha, self.epsilon) != (self.alpha_floor, self.epsilon_floor)

    def completed(
        self,
        *,
        updates: int,
        visits: float,
        bits: int,
        deterministic: bool,
        roams: bool,
        sparse: bool,
    ) -> Self:
        """These settings, with the rates that suit the problem.

        Args:
            visits: How often a pair is updated, for each step that its value has to travel.
            roams: Whether episodes start anywhere, which explores by itself.
            sparse: Whether nearly all steps are free, so that only the discount tells an idle
                action from a good one. Noise must then stay small and steady, and while the table
                is all ties it explores by itself.
        """
        # With no noise to average away, each target is right. Otherwise the last rate averages over
        # a pair's visits, and is large enough that what it adds does not round away.
        exact = deterministic and not self.sarsa and self.alpha_floor is None
        floor = max(min(1 / visits, 0.02 if sparse else 1), 2.0 ** (8 - bits), 5e-4)
        alpha = (1.0, 1.0) if exact else (0.1 if sparse else 0.5, floor)
        epsilon = 0.15 if roams or sparse else 1.0, 0.01 if self.sarsa else 0.2
        rates: dict[str, Any] = self.rates("alpha", *alpha) | self.rates("epsilon", *epsilon)
        return dataclasses.replace(self, updates=updates, bits=bits, **rates)

    def image(self) -> dict[str, int]:
        image = {
            "gamma": rate_word(self.gamma),
            "write_filter": int(WRITE_FILTERS[self.write_filter]),
            "rule": int(RULES[self.rule]),
        }
        for name in "alpha", "epsilon":
            start, floor = getattr(self, name), getattr(self, f"{name}_floor")
            image |= schedule_image(name, start, floor, self.updates or 0)
        return image

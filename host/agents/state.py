"""All that an agent is, as plain values: what is saved, and what the loops work on."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from qfpga.golden.fixed import round_shift
from qfpga.golden.problem import Floats, Problem
from qfpga.host.agents.settings import Settings
from qfpga.host.problems.observations import Numbering
from qfpga.spec.config import CoreConfig
from qfpga.spec.numbers import rate_value
from qfpga.spec.regmap import Source


def small_reward(rewards: Floats) -> float:
    """The size of reward that must not round to nothing, or 0 if there are no rewards.

    It is the lowest decile of the distinct sizes, since noisy rewards come arbitrarily near zero.
    """
    sizes = np.unique(abs(rewards[rewards != 0]))
    return float(np.quantile(sizes, 0.1, method="lower")) if sizes.size else 0.0


@dataclass(frozen=True)
class Trace:
    """Live beats as they were sent, each with its true reward and the observation before it."""

    beats: NDArray[np.void]
    rewards: Floats
    before: NDArray[Any]


@dataclass(kw_only=True, eq=False)
class State(ABC):
    """A subclass adds how its core sees an observation, and where its binary point goes.

    Attributes:
        settings: Every setting, with the agent's own choices filled in.
        given: The names of those that the user gave.
        keywords: Their values, from which the rest is chosen again for another problem.
        limits: The low and the high end of a `Box` of observations, while provisional.
        image: The core's registers and tables.
        fraction_bits: A reward or a value is worth its word times `2**-fraction_bits`.
        source: What opens the problem again, if anything can.
        tables: The problem itself, where it is known. Unless `own_tables`, it is a shortcut for a
            user's environment: good to learn on, but no judge of the result.
        counters: The core's counters over the agent's life, and the `steps` that it was given.
        total_return: The sum of the rewards on chip.
        plan_start: The updates made before the present problem's own.
        log_start, log_digest: The steps made before the present log's first row, and its hash.
        log_parts: The titles of its state's columns, in their order.
        unfinished: Whether the last call of `learn` ended before the plan did.
        provisional: Whether its encoding still waits for the first steps of a real plant.
    """

    values_table: ClassVar[str]
    scaled_tables: ClassVar[tuple[str, ...]]
    """The tables whose words move with the binary point."""

    config: CoreConfig
    settings: Settings
    image: dict[str, Any]
    actions: Numbering
    fraction_bits: int
    largest_reward: float = 0.0
    provisional: bool = False
    unfinished: bool = False
    given: tuple[str, ...] = ()
    keywords: dict[str, Any] | None = None
    limits: Floats | None = None
    problem: str = ""
    source: dict[str, Any] | None = None
    tables: Problem | None = None
    own_tables: bool = False
    counters: Counter[str] = field(default_factory=Counter)
    total_return: float = 0.0
    rescales: int = 0
    plan_start: int = 0
    log_start: int = 0
    log_digest: str = ""
    log_parts: tuple[str, ...] = ()
    curve: list[dict[str, float]] = field(default_factory=list)
    episodes: list[dict[str, float]] = field(default_factory=list)
    marked: tuple[float, ...] = (0.0, 0, 0)
    """On chip: the return, episodes and updates that `episodes` covers."""

    @abstractmethod
    def encoder(self) -> Callable[[Any], int]:
        """From one observation to the bits of a beat's `observation` field."""

    @abstractmethod
    def fitted_point(self, peak: int, reward: float) -> int:
        """The `fraction_bits` to go on with, given the largest word and a reward about to come."""

    @abstractmethod
    def room(self, peak: int) -> float:
        """What the sizes of rewards may add up to before `fitted_point` must be asked again."""

    @abstractmethod
    def note(self, trace: Trace) -> None:
        """Keep what is worth knowing of live steps."""

    @property
    def may_halve(self) -> bool:
        """Whether an update that saturated is worth making again with a fraction bit less."""
        return False

    @property
    def updates(self) -> int:
        return self.counters["updates"]

    @property
    def scale(self) -> float:
        return 2.0**self.fraction_bits

    @property
    def tuned(self) -> list[str]:
        """The given settings that steer the learning."""
        fields = self.settings.__dataclass_fields__
        return [name for name in self.given if fields[name].metadata["tunes"]]

    @property
    @abstractmethod
    def shortest_plan(self) -> int:
        """The fewest updates over which the rates fall, unless the user says otherwise."""

    def go_live(self) -> None:
        """Get ready to learn from a plant, after a log or the chip."""
        self.image = self.image | {"source": Source.LIVE}

    def usable(self, words: NDArray[Any]) -> Any:
        """Which of these values belong to actions that may be taken."""
        return True

    def policy_rows(self) -> list[dict[str, Any]]:
        """What `policy.csv` holds."""
        return []

    def extra_arrays(self) -> dict[str, NDArray[Any]]:
        """What `model.npz` holds for readers that do not have qfpga."""
        return {}

    def changes(self, table: str) -> bool:
        """Whether learning writes to a table. The others are never read back."""
        return True

    def rate(self, name: str) -> float:
        """The alpha or the epsilon that learning has reached."""
        return rate_value(max(self.image[name], self.image.get(f"{name}_floor", 0)))

    def peak(self, words: NDArray[np.int64]) -> int:
        return int(abs(words).max())

    def rescale(self, fraction_bits: int) -> None:
        """Move the binary point. The caller has seen to it that the values fit."""
        shift, self.fraction_bits = self.fraction_bits - fraction_bits, fraction_bits
        tables = {name: self.image[name] for name in self.scaled_tables if name in self.image}
        self.rescales += shift > 0 and any(words.any() for words in tables.values())
        self.image = self.image | {
            name: round_shift(words, min(shift, 33)) if shift > 0 else words << min(-shift, 31)
            for name, words in tables.items()
        }

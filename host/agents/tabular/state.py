"""What a tabular agent is: a table, the names of its rows and columns, and its number format."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.golden.problem import Flags, Floats, Integers
from qfpga.golden.tally import tally
from qfpga.host.agents.state import State, Trace, small_reward
from qfpga.host.agents.tabular.averages import Averages
from qfpga.host.agents.tabular.number_format import NumberFormat, fit_format, guessed_reach
from qfpga.host.agents.tabular.settings import TabularSettings
from qfpga.host.problems.observations import Numbering
from qfpga.spec.beats import BeatFlag
from qfpga.spec.numbers import rate_value, word_range
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import TabularConfig

_LEAST_VISITS, _LEAST_PLAN = 100, 4_000


@dataclass(kw_only=True, eq=False)
class TabularState(State):
    """A pair that a log does not show holds the least word, so that it wins no maximum.

    Attributes:
        known: The pairs that the log showed, or that an action mask allowed, states x actions.
        small_reward: The size of reward that must not round away; 0 if none was seen.
        lost_rewards: How many live rewards were too small to move a word.
        unbounded: Whether the true values grow for ever, as last judged.
        averages: Of the logs so far, or of the steps of the present plan.
        settled_on_host: If the host finished the table: the value of the core's own policy, the
            best value, and the updates and saturations until then.
        supported: The policy's value and the best that its experience supports, as last judged.
    """

    values_table = "q"
    scaled_tables = ("q",)

    config: TabularConfig
    settings: TabularSettings
    observations: Numbering
    known: Flags
    small_reward: float = 0.0
    lost_rewards: int = 0
    unbounded: bool = False
    averages: Averages | None = None
    settled_on_host: dict[str, float] | None = None
    supported: tuple[float, float] | None = None

    @property
    def format(self) -> NumberFormat:
        return NumberFormat(self.config.bits, self.fraction_bits)

    @property
    def least(self) -> int:
        return word_range(self.config.bits)[0]

    @property
    def words(self) -> Integers:
        """The table, without the spare rows that a board's core may have."""
        return np.asarray(self.image["q"][: self.observations.count])

    @property
    def q(self) -> Floats:
        return self.words / self.scale

    @property
    def allowed(self) -> Flags:
        """The known actions of each state; where there are none, those known anywhere."""
        anywhere = self.known.any(axis=0) | (not self.known.any())
        return np.where(self.known.any(axis=1, keepdims=True), self.known, anywhere)

    @property
    def policy_words(self) -> Integers:
        """The table, with the least word for each action that is not allowed."""
        return np.where(self.allowed, self.words, self.least)

    @property
    def may_halve(self) -> bool:
        return 2 * self.format.resolution <= self.small_reward

    @property
    def shortest_plan(self) -> int:
        return min(max(_LEAST_VISITS * self.known.size, _LEAST_PLAN), self.settings.updates or 0)

    def set_words(self, words: Integers) -> None:
        table = self.image["q"].copy()
        table[: len(words)] = words
        self.image = self.image | {"q": table}

    def encoder(self) -> Callable[[Any], int]:
        return self.observations.index

    def peak(self, words: NDArray[np.int64]) -> int:
        return int(abs(words[words != self.least]).max(initial=0))

    def rescale(self, fraction_bits: int) -> None:
        unseen = (self.image["q"] == self.least) & (self.image["source"] == Source.RECORDED)
        super().rescale(fraction_bits)
        self.image["q"] = np.where(unseen, self.least, self.image["q"])

    def fitted_point(self, peak: int, reward: float) -> int:
        bits, point = self.config.bits, self.fraction_bits
        if reward > self.largest_reward:
            reach = max(guessed_reach(reward, self.settings.gamma, bits), 2 * reward)
            if 0 < self.small_reward < NumberFormat.reaching(bits, reach).resolution:
                # Room to spare saves reading the table again, but must not wipe out small values.
                reach = 2 * reward + peak / self.scale
                fit_format(bits, reach, self.small_reward, 0, None)
            wanted = NumberFormat.reaching(bits, reach).fraction_bits
            # Until the first reward, a table of zeros means the same in any format.
            point = min(point, wanted) if peak or self.largest_reward else wanted
            self.small_reward = self.small_reward or reward
        number, reward = NumberFormat(bits, point), max(reward, self.largest_reward)
        spare = number.limit - peak / self.scale
        crowded = spare < max(reward, number.limit / 4) and not self._bounded(number, reward)
        return point - (crowded and 2 * number.resolution <= self.small_reward)

    def room(self, peak: int) -> float:
        """No update takes a value further from 0 than the largest one, plus its reward."""
        spare = self.format.limit - peak / self.scale
        stuck = spare < self.largest_reward and not self.may_halve
        return math.inf if stuck or self._bounded(self.format, self.largest_reward) else spare

    def note(self, trace: Trace) -> None:
        beats, shape = trace.beats, self.known.shape
        if self.settings.action_mask:
            going = beats[beats["flags"] & BeatFlag.TERMINATED == 0]
            shifts = np.arange(shape[1], dtype=np.uint64)
            self.known = self.known.copy()
            np.logical_or.at(
                self.known, going["observation"], going["mask"][:, None] >> shifts & 1 > 0
            )
        faint = abs(beats["reward"]) * (self.rate("alpha") or 1) < 0.5
        self.lost_rewards += int(np.count_nonzero(trace.rewards[faint]))
        self.small_reward = min(small_reward(trace.rewards) or math.inf, self.small_reward)
        if self.updates - self.plan_start > (self.settings.updates or 0):
            return  # a plant may run for ever, and only a plan is judged
        first = beats["flags"] & BeatFlag.FIRST > 0
        steps, rewards = beats[~first], trace.rewards[~first]
        new = Averages.of_steps(
            shape,
            trace.before[~first],
            steps["action"],
            rewards,
            steps["observation"],
            steps["flags"] & BeatFlag.TERMINATED,
            starts=tally(beats["observation"][first], minlength=shape[0]).astype(float),
        )
        self.averages = self.averages.pooled(new) if self.averages else new

    def go_live(self) -> None:
        if self.image["source"] == Source.RECORDED:
            # An action may now be tried, so it needs a value that learning can move in good time.
            words = self.policy_words
            self.set_words(np.where(self.allowed, words, words[self.allowed].min() - 1))
            self.known, self.averages = np.zeros_like(self.known), None
        super().go_live()

    def usable(self, words: NDArray[Any]) -> Any:
        return words != self.least

    def changes(self, table: str) -> bool:
        return table == "q" or table.startswith("walker")

    def policy_rows(self) -> list[dict[str, Any]]:
        policy = self.policy_words.argmax(axis=1)
        values = self.q[np.arange(len(policy)), policy]
        rows = np.arange(len(policy))
        states = self.observations.labels(rows) if self.observations.is_scalar else rows
        columns = states.tolist(), self.actions.labels(policy).tolist(), values.tolist()
        table = [
            dict(zip(("state", "action", "value"), row, strict=True))
            for row in zip(*columns, strict=True)
        ]
        if not self.observations.is_scalar:
            for row, member in zip(table, self.observations.members().tolist(), strict=True):
                row |= {f"observation_{k}": number for k, number in enumerate(member)}
        return table

    def extra_arrays(self) -> dict[str, NDArray[Any]]:
        return {"q": self.q, "policy": self.policy_words.argmax(axis=1)}

    def _bounded(self, number: NumberFormat, reward: float) -> bool:
        """Whether no run of rewards of this size can take a value past the limit."""
        return reward * 1.005 <= number.limit * (1 - rate_value(self.image["gamma"]))

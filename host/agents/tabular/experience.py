"""What the three sources of experience have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from qfpga.golden.device import Device
from qfpga.spec.regmap import Source

if TYPE_CHECKING:
    from qfpga.host.agents.tabular.agent import QLearning

_STRIDE = 1 << 18  # updates between two looks at the progress bar and at Ctrl-C


@dataclass(frozen=True, kw_only=True)
class Survey:
    """What is known of a problem before learning starts.

    Attributes:
        pairs: How many pairs there are to learn.
        budget: The updates that suit it.
        deterministic: Whether each pair has one outcome; None if a probe found no sign otherwise.
        reach: The size of value that the table must hold.
        small_reward: The size of reward that must not round away; 0 if none was seen.
        detail: The resolution that is enough to learn well.
        horizon: The steps over which a value gathers its rewards, counting no more than 8.
        low_start: A value that no true one is below, for the `increase` filter.
    """

    pairs: int
    budget: int
    deterministic: bool | None
    reach: float
    small_reward: float
    detail: float = 0.0
    horizon: float = 8.0
    low_start: float


class Experience(ABC):
    """Brings an agent's transitions to a device."""

    source: ClassVar[Source]

    def __init__(self, agent: QLearning) -> None:
        self.agent = agent

    @abstractmethod
    def survey(self) -> Survey: ...

    @abstractmethod
    def advance(self, device: Device, updates: int) -> Iterator[int]:
        """Make exactly this many updates, yielding now and then, and leave the agent in step."""

    @abstractmethod
    def measure(self) -> dict[str, float]:
        """The learning curve's figures for the table as it stands."""

    def first_image(self) -> dict[str, Any]:
        """What a new agent's image needs for this source, beyond `image`."""
        return {}

    def image(self) -> dict[str, Any]:
        """What must be loaded before each run, and again when the binary point moves."""
        return {"source": self.source}

    def next_mark(self, updates: int) -> int:
        """The first point of the curve past `updates`, however the run is split into calls."""
        spacing = max(self.agent.planned_updates // 20, 1_000)
        return (updates // spacing + 1) * spacing

    def trip(self) -> tuple[int, float] | None:
        """For a stream: the beats sent together, and about how long a simulator takes for them."""
        return None

    def settled(self) -> bool:
        """Whether no further update could change the table."""
        return False


class Repeatable(Experience):
    """Experience that can be had again, so that an update that saturates can be taken back."""

    @abstractmethod
    def make(self, device: Device, updates: int, ahead: int) -> None:
        """Make `updates` updates on a device that is `ahead` updates further on than the agent."""

    def advance(self, device: Device, updates: int) -> Iterator[int]:
        # Reading a table takes many clocks a word, so on the way only the counters are read.
        ahead = 0
        for done in range(0, updates, _STRIDE):
            count = min(_STRIDE, updates - done)
            self.make(device, count, ahead)
            ahead += count
            if done + count == updates or self.agent.saturated_on(device):
                self.keep(device, ahead)
                ahead = 0
            yield count

    def keep(self, device: Device, updates: int) -> None:
        """Take in the updates just made, unless one saturated.

        Then go back, find that update by halving, and rescale the table just before it. So where
        the table is rescaled does not depend on how a run is split into calls.
        """
        agent = self.agent
        if not agent.saturated_on(device) or not agent.can_rescale():
            agent.take_from(device)
            return
        if updates == 1:
            agent.rescale(agent.format.fraction_bits - 1)
        agent.give_to(device)
        for part in filter(None, (updates // 2, updates - updates // 2)):
            for _ in self.advance(device, part):
                pass

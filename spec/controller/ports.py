"""What a ports file says."""

from dataclasses import dataclass

from qfpga.spec.numbers import word_range

MOST_BITS = 32


@dataclass(frozen=True)
class Port:
    """A word of raw counts, worth `count * scale + offset` in the agent's units.

    Attributes:
        low, high, bins, edges: For a core that no agent sizes: the values to expect, and how a
            table cuts them up.
        unstated: The keys that were left out, and that a continuous number cannot do without.
    """

    name: str
    bits: int
    signed: bool = False
    scale: float = 1.0
    offset: float = 0.0
    low: float | None = None
    high: float | None = None
    bins: int | None = None
    edges: tuple[float, ...] | None = None
    unstated: tuple[str, ...] = ()

    @classmethod
    def holding(cls, name: str, values: list[int]) -> "Port":
        """The narrowest port for these whole numbers."""
        signed = min(values) < 0
        bits = max(max(value, ~value).bit_length() for value in values) + signed
        return cls(name, max(bits, 1), signed)

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest count."""
        return word_range(self.bits, signed=self.signed)

    @property
    def reach(self) -> tuple[float, float]:
        """The least and the greatest value."""
        least, most = sorted(map(self.value, self.limits))
        return least, most

    @property
    def expected(self) -> tuple[float, float]:
        least, most = self.reach
        return least if self.low is None else self.low, most if self.high is None else self.high

    def value(self, count: int) -> float:
        return count * self.scale + self.offset

    def count(self, bits: int) -> int:
        """The count that a pattern of bits stands for."""
        return bits - (bits >> self.bits - 1 << self.bits) * self.signed


@dataclass(frozen=True, kw_only=True)
class Ports:
    """The sensors, in the order of the observation; the reward; and the options.

    `mask` is None where the core decides.
    """

    inputs: tuple[Port, ...]
    reward: Port
    mask: bool | None = None
    applied_action: bool = False
    bus: bool = False
    plant_clock: bool = False

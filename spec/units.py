"""What a core's words mean: all that an export must know of an agent, beside its image."""

from dataclasses import dataclass
from math import prod

from qfpga.spec.numbers import word_range
from qfpga.spec.qhd.formats import INPUT_BITS, INPUT_FRACTION_BITS


@dataclass(frozen=True)
class Scaled:
    """A continuous number. The QHD core takes `(x - centre) / scale` as a word."""

    centre: float
    scale: float

    @property
    def gain(self) -> float:
        """Words for each unit."""
        return (1 << INPUT_FRACTION_BITS) / self.scale

    def word(self, number: float) -> int:
        least, most = word_range(INPUT_BITS)
        return round(min(max((number - self.centre) * self.gain, least), most))


@dataclass(frozen=True)
class Binned:
    """A continuous number, cut at rising edges. An edge is in the bin above it."""

    edges: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.edges) + 1


@dataclass(frozen=True)
class Whole:
    """One of `size` whole numbers from `low` on."""

    low: int
    size: int


@dataclass(frozen=True)
class Listed:
    """One of some numbers, or of some names."""

    members: tuple[float, ...] | tuple[str, ...]

    @property
    def size(self) -> int:
        return len(self.members)

    @property
    def numbers(self) -> tuple[float, ...]:
        """The members, unless they are names."""
        return tuple(member for member in self.members if not isinstance(member, str))


Countable = Binned | Whole | Listed


@dataclass(frozen=True)
class Digit:
    """A QHD input that a discrete observation gives: `state // step % size`, scaled."""

    step: int
    size: int
    scaled: Scaled

    def word(self, state: int) -> int:
        return self.scaled.word(state // self.step % self.size)


@dataclass(frozen=True, kw_only=True)
class Units:
    """
    Attributes:
        fraction_bits: A reward or a value is worth its word times `2**-fraction_bits`.
        scaled: Each number of an observation, if a QHD core takes them as they are.
        counted: Else each part of it. Their places make a state's number, the last one fastest.
        digits: The inputs of a QHD core, from that number.
        keys: The names of the observation's numbers, if it is a dictionary of them.
        actions: The parts of an action, which is numbered in the same way.
    """

    fraction_bits: int
    scaled: tuple[Scaled, ...] = ()
    counted: tuple[Countable, ...] = ()
    digits: tuple[Digit, ...] = ()
    keys: tuple[str, ...] = ()
    actions: tuple[Whole | Listed, ...] = ()

    @property
    def states(self) -> int:
        return prod(part.size for part in self.counted)


def strides(parts: tuple[Countable, ...]) -> list[int]:
    """What a step in each part adds to the number of the whole."""
    return [prod(part.size for part in parts[k + 1 :]) for k in range(len(parts))]

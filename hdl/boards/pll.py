"""The settings that make a clock from an oscillator, with a 7-series MMCM or an ECP5's PLL."""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from qfpga.spec.errors import QfpgaError
from qfpga.spec.parts import Part

LEAST_MHZ = 5
_LEAST_COMPARED_HZ = 10e6  # after the input divider
_MOST_OUTPUT_DIVIDER = 128


class _Limits(NamedTuple):
    vco_hz: tuple[float, float]
    most_multiplier: int
    most_mhz: int  # of the global clock network


def _limits(part: Part) -> _Limits:
    if part.is_ecp5:
        return _Limits((400e6, 800e6), 128, 300)
    slow = part.grade == 1
    most_mhz = {"kintex": (710, 625), "artix": (628, 464)}[part.fabric][slow]
    return _Limits((600e6, 1200e6 if slow else 1440e6), 64, most_mhz)


@dataclass(frozen=True)
class Pll:
    """All three are whole numbers, since fractional dividers add jitter."""

    input_hz: int
    input_divider: int
    multiplier: int
    output_divider: int

    @property
    def vco_hz(self) -> Fraction:
        return Fraction(self.input_hz * self.multiplier, self.input_divider)

    @property
    def output_hz(self) -> Fraction:
        return self.vco_hz / self.output_divider

    @classmethod
    def below(cls, part: Part, input_hz: int, clock_mhz: float, *, slack: float = 0.0) -> "Pll":
        """The settings for a clock that is no faster than `clock_mhz`.

        Dividing the input adds jitter, so the divider is the least that comes within the share
        `slack` of the wish, or else the one that comes nearest.
        """
        (slowest, fastest), most_multiplier, most_mhz = _limits(part)
        if not LEAST_MHZ <= clock_mhz <= most_mhz:
            raise QfpgaError(
                f"the clock must be from {LEAST_MHZ} to {most_mhz} MHz, not {clock_mhz:g}"
            )
        wanted = round(clock_mhz * 1e6)
        candidates = [
            cls(input_hz, divider, multiplier, output_divider)
            for divider in range(1, int(input_hz / _LEAST_COMPARED_HZ) + 1)
            for multiplier in range(2, most_multiplier + 1)
            if slowest <= (vco := Fraction(input_hz * multiplier, divider)) <= fastest
            if (output_divider := ceil(vco / wanted)) <= _MOST_OUTPUT_DIVIDER
        ]
        if not candidates:
            raise QfpgaError(f"this board's oscillator cannot make a clock of {clock_mhz:g} MHz")
        enough = wanted * (1 - slack)
        # Among equals, the fastest VCO has the least jitter.
        return max(
            candidates,
            key=lambda c: (min(c.output_hz, enough), -c.input_divider, c.output_hz, c.vco_hz),
        )

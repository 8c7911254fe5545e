"""The core's clock and reset, from the board's oscillator and button."""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil

from amaranth import Cat, Const, Instance, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.spec.errors import QfpgaError

# The MMCM and the global buffer of a Kintex-7 of speed grade -2.
VCO_HZ = 600_000_000, 1_440_000_000
PHASE_DETECTOR_HZ = 10_000_000, 500_000_000
INPUT_DIVIDERS = range(1, 107)
MULTIPLIERS = range(2, 65)
OUTPUT_DIVIDERS = range(1, 129)
CLOCK_HZ = 5_000_000, 710_000_000

RESET_CLOCKS = 64


@dataclass(frozen=True)
class Mmcm:
    """An MMCM's settings. All are whole numbers, since fractional dividers add jitter."""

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
    def nearest(cls, input_hz: int, clock_mhz: float) -> "Mmcm":
        """The settings for the fastest clock that is no faster than `clock_mhz`."""
        least, most = (hz / 1e6 for hz in CLOCK_HZ)
        if not least <= clock_mhz <= most:
            raise QfpgaError(f"the clock must be from {least:g} to {most:g} MHz, not {clock_mhz:g}")
        wanted = round(clock_mhz * 1e6)
        candidates = [
            cls(input_hz, divider, multiplier, output_divider)
            for divider in INPUT_DIVIDERS
            if PHASE_DETECTOR_HZ[0] <= input_hz / divider <= PHASE_DETECTOR_HZ[1]
            for multiplier in MULTIPLIERS
            if VCO_HZ[0] <= (vco := Fraction(input_hz * multiplier, divider)) <= VCO_HZ[1]
            if (output_divider := ceil(vco / wanted)) in OUTPUT_DIVIDERS
        ]
        # Among equals, the least input divider and then the fastest VCO have the least jitter.
        return max(candidates, key=lambda c: (c.output_hz, -c.input_divider, c.vco_hz))


class ClockSource(wiring.Component):
    """Makes `clock` from a differential oscillator. `locked` is asynchronous."""

    positive: Signal
    negative: Signal
    clock: Signal
    locked: Signal

    def __init__(self, mmcm: Mmcm) -> None:
        self._mmcm = mmcm
        super().__init__({"positive": In(1), "negative": In(1), "clock": Out(1), "locked": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        mmcm = self._mmcm
        oscillator = Signal()
        feedback = Signal()
        unbuffered = Signal()
        m.submodules.input_buffer = Instance(
            "IBUFDS", i_I=self.positive, i_IB=self.negative, o_O=oscillator
        )
        # Nothing outside shares the clock's phase, so the feedback needs no buffer.
        m.submodules.mmcm = Instance(
            "MMCME2_BASE",
            p_CLKIN1_PERIOD=1e9 / mmcm.input_hz,
            p_DIVCLK_DIVIDE=mmcm.input_divider,
            p_CLKFBOUT_MULT_F=float(mmcm.multiplier),
            p_CLKOUT0_DIVIDE_F=float(mmcm.output_divider),
            i_CLKIN1=oscillator,
            i_CLKFBIN=feedback,
            i_PWRDWN=Const(0),
            i_RST=Const(0),
            o_CLKFBOUT=feedback,
            o_CLKOUT0=unbuffered,
            o_LOCKED=self.locked,
        )
        m.submodules.global_buffer = Instance("BUFG", i_I=unbuffered, o_O=self.clock)
        return m


class ResetSource(wiring.Component):
    """Holds `reset` from configuration until `RESET_CLOCKS` after the clock locks, and as long
    after the button is let go. Both inputs are asynchronous."""

    locked: Signal
    pressed: Signal
    reset: Signal

    def __init__(self) -> None:
        super().__init__({"locked": In(1), "pressed": In(1), "reset": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        synchroniser = {"ASYNC_REG": "TRUE"}
        metastable = Signal(2, reset_less=True, attrs=synchroniser)
        settled = Signal(2, reset_less=True, attrs=synchroniser)
        calm_clocks = Signal(range(RESET_CLOCKS + 1), reset_less=True)
        in_reset = Signal(init=1, reset_less=True)
        m.d.sync += [
            metastable.eq(Cat(self.locked, self.pressed)),
            settled.eq(metastable),
            in_reset.eq(~calm_clocks[-1]),
        ]
        locked, pressed = settled[0], settled[1]
        with m.If(pressed | ~locked):
            m.d.sync += calm_clocks.eq(0)
        with m.Elif(~calm_clocks[-1]):
            m.d.sync += calm_clocks.eq(calm_clocks + 1)
        m.d.comb += self.reset.eq(in_reset)
        return m

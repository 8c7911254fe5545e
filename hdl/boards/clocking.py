"""The core's clock and reset, from the board's oscillator and button."""

from amaranth import Cat, Const, Instance, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.boards.pll import Pll
from qfpga.hdl.common.synchroniser import synchronised

RESET_CLOCKS = 64

# The loop filter that Project Trellis's `ecppll` gives every PLL.
_LOOP_FILTER = {
    "a_ICP_CURRENT": "12",
    "a_LPF_RESISTOR": "8",
    "a_MFG_ENABLE_FILTEROPAMP": "1",
    "a_MFG_GMCREF_SEL": "2",
}


class ClockSource(wiring.Component):
    """Makes `clock` from the oscillator, whose pins are one or a pair. `locked` is asynchronous."""

    oscillator: Signal
    clock: Signal
    locked: Signal

    def __init__(self, pll: Pll, *, ecp5: bool, pins: int) -> None:
        self._pll, self._ecp5 = pll, ecp5
        super().__init__({"oscillator": In(pins), "clock": Out(1), "locked": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        single = self.oscillator
        if len(single) == 2:
            single = Signal()
            m.submodules.input_buffer = Instance(
                "IBUFDS", i_I=self.oscillator[0], i_IB=self.oscillator[1], o_O=single
            )
        (self._add_pll if self._ecp5 else self._add_mmcm)(m, single)
        return m

    def _add_mmcm(self, m: Module, oscillator: Signal) -> None:
        pll = self._pll
        feedback = Signal()
        unbuffered = Signal()
        # Nothing outside shares the clock's phase, so the feedback needs no buffer.
        m.submodules.mmcm = Instance(
            "MMCME2_BASE",
            p_CLKIN1_PERIOD=round(1e9 / pll.input_hz, 3),
            p_DIVCLK_DIVIDE=pll.input_divider,
            p_CLKFBOUT_MULT_F=float(pll.multiplier),
            p_CLKOUT0_DIVIDE_F=float(pll.output_divider),
            i_CLKIN1=oscillator,
            i_CLKFBIN=feedback,
            i_PWRDWN=Const(0),
            i_RST=Const(0),
            o_CLKFBOUT=feedback,
            o_CLKOUT0=unbuffered,
            o_LOCKED=self.locked,
        )
        m.submodules.global_buffer = Instance("BUFG", i_I=unbuffered, o_O=self.clock)

    def _add_pll(self, m: Module, oscillator: Signal) -> None:
        pll = self._pll
        # The first output only closes the loop, which leaves the second free to divide the VCO.
        feedback = Signal()
        m.submodules.pll = Instance(
            "EHXPLLL",
            **_LOOP_FILTER,
            p_CLKI_DIV=pll.input_divider,
            p_CLKFB_DIV=1,
            p_FEEDBK_PATH="CLKOP",
            p_CLKOP_ENABLE="ENABLED",
            p_CLKOP_DIV=pll.multiplier,
            p_CLKOP_CPHASE=pll.multiplier - 1,
            p_CLKOS_ENABLE="ENABLED",
            p_CLKOS_DIV=pll.output_divider,
            p_CLKOS_CPHASE=pll.output_divider - 1,
            i_CLKI=oscillator,
            i_CLKFB=feedback,
            i_RST=Const(0),
            i_STDBY=Const(0),
            o_CLKOP=feedback,
            o_CLKOS=self.clock,
            o_LOCK=self.locked,
        )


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
        settled = synchronised(m, Cat(self.locked, self.pressed), "inputs")
        calm_clocks = Signal(range(RESET_CLOCKS + 1), reset_less=True)
        in_reset = Signal(init=1, reset_less=True)
        m.d.sync += in_reset.eq(~calm_clocks[-1])
        locked, pressed = settled[0], settled[1]
        with m.If(pressed | ~locked):
            m.d.sync += calm_clocks.eq(0)
        with m.Elif(~calm_clocks[-1]):
            m.d.sync += calm_clocks.eq(calm_clocks + 1)
        m.d.comb += self.reset.eq(in_reset)
        return m

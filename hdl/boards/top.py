"""A board's top module: the exported core, the bridge to it, its clock, its reset and the LEDs."""

from dataclasses import dataclass

from amaranth import Cat, ClockDomain, ClockSignal, Instance, Module, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.boards.bridge import Bridge
from qfpga.hdl.boards.catalogue import BUTTONS, CLOCKS, LEDS, Board
from qfpga.hdl.boards.clocking import ClockSource, ResetSource
from qfpga.hdl.boards.lights import lights
from qfpga.hdl.boards.pll import Pll
from qfpga.hdl.boards.uart import MIN_DIVISOR
from qfpga.spec.config import CoreConfig
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.link import Identity

# A UART survives about 4% between the two ends; the USB chip may take a part of that.
BAUD_TOLERANCE = 0.02


@dataclass(frozen=True)
class Rates:
    """A clock that the board can make, and a baud rate that both ends of its line can keep."""

    pll: Pll
    baud: int

    @classmethod
    def choose(cls, board: Board, clock_mhz: float, baud: int, *, slack: float = 0.02) -> "Rates":
        """The clock is at most `clock_mhz`; `Pll.below` explains `slack`."""
        if baud not in board.bauds:
            raise QfpgaError(
                f"the {board.usb_chip} on the {board.title} runs at "
                f"{', '.join(map(str, board.bauds))} baud, not {baud}"
            )
        rates = cls(Pll.below(board.part, board.oscillator_hz, clock_mhz, slack=slack), baud)
        error = abs(rates.clock_hz / rates.divisor / baud - 1)
        if rates.divisor < MIN_DIVISOR or error > BAUD_TOLERANCE:
            raise QfpgaError(
                f"a clock of {rates.clock_hz / 1e6:g} MHz cannot make {baud} baud to within "
                f"{BAUD_TOLERANCE:.0%}: raise --clock or lower --baud"
            )
        return rates

    @property
    def clock_hz(self) -> int:
        return round(self.pll.output_hz)

    @property
    def divisor(self) -> int:
        """Clocks to a bit on the line."""
        return round(self.clock_hz / self.baud)


class SerialSystem(wiring.Component):
    """A core, which is an instance of module `name`, and the bridge to it from a serial line.

    The LEDs, from 0: a heartbeat; the link is in use; a frame came damaged; the interrupt.
    """

    uart_rx: Signal
    uart_tx: Signal
    leds: Signal

    def __init__(self, config: CoreConfig, name: str, rates: Rates) -> None:
        self._config, self._name, self._rates = config, name, rates
        super().__init__({"uart_rx": In(1, init=1), "uart_tx": Out(1, init=1), "leds": Out(LEDS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, rates = self._config, self._rates
        identity = Identity(
            address_bits=register_map(config).address_width,
            beat_bytes=config.beat.itemsize,
            answer_bytes=config.answer.itemsize,
            clock_hz=rates.clock_hz,
        )
        m.submodules.bridge = bridge = Bridge(identity, divisor=rates.divisor)
        m.d.comb += [bridge.rx.eq(self.uart_rx), self.uart_tx.eq(bridge.tx)]

        irq = Signal()
        ports = [
            ("i" if member.flow == Out else "o", "_".join(map(str, path)), value)
            for path, member, value in bridge.core.signature.flatten(bridge.core)
        ]
        m.submodules.core = Instance(
            self._name, *ports, i_aclk=ClockSignal(), i_aresetn=~ResetSignal(), o_irq=irq
        )

        shown = lights(m, rates.clock_hz, busy=bridge.busy, damaged=bridge.damaged)
        m.d.sync += self.leds.eq(Cat(shown, irq))
        return m


class BoardTop(wiring.Component):
    """The module whose ports are the board's pins: the clock, the reset and the LEDs of a system,
    and that system's other ports."""

    def __init__(self, system: wiring.Component, board: Board, pll: Pll) -> None:
        self._system, self._board, self._pll = system, board, pll
        members = {port: In(1) for port in CLOCKS + BUTTONS if port in board.pins}
        members |= system.signature.members
        members["leds"] = Out(min(len(board.pins.get("leds", ())), LEDS))
        super().__init__(members)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.domains.sync = ClockDomain()
        ports = {"_".join(map(str, path)): value for path, _, value in self.signature.flatten(self)}
        oscillator = Cat(ports[port] for port in CLOCKS if port in ports)
        m.submodules.clock_source = clock_source = ClockSource(
            self._pll, ecp5=self._board.part.is_ecp5, pins=len(oscillator)
        )
        m.submodules.reset_source = reset_source = ResetSource()
        m.submodules.system = system = self._system
        pressed = ~ports["button_n"] if "button_n" in ports else ports.get("button", 0)
        m.d.comb += [
            clock_source.oscillator.eq(oscillator),
            reset_source.locked.eq(clock_source.locked),
            reset_source.pressed.eq(pressed),
            ClockSignal().eq(clock_source.clock),
            ResetSignal().eq(reset_source.reset),
        ]
        for path, member, inner in system.signature.flatten(system):
            outer = ports["_".join(map(str, path))]
            m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)
        return m

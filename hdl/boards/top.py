"""A board's top module: the exported core, the bridge to it, its clock, its reset and the LEDs."""

from dataclasses import dataclass

from amaranth import Cat, ClockDomain, ClockSignal, Instance, Module, ResetSignal, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.boards.bridge import Bridge
from qfpga.hdl.boards.catalogue import LEDS, Board
from qfpga.hdl.boards.clocking import ClockSource, Mmcm, ResetSource
from qfpga.hdl.boards.pacing import metronome
from qfpga.hdl.boards.uart import MIN_DIVISOR
from qfpga.spec.config import CoreConfig
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.link import Identity

# A UART survives about 4% between the two ends; the USB chip may take a part of that.
BAUD_TOLERANCE = 0.02
BLINKS_A_SECOND = 16


@dataclass(frozen=True)
class Rates:
    """A clock that the board can make, and a baud rate that both ends of its line can keep."""

    mmcm: Mmcm
    baud: int

    @classmethod
    def choose(cls, board: Board, clock_mhz: float, baud: int) -> "Rates":
        if baud not in board.bauds:
            raise QfpgaError(
                f"the {board.usb_chip} on the {board.title} runs at "
                f"{', '.join(map(str, board.bauds))} baud, not {baud}"
            )
        rates = cls(Mmcm.nearest(board.oscillator_hz, clock_mhz), baud)
        error = abs(rates.clock_hz / rates.divisor / baud - 1)
        if rates.divisor < MIN_DIVISOR or error > BAUD_TOLERANCE:
            raise QfpgaError(
                f"a clock of {rates.clock_hz / 1e6:g} MHz cannot make {baud} baud to within "
                f"{BAUD_TOLERANCE:.0%}: raise --clock or lower --baud"
            )
        return rates

    @property
    def clock_hz(self) -> int:
        return round(self.mmcm.output_hz)

    @property
    def divisor(self) -> int:
        """Clocks to a bit on the line."""
        return round(self.clock_hz / self.baud)


def _line_members() -> dict[str, wiring.Member]:
    return {"uart_rx": In(1, init=1), "uart_tx": Out(1, init=1), "leds": Out(LEDS)}


class System(wiring.Component):
    """All of a board's top that needs no primitive. The core is an instance of module `name`.

    The LEDs, from 0: a heartbeat; the link is in use; a frame came damaged; the interrupt.
    """

    uart_rx: Signal
    uart_tx: Signal
    leds: Signal

    def __init__(self, config: CoreConfig, name: str, rates: Rates) -> None:
        self._config, self._name, self._rates = config, name, rates
        super().__init__(_line_members())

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

        blink = metronome(m, rates.clock_hz // BLINKS_A_SECOND, name="blink")
        blinks = Signal(range(BLINKS_A_SECOND))
        with m.If(blink):
            m.d.sync += blinks.eq(blinks + 1)

        def stretched(event: Value, name: str) -> Signal:
            """High for a whole blink after `event`, which the eye could not catch."""
            seen, shown = Signal(name=f"{name}_seen"), Signal(name=f"{name}_shown")
            m.d.sync += seen.eq(event | seen & ~blink)
            with m.If(blink):
                m.d.sync += shown.eq(seen)
            return shown

        busy, damaged = stretched(bridge.busy, "busy"), stretched(bridge.damaged, "damaged")
        m.d.sync += self.leds.eq(Cat(blinks[-1], busy, damaged, irq))
        return m


class BoardTop(wiring.Component):
    """The module whose ports are the board's pins."""

    clock_p: Signal
    clock_n: Signal
    button: Signal
    uart_rx: Signal
    uart_tx: Signal
    leds: Signal

    def __init__(self, config: CoreConfig, name: str, board: Board, rates: Rates) -> None:
        self._system = System(config, name, rates)
        self._board, self._rates = board, rates
        super().__init__({"clock_p": In(1), "clock_n": In(1), "button": In(1), **_line_members()})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.domains.sync = ClockDomain()
        m.submodules.clock_source = clock_source = ClockSource(self._rates.mmcm)
        m.submodules.reset_source = reset_source = ResetSource()
        m.submodules.system = system = self._system
        m.d.comb += [
            clock_source.positive.eq(self.clock_p),
            clock_source.negative.eq(self.clock_n),
            reset_source.locked.eq(clock_source.locked),
            reset_source.pressed.eq(self.button == self._board.button_pressed),
            ClockSignal().eq(clock_source.clock),
            ResetSignal().eq(reset_source.reset),
            system.uart_rx.eq(self.uart_rx),
            self.uart_tx.eq(system.uart_tx),
            self.leds.eq(system.leds),
        ]
        return m

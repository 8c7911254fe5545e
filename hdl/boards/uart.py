"""An 8N1 UART."""

from amaranth import Cat, Module, Signal, unsigned
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.boards.pacing import metronome
from qfpga.spec.link import BITS_PER_BYTE

MIN_DIVISOR = 8
"""The fewest clocks to a bit that leave the bridge time to take each byte."""


class UartReceiver(wiring.Component):
    """Samples the middle of each bit. A byte without its stop bit is dropped.

    Members:
        rx: the line, asynchronous.
        data: the byte, while `valid` is high, which is for one clock.
        active: a byte is coming in.
    """

    rx: Signal
    data: Signal
    valid: Signal
    active: Signal

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__({"rx": In(1, init=1), "data": Out(8), "valid": Out(1), "active": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()

        rx_metastable = Signal(init=1, attrs={"ASYNC_REG": "TRUE"})
        line = Signal(init=1, attrs={"ASYNC_REG": "TRUE"})
        m.d.sync += [rx_metastable.eq(self.rx), line.eq(rx_metastable)]

        # The first sample comes half a bit after the edge, and the bit timer starts from there.
        aligned = Signal()
        middle = metronome(m, self._divisor // 2, name="middle", restart=~self.active | aligned)
        sample = metronome(m, self._divisor, name="sample", restart=~aligned)

        # A marker bit travels ahead of the data, and comes out when the stop bit is due.
        bits = Signal(9, init=1 << 8)
        m.d.comb += self.data.eq(bits[1:])
        m.d.sync += self.valid.eq(0)
        with m.If(~self.active):
            m.d.sync += [self.active.eq(~line), bits.eq(bits.init)]
        with m.Elif(middle):
            m.d.sync += [self.active.eq(~line), aligned.eq(~line)]
        with m.Elif(sample & ~bits[0]):
            m.d.sync += bits.eq(Cat(bits[1:], line))
        with m.Elif(sample):
            m.d.sync += [self.active.eq(0), aligned.eq(0), self.valid.eq(line)]
        return m


class UartTransmitter(wiring.Component):
    """Sends the bytes of stream `i`. `tx` is the line, straight from a flip-flop."""

    i: stream.Interface
    tx: Signal

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__({"i": In(stream.Signature(unsigned(8))), "tx": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shift = metronome(m, self._divisor, name="shift")
        bits = Signal(BITS_PER_BYTE - 1, init=-1)
        bits_left = Signal(BITS_PER_BYTE - 1)  # A thermometer code.

        m.d.comb += self.i.ready.eq(shift & ~bits_left[0])
        with m.If(self.i.ready & self.i.valid):
            m.d.sync += [self.tx.eq(0), bits.eq(Cat(self.i.payload, 1)), bits_left.eq(-1)]
        with m.Elif(shift):
            m.d.sync += [Cat(self.tx, bits).eq(Cat(bits, 1)), bits_left.eq(bits_left >> 1)]
        return m

"""The UART bridge: a serial line on one side, a core's bus and both its streams on the other."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from qfpga.hdl.boards.frames import FrameBuffer, FrameReceiver, FrameSender
from qfpga.hdl.boards.master import Master, core_signature
from qfpga.hdl.boards.pacing import add_part, metronome
from qfpga.hdl.boards.sequencer import Sequencer
from qfpga.hdl.boards.uart import UartReceiver, UartTransmitter
from qfpga.spec.link import BITS_PER_BYTE, KEEPALIVE_BYTES, STALL_SECONDS, Identity


class Bridge(wiring.Component):
    """Serves the protocol of `qfpga.spec.link`, one request at a time.

    Parameters:
        identity: the core's port widths, and the clock.
        divisor: clocks to a bit on the line.

    Members:
        rx, tx: the line.
        core: joins the core's ports.
        busy: high from the end of a request to the end of its reply.
        damaged: a pulse for each frame that fails its check.
    """

    rx: Signal
    tx: Signal
    core: Any
    busy: Signal
    damaged: Signal

    def __init__(self, identity: Identity, *, divisor: int) -> None:
        self._identity = identity
        self._divisor = divisor
        super().__init__(
            {
                "rx": In(1, init=1),
                "tx": Out(1, init=1),
                "core": Out(core_signature(identity)),
                "busy": Out(1),
                "damaged": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        keepalive_clocks = KEEPALIVE_BYTES * BITS_PER_BYTE * self._divisor
        patience = max(2, STALL_SECONDS * self._identity.clock_hz // keepalive_clocks)

        uart_receiver = add_part(m, "uart_receiver", UartReceiver(self._divisor))
        receiver = add_part(m, "receiver", FrameReceiver())
        request = add_part(m, "request", FrameBuffer())
        sequencer = add_part(m, "sequencer", Sequencer(self._identity, patience=patience))
        master = add_part(m, "master", Master(self._identity))
        reply = add_part(m, "reply", FrameBuffer())
        sender = add_part(m, "sender", FrameSender())
        uart_transmitter = add_part(m, "uart_transmitter", UartTransmitter(self._divisor))

        connect(m, receiver.buffer, request.writer)
        connect(m, sequencer.request, request.reader)
        connect(m, sequencer.access, master.access)
        connect(m, master.core, flipped(self.core))
        connect(m, sequencer.reply, reply.writer)
        connect(m, sender.buffer, reply.reader)
        connect(m, sender.o, uart_transmitter.i)

        working = Signal()
        m.d.sync += working.eq(self.busy | uart_receiver.active)
        keepalive = metronome(
            m, keepalive_clocks, name="keepalive", enable=working, restart=sender.done
        )
        m.d.comb += [
            uart_receiver.rx.eq(self.rx),
            receiver.data.eq(uart_receiver.data),
            receiver.valid.eq(uart_receiver.valid),
            receiver.busy.eq(self.busy),
            sequencer.start.eq(receiver.intact),
            sequencer.tick.eq(keepalive),
            sender.send.eq(sequencer.replied),
            sender.reject.eq(self.damaged),
            sender.keepalive.eq(keepalive),
            self.tx.eq(uart_transmitter.tx),
        ]
        m.d.sync += [
            self.damaged.eq(receiver.damaged | sequencer.rejected),
            self.busy.eq(receiver.intact | receiver.damaged | self.busy & ~sender.done),
        ]
        return m

"""Frames on a byte line: flags, escapes, checksums, and the buffers that hold a frame whole."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, unsigned
from amaranth.lib import memory, stream, wiring
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC
from amaranth.lib.wiring import In, Out

from qfpga.hdl.boards.pacing import Machine, add_part
from qfpga.hdl.common.staged import registered
from qfpga.spec.link import CHECKSUM_BYTES, ESCAPE, ESCAPE_MASK, FLAG, FRAME_BYTES

WRITER = wiring.Signature({"clear": Out(1), "push": Out(1), "data": Out(8), "overflow": In(1)})
"""Fills a buffer. `clear` and `push` are pulses."""

READER = wiring.Signature({"rewind": Out(1), "next": Out(1), "data": In(8), "ended": In(1)})
"""Walks through a buffer. `data` and `ended` follow a pulse by the state machine's next step."""


class Checksum(wiring.Component):
    """The CRC-32 of the bytes since its reset, a bit at a time: a byte at once is four LUTs deep.

    Members:
        data, valid: a byte. The results follow within 10 clocks, and so may the next byte.
        crc: the checksum.
        sound: the bytes ended in their own checksum.
    """

    data: Signal
    valid: Signal
    crc: Signal
    sound: Signal

    def __init__(self) -> None:
        super().__init__({"data": In(8), "valid": In(1), "crc": Out(32), "sound": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.serial = serial = CRC32_ISO_HDLC(data_width=1).create()
        bits, waiting = Signal(8, reset_less=True), Signal(8)
        m.d.sync += [
            bits.eq(Mux(self.valid, self.data, bits >> 1)),
            waiting.eq(self.valid.replicate(8) | waiting >> 1),
            self.sound.eq(serial.match_detected),
        ]
        m.d.comb += [serial.data.eq(bits[0]), serial.valid.eq(waiting[0]), self.crc.eq(serial.crc)]
        return m


class FrameBuffer(wiring.Component):
    """One frame in block RAM. It is never read while it is written."""

    writer: Any
    reader: Any

    def __init__(self) -> None:
        super().__init__({"writer": In(WRITER), "reader": In(READER)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        writer, reader = self.writer, self.reader
        m.submodules.content = content = memory.Memory(shape=8, depth=FRAME_BYTES, init=[])
        write, read = content.write_port(), content.read_port()
        length = Signal(range(FRAME_BYTES + 1))
        position = Signal.like(length)

        full = length[-1]
        m.d.comb += [write.addr.eq(length), write.data.eq(writer.data), write.en.eq(writer.push)]
        with m.If(writer.clear):
            m.d.sync += [length.eq(0), writer.overflow.eq(0)]
        with m.Elif(writer.push & full):
            m.d.sync += writer.overflow.eq(1)
        with m.Elif(writer.push):
            m.d.sync += length.eq(length + 1)

        with m.If(reader.rewind):
            m.d.sync += position.eq(0)
        with m.Elif(reader.next):
            m.d.sync += position.eq(position + 1)
        m.d.comb += read.addr.eq(position)
        m.d.sync += [reader.data.eq(read.data), reader.ended.eq(position == length)]
        return m


class FrameReceiver(wiring.Component):
    """Puts each frame's content in a buffer, and says whether it came whole.

    Members:
        data, valid: bytes from the line, many clocks apart.
        busy: the buffer is in use. A frame that opens while this is high is ignored.
        intact, damaged: a pulse at the end of a frame.
    """

    data: Signal
    valid: Signal
    busy: Signal
    buffer: Any
    intact: Signal
    damaged: Signal

    def __init__(self) -> None:
        super().__init__(
            {
                "data": In(8),
                "valid": In(1),
                "busy": In(1),
                "buffer": Out(WRITER),
                "intact": Out(1),
                "damaged": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        byte = Signal(8)
        got_flag = Signal()
        got_escape = Signal()
        got_data = Signal()
        crc = add_part(m, "request_crc", Checksum(), clear=got_flag)
        m.d.sync += [
            byte.eq(self.data),
            got_flag.eq(self.valid & (self.data == FLAG)),
            got_escape.eq(self.valid & (self.data == ESCAPE)),
            got_data.eq(self.valid & (self.data != FLAG) & (self.data != ESCAPE)),
        ]

        # Nothing marks the checksum but the flag after it, so the latest bytes are held back.
        held = Signal(8 * CHECKSUM_BYTES, reset_less=True)
        holding = Signal(CHECKSUM_BYTES)
        listening = Signal()
        escaped = Signal()
        keep = Signal()
        m.d.sync += [
            keep.eq(got_data & listening),
            crc.data.eq(byte ^ Mux(escaped, ESCAPE_MASK, 0)),
            self.buffer.clear.eq(keep & ~holding[0]),
            self.buffer.push.eq(keep & holding[-1]),
            self.buffer.data.eq(held),
        ]
        m.d.comb += crc.valid.eq(keep)
        with m.If(keep):
            m.d.sync += [held.eq(Cat(held[8:], crc.data)), holding.eq(Cat(1, holding))]
        with m.If(got_flag | got_escape | got_data):
            m.d.sync += escaped.eq(got_escape)

        whole = crc.sound & holding[-1] & ~self.buffer.overflow
        closed = got_flag & holding[0]
        m.d.sync += [self.intact.eq(closed & whole), self.damaged.eq(closed & ~whole)]
        with m.If(got_flag):
            m.d.sync += [listening.eq(~self.busy & ~holding[0]), holding.eq(0)]
        return m


class FrameSender(wiring.Component):
    """Sends a buffer as a frame, or one of the two signals that need no buffer.

    Members:
        send: a pulse: send the buffer.
        reject: a pulse: send a frame that fails its check, so that the host tries again at once.
        keepalive: a pulse: send a lone flag.
        done: a pulse, when the last byte for `send` or `reject` is on its way.
    """

    send: Signal
    reject: Signal
    keepalive: Signal
    done: Signal
    buffer: Any
    o: stream.Interface

    def __init__(self) -> None:
        super().__init__(
            {
                "send": In(1),
                "reject": In(1),
                "keepalive": In(1),
                "done": Out(1),
                "buffer": Out(READER),
                "o": Out(stream.Signature(unsigned(8))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        crc = add_part(m, "reply_crc", Checksum(), clear=self.buffer.rewind)
        buffer = self.buffer
        put_flag = Signal()
        put_escape = Signal()
        put_byte = Signal()
        next_checksum = Signal()

        byte = Signal(8, reset_less=True)
        checksum_sent = Signal(range(CHECKSUM_BYTES + 1))
        checksum_byte = registered(m, crc.crc.word_select(checksum_sent[:-1], 8), "checksum_byte")
        special = registered(m, (byte == FLAG) | (byte == ESCAPE), "special")
        with m.If(buffer.rewind):
            m.d.sync += checksum_sent.eq(0)
        with m.If(buffer.next):
            m.d.sync += byte.eq(buffer.data)
        with m.If(next_checksum):
            m.d.sync += [byte.eq(checksum_byte), checksum_sent.eq(checksum_sent + 1)]
        m.d.sync += crc.valid.eq(buffer.next)
        m.d.comb += crc.data.eq(byte)

        put = put_flag | put_escape | put_byte
        with m.If(put):
            plain = byte ^ Mux(special, ESCAPE_MASK, 0)
            m.d.sync += self.o.payload.eq(Mux(put_byte, plain, Mux(put_flag, FLAG, ESCAPE)))
        m.d.sync += self.o.valid.eq(put | self.o.valid & ~self.o.ready)

        must_send = Signal()
        must_reject = Signal()
        must_keep_alive = Signal()
        m.d.sync += [
            must_send.eq(self.send | must_send & ~self.done),
            must_reject.eq(self.reject | must_reject & ~self.done),
            must_keep_alive.eq(self.keepalive | must_keep_alive & ~put_flag),
        ]

        machine = Machine(m, enable=~self.o.valid)
        machine.rule("idle", must_send, pulse=[put_flag, buffer.rewind], to="fetch")
        machine.rule("idle", must_reject, pulse=[put_flag], to="spoil")
        machine.rule("idle", must_keep_alive, pulse=[put_flag])
        machine.rule("spoil", pulse=[put_escape], to="close")
        machine.rule("fetch", ~buffer.ended, pulse=[buffer.next], to="escape")
        machine.rule("fetch", ~checksum_sent[-1], pulse=[next_checksum], to="escape")
        machine.rule("fetch", to="close")
        machine.rule("escape", special, pulse=[put_escape], to="byte")
        machine.rule("escape", to="byte")
        machine.rule("byte", pulse=[put_byte], to="fetch")
        machine.rule("close", pulse=[put_flag, self.done], to="idle")
        machine.finish()
        return m

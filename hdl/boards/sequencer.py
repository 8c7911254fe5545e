"""Runs the commands of a checked request, and writes the reply."""

from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from qfpga.hdl.boards.frames import READER, WRITER
from qfpga.hdl.boards.master import access_signature
from qfpga.hdl.boards.pacing import Machine, metronome
from qfpga.hdl.common.staged import registered
from qfpga.spec.link import (
    COUNT_BITS,
    FIRST_SINCE_RESET,
    STATUS_BYTES,
    TAG_BYTES,
    Command,
    Identity,
    Status,
)
from qfpga.spec.regmap import WORD_BITS, WORD_BYTES


class Sequencer(wiring.Component):
    """Every command gathers its operand from the request, acts, and emits its result to the reply.

    Parameters:
        patience: the number of `tick` pulses after which a command has stalled.

    Members:
        start: a pulse: the request buffer holds a new frame.
        replied: a pulse: the reply buffer holds the reply to it.
        rejected: a pulse: it was too short to have a tag.
    """

    start: Signal
    tick: Signal
    replied: Signal
    rejected: Signal
    request: Any
    reply: Any
    access: Any

    def __init__(self, identity: Identity, *, patience: int) -> None:
        self._identity = identity
        self._patience = patience
        super().__init__(
            {
                "start": In(1),
                "tick": In(1),
                "replied": Out(1),
                "rejected": Out(1),
                "request": Out(READER),
                "reply": Out(WRITER),
                "access": Out(access_signature(identity)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        identity, request, reply, access = self._identity, self.request, self.reply, self.access
        gather = Signal()
        decode = Signal()
        act = Signal()
        repeat = Signal()
        expect_tag = Signal()
        expect_operand = Signal()
        cut_short = Signal()
        take_tag = Signal()
        take_offset = Signal()
        take_status = Signal()

        # The command: one bit for each kind, and its repeats, which run out at -1.
        kind = Signal(len(Command), reset_less=True)
        repeats_left = Signal(signed(COUNT_BITS + 1), reset_less=True)
        byte = request.data
        with m.If(decode):
            m.d.sync += [
                kind.eq(Cat(byte[COUNT_BITS:] == command for command in Command)),
                repeats_left.eq(byte[:COUNT_BITS]),
            ]
        with m.Elif(repeat):
            m.d.sync += repeats_left.eq(repeats_left - 1)
        acting = registered(m, Mux(act, kind, 0), "acting")
        m.d.comb += [
            access.read.eq(acting[Command.READ]),
            access.write.eq(acting[Command.WRITE]),
            access.send.eq(acting[Command.SEND]),
            access.ask.eq(acting[Command.ASK]),
        ]

        # Bytes enter at the top, so an operand of any length ends up there.
        operand = Signal(max(WORD_BITS, len(access.beat)), reset_less=True)
        word = operand[-WORD_BITS:]
        with m.If(gather):
            m.d.sync += operand.eq(Cat(operand[8:], byte))
        m.d.comb += [access.word_out.eq(word), access.beat.eq(operand[-len(access.beat) :])]

        byte_bits = exact_log2(WORD_BYTES)
        index = access.offset[byte_bits:]
        moves = kind[Command.SKIP] | kind[Command.READ] | kind[Command.WRITE]
        move_on = registered(m, repeat & moves, "move_on")
        with m.If(acting[Command.SEEK]):
            m.d.sync += index.eq(word[byte_bits:])
        with m.Elif(move_on):
            m.d.sync += index.eq(index + 1)
        with m.If(repeat | take_tag):
            m.d.sync += access.last.eq(repeat & kind[Command.LAST])

        last_tag = Signal(WORD_BITS, reset_less=True)
        tag_known = Signal()
        first_since_reset = Signal()
        same = Cat(word.word_select(n, 8) == last_tag.word_select(n, 8) for n in range(TAG_BYTES))
        repeated = registered(m, tag_known & registered(m, same, "same").all(), "repeated")
        with m.If(take_tag):
            m.d.sync += [last_tag.eq(word), tag_known.eq(1), first_since_reset.eq(~tag_known)]

        faults = [
            (access.failed, Status.BUS_ERROR),
            (access.abandon, Status.STALLED),
            (cut_short, Status.CUT_SHORT),
        ]
        status = Signal(range(len(Status)), reset_less=True)
        failed = status != Status.DONE
        m.d.sync += status.eq(Mux(expect_tag, Status.DONE, status | _chosen(faults)))
        stalled = metronome(
            m, self._patience, name="stalled", enable=self.tick, restart=~access.busy
        )
        m.d.sync += access.abandon.eq(stalled)

        # Each source of a result, with its length. No two of them pulse together.
        encoded = identity.encode()
        results = [
            (take_tag, word, TAG_BYTES),
            (acting[Command.IDENTIFY], Const(int.from_bytes(encoded, "little")), len(encoded)),
            (access.got_word, access.word_in, WORD_BYTES),
            (access.got_answer, access.answer, identity.answer_bytes),
            (take_offset, access.offset, WORD_BYTES),
            (take_status, status | Mux(first_since_reset, FIRST_SINCE_RESET, 0), STATUS_BYTES),
        ]
        loading = registered(m, Cat(strobe for strobe, _, _ in results).any(), "loading")
        loaded = registered(m, _chosen((strobe, value) for strobe, value, _ in results), "loaded")
        length = registered(m, _chosen((strobe, length) for strobe, _, length in results), "length")
        result = Signal.like(loaded)
        with m.If(loading):
            m.d.sync += result.eq(loaded)
        with m.Elif(reply.push):
            m.d.sync += result.eq(result[8:])
        m.d.comb += reply.data.eq(result)
        m.d.sync += reply.clear.eq(take_tag)
        emitted = _countdown(m, "to_emit", load=loading, length=length, count=reply.push)

        operand_bytes = _chosen(
            [
                (expect_tag, TAG_BYTES),
                (expect_operand & (kind[Command.SEEK] | kind[Command.WRITE]), WORD_BYTES),
                (expect_operand & (kind[Command.SEND] | kind[Command.ASK]), identity.beat_bytes),
            ]
        )
        gathered = _countdown(
            m,
            "to_gather",
            load=registered(m, expect_tag | expect_operand, "expecting"),
            length=registered(m, operand_bytes, "operand_bytes"),
            count=gather,
        )

        started = Signal()
        m.d.sync += started.eq(self.start | started & ~expect_tag)

        machine = Machine(m)
        machine.rule("idle", started, pulse=[request.rewind, expect_tag], to="gather_tag")
        machine.rule("gather_tag", gathered, to="check_tag")
        machine.rule("gather_tag", request.ended, pulse=[self.rejected], to="idle")
        machine.rule("gather_tag", pulse=[gather, request.next])
        machine.rule("check_tag", repeated, pulse=[self.replied], to="idle")
        machine.rule("check_tag", pulse=[take_tag], to="fetch")
        machine.rule("fetch", ~emitted, pulse=[reply.push])
        machine.rule("fetch", request.ended, to="close")
        machine.rule("fetch", pulse=[decode, request.next], to="prepare")
        machine.rule("prepare", repeats_left[-1], to="fetch")
        machine.rule("prepare", ~emitted, pulse=[reply.push])
        machine.rule("prepare", pulse=[expect_operand], to="gather")
        machine.rule("gather", gathered, pulse=[act], to="wait")
        machine.rule("gather", request.ended, pulse=[cut_short, take_offset], to="close")
        machine.rule("gather", pulse=[gather, request.next])
        machine.rule("wait", access.busy)
        machine.rule("wait", failed, pulse=[take_offset], to="close")
        machine.rule("wait", pulse=[repeat], to="prepare")
        machine.rule("close", ~emitted, pulse=[reply.push])
        machine.rule("close", pulse=[take_status], to="emit_status")
        machine.rule("emit_status", pulse=[reply.push, self.replied], to="idle")
        machine.finish()
        return m


def _chosen(choices: Iterable[tuple[Value, Value | int]]) -> Value:
    """The value whose strobe is high, or 0."""
    return reduce(or_, (Mux(strobe, value, 0) for strobe, value in choices))


def _countdown(m: Module, name: str, *, load: Value, length: Signal, count: Value) -> Signal:
    """A flip-flop that tells when `count` has pulsed `length` times since `load`."""
    left = Signal.like(length, name=name)
    with m.If(load):
        m.d.sync += left.eq(length)
    with m.Elif(count):
        m.d.sync += left.eq(left - 1)
    return registered(m, left == 0, f"{name}_done")

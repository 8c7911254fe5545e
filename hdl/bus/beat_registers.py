"""Beats and answers through the bus, for a processor with no DMA engine."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.signatures import axi_stream, word_port
from qfpga.hdl.common.shallow import pieces
from qfpga.hdl.common.staged import registered
from qfpga.spec.beat_registers import BLOCK, OFFSETS, BeatCommand
from qfpga.spec.config import CoreConfig
from qfpga.spec.regmap import WORD_BITS, WORD_BYTES

_INDEX_BITS = (len(BLOCK) // WORD_BYTES - 1).bit_length()


class BeatRegisters(wiring.Component):
    """Serves the beat registers, and passes all else through: the bus and both streams.

    While a beat of its own is on offer, `s_axis` waits. While it waits for an answer, the next
    one goes to `beat_answer` and not to `m_axis`. No access waits for the agent.

    Members
    -------
    port, s_axis, m_axis:
        Towards the core's ports.
    inner_port, inner_s_axis, inner_m_axis:
        Towards the agents.
    """

    port: Any
    s_axis: Any
    m_axis: Any
    inner_port: Any
    inner_s_axis: Any
    inner_m_axis: Any

    def __init__(self, config: CoreConfig, address_width: int) -> None:
        outer = {
            "port": In(word_port(address_width)),
            "s_axis": In(axi_stream(config.beat.itemsize)),
            "m_axis": Out(axi_stream(config.answer.itemsize)),
        }
        super().__init__(outer | {f"inner_{name}": each.flip() for name, each in outer.items()})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beats, answers = self.inner_s_axis, self.inner_m_axis
        beat = Signal(len(beats.tdata))
        answer = Signal(len(answers.tdata))
        offered, asking, last = Signal(), Signal(), Signal()
        m.d.comb += [
            beats.tvalid.eq(offered | self.s_axis.tvalid),
            beats.tdata.eq(Mux(offered, beat, self.s_axis.tdata)),
            beats.tlast.eq(Mux(offered, last, self.s_axis.tlast)),
            self.s_axis.tready.eq(beats.tready & ~offered),
            self.m_axis.tvalid.eq(answers.tvalid & ~asking),
            self.m_axis.tdata.eq(answers.tdata),
            self.m_axis.tlast.eq(answers.tlast),
            answers.tready.eq(asking | self.m_axis.tready),
        ]
        with m.If(beats.tready):
            m.d.sync += offered.eq(0)
        with m.If(asking & answers.tvalid):
            m.d.sync += [answer.eq(answers.tdata), asking.eq(0)]

        port, inner = self.port, self.inner_port
        words = pieces(beat, WORD_BITS)
        index, page = port.address[:_INDEX_BITS], port.address[_INDEX_BITS:]

        def is_word(name: str, number: int = 0) -> Signal:
            word = (OFFSETS[name] - BLOCK.start) // WORD_BYTES + number
            return registered(m, index == word, f"at_{name}")

        at_command, at_status = is_word("beat_command"), is_word("beat_status")
        at_answer = is_word("beat_answer")
        at_words = [is_word("beat", number) for number in range(len(words))]
        ours = registered(m, page == BLOCK.start // len(BLOCK), "ours")
        busy = offered | asking
        in_beat = Cat(at_words).any()
        writable = port.strobes.all() & (at_command | (in_beat & ~busy))
        readable = at_command | at_status | at_answer | in_beat
        started, store = Signal(), Signal()
        m.d.sync += [
            started.eq(port.start),
            store.eq(started & ours & port.write & writable),
            inner.start.eq(started & ~ours),
            port.done.eq(inner.done | (started & ours)),
            port.error.eq(Mux(ours, ~Mux(port.write, writable, readable), inner.error)),
            port.rdata.eq(Mux(ours, Mux(at_answer, answer, at_status & busy), inner.rdata)),
        ]
        for member in "address", "write", "wdata", "strobes":
            m.d.comb += getattr(inner, member).eq(getattr(port, member))
        for at_word, word in zip(at_words, words, strict=True):
            with m.If(store & at_word):
                m.d.sync += word.eq(port.wdata)
        send, ask, ends = (port.wdata[flag.bit_length() - 1] for flag in BeatCommand)
        with m.If(store & at_command):
            m.d.sync += [offered.eq(send | ask), asking.eq(ask), last.eq(ends)]
        return m

    def insert(self, m: Module, port: Any, s_axis: Any, m_axis: Any) -> tuple[Any, Any, Any]:
        """Join it to these three in `m`, and return what takes their place."""
        m.submodules.beat_registers = self
        for outer, own in (port, self.port), (s_axis, self.s_axis), (m_axis, self.m_axis):
            wiring.connect(m, outer, own)
        return self.inner_port, self.inner_s_axis, self.inner_m_axis

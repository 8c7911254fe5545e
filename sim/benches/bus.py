"""cocotb on either exported core: the bus and the streams, treated as roughly as AXI allows.

A watcher holds every output channel to the protocol's rules all through each test.
"""

import random
from dataclasses import dataclass
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles, RisingEdge, with_timeout
from cocotbext.axi import AxiResp
from cocotbext.axi import axil_channels as channels

from qfpga.golden.device import Device
from qfpga.sim.benches.qhd_cases import QHDPair
from qfpga.sim.benches.tabular_pair import TabularPair
from qfpga.sim.harness import PERIOD_NS, Harness
from qfpga.spec.beats import AnswerFlag, BeatFlag
from qfpga.spec.regmap import WORD_BITS, WORD_BYTES, Access, Register, RegisterMap, Source
from qfpga.spec.words import word_offsets

_PATIENCE_NS = 5_000 * PERIOD_NS
_LEARNED = {"tabular": "q", "qhd": "model"}
_OUTPUTS = {"s_axi_b": ["resp"], "s_axi_r": ["data", "resp"], "m_axis_t": ["data", "last"]}
_INPUTS = ["s_axi_aw", "s_axi_w", "s_axi_ar", "s_axis_t"]


class _Watcher:
    """Counts handshakes since the last reset, and keeps each stream's `tlast` bits."""

    def __init__(self, dut: Any) -> None:
        self._dut = dut
        self.taken = dict.fromkeys([*_OUTPUTS, *_INPUTS], 0)
        self.lasts: dict[str, list[bool]] = {"s_axis_t": [], "m_axis_t": []}
        cocotb.start_soon(self._watch())

    def _pin(self, channel: str, name: str) -> int:
        return int(getattr(self._dut, channel + name).value)

    async def _watch(self) -> None:
        taken, waiting = self.taken, dict[str, list[int]]()
        while True:
            await RisingEdge(self._dut.aclk)
            if not self._dut.aresetn.value:
                taken |= dict.fromkeys(taken, 0)
                waiting.clear()
                continue
            owed = {
                "s_axi_b": min(taken["s_axi_aw"], taken["s_axi_w"]),
                "s_axi_r": taken["s_axi_ar"],
                "m_axis_t": taken["s_axis_t"],
            }
            for channel in taken:
                if not self._pin(channel, "valid"):
                    assert channel not in waiting, f"{channel}valid fell before it was taken"
                    continue
                ready = self._pin(channel, "ready")
                if channel in _OUTPUTS:
                    assert taken[channel] < owed[channel], f"{channel}valid answers nothing"
                    payload = [self._pin(channel, name) for name in _OUTPUTS[channel]]
                    assert waiting.pop(channel, payload) == payload, f"{channel} changed"
                    if not ready:
                        waiting[channel] = payload
                taken[channel] += ready
                if ready and channel in self.lasts:
                    self.lasts[channel].append(bool(self._pin(channel, "last")))


@dataclass(frozen=True)
class _Word:
    """A word of the map in which any bits may be stored."""

    offset: int
    bits: int
    signed: bool

    def kept(self, value: int) -> int:
        """What reads back after `value` is written."""
        low = value % (1 << self.bits)
        negative = self.signed and low >> self.bits - 1
        return (low - (negative << self.bits)) % (1 << WORD_BITS)


def _free_words(regmap: RegisterMap, rng: random.Random) -> list[_Word]:
    words = []
    for name in regmap.stored:
        item, offsets = regmap[name], word_offsets(regmap, name).tolist()
        if item.limits[1] - item.limits[0] + 1 < 1 << item.width:
            continue
        if isinstance(item, Register):
            widths = [min(WORD_BITS, item.width - WORD_BITS * n) for n in range(item.words)]
            words += [_Word(*place, item.signed) for place in zip(offsets, widths, strict=True)]
        else:
            chosen = {offsets[0], offsets[-1], rng.choice(offsets)}
            words += [_Word(offset, item.width, item.signed) for offset in sorted(chosen)]
    return words


def _unmapped(regmap: RegisterMap) -> list[int]:
    """The holes beside each register and within each window, and the ends of the address space."""
    names = [*regmap.registers, *regmap.windows]
    mapped = np.concatenate([word_offsets(regmap, name) for name in names]).astype(np.int64)
    top = (1 << regmap.address_width) - WORD_BYTES
    beside = np.concatenate([mapped + WORD_BYTES, mapped - WORD_BYTES, [top]])
    return np.setdiff1d(np.clip(beside, 0, top), mapped).tolist()


class _Bench:
    """A core with its golden model, and the bus's five channels one by one."""

    def __init__(self, harness: Harness, pair: Any) -> None:
        self.harness, self.pair, self.regmap = harness, pair, pair.model.regmap
        self.watcher = _Watcher(harness.dut)
        self.writer: Any = harness.bus.write_if
        self.reader: Any = harness.bus.read_if
        self.learned = _LEARNED[pair.config.kind]

    @classmethod
    async def start(cls, dut: Any, stalls: float) -> "_Bench":
        def pair(device: Device) -> Any:
            kind = TabularPair if device.config.kind == "tabular" else QHDPair
            return kind(device, np.random.default_rng(0))

        harness = await Harness.start(dut)
        bench = cls(harness, await harness.drive(pair))
        harness.stall(stalls)
        return bench

    async def clocks(self, count: int) -> None:
        if count > 0:
            await ClockCycles(self.harness.dut.aclk, count)

    async def offer_write(self, offset: int, value: int, strobes: int = 15, lead: int = 0) -> None:
        """The address comes `lead` clocks before the data, or after them if that is negative."""
        address = self.writer.aw_channel, channels.AxiLiteAWTransaction(awaddr=offset)
        data = self.writer.w_channel, channels.AxiLiteWTransaction(wdata=value, wstrb=strobes)
        for channel, transfer in (address, data) if lead > 0 else (data, address):
            await channel.send(transfer)
            await self.clocks(abs(lead))

    async def offer_read(self, offset: int) -> None:
        await self.reader.ar_channel.send(channels.AxiLiteARTransaction(araddr=offset))

    async def written(self) -> bool:
        response = await with_timeout(self.writer.b_channel.recv(), _PATIENCE_NS, "ns")
        assert int(response.bresp) in (AxiResp.OKAY, AxiResp.SLVERR)
        return int(response.bresp) == AxiResp.OKAY

    async def returned(self) -> int | None:
        response = await with_timeout(self.reader.r_channel.recv(), _PATIENCE_NS, "ns")
        assert int(response.rresp) in (AxiResp.OKAY, AxiResp.SLVERR)
        return int(response.rdata) if int(response.rresp) == AxiResp.OKAY else None

    async def write(self, offset: int, value: int, strobes: int = 15, lead: int = 0) -> bool:
        await self.offer_write(offset, value, strobes, lead)
        return await self.written()

    async def read(self, offset: int) -> int | None:
        await self.offer_read(offset)
        return await self.returned()


@cocotb.test()
async def any_strobes_in_any_order(dut: Any) -> None:
    bench, rng = await _Bench.start(dut, stalls=0.3), random.Random(0)
    words = _free_words(bench.regmap, rng)
    held = {word: await bench.read(word.offset) or 0 for word in words}
    for turn, word in enumerate(2 * words):
        value, strobes = rng.getrandbits(WORD_BITS), turn % 16
        assert await bench.write(word.offset, value, strobes, lead=rng.randint(-6, 6))
        mask = sum(0xFF << 8 * byte for byte in range(WORD_BYTES) if strobes >> byte & 1)
        held[word] = word.kept(value & mask | held[word] & ~mask)
    assert {word: await bench.read(word.offset) for word in words} == held


@cocotb.test()
async def unmapped_and_read_only_words(dut: Any) -> None:
    bench = await _Bench.start(dut, stalls=0.2)
    regmap = bench.regmap
    for offset in _unmapped(regmap):
        assert not await bench.write(offset, 0xFFFF_FFFF), f"{offset:#x} took a write"
        assert await bench.read(offset) is None, f"{offset:#x} gave a word"
    for name, register in regmap.registers.items():
        if not register.access.writable:
            assert not await bench.write(regmap.offsets[name], 0xFFFF_FFFF), f"{name} took a write"
        if register.access in (Access.CONSTANT, Access.COMMAND):
            assert await bench.read(regmap.offsets[name]) == register.reset
    await bench.harness.call(bench.pair.compare)


@cocotb.test()
async def requests_while_a_response_waits(dut: Any) -> None:
    bench = await _Bench.start(dut, stalls=0)
    low, identity = bench.regmap.offsets["random"], bench.regmap.offsets["identity"]
    for first in "write", "read":
        bench.writer.b_channel.pause = bench.reader.r_channel.pause = True
        if first == "read":
            await bench.offer_read(identity)
            await bench.clocks(30)
        await bench.offer_write(low, 0x1111_1111)
        await bench.offer_write(identity, 0)
        await bench.offer_read(identity)
        await bench.clocks(60)
        bench.writer.b_channel.pause = bench.reader.r_channel.pause = False
        await bench.offer_write(low + WORD_BYTES, 0x2222_2222)
        assert [await bench.written() for _ in range(3)] == [True, False, True]
        for _ in range(1 + (first == "read")):
            assert await bench.returned() == bench.pair.config.identity
        assert [await bench.read(low + n) for n in (0, WORD_BYTES)] == [0x1111_1111, 0x2222_2222]


@cocotb.test()
async def table_access_during_a_run(dut: Any) -> None:
    """Reads see only values that the word really had, and learning goes on as if undisturbed."""
    bench = await _Bench.start(dut, stalls=0.2)
    harness, pair, regmap = bench.harness, bench.pair, bench.regmap
    watched = int(word_offsets(regmap, bench.learned)[0])
    # A table that learning leaves alone, so that writing back what it holds changes nothing.
    fixed = regmap.offsets["outcome_0" if "outcome_0" in regmap.windows else "theta"]

    for source in regmap.sources:
        await harness.call(lambda source=source: pair.settle(source=source))
        beats, history = pair.beats(24 if bench.learned == "model" else 150), set()
        seen: list[int] = []
        if source == Source.CHIP:
            await harness.call(pair.load_random_problem)
        for beat in [beats[:0], *np.split(beats, len(beats))]:
            pair.model.run(len(beat)) if source == Source.CHIP else pair.model.feed(beat.tobytes())
            history.add(pair.model.tables[bench.learned].item(0) % (1 << WORD_BITS))
        work = (pair.device.run, len(beats)) if source == Source.CHIP else None
        running = cocotb.start_soon(harness.call(*work or (pair.device.feed, beats.tobytes())))
        while not running.done():
            await bench.clocks(len(seen) % 23 + 1)
            seen += (await harness.read(np.array([watched], np.uint32))).tolist()
            offsets = np.array([fixed], np.uint32)
            await harness.write(offsets, await harness.read(offsets))
        await running
        assert len(seen) > 3
        # A QHD beat makes several updates, whose values in between the model does not show.
        assert bench.learned == "model" or history.issuperset(seen)
        await harness.call(pair.compare)


@cocotb.test()
async def reset_in_the_middle_of_a_transfer(dut: Any) -> None:
    """Registers return to their reset values, and a table's word is either the old or the new."""
    bench = await _Bench.start(dut, stalls=0)
    harness, regmap, bus = bench.harness, bench.regmap, bench.harness.bus
    table, gamma = regmap.offsets[bench.learned], regmap.offsets["gamma"]
    outcomes = set()
    for delay in range(1, 40):
        assert await bench.write(table, 1)
        assert await bench.write(gamma, 0)
        bench.writer.b_channel.pause = bench.reader.r_channel.pause = True
        bus.init_write(table, bytes([2]) if delay % 2 else bytes([2, 0, 0, 0]))
        if delay % 3 == 0:
            bus.init_read(table, WORD_BYTES)
        await bench.clocks(delay)
        await harness.reset(clocks=1)
        bench.writer.b_channel.pause = bench.reader.r_channel.pause = False
        assert await bench.read(gamma) == regmap["gamma"].reset
        outcomes.add(await bench.read(table))
    assert outcomes == {1, 2}


@cocotb.test()
async def reset_in_the_middle_of_a_stream(dut: Any) -> None:
    """No answer outlives the reset, and the core then learns exactly again."""
    bench = await _Bench.start(dut, stalls=0)
    harness, pair = bench.harness, bench.pair
    for delay in range(3, 120, 9):
        await harness.call(pair.device.write, {"source": Source.LIVE})
        await harness.call(pair.device.feed, b"")
        harness.sink.pause = True
        await harness.source.send(pair.beats(8).tobytes())
        await bench.clocks(delay)
        await harness.reset(clocks=1)
        harness.sink.pause = False
        await bench.clocks(40)
        assert harness.sink.empty()

    def learn_again(device: Device) -> None:
        again = type(pair)(device, np.random.default_rng(1))
        again.settle(source=Source.LIVE)
        again.feed(again.beats(12))
        assert again.compare()["writes"] > 0

    await harness.drive(learn_again)


@cocotb.test()
async def beats_out_of_range(dut: Any) -> None:
    bench = await _Bench.start(dut, stalls=0.3)
    pair, config = bench.pair, bench.pair.config

    def feed_bad_beats() -> None:
        for source in Source.RECORDED, Source.LIVE:
            pair.settle(source=source)
            before = pair.device.read(bench.learned)
            beats = pair.beats(12)
            beats["flags"] = BeatFlag.APPLIED
            beats["action"] = [config.actions, 0x80, 0xFF] * 4
            if config.kind == "tabular":
                beats["action"][6:] = 0
                beats["observation"][6:] = [config.states, 0x8000, 0xFFFF] * 2
            answers = np.concatenate([pair.feed(part) for part in np.split(beats, [1, 5])])
            assert len(answers) == len(beats) * (source == Source.LIVE)
            assert (answers["flags"] == AnswerFlag.BAD).all()
            assert (answers["action"] < config.actions).all()
            np.testing.assert_equal(pair.device.read(bench.learned), before)
        assert pair.device.counters()["bad_beats"] == 2 * len(beats)

    await bench.harness.call(feed_bad_beats)
    ends = [beat in (0, 4, 11) for beat in range(12)]
    assert bench.watcher.lasts == {"s_axis_t": 2 * ends, "m_axis_t": ends}

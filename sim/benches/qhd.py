"""The cocotb bench of the QHD core, on its exported Verilog."""

from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles, RisingEdge

from qfpga.golden.device import Device
from qfpga.hdl.qhd.timing import answer_latency, beat_period
from qfpga.sim.benches.qhd_cases import QHDPair, cases
from qfpga.sim.harness import Harness, parameters
from qfpga.spec.regmap import WORD_BYTES, Source

_SAMPLED_WORDS = 96


class _Brief(QHDPair):
    """Under cocotb a word takes long to read, so this compares the registers and no table."""

    def changing_tables(self) -> list[str]:
        return []


@cocotb.test()
async def any_size(dut: Any) -> None:
    """A short live run. A step depends on every word, so a sample of the model speaks for all."""

    def learn(device: Device) -> QHDPair:
        pair = _Brief(device, np.random.default_rng(0), fresh=True)
        pair.settle(source=Source.LIVE, target_period=2 * pair.config.target)
        pair.feed(pair.beats(int(np.clip(1000 // pair.config.slices, 6, 30))))
        assert pair.compare()["writes"] > 0
        return pair

    harness = await Harness.start(dut, stalls=0.2)
    pair = await harness.drive(learn)
    regmap, expected = pair.model.regmap, pair.model.read("model")["model"].ravel()
    sample = np.linspace(0, expected.size - 1, _SAMPLED_WORDS, dtype=int)
    offsets = regmap.offsets["model"] + WORD_BYTES * regmap.windows["model"].addresses().ravel()
    words = await harness.read(offsets[sample].astype(np.uint32))
    np.testing.assert_array_equal(words.astype(np.int32), expected[sample])


@cocotb.test()
async def every_case_with_stalls(dut: Any) -> None:
    def run(device: Device) -> None:
        pair = QHDPair(device, np.random.default_rng(1))
        for case in cases(pair.config):
            if case.__name__ in parameters().get("cases", [case.__name__]):
                pair.count_afresh()
                case(pair, parameters().get("count", 16))

    await (await Harness.start(dut, stalls=0.15)).drive(run)


@cocotb.test()
async def paused_by_the_bus(dut: Any) -> None:
    """Reading state in the middle of a stream flushes and parks the core, and changes nothing."""
    harness = await Harness.start(dut, stalls=0.1)
    pair = await harness.drive(lambda device: QHDPair(device, np.random.default_rng(2)))
    offset, reads = np.array([pair.model.regmap.offsets["model"]], np.uint32), 0

    async def pester() -> None:
        nonlocal reads
        while streaming:
            await harness.read(offset)
            await ClockCycles(dut.aclk, 13 * reads % 150)
            reads += 1

    for source in Source.LIVE, Source.RECORDED:
        await harness.call(lambda source=source: pair.settle(source=source))
        streaming = True
        reader = cocotb.start_soon(pester())
        await harness.call(pair.feed, pair.beats(16))
        streaming = False
        await reader
    assert reads > 8
    await harness.call(pair.compare)


@cocotb.test()
async def answers_before_it_learns(dut: Any) -> None:
    """Every answer takes `answer_latency`, and `beat_period` after a beat the core is at rest."""
    harness = await Harness.start(dut)
    pair = await harness.drive(lambda device: QHDPair(device, np.random.default_rng(3)))
    config = pair.config

    async def watch(period: int) -> tuple[int, int]:
        """From a handshake: the clocks to its answer, and to when `tready` is high for good."""
        await RisingEdge(dut.aclk)
        while not (dut.s_axis_tvalid.value and dut.s_axis_tready.value):
            await RisingEdge(dut.aclk)
        answered = ready = 0
        for clock in range(1, period + period // 2):
            await RisingEdge(dut.aclk)
            answered = clock if dut.m_axis_tvalid.value else answered
            ready = ready if dut.s_axis_tready.value else clock + 1
        return answered, ready

    for batch, extra_steps, crowded in (0, 0, False), (3, 15, False), (2, 4, True):
        image: dict[str, Any] = {"batch": batch, "extra_steps": extra_steps, "replay_count": 3}
        image |= {"target_period": int(config.target), "leak_period": 1, "source": Source.LIVE}
        image["model"] = pair.vectors(0 if crowded else 6)
        await harness.call(lambda image=image: pair.settle(**image))
        period, waits = beat_period(config, batch, extra_steps=extra_steps, crowded=crowded), []
        beats = pair.beats(3)
        beats["flags"] = 0
        for n in range(len(beats)):
            watcher = cocotb.start_soon(watch(period))
            await harness.call(pair.feed, beats[n : n + 1])
            answered, ready = await watcher
            assert answered == answer_latency(config)
            waits.append(ready)
        assert 0.75 * period < waits[-1] <= period

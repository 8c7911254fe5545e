"""The cocotb bench of the QHD core, on its exported Verilog."""

from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from qfpga.golden.device import Device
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

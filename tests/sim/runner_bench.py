"""A bench for test_runner.py: one test that passes through the real driver, and one that fails."""

import cocotb
import numpy as np
import pytest

from qfpga.sim.harness import Harness, parameters
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Source


@cocotb.test()
async def passes(dut):
    def case(device, states):
        assert device.config.states == states
        table = np.arange(states * device.config.actions).reshape(states, -1) - 5
        device.write({"q": table, "source": Source.LIVE, "learn": 0})
        assert np.array_equal(device.read("q")["q"], table)
        answers = device.feed(np.zeros(9, device.config.beat).tobytes())
        best = device.config.actions - 1
        assert np.frombuffer(answers, device.config.answer)["action"].tolist() == [best] * 9
        with pytest.raises(QfpgaError, match="refused"):
            device.transport.read(np.array([0x3FC], np.uint32))

    harness = await Harness.start(dut, stalls=0.3)
    await harness.drive(case, parameters()["states"])


@cocotb.test()
async def fails(dut):
    await Harness.start(dut)
    assert dut.irq.value == 1

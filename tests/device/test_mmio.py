import numpy as np
import pytest

import qfpga
from qfpga.device.driver import Driver
from qfpga.device.mmio import MmioTransport
from qfpga.sim.compiled import Simulator
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError


class Mmio:
    """As strict as PYNQ's about its arguments, and the core runs on between accesses."""

    def __init__(self, simulator):
        self._simulator = simulator

    def read(self, offset):
        assert type(offset) is int
        if offset == self.status:
            self._simulator.wait()
        return int(self._simulator.read(np.array([offset]))[0])

    def write(self, offset, value):
        assert type(offset) is type(value) is int
        assert 0 <= value < 1 << 32
        self._simulator.write(np.array([offset]), np.array([value]))


def test_an_agent_learns_through_registers_alone():
    golden = qfpga.QLearning("FrozenLake-v1", seed=3, backend="golden", updates=20_000).learn()
    mmio = Mmio(Simulator.of(golden.config))
    mmio.status = register_map(golden.config).offsets["status"]
    agent = qfpga.QLearning("FrozenLake-v1", seed=3, backend=mmio, updates=20_000).learn()
    np.testing.assert_equal(agent.image, golden.image)

    driver = Driver(MmioTransport(mmio))
    with pytest.raises(QfpgaError, match="cannot reach the core's streams"):
        driver.transport.exchange(bytes(16), 16, 2)

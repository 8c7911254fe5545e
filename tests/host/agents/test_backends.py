import dataclasses

import numpy as np
import pytest

from qfpga import QfpgaError, QLearning
from qfpga.cli import main
from qfpga.device.driver import Driver
from qfpga.sim.compiled import Simulator
from qfpga.spec.beats import BeatFlag


class Mapped:
    """A simulated core as PYNQ would show it."""

    def __init__(self, config):
        self.core = Simulator.of(config)

    def read(self, offset):
        return int(self.core.read(np.array([offset]))[0])

    def write(self, offset, value):
        self.core.write(np.array([offset]), np.array([value]))


@pytest.fixture(scope="module")
def lake_core():
    return Mapped(QLearning("FrozenLake-v1").config)


def test_mapped_registers_learn_what_the_model_does(lake_core):
    agents = [QLearning("FrozenLake-v1", updates=600, backend=b) for b in (lake_core, "golden")]
    mapped, model = (agent.learn().q_table for agent in agents)
    assert model.any()
    assert np.array_equal(mapped, model)


def test_a_larger_core_serves_a_smaller_problem(lake_core):
    agent = QLearning("grid2x2", backend=lake_core).learn()
    assert (agent.config.states, agent.q_table.shape) == (16, (4, 4))
    assert agent.evaluate().mean_return == pytest.approx(0.99)


def test_a_core_that_does_not_fit_is_refused_with_a_command_that_runs(lake_core, tmp_path):
    with pytest.raises(QfpgaError, match="states 16 where 25 is needed") as refusal:
        QLearning("grid5x5", backend=lake_core)
    command = str(refusal.value).partition("qfpga ")[2]
    assert command == "generate tabular --states 25 --actions 4 --bits 24 --out DIR"
    with pytest.raises(SystemExit, match="0"):
        main([*command.split()[:-1], str(tmp_path)])


def test_any_transport_is_a_backend_and_stays_open(lake_core):
    for _ in range(2):
        agents = [
            QLearning("FrozenLake-v1", updates=600, backend=b) for b in (lake_core.core, "golden")
        ]
        assert np.array_equal(*(agent.learn().q_table for agent in agents))


def test_an_unknown_backend_is_refused():
    with pytest.raises(QfpgaError, match="unknown backend 'simm'"):
        QLearning("grid2x2", backend="simm")


def test_an_exported_agent_acts_with_nothing_loaded(tmp_path):
    agent = QLearning("grid5x5", backend="golden").learn()
    agent.export(tmp_path)
    core = Simulator((tmp_path / "qfpga_tabular.v").read_text(), "qfpga_tabular")
    beats = np.zeros(25, agent.config.beat)
    beats["observation"], beats["flags"] = range(25), BeatFlag.FIRST
    actions = list(core.exchange(beats.tobytes(), beats.itemsize, 2)[::2])
    assert np.array_equal(agent.q_table[range(25), actions], agent.q_table.max(axis=1))
    assert Driver(core).config == dataclasses.replace(agent.config, outcomes=0, walkers=1)

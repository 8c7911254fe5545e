import dataclasses

import numpy as np
import pytest

import qfpga
from qfpga.device.driver import Driver
from qfpga.device.mmio import MmioTransport
from qfpga.golden.cores import golden_model
from qfpga.sim.compiled import Simulator
from qfpga.spec.beat_registers import BLOCK, OFFSETS, BeatCommand
from qfpga.spec.beats import BeatFlag
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_word
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import TabularConfig


class Mmio:
    """As strict as PYNQ's about its arguments, and the core runs on between accesses."""

    status = None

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
    with pytest.raises(QfpgaError, match="--beat-registers"):
        driver.transport.exchange(bytes(16), 16, 2)


TABULAR = TabularConfig(states=6, walkers=2, lanes=2, beat_registers=True)
QHD = QHDConfig(dim=64, inputs=3, lanes=4, buffer=8, beat_registers=True, pad_beats=True)


def random_beats(config, count):
    random, beats = np.random.default_rng(0), np.zeros(count, config.beat)
    for field in "observation", "state", "reward", "action":
        most = {"reward": 999, "action": 2}.get(field, 6 if config is TABULAR else 9_000)
        beats[field] = random.integers(most, size=beats[field].shape)
    beats["flags"] = random.choice([0, 0, 0, BeatFlag.FIRST, BeatFlag.TERMINATED], count)
    return beats


@pytest.mark.parametrize("source", [Source.LIVE, Source.RECORDED])
@pytest.mark.parametrize("config", [TABULAR, QHD], ids=lambda config: config.kind)
def test_beats_through_registers_and_through_the_streams_are_the_models(config, source):
    simulator, model = Simulator.of(config), golden_model(config)
    drivers = Driver(MmioTransport(Mmio(simulator))), Driver(simulator)
    assert drivers[0].config == config
    for device in model, drivers[0]:
        device.write({"source": source, "epsilon": rate_word(0.5)})
    for turn, beats in enumerate(np.split(random_beats(config, 60), 4)):
        assert drivers[turn % 2].feed(beats.tobytes()) == model.feed(beats.tobytes())
    assert drivers[0].counters()["updates"] == model.counters()["updates"] > 0
    np.testing.assert_equal(drivers[0].snapshot(), model.snapshot())


@pytest.mark.slow
def test_a_stepped_problem_and_qhd_learn_through_registers_alone():
    cliff = {"env": "CliffWalking-v1", "envs": 1, "updates": 500}
    pole = {"env": "CartPole-v1", "dim": 64, "lanes": 4, "buffer": 32, "updates": 600}
    for kind, options in (qfpga.QLearning, cliff), (qfpga.QHD, pole):
        problem = options.pop("env")
        golden = kind(problem, backend="golden", **options).learn()
        mmio = Mmio(Simulator.of(dataclasses.replace(golden.config, beat_registers=True)))
        np.testing.assert_equal(kind(problem, backend=mmio, **options).learn().image, golden.image)


def test_a_beat_that_a_stopped_core_does_not_take_is_withdrawn(monkeypatch):
    monkeypatch.setattr("qfpga.device.mmio.STALL_SECONDS", 0.01)
    driver = Driver(MmioTransport(Mmio(Simulator.of(TABULAR))))
    driver.write({"source": Source.RECORDED})
    beats = random_beats(TABULAR, 1).tobytes()
    with pytest.raises(QfpgaError, match="took or answered nothing"):
        driver.transport.exchange(beats, len(beats), 0)
    driver.feed(b"")
    assert driver.counters()["updates"] == 0


def test_misuse_of_the_beat_registers_is_a_bus_error():
    mmio = Mmio(Simulator.of(TABULAR))
    mmio.write(OFFSETS["beat_command"], int(BeatCommand.SEND))
    for offset in OFFSETS["beat"], OFFSETS["beat_status"], OFFSETS["beat_answer"]:
        with pytest.raises(QfpgaError, match="refused"):
            mmio.write(offset, 0)
    with pytest.raises(QfpgaError, match="refused"):
        mmio.read(OFFSETS["beat"] + TABULAR.beat.itemsize)


@pytest.mark.parametrize("config", [TABULAR, QHD], ids=lambda config: config.kind)
def test_no_setting_lies_among_the_beat_registers(config):
    assert not set(register_map(config).offsets.values()) & set(BLOCK)


@pytest.mark.parametrize(("inputs", "size"), [(1, 16), (2, 16), (3, 32), (7, 64), (16, 128)])
def test_a_padded_beat_has_a_width_that_axi_dma_offers(inputs, size):
    plain, wide = (QHDConfig(inputs=inputs, pad_beats=pad).beat for pad in (False, True))
    assert wide.itemsize == size
    assert all(wide.fields[name] == field for name, field in plain.fields.items())
    assert TabularConfig(pad_beats=True).beat.itemsize == 16

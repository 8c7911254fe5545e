"""The default backend, and the driver that leaves out a buffer's empty slots."""

import numpy as np
import pytest

import qfpga
from qfpga.device.driver import Driver
from qfpga.golden.qhd.model import QHDModel
from qfpga.host.agents.qhd import checked
from qfpga.host.agents.qhd.sparing import SparingDriver
from qfpga.host.reports.text import run_lines
from qfpga.sim.benches.qhd_cases import QHDPair
from qfpga.sim.compiled import Simulator
from qfpga.spec.errors import QfpgaError
from qfpga.spec.qhd.config import QHDConfig

SIZES = {"dim": 64, "lanes": 3, "buffer": 16}


def trained(**settings):
    return qfpga.QHD("MountainCar-v0", updates=4000, **SIZES, **settings).learn()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(checked, "_WHOLE_SECONDS", 0.02)
    monkeypatch.setattr(checked, "_STRETCH_SECONDS", 0.01)


def test_a_short_run_is_all_on_the_circuit():
    report = trained().report(evaluate=False)
    assert (report["backend"], "updates_on_sim" in report) == ("sim", False)
    assert report["cycles"] > 4000 * 22


@pytest.mark.usefixtures("impatient")
def test_a_long_run_moves_to_the_model_and_says_so_unless_the_circuit_is_named():
    default, named = trained(), trained(backend="sim")
    report = default.report(evaluate=False)
    assert 0 < report["updates_on_sim"] < 2000
    assert any("sim, then golden" in line for line in run_lines(report))
    assert named.report(evaluate=False)["cycles"] > 4000 * 22
    np.testing.assert_equal(default.image, named.image)


@pytest.mark.usefixtures("impatient")
def test_a_model_that_differs_from_the_circuit_is_caught(monkeypatch):
    monkeypatch.setattr(QHDModel, "_word_limit", lambda self: 16)
    with pytest.raises(QfpgaError, match="disagree"):
        trained()


@pytest.mark.parametrize("fresh", [True, False])
def test_empty_slots_are_left_out_and_nothing_else(fresh):
    simulator = Simulator.of(QHDConfig(inputs=2, actions=3, **SIZES))
    whole = Driver(simulator)
    if not fresh:
        whole.write({"replay_reward": 7})
    sparing = SparingDriver(simulator, fresh=fresh)
    pair = QHDPair(sparing, np.random.default_rng(0), fresh=True)
    empty = pair.model.snapshot()
    for count in 9, 3, 40:
        pair.write(**empty)
        pair.feed(pair.beats(count))
        pair.compare()
        np.testing.assert_equal(whole.snapshot(), pair.model.snapshot())
    pair.write(**empty)
    before = simulator.clocks
    sparing.read("replay_state")
    assert simulator.clocks - before < 100

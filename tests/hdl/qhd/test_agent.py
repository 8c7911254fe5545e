"""The whole QHD core, compiled, against its golden model; and its clock and cell counts."""

import dataclasses

import numpy as np
import pytest

from qfpga.device.driver import Driver
from qfpga.hdl.qhd.timing import answer_latency, cycles_per_update
from qfpga.host.studies.throughput import count_throughput
from qfpga.sim.benches.qhd_cases import QHDPair, cases
from qfpga.sim.compiled import Simulator
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.regmap import Source
from qfpga.synth.estimate import estimate
from qfpga.synth.export import core_verilog

slow = pytest.mark.slow

# In the first, a step's round trip sets the pace, as in the largest builds.
ODD = QHDConfig(dim=67, inputs=3, actions=3, lanes=5, buffer=6, walkers=3, masks=True, target=True)
WIDE = QHDConfig(
    dim=65, inputs=17, actions=33, lanes=1, bits=24, phase_bits=6, buffer=4, masks=True
)
LARGEST = QHDConfig(dim=64, inputs=64, actions=64, lanes=1, buffer=4, masks=True)
BUILDS = [
    pytest.param(ODD, id="odd"),
    pytest.param(WIDE, id="wide"),
    pytest.param(QHDConfig(), id="default"),
    pytest.param(QHDConfig(dim=64, inputs=1, lanes=64, bits=12, buffer=2), id="full", marks=slow),
    pytest.param(LARGEST, id="largest", marks=slow),
    pytest.param(QHDConfig(dim=6000, actions=4, lanes=7, phase_bits=4), id="6000", marks=slow),
    pytest.param(QHDConfig(dim=8192, inputs=2, lanes=2, buffer=200), id="8192", marks=slow),
]


def open_pair(config, seed=0):
    simulator = Simulator.of(config)
    return QHDPair(Driver(simulator), np.random.default_rng(seed), fresh=True), simulator


@pytest.mark.parametrize("config", BUILDS)
def test_every_case(config):
    pair, _ = open_pair(config)
    for case in cases(config):
        pair.count_afresh()
        case(pair, 200 if config == ODD else 40)


def test_the_result_does_not_depend_on_the_lanes():
    results = []
    for lanes in 5, 2:
        pair, _ = open_pair(dataclasses.replace(ODD, lanes=lanes))
        pair.settle(source=Source.LIVE, target_period=7)
        results.append((pair.device.feed(pair.beats(300).tobytes()), pair.device.snapshot()))
    assert results[0][1]["model"].any()
    np.testing.assert_equal(*results)


@pytest.mark.parametrize(
    ("config", "clocks", "latency"), [(QHDConfig(), 128, 150), (WIDE, 65, 105)]
)
def test_counted_clocks(config, clocks, latency):
    counted = count_throughput(config, 1000)
    assert cycles_per_update(config) == clocks
    assert counted.cycles / counted.updates == pytest.approx(clocks, abs=0.6)
    assert answer_latency(config) == latency
    assert counted.latency == latency + 1  # that beat comes at once after an answer, and waits one


def test_the_fast_build_by_its_timetable():
    config = QHDConfig(dim=2048, lanes=128)
    assert cycles_per_update(config) == 19
    assert answer_latency(config) <= 60


def test_the_default_build_is_small_and_fast():
    estimated = estimate(core_verilog(QHDConfig()), "qfpga_qhd")
    assert max(estimated.area.shares.values()) < 0.1
    assert estimated.area.lut < 15_500
    assert (estimated.area.dsp, estimated.area.bram) == (48, 8.5)
    assert estimated.fmax_mhz >= 300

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
    dim=65, inputs=16, actions=16, lanes=1, bits=24, phase_bits=6, buffer=4, masks=True
)
BUILDS = [
    pytest.param(ODD, id="odd"),
    pytest.param(WIDE, id="wide"),
    pytest.param(QHDConfig(), id="default"),
    pytest.param(QHDConfig(dim=64, inputs=1, lanes=64, bits=12, buffer=2), id="full", marks=slow),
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


@pytest.mark.parametrize("config", BUILDS[:3])
@pytest.mark.parametrize("batch", [None, 0, 4])
def test_answers_come_within_the_stated_bound(config, batch):
    """The worst case: a crowded model, and a copy to the target at every step."""
    pair, simulator = open_pair(config)
    image = {"model": pair.vectors(0), "target_period": int(config.target), "batch": batch or 0}
    pair.settle(source=Source.LIVE, learn=batch is not None, **image)
    pair.feed(pair.beats(1))
    clocks = []
    for _ in range(12):
        before = simulator.clocks
        pair.feed(pair.beats(1))
        clocks.append(simulator.clocks - before - 1)
    assert 0.6 * answer_latency(config, batch) < max(clocks) <= answer_latency(config, batch)


@pytest.mark.parametrize(
    ("config", "clocks", "latency"), [(QHDConfig(), 128, 161), (WIDE, 65, 131)]
)
def test_counted_clocks(config, clocks, latency):
    counted = count_throughput(config, 1000)
    assert cycles_per_update(config) == clocks
    assert counted.cycles / counted.updates == pytest.approx(clocks, abs=0.5)
    assert counted.latency == latency


def test_the_fast_build_takes_25_clocks_by_its_timetable():
    assert cycles_per_update(QHDConfig(dim=2048, lanes=82)) == 25


def test_the_default_build_is_small_and_fast():
    estimated = estimate(core_verilog(QHDConfig()), "qfpga_qhd")
    assert max(estimated.area.shares.values()) < 0.1
    assert estimated.area.lut < 12_200
    assert (estimated.area.dsp, estimated.area.bram) == (70, 7)
    assert estimated.fmax_mhz >= 315

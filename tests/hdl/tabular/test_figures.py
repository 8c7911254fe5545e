"""Counts are exact, so they are pinned: a change that moves one has to say so here."""

import numpy as np
import pytest

from qfpga.device.driver import Driver
from qfpga.hdl.tabular.agent import answer_latency
from qfpga.host.studies.throughput import count_throughput
from qfpga.sim.compiled import Simulator
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import BEAT, TabularConfig
from qfpga.synth.area import Area
from qfpga.synth.estimate import estimate
from qfpga.synth.export import core_verilog, default_name


def estimated(config):
    return estimate(core_verilog(config), default_name(config))


def test_cells_and_clock_of_the_default_core():
    result = estimated(TabularConfig())
    assert result.area == Area(lut=1994, lutram=96, ff=4196, bram=8.5, dsp=2)
    assert round(result.fmax_mhz) == 400


def test_cycles_of_the_default_core():
    counted = count_throughput(TabularConfig())
    assert (counted.updates, counted.cycles, counted.latency) == (10_000_000, 10_104_874, 27)


def test_a_lone_live_walker_is_answered_within_the_stated_bound():
    config = TabularConfig()
    bound = answer_latency(config)
    beats = np.zeros(50, BEAT)
    beats["observation"], beats["reward"] = np.random.default_rng(0).integers(2, size=50), 100
    with Simulator.of(config) as simulator:
        driver = Driver(simulator)
        driver.write({"source": Source.LIVE})
        driver.feed(beats[0].tobytes())
        waits = set()
        for beat in beats:
            before = simulator.clocks
            driver.feed(beat.tobytes())
            waits.add(simulator.clocks - before - 1)
    assert waits == {bound - 1, bound}


@pytest.mark.slow
@pytest.mark.parametrize(
    "config",
    [
        TabularConfig(states=16_384),
        TabularConfig(states=500, actions=6, bits=24, outcomes=3),
        TabularConfig(states=100, actions=16, bits=32, outcomes=4, masks=True, deep_pipeline=True),
    ],
    ids=["large", "short", "wide"],
)
def test_other_builds_keep_300_mhz(config):
    assert estimated(config).fmax_mhz >= 300

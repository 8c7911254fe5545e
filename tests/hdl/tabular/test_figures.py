"""Counts are exact, so they are pinned: a change that moves one has to say so here."""

import numpy as np
import pytest

from qfpga.device.driver import Driver
from qfpga.hdl.tabular.agent import answer_latency
from qfpga.hdl.tabular.timing import answer_clocks, beat_spacing
from qfpga.host.studies import one_plant
from qfpga.host.studies.activity import activity
from qfpga.host.studies.throughput import count_throughput
from qfpga.sim.compiled import Simulator
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import BEAT, TabularConfig
from qfpga.spec.tabular.registers import Rule
from qfpga.synth.area import Area
from qfpga.synth.estimate import estimate
from qfpga.synth.export import core_verilog, default_name

DEFAULT = TabularConfig()


def estimated(config):
    return estimate(core_verilog(config), default_name(config))


def test_cells_and_clock_of_the_default_core():
    result = estimated(DEFAULT)
    assert result.area == Area(lut=2341, lutram=104, ff=3354, bram=7.5, dsp=2)
    assert round(result.fmax_mhz) == 388


def test_cycles_of_the_default_core():
    counted = count_throughput(DEFAULT, 1_000_000)
    assert (counted.updates, counted.cycles, counted.latency) == (1_000_000, 1_033_526, 4)


def test_the_stated_latencies():
    masked = TabularConfig(masks=True)
    assert (answer_clocks(DEFAULT), beat_spacing(DEFAULT), answer_clocks(masked)) == (4, 8, 8)
    assert beat_spacing(masked) <= 16


def test_a_plant_that_does_not_return_gets_a_decision_every_5_clocks():
    counted = one_plant.live_plant(DEFAULT, 1_000)
    assert (counted["latencies"], counted["cycles"], counted["writes"]) == ([4], 5_000, 1_000)


def test_a_lone_walker_on_chip_takes_6():
    counted = one_plant.lone_walker(DEFAULT, 10_000)
    assert counted["writes"] == 10_000
    assert counted["cycles"] // 100 == 600


def test_a_noisy_random_walk_is_replayed_at_two_updates_in_five_clocks():
    counted = one_plant.recorded_walk(DEFAULT, 20_000)
    assert counted["writes"] > 0.99 * counted["updates"] > 0.99 * 0.4 * counted["cycles"]


def test_inferring_takes_a_beat_in_every_clock():
    assert one_plant.inferring(DEFAULT, 1_000) == {"decisions": 1_000, "cycles": 1_004}


def test_reading_the_table_slows_a_run_by_under_a_tenth():
    assert 0 < one_plant.cost_of_reading(DEFAULT, 2_000) < 0.1


@pytest.mark.parametrize("rule", Rule)
def test_a_plant_that_keeps_returning_is_answered_within_the_stated_bound(rule):
    beats = np.zeros(300, BEAT)
    beats["observation"], beats["reward"] = np.random.default_rng(0).integers(3, size=300), 100
    with Simulator.of(DEFAULT) as simulator:
        driver = Driver(simulator)
        driver.write({"source": Source.LIVE, "rule": rule})
        waits = one_plant.latencies(driver, simulator, beats)
    assert min(waits) == 4 < max(waits) <= answer_latency(DEFAULT, sarsa=rule == Rule.SARSA)


@pytest.mark.slow
def test_a_core_that_waits_for_a_beat_is_still_but_for_its_cycle_counter():
    config = TabularConfig(states=256)
    beats = one_plant.random_walk(config, 9).tobytes()
    with Simulator.of(config, toggles=True) as simulator:
        driver = Driver(simulator)
        driver.write({"source": Source.LIVE})
        busy = activity(config, simulator, lambda: driver.feed(beats))
        simulator.wait()
        before = simulator.clocks
        waiting = activity(config, simulator, simulator.wait)
        clocks = simulator.clocks - before
    assert busy.ram_reads >= 2 * 9 and busy.within("agent0") > 0
    assert waiting.ram_reads == 0
    # A binary count changes two bits a clock, but for the carries at either end.
    assert waiting.within("decoder0") == sum(waiting.toggles.values())
    assert waiting.within("decoder0") == pytest.approx(2 * clocks, abs=32)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "mhz"),
    [
        (TabularConfig(states=16_384), 300),
        (TabularConfig(states=500, actions=6, bits=24), 350),
        (TabularConfig(states=500, actions=6, bits=24, outcomes=3), 350),
        (TabularConfig(states=100, actions=16, bits=32, outcomes=4, masks=True), 300),
    ],
    ids=["large", "taxi", "short", "wide"],
)
def test_other_builds_keep_their_clocks_with_3_dsps_at_most(config, mhz):
    result = estimated(config)
    assert result.fmax_mhz >= mhz
    assert result.area.dsp <= 3

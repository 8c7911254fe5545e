import numpy as np
import pytest

from qfpga.device.driver import Driver
from qfpga.device.mmio import MmioTransport
from qfpga.golden.grid import grid
from qfpga.golden.tabular.environment import environment_image
from qfpga.golden.tabular.model import TabularModel
from qfpga.sim.compiled import Simulator
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Command, Source, Status
from qfpga.spec.schedule import schedule_image
from qfpga.spec.tabular.config import TabularConfig

CONFIG = TabularConfig(states=6, outcomes=3, walkers=5, lanes=3)


def image(seed):
    problem = environment_image(CONFIG, grid(2, 3, slip=0.3), scale=2**13, seed=seed)
    return problem | schedule_image("alpha", 0.5, 0.01 + seed / 100, 3_000)


def modelled(seed, updates):
    model = TabularModel(CONFIG, image(seed))
    model.run(updates)
    return model.snapshot()


@pytest.fixture
def driver():
    with Simulator.of(CONFIG) as simulator:
        yield Driver(simulator)


def test_it_reads_the_configuration_from_the_core(driver):
    assert driver.config == CONFIG


def test_lanes_are_independent_and_each_is_exact(driver):
    for lane in range(3):
        driver.select(lane)
        driver.write(image(lane))
    driver.run_lanes(2_000)
    driver.run_lanes(7, [1])
    for lane in range(3):
        driver.select(lane)
        np.testing.assert_equal(driver.snapshot(), modelled(lane, 2_007 if lane == 1 else 2_000))


def test_a_run_that_is_stopped_read_and_moved_goes_on_as_if_unbroken(driver):
    driver.write(image(0))
    driver.command(Command.START)
    for _ in range(20):
        driver.read("q", "random")  # each word pauses the run
    assert driver.read("status")["status"] == Status.RUNNING
    driver.command(Command.STOP)
    made, state = driver.counters()["updates"], driver.snapshot()
    assert made > 500
    driver.select(2)
    driver.write(state)
    driver.run(1_000)
    np.testing.assert_equal(driver.snapshot(), modelled(0, made + 1_000))


@pytest.mark.parametrize("order", [list, reversed])
def test_a_core_that_is_running_is_loaded_like_a_stopped_one(driver, order):
    driver.write(image(1))
    driver.command(Command.START)
    driver.write(dict(order(driver.regmap.reset_image(image(0)).items())))
    driver.run(1_000)
    np.testing.assert_equal(driver.snapshot(), modelled(0, 1_000))


def test_every_budget_is_met_exactly(driver):
    driver.write(image(0))
    for updates in [*range(20), 63, 64, 65, 4_096]:
        driver.command(Command.CLEAR_COUNTERS)
        driver.run(updates)
        assert driver.counters()["updates"] == updates


def test_a_stopped_run_keeps_its_budget_and_a_finished_one_can_repeat_it(driver):
    driver.write(image(0))
    driver.run(300)
    for command in Command.START, Command.STOP:
        driver.command(command)
    assert 300 < driver.counters()["updates"] < 600
    driver.command(Command.START)
    driver.transport.wait()
    assert driver.read("status", "updates") == {"status": Status.DONE, "updates": 600}


def test_rows_alone(driver):
    driver.write_rows("q", [4, 1], [[1, -2, 3, -4], [5, 6, 7, 8]])
    assert driver.read("q")["q"].sum(axis=1).tolist() == [0, 26, 0, 0, -2, 0]
    assert driver.read_rows("q", [4]).tolist() == [[1, -2, 3, -4]]


def test_misuse_is_named_and_writes_nothing(driver):
    with pytest.raises(QfpgaError, match="q must be from"):
        driver.write({"gamma": 0, "q": 1 << 20})
    assert driver.read("gamma")["gamma"] > 0
    with pytest.raises(QfpgaError, match="cannot take beats while source is CHIP"):
        driver.feed(bytes(16))
    driver.write({"source": Source.LIVE})
    with pytest.raises(QfpgaError, match="cannot run the on-chip environment"):
        driver.run(1)
    with pytest.raises(QfpgaError, match="not whole beats"):
        driver.feed(bytes(17))
    with pytest.raises(QfpgaError, match="no lane 3"):
        driver.select(3)


def test_something_else_on_the_bus_is_refused():
    class Stranger:
        def read(self, offset):
            return 0xDEADBEEF

        def write(self, offset, value):
            raise AssertionError("wrote to a stranger")

    with pytest.raises(QfpgaError, match=r"no qfpga core.*0xdeadbeef"):
        Driver(MmioTransport(Stranger()))

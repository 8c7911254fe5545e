import pytest

from qfpga.sim.benches.controller import check_controller
from tests.controllers import controller, passes_its_bench

NAMES = ["bins", "parts", "scaled"]


@pytest.mark.parametrize("name", NAMES)
def test_it_answers_as_the_golden_model_does(name):
    export = controller(name)
    assert check_controller(export.controller, export.image, "icarus", quiet=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_under_verilator_too(name):
    export = controller(name)
    assert check_controller(export.controller, export.image, "verilator", quiet=True)


@pytest.mark.parametrize("period", [3, pytest.param(170, marks=pytest.mark.slow)])
def test_the_plants_clock_may_be_faster_or_far_slower(period):
    export = controller("parts")
    design = export.controller, export.image
    assert check_controller(*design, "icarus", plant_period_ns=period, quiet=True)


@pytest.mark.parametrize("name", NAMES)
def test_the_exported_bench_passes(name):
    assert passes_its_bench(controller(name))

import pytest

from qfpga.hdl.qhd.timing import answer_latency
from qfpga.hdl.tabular.timing import answer_clocks
from qfpga.host.agents.export.untrained import untrained_export
from qfpga.sim.benches.controller import check_controller
from tests.controllers import controller, passes_its_bench, port, ports_of


@pytest.mark.parametrize("name", ["bins", "parts", pytest.param("scaled", marks=pytest.mark.slow)])
def test_it_answers_as_the_golden_model_does(name):
    export = controller(name)
    assert check_controller(export.controller, export.image, "icarus", quiet=True)


@pytest.mark.slow
def test_under_verilator_too():
    export = controller("bins")
    assert check_controller(export.controller, export.image, "verilator", quiet=True)


@pytest.mark.slow
@pytest.mark.parametrize("period", [3, 170])
def test_the_plants_clock_may_be_faster_or_far_slower(period):
    export = controller("parts")
    design = export.controller, export.image
    assert check_controller(*design, "icarus", plant_period_ns=period, quiet=True)


@pytest.mark.parametrize(
    ("name", "core_clocks"), [("bins", answer_clocks), ("scaled", answer_latency)]
)
def test_the_exported_bench_passes_and_at_most_four_clocks_are_added(name, core_clocks):
    export = controller(name)
    assert passes_its_bench(export) - core_clocks(export.config) == 4


def test_the_exported_bench_passes_with_two_clocks():
    assert passes_its_bench(controller("parts"))


@pytest.mark.slow
def test_the_most_actions_with_every_option_take_no_longer():
    ports = ports_of(x=port(12, 0.01, bins=30), options={"mask": True, "applied_action": True})
    export = untrained_export("tabular", ports, actions=64, bits=8, gamma=0.5)
    assert passes_its_bench(export) - answer_clocks(export.config) <= 4

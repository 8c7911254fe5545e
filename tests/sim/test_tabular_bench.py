import pytest

from qfpga.sim.runner import SIMULATORS, run_bench
from qfpga.spec.tabular.config import TabularConfig

# No size is a power of two, and every option is in.
ODD = TabularConfig(
    states=3, actions=3, bits=11, outcomes=2, walkers=3, masks=True, deep_pipeline=True
)
PLAIN = TabularConfig(states=12)
WIDE = TabularConfig(states=5, actions=6, bits=24, outcomes=3, walkers=20)


def bench(config, simulator, **options):
    return run_bench("qfpga.sim.benches.tabular", config, simulator, **options)


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_every_case(simulator):
    assert len(bench(ODD, simulator, parameters={"count": 48})) == 3


def test_hazards_at_the_full_rate():
    only = {"cases": ["reuse_at_every_distance"]}
    assert len(bench(PLAIN, "icarus", tests="every_case", parameters=only)) == 2


@pytest.mark.slow
@pytest.mark.parametrize("config", [PLAIN, WIDE], ids=["plain", "wide"])
@pytest.mark.parametrize("simulator", SIMULATORS)
def test_every_case_at_length(config, simulator):
    assert len(bench(config, simulator, parameters={"count": 400})) == 3

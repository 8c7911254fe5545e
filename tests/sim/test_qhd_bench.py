import pytest

from qfpga.sim.runner import run_bench
from qfpga.spec.qhd.config import QHDConfig

# The lanes do not divide D, and no size is a power of two.
ODD = QHDConfig(dim=65, inputs=3, actions=3, lanes=3, buffer=5, walkers=3, masks=True, target=True)
PLAIN = QHDConfig(dim=64, inputs=2, lanes=3, buffer=4)
ESSENTIAL = ["part_filled_buffer_and_wrap_around", "both_saturation_limits"]


def bench(config, simulator, **options):
    return run_bench("qfpga.sim.benches.qhd", config, simulator, **options)


def test_under_verilator():
    assert len(bench(PLAIN, "verilator")) == 4


def test_under_icarus():
    options = {"tests": "any_size|every_case", "parameters": {"cases": ESSENTIAL, "count": 8}}
    assert len(bench(PLAIN, "icarus", **options)) == 2


@pytest.mark.slow
@pytest.mark.parametrize("simulator", ["verilator", "icarus"])
def test_every_option(simulator):
    assert len(bench(ODD, simulator)) == 4

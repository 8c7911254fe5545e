import pytest

from qfpga.sim.runner import run_bench
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.tabular.config import TabularConfig

# The builds of the cores' own benches, so that nothing more is compiled.
TABULAR = TabularConfig(states=3, actions=3, bits=11, outcomes=2, walkers=3, masks=True)
QHD = QHDConfig(dim=64, inputs=2, lanes=3, buffer=4)


@pytest.mark.parametrize("config", [TABULAR, QHD], ids=["tabular", "qhd"])
@pytest.mark.parametrize("simulator", ["verilator", pytest.param("icarus", marks=pytest.mark.slow)])
def test_the_bus_survives(config, simulator):
    assert len(run_bench("qfpga.sim.benches.bus", config, simulator)) == 7

from pathlib import Path

import pytest

from qfpga.sim.runner import SIMULATORS, run_bench
from qfpga.spec.errors import QfpgaError
from qfpga.spec.tabular.config import TabularConfig

CONFIG = TabularConfig(states=8, walkers=4)


@pytest.fixture(params=SIMULATORS)
def run(request, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    options = {"parameters": {"states": CONFIG.states}}
    return lambda tests: run_bench("runner_bench", CONFIG, request.param, tests=tests, **options)


def test_the_real_driver_works_through_stalling_masters(run):
    assert run("passes") == ["passes"]


def test_a_failed_test_is_an_error(run):
    with pytest.raises(QfpgaError, match=r"failed under \w+: fails$"):
        run("fails")


def test_running_no_test_is_an_error(run):
    with pytest.raises(QfpgaError, match="ran no test"):
        run("misspelt")

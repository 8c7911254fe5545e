import pytest

from qfpga.sim import simulators


@pytest.mark.parametrize("tool", ["verilator", "iverilog"])
def test_a_simulator_is_installed_without_the_other(tool, tmp_path, monkeypatch):
    asked = []

    async def install(packages, prefix):
        asked.extend(packages)

    monkeypatch.setenv("QFPGA_CACHE", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(simulators, "_install", install)
    assert getattr(simulators, tool).__wrapped__().is_relative_to(tmp_path)
    assert [package.partition("=")[0] for package in asked] == [tool]

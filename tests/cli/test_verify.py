import os
import subprocess
import sys
from pathlib import Path

import pytest

from qfpga.cli import main
from qfpga.sim import runner

SIZES = ["tabular", "--states", "8", "--walkers", "4"]


def test_a_wrong_circuit_fails_the_command(monkeypatch, capsys):
    export = runner.core_verilog

    def with_a_stuck_bit(*arguments, **options):
        head, top, body = export(*arguments, **options).partition("module qfpga_tabular (")
        assert "(s_axis_tdata)" in body
        return head + top + body.replace("(s_axis_tdata)", "(s_axis_tdata | 128'd1 << 40)")

    monkeypatch.setattr(runner, "core_verilog", with_a_stuck_bit)
    with pytest.raises(SystemExit, match="1"):
        main(["verify", *SIZES, "--simulator", "icarus"])
    printed = capsys.readouterr()
    assert printed.out == "Checking the tabular core under Icarus ... failed\n"
    assert printed.err.endswith("failed under icarus: any_size\n")


@pytest.mark.slow
def test_from_an_empty_cache_with_a_space_in_its_path(tmp_path):
    command = [sys.executable, "-m", "qfpga", "verify", *SIZES, "--waveform", "a b.vcd"]
    environment = os.environ | {"QFPGA_CACHE": str(tmp_path / "a cache")}
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert printed.count("bit for bit") == 2
    assert "$scope module learner" in (tmp_path / "a b.vcd").read_text()


@pytest.mark.slow
def test_a_controller_is_verified_from_its_ports(capsys):
    ports = Path(__file__).parents[2] / "examples" / "link_rate" / "ports.toml"
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["verify", "tabular", "--ports", str(ports), "--simulator", "icarus"])
    assert "controller under Icarus ... bit for bit" in capsys.readouterr().out

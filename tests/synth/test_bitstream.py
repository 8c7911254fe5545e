"""The search for a clock, against a stand-in for the tools; then real builds."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import qfpga
from qfpga.cli import main
from qfpga.hdl.boards.board_file import find_board
from qfpga.hdl.boards.top import Rates
from qfpga.sim.board import SimulatedBoard
from qfpga.sim.virtual_board import VirtualBoard
from qfpga.spec.errors import QfpgaError
from qfpga.spec.parts import RESOURCES, find_part
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth import ecp5
from qfpga.synth.bitstream import close_timing
from qfpga.synth.board import BoardDesign
from qfpga.synth.yowasp import YOSYS
from tests.synth.ecp5_cells import cell_models

SMALL = "tabular --states 8 --walkers 4"
DESIGN = BoardDesign(TabularConfig(states=8, walkers=4), find_board("ulx3s"))


@pytest.fixture
def tools(monkeypatch, tmp_path):
    """Give it the clock that each run of the router reaches; a negative one misses a hold time."""

    def install(*reached, **cells):
        runs, used = list(reached), dict.fromkeys(RESOURCES, 0) | cells

        def route(*_):
            mhz = runs.pop(0)
            return ecp5.Routed(tmp_path, abs(mhz), holds=mhz > 0)

        monkeypatch.setattr(BoardDesign, "verilog", lambda *_: "")
        monkeypatch.setattr(ecp5, "synthesize", lambda *_: ecp5.Netlist(tmp_path, used))
        monkeypatch.setattr(ecp5, "route", route)
        return runs

    return install


@pytest.mark.parametrize(
    ("asked", "reached", "clock", "seed"),
    [
        (None, [110], 100, 1),
        (None, [99, 98, 101], 100, 3),
        (None, [-120, 104], 100, 2),
        (None, [80, 79], 75, 1),
        (None, [80, 60, 61], 57.5, 1),
        (None, [140, 135], 131.25, 1),
        (None, [140, 110], 100, 1),
        (50, [140], 50, 1),
    ],
)
def test_the_clock_is_one_that_closed(tools, asked, reached, clock, seed):
    left = tools(*reached)
    attempt = close_timing(DESIGN, asked, print)
    assert attempt.clock_mhz == pytest.approx(clock, rel=0.02)
    assert (attempt.seed, attempt.closes, left) == (seed, True, [])


def test_a_large_design_is_routed_once_at_a_clock_for_its_size(tools):
    left = tools(90, lut=28_000)
    assert (close_timing(DESIGN, None, print).clock_mhz, left) == (50, [])


def test_progress_is_read_from_the_routers_log():
    log = "Info: HeAP Placer Time: 9s\n"
    assert (ecp5.phase(""), ecp5.phase(log)) == ("placing", "refining the placement")
    log += "Info:   1000 |   22   977 |  22   977 |   9236|   3.36   19.24|\nInfo:   2000 |"
    assert ecp5.phase(log) == "routing: 9,236 connections to go"


def test_the_search_gives_up(tools):
    tools(80, 60, 45, 30)
    with pytest.raises(QfpgaError, match="misses timing"):
        close_timing(DESIGN, None, print)


def build(arguments, folder):
    with pytest.raises(SystemExit) as exit:
        main(["build", *arguments.split(), "--out", str(folder)])
    return exit.value.code


@pytest.mark.parametrize(
    ("arguments", "dsp", "cause"),
    [
        ("--board ulx3s --clock 150", 0, "misses timing at 150 MHz (it reaches 111.0)"),
        ("--board ulx3s-25f", 29, "does not fit the LFE5U-25F: it takes 29 DSPs of 28"),
        ("--board ulx3s-12f --states 65536", 0, "its tables alone take"),
        ("--board ulx3s --clock 1000", 0, "from 5 to 300 MHz"),
        ("--board kc705", 0, "only Vivado makes bitstreams"),
        ("--board absent.toml", 0, "absent.toml"),
    ],
)
def test_a_failed_build_ends_in_one_line_and_writes_nothing(
    tools, tmp_path, capsys, arguments, dsp, cause
):
    tools(111, dsp=dsp)
    assert build(f"{SMALL} {arguments}", tmp_path / "out")
    (line,) = (line for line in capsys.readouterr().err.splitlines() if line[0] != "[")
    assert cause in line
    assert not (tmp_path / "out").exists()


def test_nextpnr_is_told_the_part():
    arguments = ecp5.routing_arguments(find_part("LFE5UM5G-45F-8MG285C"), 1)
    assert arguments[:5] == ["--um5g-45k", "--package", "CSFBGA285", "--speed", "8"]


@pytest.mark.slow
def test_a_small_core_becomes_a_bitstream(tmp_path, capsys):
    sizes = "tabular --states 8 --actions 2 --bits 8 --outcomes 0 --walkers 1 --no-sarsa --no-decay"
    assert build(f"{sizes} --board ulx3s-25f --clock 50 --json", tmp_path / "my out") == 0
    printed = capsys.readouterr()
    report = json.loads(printed.out)
    assert report["fmax_mhz"] >= report["clock_mhz"] == 50
    assert shlex.split(report["load"]) == ["openFPGALoader", "-b", "ulx3s", report["bitstream"]]
    assert "Placing and routing" in printed.err
    # The preamble, then the command that checks the chip's identity, which is the 25F's.
    start = Path(report["bitstream"]).read_bytes()[:200]
    assert re.search(rb"\xff\xff\xbd\xb3.*\xe2\0\0\0\x41\x11\x10\x43", start, re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize(("core", "least_mhz"), [("tabular", 100), ("qhd", 50)])
def test_the_default_cores_close(tmp_path, capsys, core, least_mhz):
    assert build(f"{core} --board ulx3s --json", tmp_path) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["fmax_mhz"] >= report["clock_mhz"] >= least_mhz


@pytest.mark.slow
def test_the_netlist_that_is_routed_learns_through_its_uart(tmp_path):
    options = {"seed": 3, "updates": 20_000}
    golden = qfpga.QLearning("FrozenLake-v1", backend="golden", **options).learn()
    design = BoardDesign(golden.config, find_board("ulx3s"), baud=1_000_000)
    rates = Rates.choose(design.board, 8, design.baud)
    netlist = ecp5.synthesize(design.verilog(rates.pll), design.top)
    assert netlist.used["bram"] > 0 < netlist.used["dsp"]
    (tmp_path / "netlist.json").write_bytes(netlist.path.read_bytes())
    script = "read_json netlist.json; splitnets; opt_clean -purge; write_verilog -noattr netlist.v"
    YOSYS.run(["-q", "-p", script], tmp_path)
    sources = {"netlist.v": (tmp_path / "netlist.v").read_text(), **cell_models()}
    simulated = SimulatedBoard(golden.config, design.board, rates, netlist=sources)
    with VirtualBoard(simulated) as board:
        agent = qfpga.QLearning("FrozenLake-v1", backend=board.port, baud=10**6, **options).learn()
    assert agent.q_table.max() > 0.3
    np.testing.assert_equal(agent.q_table, golden.q_table)

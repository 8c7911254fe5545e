"""The report reader, on the layout of Vivado's reports, and the scripts, under a mock of it."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from qfpga.host.reports.synthesis_text import describe
from qfpga.host.synthesis import synthesize
from qfpga.spec.errors import QfpgaError
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth.area import Area
from qfpga.synth.ip import generate
from qfpga.synth.vivado import implement, read_reports

CONFIG = TabularConfig(states=8, walkers=4)

# Releases from 2021 on have the column "Prohibited".
UTILIZATION = """
1. Slice Logic
--------------

+----------------------------+------+-------+------------+-----------+-------+
|          Site Type         | Used | Fixed | Prohibited | Available | Util% |
+----------------------------+------+-------+------------+-----------+-------+
| Slice LUTs                 | 1501 |     0 |          0 |    203800 |  0.74 |
|   LUT as Logic             | 1399 |     0 |          0 |    203800 |  0.69 |
|   LUT as Memory            |  102 |     0 |          0 |     64000 |  0.16 |
|     LUT as Distributed RAM |   60 |     0 |            |           |       |
| Slice Registers            | 3003 |     0 |          0 |    407600 |  0.74 |
+----------------------------+------+-------+------------+-----------+-------+

+-------------------+------+-------+------------+-----------+-------+
| Block RAM Tile    |  8.5 |     0 |          0 |       445 |  1.91 |
|   RAMB36/FIFO*    |    7 |     0 |          0 |       445 |  1.57 |
+-------------------+------+-------+------------+-----------+-------+

+----------------+------+-------+------------+-----------+-------+
| DSPs           |    2 |     0 |          0 |       840 |  0.24 |
|   DSP48E1 only |    2 |       |            |           |       |
+----------------+------+-------+------------+-----------+-------+
"""
HEADINGS = "  ".join(
    f"{kind}(ns)  T{total}(ns)  T{total} Failing Endpoints  T{total} Total Endpoints"
    for kind, total in (("WNS", "NS"), ("WHS", "HS"), ("WPWS", "PWS"))
)
TIMING = f"""
| Design Timing Summary
| ---------------------

    {HEADINGS}
    -------      -------  ---------------------  -------------------      -------
     SETUP        0.000      0   8120    0.051   0.000   0   8120   0.405   0.000   0   3150

Clock  Waveform(ns)       Period(ns)      Frequency(MHz)
-----  ------------       ----------      --------------
aclk   {{0.000 1.250}}      2.500           400.000

Slack (VIOLATED) :        -0.100ns  (required time - arrival time)
  Source:                 agent0/learner/head_reg[3]/C
                            (rising edge-triggered cell FDRE clocked by aclk)
  Destination:            agent0/learner/cursor_reg[0]/CE

Check Type   Corner  Lib Pin             Reference Pin  Required(ns)  Actual(ns)  Slack(ns)
Min Period   n/a     RAMB36E1/CLKARDCLK  n/a            2.095         2.500       0.405
Min Period   n/a     FDRE/C              n/a            0.750         2.500       1.750
"""
POWER = """
+--------------------------+--------------+
| Total On-Chip Power (W)  | 0.297        |
| Dynamic (W)              | 0.139        |
+--------------------------+--------------+
"""


def write_reports(folder, setup="-0.100", utilization=UTILIZATION, newline="\n"):
    timing = TIMING.replace("SETUP", setup)
    for name, text in ("utilization", utilization), ("timing", timing), ("power", POWER):
        (folder / f"{name}.rpt").write_text(text, newline=newline)
    return folder


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "utilization",
    [UTILIZATION, UTILIZATION.replace("|          0 |", "|").replace("LUTs ", "LUTs*")],
    ids=["new", "old"],
)
def test_reads_area_clock_path_and_power(tmp_path, newline, utilization):
    routed = read_reports(write_reports(tmp_path, utilization=utilization, newline=newline))
    assert routed.area == Area(lut=1501, lutram=102, ff=3003, bram=8.5, dsp=2)
    assert routed.fmax_mhz == pytest.approx(1000 / 2.6)
    assert routed.critical_path == (
        "agent0/learner/head_reg[3]/C",
        "agent0/learner/cursor_reg[0]/CE",
    )
    assert routed.power_w == 0.297


def test_a_primitives_own_limit_caps_the_clock(tmp_path):
    assert read_reports(write_reports(tmp_path, "0.900")).fmax_mhz == pytest.approx(1000 / 2.095)


@pytest.mark.parametrize("slack", ["NA", "inf"])
def test_an_unconstrained_design_has_no_clock_figure(tmp_path, slack):
    with pytest.raises(QfpgaError, match=r"timing\.rpt does not give the worst slack"):
        read_reports(write_reports(tmp_path, slack))


def test_without_vivado_it_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(QfpgaError, match="vivado is not on PATH"):
        implement(CONFIG, 400)


# Each of Vivado's commands is printed; files that it would read must exist, and reports appear.
MOCK = """
proc unknown {command args} {
    puts "$command $args"
    if {$command in {read_verilog read_xdc add_files}} {
        foreach file [lindex $args end] { close [open $file] }
    }
    if {[string match report_* $command]} {
        file copy [file join $::env(REPORTS) [file tail [lindex $args end]]] [lindex $args end]
    }
}
source [lindex $argv end]
"""
needs_tcl = pytest.mark.skipif(
    not shutil.which("tclsh") or sys.platform == "win32", reason="needs tclsh and #! scripts"
)


@pytest.fixture
def mock_vivado(tmp_path, monkeypatch):
    (tmp_path / "vivado").write_text(f"#!/usr/bin/env tclsh\n{MOCK}")
    (tmp_path / "vivado").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("REPORTS", str(write_reports(tmp_path)))
    monkeypatch.setenv("QFPGA_CACHE", str(tmp_path / "a [cache]"))


@needs_tcl
def test_the_implementation_script_leaves_reports_where_they_are_read(mock_vivado):
    routed = implement(CONFIG, 400)
    assert routed.area.lut == 1501
    constraints = routed.folder.parents[1] / "vivado" / "qfpga_tabular_ooc.xdc"
    assert "-period 2.500" in constraints.read_text()


@needs_tcl
def test_the_packaging_script_runs_from_any_folder(mock_vivado, tmp_path):
    generate(CONFIG, tmp_path / "my $ip [1]", name="mine")
    command = ["vivado", "-source", tmp_path / "my $ip [1]" / "vivado" / "mine_package.tcl"]
    calls = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "set_property top mine" in calls
    assert calls.index("ipx::package_project") < calls.index("ipx::save_core")


@needs_tcl
@pytest.mark.slow
def test_synth_prints_vivados_figures_in_place_of_the_estimate(mock_vivado):
    text = describe(synthesize(CONFIG, updates=0, vivado=True))
    for row in r"LUTs +1,501", r"Clock +385 MHz", r"Power +297 mW":
        assert re.search(rf"^{row} .* reported by Vivado$", text, re.M)
    assert "agent0/learner/head_reg[3]/C" in text
    assert "estimated" not in text

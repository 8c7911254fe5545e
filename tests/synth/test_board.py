import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from qfpga.cli import main
from qfpga.hdl.boards.board_file import find_board
from qfpga.hdl.boards.bridge import Bridge
from qfpga.spec.errors import QfpgaError
from qfpga.spec.link import Identity
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth.area import Area
from qfpga.synth.board import BoardDesign
from qfpga.synth.estimate import Estimate, estimate
from qfpga.synth.verilog import to_verilog
from qfpga.synth.vivado_project import vivado_project
from qfpga.synth.yosys import yosys_folder

CONFIG = TabularConfig(states=8, walkers=4)
SMALL = Area(lut=2_000, lutram=100, ff=4_000, bram=12, dsp=2)

# From AMD's board file for the KC705, Digilent's master XDCs, and the ULX3S's own constraints.
MAKERS_PINS = {
    "kc705": {
        "uart_rx": "M19 LVCMOS25",
        "uart_tx": "K24 LVCMOS25",
        "button": "AB7 LVCMOS15",
        "leds[0]": "AB8 LVCMOS15",
        "leds[3]": "AB9 LVCMOS15",
    },
    "genesys2": {
        "clock_p": "AD12 LVDS",
        "clock_n": "AD11 LVDS",
        "uart_rx": "Y20 LVCMOS33",
        "uart_tx": "Y23 LVCMOS33",
        "button_n": "R19 LVCMOS33",
        "leds[0]": "T28 LVCMOS33",
        "leds[3]": "U29 LVCMOS33",
    },
    "arty-a7-35": {
        "clock": "E3 LVCMOS33",
        "uart_rx": "A9 LVCMOS33",
        "uart_tx": "D10 LVCMOS33",
        "leds[0]": "H5 LVCMOS33",
        "leds[3]": "T10 LVCMOS33",
    },
    "ulx3s": {
        "clock": "G2 LVCMOS33",
        "uart_rx": "M1 LVCMOS33",
        "uart_tx": "L4 LVCMOS33",
        "button": "R1 LVCMOS33",
        "leds[0]": "B2 LVCMOS33",
        "leds[3]": "D2 LVCMOS33",
    },
}

# Vivado's commands do nothing here but leave a trace, and check that the files they name exist.
VIVADO = """
proc unknown {args} { puts $args; return [lindex $args end] }
proc add_files {args} { foreach f [lindex $args end] { close [open $f] }; puts "add_files" }
proc get_property {name object} { return [dict get {PROGRESS 100% SLACK $slack} $name] }
proc report_pulse_width {args} { return {$pulse} }
source {$script}
"""


@pytest.fixture
def synthesized(monkeypatch):
    """Sets what synthesis finds, which is slow, and is tried for real below."""

    def set_result(area=SMALL):
        paths, cautious = (SimpleNamespace(mhz=380.0),), (SimpleNamespace(mhz=290.0),)
        for user in "synth.vivado_project", "synth.estimate":
            monkeypatch.setattr(
                f"qfpga.{user}.estimate", lambda *_: Estimate(area, paths, cautious, {})
            )

    set_result()
    return set_result


def generate(folder, *flags):
    with pytest.raises(SystemExit) as exit:
        main(["generate", "tabular", "--states", "8", "--walkers", "4", f"--out={folder}", *flags])
    return exit.value.code


def project(board, config=CONFIG, clock_mhz=None, **options):
    return vivado_project(BoardDesign(config, find_board(board), **options), clock_mhz)


@pytest.mark.parametrize("board", MAKERS_PINS)
def test_every_port_has_the_makers_pin(synthesized, board, tmp_path):
    assert generate(tmp_path, "--board", board) == 0
    (constraints,) = (tmp_path / board).glob("pins.*")
    xdc = r"PIN (?P<site>\w+) IOSTANDARD (?P<standard>\w+).*get_ports {(?P<port>.*)}"
    lpf = r'COMP "(?P<port>.*)" SITE "(?P<site>\w+)";\n.*IO_TYPE=(?P<standard>\w+)'
    placed = re.finditer(lpf if board == "ulx3s" else xdc, constraints.read_text())
    pins = {each["port"]: f"{each['site']} {each['standard']}" for each in placed}
    assert pins.items() >= MAKERS_PINS[board].items()
    (verilog,) = (tmp_path / board).glob("*.v")
    top = verilog.read_text().split(f"module {verilog.stem} (")[1]
    ports = re.findall(r"(\w+)(?:,|$)", top.partition("\n);")[0], re.MULTILINE)
    assert {*ports} == {port.partition("[")[0] for port in pins}


def test_the_primitives_have_their_real_ports_and_parameters(synthesized):
    verilog = project("kc705").files["kc705/qfpga_tabular_kc705.v"]
    library = "read_verilog -lib +/xilinx/cells_sim.v +/xilinx/cells_xtra.v"
    check = "hierarchy -check -top qfpga_tabular_kc705_clock_source"
    assert yosys_folder(verilog, f"{library}\n{check}\nselect -assert-count 1 t:MMCME2_BASE")


def test_the_clock_is_below_the_cautious_one_unless_given(synthesized):
    assert project("genesys2").clock_mhz == 250  # 260 would need the input divided
    assert project("arty-a7-100").clock_mhz == 150  # a slower part
    assert "expect Vivado to refuse" not in project("genesys2", clock_mhz=300).summary
    given = project("genesys2", clock_mhz=400)
    assert given.clock_mhz == 400
    assert "expect Vivado to refuse" in given.summary


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--board arty-a7-35", "XC7A35T: it takes 60.5 block RAMs of 50, 256 DSPs of 90"),
        ("--part xc7z010clg400-1", "XC7Z010: it takes 60.5 block RAMs of 60, 256 DSPs of 80"),
    ],
)
def test_a_build_that_does_not_fit_is_refused(synthesized, tmp_path, capsys, flags, cause):
    synthesized(Area(lut=1, lutram=0, ff=0, bram=60.5, dsp=256))
    assert generate(tmp_path / "out", *flags.split())
    assert capsys.readouterr().err == f"qfpga: error: this build does not fit the {cause}\n"
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flags", "part", "mhz"),
    [
        ("--part XC7Z020-1CLG400C", "xc7z020clg400-1", 157),
        ("--board arty-a7-35", "xc7a35ticsg324-1L", 150),
        ("--part xczu3eg-sbva484-1-e", "xczu3eg-sbva484-1-e", 300),
    ],
)
def test_the_scripts_aim_at_the_part_and_at_its_clock(synthesized, tmp_path, flags, part, mhz):
    assert generate(tmp_path, *flags.split()) == 0
    scripts = "".join(path.read_text() for path in tmp_path.rglob("*.[tx][cd][lc]"))
    assert set(re.findall(r"-part (\S+)", scripts)) == {part}
    assert f"aclk -period {1000 / mhz:.3f}" in scripts
    assert not any("325" in path.read_text() for path in tmp_path.rglob("*/README.md"))


@pytest.mark.parametrize(
    ("board", "options", "cause"),
    [
        ("arty", {}, "choose kc705, genesys2, arty-a7-35"),
        ("kc705", {"baud": 3_000_000}, "CP2103 .* 921600 baud, not 3000000"),
        ("genesys2", {"baud": 3_000_000, "clock_mhz": 28}, "cannot make 3000000 baud"),
        ("genesys2", {"clock_mhz": 900}, "from 5 to 710 MHz"),
        ("arty-a7-35", {"config": TabularConfig(states=16_384)}, "its tables alone take"),
    ],
)
def test_the_rest_is_refused_before_synthesis(monkeypatch, board, options, cause):
    monkeypatch.delattr("qfpga.synth.vivado_project.estimate")
    with pytest.raises(QfpgaError, match=cause):
        project(board, **options)


@pytest.mark.skipif(not shutil.which("tclsh"), reason="needs tclsh")
def test_the_scripts_run_and_a_build_that_misses_timing_gets_no_bitstream(synthesized, tmp_path):
    folder = tmp_path / "a [project]"
    assert generate(folder, "--board", "genesys2", "--baud", "3000000", "--name", "brain") == 0

    def vivado(script, slack=0.1, pulse=""):
        path = folder / "genesys2" / script
        (tmp_path / "run.tcl").write_text(
            VIVADO.replace("$slack", str(slack))
            .replace("$pulse", pulse)
            .replace("$script", str(path))
        )
        return subprocess.run(["tclsh", tmp_path / "run.tcl"], capture_output=True, text=True)

    assert vivado("pins.xdc").returncode == 0
    assert vivado("build.tcl").stdout.endswith("write_bitstream -force brain_genesys2.bit\n")
    for missed in vivado("build.tcl", slack=-0.1), vivado("build.tcl", pulse="Min Period -0.2"):
        assert "lower --clock" in missed.stderr
        assert "write_bitstream" not in missed.stdout
    assert "run build.tcl first" in vivado("program.tcl").stderr
    (folder / "genesys2" / "brain_genesys2.bit").touch()
    assert "program_hw_devices xc7k325t*" in vivado("program.tcl").stdout


@pytest.mark.slow
def test_the_bridge_keeps_up_with_the_cores():
    identity = Identity(address_bits=17, beat_bytes=16, answer_bytes=2, clock_hz=300_000_000)
    found = estimate(to_verilog(Bridge(identity, divisor=326), "bridge"), "bridge")
    assert (found.fmax_mhz >= 380, found.cautious_mhz >= 330) == (True, True)
    assert found.area.lut < 700


@pytest.mark.slow
@pytest.mark.parametrize(("core", "board"), [("tabular", "kc705"), ("qhd", "genesys2")])
def test_the_default_cores_fit(tmp_path, core, board):
    with pytest.raises(SystemExit) as exit:
        main(["generate", core, "--board", board, "--out", str(tmp_path)])
    assert exit.value.code == 0
    readme = (tmp_path / board / "README.md").read_text()
    clock, cautious = re.search(r"Clock \| ([\d.]+) MHz; .* gives (\d+)", readme).groups()
    assert 0.8 * min(int(cautious), 300) < float(clock) < int(cautious)

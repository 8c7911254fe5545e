import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from qfpga.cli import main
from qfpga.hdl.boards.bridge import Bridge
from qfpga.spec.errors import QfpgaError
from qfpga.spec.link import Identity
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth.area import Area
from qfpga.synth.board import board_project
from qfpga.synth.estimate import Estimate, estimate
from qfpga.synth.verilog import to_verilog
from qfpga.synth.yosys import yosys_folder

CONFIG = TabularConfig(states=8, walkers=4)
SMALL = Area(lut=2_000, lutram=100, ff=4_000, bram=12, dsp=2)

# From AMD's board file for the KC705, and Digilent's master XDC for the Genesys 2.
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
        "button": "R19 LVCMOS33",
        "leds[0]": "T28 LVCMOS33",
        "leds[3]": "U29 LVCMOS33",
    },
}

# Vivado's commands do nothing here but leave a trace, and check that the files they name exist.
VIVADO = """
proc unknown {args} { puts $args; return [lindex $args end] }
proc add_files {args} { foreach f [lindex $args end] { close [open $f] }; puts "add_files" }
proc get_property {name object} { return [dict get {PROGRESS 100% SLACK $slack} $name] }
source {$script}
"""


@pytest.fixture
def synthesized(monkeypatch):
    """Sets what synthesis finds, which is slow, and is tried for real below."""

    def set_result(area=SMALL, mhz=380.0):
        result = Estimate(area, (SimpleNamespace(mhz=mhz),), {})
        monkeypatch.setattr("qfpga.synth.board.estimate", lambda verilog, top: result)

    set_result()
    return set_result


def generate(folder, *flags):
    with pytest.raises(SystemExit) as exit:
        main(["generate", "tabular", "--states", "8", "--walkers", "4", f"--out={folder}", *flags])
    return exit.value.code


@pytest.mark.parametrize("board", MAKERS_PINS)
def test_every_port_has_the_makers_pin(synthesized, board):
    files = board_project(CONFIG, board).files
    placed = re.findall(
        r"PIN (\w+) IOSTANDARD (\w+)} \[get_ports {(.*)}", files[f"{board}/pins.xdc"]
    )
    pins = {port: f"{site} {standard}" for site, standard, port in placed}
    assert pins.items() >= MAKERS_PINS[board].items()
    assert len({site for site, _, _ in placed}) == len(placed)
    top = files[f"{board}/qfpga_tabular_{board}.v"].split(f"module qfpga_tabular_{board} (")[1]
    ports = re.findall(r"(\w+)(?:,|$)", top.partition("\n);")[0], re.MULTILINE)
    assert {*ports} == {port.partition("[")[0] for port in pins}


def test_the_primitives_have_their_real_ports_and_parameters(synthesized):
    verilog = board_project(CONFIG, "kc705").files["kc705/qfpga_tabular_kc705.v"]
    library = "read_verilog -lib +/xilinx/cells_sim.v +/xilinx/cells_xtra.v"
    check = "hierarchy -check -top qfpga_tabular_kc705_clock_source"
    assert yosys_folder(verilog, f"{library}\n{check}\nselect -assert-count 1 t:MMCME2_BASE")


def test_the_clock_is_safely_below_the_estimate_unless_given(synthesized):
    assert board_project(CONFIG, "genesys2").rates.clock_hz == 260_000_000
    given = board_project(CONFIG, "genesys2", clock_mhz=400)
    assert given.rates.clock_hz == 400_000_000
    assert "expect Vivado to refuse" in given.summary
    synthesized(Area(lut=100_000, lutram=0, ff=0, bram=0, dsp=0))
    assert board_project(CONFIG, "genesys2").rates.clock_hz == 210_000_000


def test_a_build_that_does_not_fit_is_refused_and_nothing_is_written(synthesized, tmp_path, capsys):
    synthesized(Area(lut=1, lutram=0, ff=0, bram=445.5, dsp=841))
    assert generate(tmp_path / "out", "--board", "kc705")
    assert "it takes 445.5 block RAMs of 445, 841 DSPs of 840" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("config", "board", "options", "cause"),
    [
        (CONFIG, "arty", {}, "choose kc705 or genesys2"),
        (CONFIG, "kc705", {"baud": 3_000_000}, "CP2103 .* 921600 baud, not 3000000"),
        (CONFIG, "genesys2", {"baud": 3_000_000, "clock_mhz": 28}, "cannot make 3000000 baud"),
        (CONFIG, "genesys2", {"clock_mhz": 900}, "from 5 to 710 MHz"),
        (TabularConfig(states=65_536, actions=16), "kc705", {}, "its tables alone take"),
    ],
)
def test_the_rest_is_refused_before_synthesis(monkeypatch, config, board, options, cause):
    monkeypatch.delattr("qfpga.synth.board.estimate")
    with pytest.raises(QfpgaError, match=cause):
        board_project(config, board, **options)


@pytest.mark.skipif(not shutil.which("tclsh"), reason="needs tclsh")
def test_the_scripts_run_and_a_build_that_misses_timing_gets_no_bitstream(synthesized, tmp_path):
    folder = tmp_path / "a [project]"
    assert generate(folder, "--board", "genesys2", "--baud", "3000000", "--name", "brain") == 0

    def vivado(script, slack=0.1):
        path = folder / "genesys2" / script
        (tmp_path / "run.tcl").write_text(
            VIVADO.replace("$slack", str(slack)).replace("$script", str(path))
        )
        return subprocess.run(["tclsh", tmp_path / "run.tcl"], capture_output=True, text=True)

    assert vivado("pins.xdc").returncode == 0
    assert vivado("build.tcl").stdout.endswith("write_bitstream -force brain_genesys2.bit\n")
    missed = vivado("build.tcl", slack=-0.1)
    assert "lower --clock" in missed.stderr
    assert "write_bitstream" not in missed.stdout
    assert "run build.tcl first" in vivado("program.tcl").stderr
    (folder / "genesys2" / "brain_genesys2.bit").touch()
    assert "program_hw_devices xc7k325t*" in vivado("program.tcl").stdout


@pytest.mark.slow
def test_the_bridge_keeps_up_with_the_cores():
    identity = Identity(address_bits=17, beat_bytes=16, answer_bytes=2, clock_hz=300_000_000)
    found = estimate(to_verilog(Bridge(identity, divisor=326), "bridge"), "bridge")
    assert found.fmax_mhz >= 380
    assert found.area.lut < 700


@pytest.mark.slow
@pytest.mark.parametrize(("core", "board"), [("tabular", "kc705"), ("qhd", "genesys2")])
def test_the_default_cores_fit(tmp_path, core, board):
    with pytest.raises(SystemExit) as exit:
        main(["generate", core, "--board", board, "--out", str(tmp_path)])
    assert exit.value.code == 0
    assert re.search(r"Clock \| 2\d\d", (tmp_path / board / "README.md").read_text())

"""Yosys's hints reach Yosys alone."""

import re

import pytest

from qfpga.hdl.boards.board_file import find_board
from qfpga.spec.hints import KEEP_HINT
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth.board import BoardDesign
from qfpga.synth.estimate import estimate
from qfpga.synth.ip import generate
from qfpga.synth.yowasp import YOSYS

TABULAR = TabularConfig(states=8, walkers=4)


@pytest.mark.parametrize("config", [TABULAR, QHDConfig(dim=64, inputs=2, lanes=4, buffer=8)])
def test_vivado_sees_no_keep_and_every_module_has_a_description(config):
    design = BoardDesign(config, find_board("kc705"))
    verilog = design.verilog(design.pll(100))
    attributes = " ".join(re.findall(r"\(\*.*?\*\)", verilog))
    assert KEEP_HINT in attributes
    assert not re.search(r"\b(keep|dont_touch)\b", attributes, re.IGNORECASE)
    assert re.findall(r"^(?!//\|).*\nmodule (\w+)", verilog, re.MULTILINE) == []


@pytest.mark.slow
def test_the_shipped_script_gives_what_synth_reports(tmp_path):
    generate(TABULAR, tmp_path, name="mine")
    YOSYS.run(["-q", "-l", "yosys.log", "yosys/mine.ys"], tmp_path)
    cells = (tmp_path / "yosys.log").read_text().rpartition("=== mine ===")[2]
    flip_flops = sum(map(int, re.findall(r"(\d+) +FD[RS]E", cells)))
    assert flip_flops == estimate((tmp_path / "mine.v").read_text(), "mine").area.ff

"""A controller's files, and what any export says of its numbers, in their tools' hands."""

import re
import subprocess

import numpy as np
import pytest
from gymnasium import spaces

import qfpga
from qfpga.hdl.controller.intake import Intake
from qfpga.sim.icarus import run_icarus
from qfpga.sim.simulators import compiler, verilator
from qfpga.synth.estimate import estimate
from qfpga.synth.ip import write_files
from qfpga.synth.verilog import to_verilog
from tests.controllers import SMALL_QHD, controller, export_of, with_random_table
from tests.plants import log_of


@pytest.mark.parametrize("name", ["bins", "parts", "scaled"])
def test_the_lint_finds_nothing_beside_the_core(name, tmp_path):
    export = controller(name)
    write_files(tmp_path, export.files())
    files = [*tmp_path.glob("sim/*.vlt"), *tmp_path.glob("*.v")]
    command = [verilator(), "--lint-only", "-Wall", "--top-module", export.top, *files]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (len(files), result.returncode, result.stderr) == (4, 0, "")


def test_the_bench_can_fail():
    export = controller("bins")
    files, top = export.files(), export.top
    bench = re.sub(r"(\.reward\()", r"\1~", files[f"sim/{top}_tb.v"])
    with pytest.raises(qfpga.QfpgaError, match=r"_tb\.fail"):
        run_icarus({"bench.v": bench, "design.v": files[f"{top}.v"]}, f"{top}_tb")


def test_on_a_board_every_port_gets_a_pin():
    design = controller("parts").on_board("ulx3s", None)
    design.check(None)
    assert ".plant_clk(" in design.top_verilog(design.pll(50))
    assert {"i_degrees", "i_learn", "i_applied_action", "o_action_1"} <= design.pins.keys()
    with pytest.raises(qfpga.QfpgaError, match="has no bus"):
        controller("bins").on_board("ulx3s", None)


@pytest.mark.slow
def test_the_conversions_are_quicker_than_the_cores():
    """The default tabular core is the quickest that has streams, at under 390 MHz."""
    for name in "bins", "scaled":
        verilog = to_verilog(Intake(controller(name).controller), "intake")
        assert estimate(verilog, "intake").fmax_mhz > 390


def printed_by_c(agent, statements, tmp_path):
    write_files(tmp_path, export_of(agent, name="a").files())
    source = f'#include <stdio.h>\n#include "a.h"\nint main() {{ {statements} }}'
    command = [*compiler(), "-Wall", "-Werror", "-trigraphs", "-x", "c++", "-", "-o", "program"]
    subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)
    return subprocess.check_output([tmp_path / "program"], encoding="utf-8")


def test_the_header_gives_a_models_scaling(tmp_path):
    box = spaces.Box(np.array([-3, 100]), np.array([0.1, 170]), dtype=float)
    agent = qfpga.QHD(observation_space=box, action_space=spaces.Discrete(2), **SMALL_QHD)
    statements = """double x[] = {-0.7, 111}, c[] = A_INPUT_CENTRES, s[] = A_INPUT_SCALES;
        for (unsigned k = 0; k < A_INPUTS; ++k) printf("%.0f ", (x[k] - c[k]) * A_INPUT_ONE / s[k]);
        printf("%.0f", A_VALUE_ONE);"""
    found = printed_by_c(agent, statements, tmp_path).split()
    assert list(map(int, found)) == [*agent.state.scaling.words([-0.7, 111]), agent.state.scale]


def test_the_header_and_the_page_give_a_tables_edges(tmp_path):
    edges = [np.linspace(-1, 1, 11).tolist(), [1 / 3]]
    agent = with_random_table(spaces.Box(-2, 2, (2,)), spaces.Discrete(2), bins=edges)
    statements = """double first[] = A_STATE_0_EDGES, second[] = A_STATE_1_EDGES;
        int strides[] = A_STATE_STRIDES, row = (second[0] <= 0.5) * strides[1];
        for (double edge : first) row += (edge <= 0.7) * strides[0];
        printf("%d %d", row, A_VALUE_FRACTION_BITS);"""
    row, fraction_bits = map(int, printed_by_c(agent, statements, tmp_path).split())
    assert (row, fraction_bits) == (
        agent.observations.index([0.7, 0.5]),
        agent.format.fraction_bits,
    )
    assert "[0.3333333333333333]" in (tmp_path / "a.md").read_text()


def test_a_logs_names_stay_text(tmp_path):
    names = sorted(['*/ "x" \\', "??/", "`define é %s"])
    rows = [(name, action, 1.0, name, True) for name in names for action in ("<b>", "go")]
    agent = qfpga.QLearning(log_of(*rows), backend="golden", progress=False).learn()
    statements = "const char *names[] = A_STATE_0_MEMBERS; for (auto name : names) puts(name);"
    assert printed_by_c(agent, statements, tmp_path).splitlines() == names
    page = (tmp_path / "a.md").read_text().splitlines()
    assert [line[:4] for line in page if "<b>" in line] == ["    "]

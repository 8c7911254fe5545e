"""What `generate` writes, in the hands of the tools that it is written for."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyslang
import pytest
from systemrdl import RDLCompiler
from systemrdl.node import MemNode

from qfpga.sim.icarus import run_icarus
from qfpga.sim.simulators import compiler, iverilog, verilator
from qfpga.spec.beat_registers import with_beat_registers
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth.ip import generate, ip_files
from qfpga.synth.ip.manual import manual_page
from qfpga.synth.yosys import xc7_sources

ROOT = Path(__file__).parents[2]
TABULAR = TabularConfig(states=8, walkers=4)
QHD = QHDConfig(dim=64, inputs=2, lanes=4, buffer=8)
SHORT = TabularConfig(states=4, actions=3, bits=24, outcomes=2, walkers=4)
ODD = [
    TabularConfig(states=5, actions=3, bits=9, outcomes=3, walkers=3, lanes=2, masks=True),
    TabularConfig(states=9, outcomes=2, walkers=2, palette=3, best_value=True, mixed=True),
    TabularConfig(states=2, actions=2, bits=32, outcomes=0, walkers=1, sarsa=False, decay=False),
    QHDConfig(dim=64, inputs=3, lanes=4, buffer=8, beat_registers=True),
    TabularConfig(states=512, streams=False, start_table=False),
    QHDConfig(
        dim=70, inputs=1, actions=3, lanes=3, phase_bits=5, buffer=5, masks=True, target=True
    ),
]


def bench_of(files):
    return {Path(path).name: text for path, text in files.items() if path.endswith(".v")}


@pytest.fixture(scope="module", params=[TABULAR, QHD, *ODD], ids=lambda config: config.kind)
def build(request, tmp_path_factory):
    config, folder = request.param, tmp_path_factory.mktemp("my ip")
    generate(config, folder, name="core")
    return config, folder


def test_the_bench_passes_with_no_x_on_any_output(build):
    _, folder = build
    sources = {path.name: path.read_text() for path in folder.rglob("*.v")}
    assert int(re.search(r"PASS: (\d+) checks", run_icarus(sources, "core_tb"))[1]) > 100


def test_verilators_lint_finds_nothing(build):
    command = [verilator(), "--lint-only", "-Wall", "sim/core.vlt", "core.v"]
    result = subprocess.run(command, cwd=build[1], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_slang_finds_no_error(build):
    compilation = pyslang.ast.Compilation()
    for path in build[1].rglob("*.v"):
        compilation.addSyntaxTree(pyslang.syntax.SyntaxTree.fromText(path.read_text()))
    assert [each.name for each in compilation.getRoot().topInstances] == ["core_tb"]
    errors = [each for each in compilation.getAllDiagnostics() if each.isError()]
    assert not errors, pyslang.DiagnosticEngine.reportAll(compilation.sourceManager, errors)


def test_it_is_portable_and_has_no_latch(build):
    text = re.sub(r"//.*", "", (build[1] / "core.v").read_text())
    assert set(re.findall(r"always (@\S+ \S+)", text)) == {"@(posedge aclk)"}
    assert re.findall(r"`\w+", text) == ["`timescale"]
    modules = re.findall(r"^module (\w+)", text, re.M)
    assert all(name.startswith("core") for name in modules)
    assert set(re.findall(r"^  (\w+) \w+ \($", text, re.M)) == set(modules) - {"core"}


def test_systemrdl_gives_the_maps_addresses_and_reset_values(build):
    regmap, rdl = with_beat_registers(register_map(build[0]), build[0]), RDLCompiler()
    rdl.compile_file(str(build[1] / "core.rdl"))
    words, tables = {}, {}
    for node in rdl.elaborate().top.children():
        if isinstance(node, MemNode):
            tables[node.inst_name.lower()] = node.absolute_address, node.size // 4
        else:
            resets = (field.get_property("reset") << field.low for field in node.fields())
            words[node.absolute_address] = sum(resets)
    assert tables == {name: (regmap.offsets[name], w.words) for name, w in regmap.windows.items()}
    assert words == {
        regmap.offsets[name] + 4 * word: register.reset >> 32 * word & 0xFFFF_FFFF
        for name, register in regmap.registers.items()
        for word in range(register.words)
    }


def test_the_c_header_gives_the_maps_addresses_and_the_beats_layout(build):
    config, folder = build
    regmap = with_beat_registers(register_map(config), config)
    facts = [f"CORE_REG_{name.upper()} == {regmap.offsets[name]}" for name in regmap.registers]
    for name, window in regmap.windows.items():
        last = tuple(length - 1 for length in window.shape)
        offset = regmap.offsets[name] + 4 * window.addresses()[last]
        facts.append(f"CORE_TABLE_{name.upper()}({', '.join(map(str, last))}) == {offset}")
    for kind, layout in ("beat", config.beat), ("answer", config.answer):
        facts.append(f"sizeof(core_{kind}) == {layout.itemsize}")
        facts += [f"offsetof(core_{kind}, {n}) == {at}" for n, (_, at) in layout.fields.items()]
    source = '#include <stddef.h>\n#include "core.h"\n'
    source += "".join(f'static_assert({fact}, "");\n' for fact in facts)
    command = [*compiler(), "-fsyntax-only", "-Wall", "-Werror", "-x", "c++", "-"]
    subprocess.run(command, input=source, text=True, cwd=folder, check=True)


def test_fusesoc_runs_the_bench(tmp_path):
    generate(TABULAR, tmp_path)
    path = f"{iverilog().parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "XDG_CACHE_HOME": str(tmp_path)}
    fusesoc = [sys.executable, "-m", "fusesoc.main", "--cores-root", "."]
    command = [*fusesoc, "run", "--target", "sim", "qfpga_tabular"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert "PASS" in printed


@pytest.mark.parametrize(
    ("right", "wrong", "reason"),
    [
        (r"(\.s_axis_tdata\()beat", r"\1beat ^ (128'd1 << 40)", "a wrong"),
        (r"(check\('h0, 'h)5", r"\g<1>6", "a wrong word"),
        (r"(\.m_axis_tlast\()answer_last", r"\1", "an output is X"),
    ],
)
def test_the_bench_can_fail(right, wrong, reason):
    sources = bench_of(ip_files(TABULAR, name="core"))
    sources["core_tb.v"] = re.sub(right, wrong, sources["core_tb.v"])
    with pytest.raises(QfpgaError) as failure:
        run_icarus(sources, "core_tb")
    assert reason in Path(re.search(r"\(see (.*)\)", str(failure.value))[1]).read_text()


@pytest.mark.parametrize("config", [TABULAR, QHD], ids=lambda config: config.kind)
def test_a_baked_core_acts_from_reset_beside_a_differently_named_one(config):
    table = register_map(config).windows["q" if config is TABULAR else "model"]
    values = np.random.default_rng(0).integers(-999, 999, table.shape)
    files = ip_files(config, image={table.name: values, "learn": 0}, autostart=True, name="baked")
    bench = files["sim/baked_tb.v"]
    assert bench.index("    send(") < bench.index("    write('h")
    assert "PASS" in run_icarus(bench_of(ip_files(config, name="core") | files), "baked_tb")


def test_an_automatic_start_on_chip_is_refused():
    with pytest.raises(QfpgaError, match="learns from its streams"):
        ip_files(TABULAR, image={"source": Source.CHIP}, autostart=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "config", [TABULAR, SHORT, ODD[2], QHD, ODD[-1]], ids=lambda config: config.kind
)
def test_the_xc7_netlist_passes_the_same_vectors(config):
    files = ip_files(config, name="core")
    netlist = xc7_sources(files["core.v"], "core")
    assert "DSP48E1 #(" in netlist["netlist.v"]
    assert "PASS" in run_icarus({"core_tb.v": files["sim/core_tb.v"], **netlist}, "core_tb")


@pytest.mark.parametrize("sizes", ["tabular --states 8", "qhd --dim 64 --lanes 2"])
def test_the_same_bytes_every_time_with_no_local_path(tmp_path, sizes):
    results = []
    for run in "12":
        environment = os.environ | {"PYTHONHASHSEED": run, "QFPGA_CACHE": str(tmp_path / run)}
        out = tmp_path / f"out{run}"
        command = [sys.executable, "-m", "qfpga", "generate", *sizes.split(), "--out", out]
        subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
        results.append({p.relative_to(out): p.read_text() for p in out.rglob("*") if p.is_file()})
    assert results[0] == results[1]
    assert not re.search(rf"{re.escape(str(ROOT))}|\.py\b", "".join(results[0].values()))


def test_a_users_header_stays_a_comment():
    header = ["a\nmodule evil; endmodule", "verilator lint_off WIDTH", "`define X \\", "\r\x0c*/ é"]
    verilog = ip_files(TABULAR, header=header)["qfpga_tabular.v"]
    lines = verilog[: verilog.index("`timescale")].strip().splitlines()
    assert "//| module evil; endmodule" in lines
    assert all(re.fullmatch(r"//\| [ -~]*", line) for line in lines)


def test_the_manuals_register_page_is_current():
    assert (ROOT / "docs" / "registers.md").read_text() == manual_page(), "run `make docs`"


def run_example(name):
    return subprocess.check_output([sys.executable, ROOT / "examples" / name / "run.py"], text=True)


def test_the_c_example_learns_the_corridor():
    lines = run_example("c").splitlines()
    assert lines[0] == "20000 updates"
    worth = [float(re.fullmatch(r"state \d: go right, worth (.*)", line)[1]) for line in lines[1:]]
    assert worth == pytest.approx([0.875 ** (6 - state) for state in range(7)], abs=0.002)


def test_the_link_rate_example_learns_with_no_cpu_and_keeps_it_over_a_reset():
    rounds = re.findall(r"best rate (\d+)%, forbidden rate (\d+) times", run_example("link_rate"))
    best, forbidden = np.array(rounds, int).T
    assert best[0] < 70 < 85 <= best[-2] <= best[-1]
    assert forbidden.tolist() == [0] * 6


@pytest.mark.slow
def test_the_tank_example_learns_again_when_its_plant_changes():
    errors = re.findall(r"mean error +(\d+) mm", run_example("tank"))
    trained, changed, *_, relearned = map(int, errors)
    assert max(trained, relearned) < changed / 10


@pytest.mark.slow
def test_a_core_of_the_most_actions_gets_a_bench():
    files = ip_files(TabularConfig(states=2, actions=64, outcomes=0, walkers=1, masks=True))
    assert "PASS" in run_icarus(bench_of(files), "qfpga_tabular_tb")

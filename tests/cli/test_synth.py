import json

import pytest

from qfpga.cli import main
from qfpga.hdl.qhd.timing import cycles_per_update
from qfpga.host.studies.throughput import benchmark_grid, count_throughput
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth.paper import paper_row, paper_rows


def synth(capsys, arguments):
    with pytest.raises(SystemExit) as exit:
        main(["synth", *arguments.split()])
    assert exit.value.code == 0
    return capsys.readouterr().out


def test_the_default_core_beside_the_paper(capsys):
    report = json.loads(synth(capsys, "tabular --updates 20000 --modules --json"))
    for key in "lut", "ff", "bram", "dsp":
        assert report[key] == sum(module[key] for module in report["modules"].values()) > 0
    assert report["fmax_mhz"] == pytest.approx(
        1000 / (report["critical_path"][-1]["time_ns"] + 0.13), abs=0.1
    )
    rate = 20_000 / report["cycles"] * report["fmax_mhz"] * 1e6
    assert report["updates_per_second"] == pytest.approx(rate, rel=1e-3)
    assert (report["fits"], report["paper"]["lut"], report["paper"]["clock_mhz"]) == (
        True,
        642,
        190,
    )

    text = synth(capsys, "tabular --updates 20000 --paths 2")
    assert f"{report['lut']:,}" in text
    assert report["cautious_mhz"] < report["fmax_mhz"]
    assert f"{report['cautious_mhz']:.0f} to {report['fmax_mhz']:.0f} MHz" in text
    assert "190 MHz   cautious to estimated" in text
    assert "Fits the XC7K325T" in text
    assert report["critical_path"][-1]["signal"] in text


@pytest.mark.slow
def test_a_sweep_gives_each_builds_own_figures(capsys):
    single = json.loads(synth(capsys, "tabular --updates 0 --json"))
    lines = synth(capsys, "tabular --updates 0 --grid states=8,1024 --jobs 2").splitlines()
    head, small, large = (line.split() for line in lines[:3])
    assert (head[:2], small[0], large[:2]) == (
        ["states", "lut"],
        "8",
        ["1024", f"{single['lut']:,}"],
    )
    assert float(small[head.index("bram")]) < single["bram"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--grid size=1", "'size' is not a size"),
        ("--grid states=8,x", "whole numbers"),
        ("--grid states=8,1", "states must be"),
        ("--clock 300", "needs --vivado"),
        ("--jobs 2", "need --grid"),
    ],
)
def test_bad_flags_are_one_line(capsys, flags, cause):
    with pytest.raises(SystemExit, match=r"[12]"):
        main(["synth", "tabular", *flags.split()])
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_the_papers_rows():
    assert len({(row.bits, row.actions, row.states) for row in paper_rows()}) == 32
    assert paper_row(TabularConfig(states=8, actions=8, bits=32)).clock_mhz == 80
    assert paper_row(TabularConfig(states=500)) is paper_row(QHDConfig()) is None


@pytest.mark.parametrize(
    ("states", "actions", "name"),
    [
        (1024, 4, "grid32x32"),
        (8, 8, "grid2x4"),
        (500, 6, "grid20x25"),
        (7, 2, "grid1x7"),
        (2, 16, "grid1x2"),
    ],
)
def test_every_size_has_a_grid_whose_goal_can_be_reached(states, actions, name):
    found, problem = benchmark_grid(states, actions)
    assert (found, problem.states, problem.actions) == (name, states, actions)
    assert problem.terminated[problem.live].any()


def test_the_counted_qhd_rate_is_close_to_its_designed_one():
    config = QHDConfig(dim=64, inputs=2, lanes=4, buffer=8)
    counted = count_throughput(config, 80)
    assert counted.updates == 80
    assert 1 <= counted.cycles / counted.updates / cycles_per_update(config) < 1.5

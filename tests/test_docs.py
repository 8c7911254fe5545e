"""The manual's snippets and the Python examples run as they are written."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from pytest import approx

from qfpga.cli import main
from qfpga.host.agents.catalogue import manual_page

ROOT = Path(__file__).parents[1]
PAGES = [
    pytest.param("README.md", marks=pytest.mark.slow),
    "docs/training.md",
    "docs/problems.md",
    pytest.param("docs/ip.md", marks=pytest.mark.slow),
    "docs/number-formats.md",
    pytest.param("docs/qhd.md", marks=pytest.mark.slow),
]


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_snippets_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = re.findall(r"^```(python|sh)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    for language, block in blocks:
        if language == "python":
            exec(compile(block, page, "exec"), {})
            continue
        for line in re.findall(r"^qfpga (.*)", block, re.MULTILINE):
            with pytest.raises(SystemExit, match=r"^0$"):
                main(shlex.split(line, comments=True))


def test_the_settings_page_is_current():
    assert (ROOT / "docs/settings.md").read_text(encoding="utf-8") == f"{manual_page()}\n"


def test_the_figures_of_sutton_and_barto():
    figures = runpy.run_path(str(ROOT / "examples/sutton_barto.py"))["figures"]
    cliff, bias, bandit = (list(curves.values()) for curves in figures(25, "golden").values())
    assert [curve[100:].mean() for curve in cliff] == [approx(-50, abs=6), approx(-28, abs=5)]
    assert (bias[0][10:40].mean() > 0.75, bias[0][200:].mean() < 0.25) == (True, True)
    optimistic, realistic = (curve[300:].mean() for curve in bandit)
    assert optimistic > realistic + 0.05


@pytest.mark.parametrize(
    ("script", "finding"),
    [
        ("inventory.py", "Order, by stock: [6 0 0 0 0 0 0 0 0]"),
        ("thermostat.py", "Heat at: [15, 16, 17, 18, 19"),
    ],
)
def test_an_example_finds_its_policy(script, finding, capsys):
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert finding in capsys.readouterr().out

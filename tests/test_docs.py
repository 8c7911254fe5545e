"""The manual's snippets and the Python examples run as they are written."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from qfpga.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [
    pytest.param("README.md", marks=pytest.mark.slow),
    "docs/training.md",
    "docs/problems.md",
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

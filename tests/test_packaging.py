"""The package as users get it: a wheel, or a git URL, installed away from the checkout."""

import json
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
FOLDERS = PROJECT["tool"]["setuptools"]["package-dir"]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a clone")
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    return folder


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, clone]
    subprocess.run(build, check=True)
    return next(folder.glob("*.whl"))


@pytest.mark.slow
def test_the_wheel_holds_every_committed_file(wheel, clone):
    listed = subprocess.check_output(["git", "ls-files", *FOLDERS.values()], cwd=clone, text=True)
    committed = {f"qfpga/{name.removeprefix('qfpga/')}" for name in listed.splitlines()}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if name.startswith("qfpga/")} == committed


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_commands_work(source, wheel, clone, tmp_path):
    venv.create(tmp_path / "an env", with_pip=True)
    programs = tmp_path / "an env" / ("Scripts" if sys.platform == "win32" else "bin")
    package = wheel if source == "wheel" else f"git+{clone.as_uri()}"
    subprocess.run([programs / "python", "-m", "pip", "install", "--quiet", package], check=True)

    def qfpga(arguments):
        return subprocess.check_output([programs / "qfpga", *arguments.split()], cwd=tmp_path)

    assert json.loads(qfpga("train grid4x4 --json"))["mean_return"] == pytest.approx(0.95)
    assert json.loads(qfpga("synth tabular --updates 1000 --json"))["dsp"] > 0
    qfpga("generate qhd --out ip")
    assert "module qfpga_qhd (" in (tmp_path / "ip" / "qfpga_qhd.v").read_text()

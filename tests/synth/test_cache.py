import dataclasses
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from qfpga.spec.errors import QfpgaError
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth.cache import cache_root, cached, digest, run_tool
from qfpga.synth.export import core_verilog
from qfpga.synth.yowasp import ECPPACK


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("QFPGA_CACHE", str(tmp_path / "cache"))


def test_rivals_wait_for_one_build():
    builds = []

    def build(folder):
        builds.append(folder)
        time.sleep(0.1)
        (folder / "product").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        texts = pool.map(
            lambda _: (cached("kind", ["key"], build) / "product").read_text(), range(4)
        )
        assert list(texts) == ["whole"] * 4
    assert len(builds) == 1


def test_an_interrupted_build_is_made_again_from_nothing():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached("kind", ["key"], interrupted)
    folder = cached("kind", ["key"], lambda folder: (folder / "whole").touch())
    assert (folder / "whole").exists()
    assert not (folder / "half").exists()


DAMAGE = {
    "cut short": lambda path: path.write_text("who"),
    "changed": lambda path: path.write_text("whale"),
    "deleted": lambda path: path.unlink(),
    "no longer a program": lambda path: path.chmod(0o644),
    "its list cut short": lambda path: (path.parents[1] / "done").write_text('{"bin'),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_product_is_built_again(damage):
    builds = []

    def build(folder):
        builds.append(folder)
        (folder / "bin").mkdir()
        (folder / "bin" / "tool").write_text("whole")
        (folder / "bin" / "tool").chmod(0o755)

    tool = cached("kind", ["key"], build) / "bin" / "tool"
    (tool.parent / "a later log").touch()
    cached("kind", ["key"], build)
    assert len(builds) == 1
    DAMAGE[damage](tool)
    cached("kind", ["key"], build)
    assert (len(builds), tool.read_text(), os.access(tool, os.X_OK)) == (2, "whole", True)


def test_damaged_verilog_is_not_shipped():
    config = TabularConfig(states=2, actions=2, outcomes=0, walkers=1)
    whole = core_verilog(config)
    (stored,) = cache_root().rglob("core.v")
    stored.write_text(stored.read_text()[:5000])
    assert core_verilog(config) == whole


def test_a_webassembly_tool_is_compiled_once_in_our_cache_and_not_in_a_shared_one(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("YOWASP_CACHE_DIR", str(tmp_path / "shared"))
    with ThreadPoolExecutor(2) as pool:
        printed = list(pool.map(lambda _: ECPPACK.run(["--version"], tmp_path), range(2)))
    assert all("Version" in text and "Preparing" not in text for text in printed)
    assert not (tmp_path / "shared").exists()


ABORTS = """
from wasmtime import Instance, Module, Store
store = Store()
Instance(store, Module(store.engine, "(module (func unreachable) (start 0))"), [])
"""


def test_a_tool_that_aborts_names_the_limit_on_its_memory(tmp_path):
    (tmp_path / "aborts.py").write_text(ABORTS)
    with pytest.raises(QfpgaError, match=r"4 GB .* fewer lanes"):
        dataclasses.replace(ECPPACK, package="aborts")._run([], tmp_path, tmp_path)


def test_a_missing_tool_names_what_to_install(tmp_path):
    with pytest.raises(QfpgaError, match=r"needs ecppack: pip install 'qfpga\[ecp5\]'"):
        dataclasses.replace(ECPPACK, package="not-installed").run([], tmp_path)


def test_the_parts_of_a_key_do_not_run_together():
    assert digest(["ab", "c"]) != digest(["a", "bc"])


def test_an_unusable_cache_says_how_to_move_it(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(QfpgaError, match="QFPGA_CACHE"):
        cached("kind", ["key"], print)


def test_a_failed_tool_is_quoted(tmp_path):
    program = "print('reading'); print('x.v:3: error: no such wire'); print('bye'); exit(1)"
    with pytest.raises(QfpgaError, match=r"^Tool failed: x\.v:3: error: no such wire \(see "):
        run_tool("Tool", [sys.executable, "-c", program], tmp_path)

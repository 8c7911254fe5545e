import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from qfpga.spec.errors import QfpgaError
from qfpga.synth.cache import cached, digest, run_tool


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

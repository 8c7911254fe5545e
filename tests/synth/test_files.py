import errno
import itertools
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from qfpga.synth.files import replace_files, uninterrupted

OLD = {"model": b"old model", "report": b"old report", "stale": b"old plot"}
NEW = {"model": b"new model", "sim/bench": b"new bench", "report": b"new report"}


def contents(folder):
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {name: path.is_file() and path.read_bytes() for name, path in files.items()}


def at_call(monkeypatch, function, number, event):
    real, calls = getattr(os, function), itertools.count()

    def patched(*arguments, **keywords):
        if next(calls) == number:
            event()
        return real(*arguments, **keywords)

    monkeypatch.setattr(os, function, patched)


def disk_full():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("number", range(len(NEW)))
@pytest.mark.parametrize("function", ["fsync", "replace"])
@pytest.mark.parametrize("old", [OLD, {}])
def test_an_error_leaves_the_old_set(tmp_path, monkeypatch, old, function, number):
    if old:
        replace_files(tmp_path / "out", old)
    before = contents(tmp_path)
    at_call(monkeypatch, function, number, disk_full)
    with pytest.raises(OSError, match="No space"):
        replace_files(tmp_path / "out", NEW, remove=["stale"])
    assert contents(tmp_path) == before


@pytest.mark.parametrize("number", range(len(NEW)))
def test_ctrl_c_waits_for_the_new_set(tmp_path, monkeypatch, number):
    replace_files(tmp_path, OLD)
    at_call(monkeypatch, "replace", number, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        replace_files(tmp_path, NEW, remove=["stale"])
    assert contents(tmp_path) == NEW | {"sim": False}


def test_sigterm_ends_the_process_once_the_outermost_block_has():
    program = """if True:
        import signal
        from qfpga.synth.files import uninterrupted
        with uninterrupted():
            with uninterrupted():
                signal.raise_signal(signal.SIGTERM)
            print("finished", flush=True)
        print("survived")
    """
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (-signal.SIGTERM, "finished\n")


def test_any_thread_can_save_and_handlers_are_put_back(tmp_path):
    before = signal.getsignal(signal.SIGINT)
    with uninterrupted(), ThreadPoolExecutor(1) as pool:
        pool.submit(replace_files, tmp_path, OLD).result()
    assert (contents(tmp_path), signal.getsignal(signal.SIGINT)) == (OLD, before)

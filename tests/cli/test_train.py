import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import qfpga
from qfpga.cli import main
from qfpga.host.agents import agent as agent_module

QFPGA = [sys.executable, "-m", "qfpga"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return out, err

    return run


def test_help_imports_nothing_heavy():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "qfpga", "train", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "--write-filter" in imports.stdout
    assert not any(name in imports.stderr for name in ("numba", "gymnasium", "amaranth"))


def test_train_shows_arrows_and_the_optimum_and_no_bar_in_a_pipe(run):
    out, err = run("train grid1x3 --backend golden")
    assert "  → → G\n" in out
    assert "policy value: 0.98 beside an optimum of 0.98" in out
    assert "on chip, with episodes from any reachable state" in out
    assert err == ""


def test_json_is_all_that_is_printed_and_eval_agrees(run):
    out, _ = run("train FrozenLake-v1 --updates 2e4 --seed 2 --out lake --json")
    report = json.loads(out)
    assert report["updates"] == 20_000 < report["cycles"]
    assert (report["saturations"], report["writes"] > 0) == (0, True)
    assert json.loads(run("eval lake --json")[0])["mean_return"] == report["mean_return"]
    assert json.loads(run("eval lake --episodes 7 --seed 5 --json")[0])["episodes"] == 7
    dry = json.loads(run("eval lake --problem FrozenLake-v1 --env-arg is_slippery=false --json")[0])
    assert dry["std_return"] == 0


def test_train_says_why_an_environment_is_stepped(run):
    out, _ = run("train Taxi-v4 --env-arg fickle_passenger=True --updates 100 --backend golden")
    assert "stepped on the host, since the fickle passenger" in out


def test_resuming_equals_an_unbroken_run(run):
    common = "train FrozenLake-v1 --alpha 0.1 --backend golden"
    run(f"{common} --updates 3000 --out whole")
    run(f"{common} --updates 1000 --out parts")
    run("train --resume parts --updates 2000 --backend golden --out parts")
    assert np.array_equal(qfpga.load("parts").q_table, qfpga.load("whole").q_table)


def test_a_run_that_cannot_be_saved_where_asked_is_rescued(run, tmp_path, monkeypatch):
    write = agent_module.write_folder

    def fail_there(folder, *rest):
        if folder.name == "full":
            raise OSError("No space left on device")
        write(folder, *rest)

    monkeypatch.setattr(agent_module, "write_folder", fail_there)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    _, err = run("train grid2x2 --backend golden --out full", 1)
    assert qfpga.load(err.partition(" in ")[2].partition(";")[0]).predict(1)[0] == 1
    assert "1 to 1,000,000" in run(f"eval {next(tmp_path.iterdir())} --episodes 1e10", 1)[1]


def test_a_grid_takes_a_value_of_several_numbers_in_brackets(run):
    line = "sweep MountainCar-v0 --grid bandwidth=[1,4],2 --seeds 1 --dim 64 --updates 8 --lanes 2"
    runs = json.loads(run(f"{line} --backend golden --json")[0])["runs"]
    assert [row["bandwidth"] for row in runs] == [[1, 4], 2]


def test_sweep_prints_a_row_for_each_point(run, tmp_path):
    out, _ = run("sweep grid3x3 --grid write-filter=changed,off --seeds 2 --backend golden --out s")
    assert [line.split()[:3] for line in out.splitlines()[1:3]] == [
        ["changed", "2", "0.97"],
        ["off", "2", "0.97"],
    ]
    assert (tmp_path / "s" / "curves.png").exists()


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("train Nowhere-v0", 1, "unknown environment"),
        ("train grid300x300", 1, "65,536"),
        ("train grid4x4 --bits 7", 1, "bits must be"),
        ("train CliffWalkingSlippery-v1 --bits 8", 1, "--bits 10"),
        ("train grid4x4 --env-arg moves", 2, "KEY=VALUE"),
        ("train grid4x4 --updates many", 1, "must be a whole number"),
        ("train grid4x4 --agent deep", 1, "tabular, qhd"),
        ("train grid4x4 --initial-q nowhere.npy", 1, "a number or a .npy file"),
        ("train grid4x4 --bins 3", 1, "bins are for a Box"),
        ("train grid4x4 --out mine/agent", 1, "mine is a file"),
        ("train --resume x --alpha 0.5", 1, "drop --alpha"),
        ("train", 2, "PROBLEM"),
        ("eval nowhere", 1, "holds no saved agent"),
        ("trian", 2, "No such command"),
    ],
)
def test_bad_input_gets_one_line(run, tmp_path, line, status, cause):
    (tmp_path / "mine").write_text("")
    out, err = run(line, status)
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGTERM])
def test_a_terminal_gets_a_bar_and_a_signal_saves_beside_a_finished_agent(tmp_path, number):
    import termios

    qfpga.QLearning("grid2x2", backend="golden").learn().save(out := tmp_path / "agent")
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    line = ["train", "FrozenLake-v1", "--backend", "golden", "--updates", "1e9", "--out"]
    with subprocess.Popen(
        [*QFPGA, *line, out],
        stderr=terminal,
        # A test runner in the background passes on ignored signals.
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        shown = b""
        while b"k/1.00G" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(number)
    os.close(screen)
    assert process.returncode == 130
    (partial,) = tmp_path.glob("agent-partial-*")
    assert (qfpga.load(out).q_table.shape, qfpga.load(partial).q_table.any()) == ((4, 4), True)

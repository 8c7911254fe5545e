import csv
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from qfpga import QfpgaError, QLearning, sweep
from qfpga.host.studies.executors import open_executor
from tests.plants import Arms

GRID = {"alpha": [0.05, 0.5], "updates": [3_000, 5_000]}


def lake_sweep(**options):
    return sweep("FrozenLake-v1", GRID, seeds=2, **options)


@pytest.fixture(scope="module")
def result():
    return lake_sweep(backend="golden")


def test_each_run_is_what_its_own_agent_would_learn(result):
    run = result.runs[5]
    assert (run.settings, run.seed) == ({"alpha": 0.5, "updates": 3_000}, 1)
    alone = QLearning("FrozenLake-v1", seed=1, backend="golden", **run.settings).learn()
    assert run.curve == alone.curve
    assert run.report["learned_value"] == alone.report()["learned_value"]


def test_lanes_of_the_circuit_give_the_same_runs(result):
    with ThreadPoolExecutor(1) as executor:
        in_lanes = lake_sweep(lanes=3, executor=executor)
    assert in_lanes.table() == result.table()
    assert [run.curve for run in in_lanes.runs] == [run.curve for run in result.runs]
    assert all(run.report["cycles"] > 0 for run in in_lanes.runs)


def test_a_local_dask_cluster_gives_the_same_runs(result):
    with open_executor(1, "local") as executor:
        assert lake_sweep(backend="golden", executor=executor).table() == result.table()


def test_the_summary_and_the_bands_lie_between_the_seeds(result, tmp_path):
    returns = [run.report["mean_return"] for run in result.runs[:2]]
    first = result.summary()[0]
    assert first["mean_return"] == pytest.approx(sum(returns) / 2)
    assert (first["low"], first["high"]) == pytest.approx(sorted(returns))
    plot = result.plot().axes[0]
    assert len(plot.lines) - 1 == len(plot.collections) == 4  # and the threshold
    result.save(tmp_path)
    assert len(list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))) == 8
    with pytest.raises(QfpgaError, match="will not be replaced"):
        result.save(tmp_path)


@pytest.mark.parametrize(
    ("problem", "options", "cause"),
    [
        ("grid4x4", {"grid": {"alpha": [0.5, 2]}}, "alpha must be between"),
        ("grid4x4", {"grid": {"alpha": 0.5}}, "list of values"),
        ("grid4x4", {"grid": {"alpha": [0.5]}, "alpha": 1}, "given twice"),
        ("grid4x4", {"seeds": 10**9}, "100,000 runs"),
        ("Blackjack-v1", {"lanes": 2}, "runs on chip"),
    ],
)
def test_a_bad_sweep_is_refused_before_it_starts(problem, options, cause):
    with pytest.raises(QfpgaError, match=cause):
        sweep(problem, **options)


def test_backends_agents_and_qhd_lanes_can_be_swept():
    backends = sweep("grid2x2", {"backend": ["golden", "float"]}, seeds=1)
    assert [run.report["backend"] for run in backends.runs] == ["golden", "float"]
    settings = {"dim": 64, "updates": 40, "backend": "golden", "seeds": 1}
    (run,) = sweep("grid2x2", agent="QHD", lanes=2, **settings).runs
    assert run.report["core"]["lanes"] == 2
    with pytest.raises(QfpgaError, match="goes in brackets"):
        sweep("CartPole-v1", {"bandwidth": [1, 1, 1, 4]}, **settings)


def test_episodes_are_saved_for_every_run(tmp_path):
    sweep("grid2x2", {"alpha": [0.1, 1]}, seeds=2, episodes=5, backend="golden").save(tmp_path)
    rows = list(csv.DictReader((tmp_path / "episodes.csv").read_text().splitlines()))
    assert [(row["seed"], row["episode"]) for row in rows[4:6]] == [("0", "5"), ("1", "1")]
    assert len(rows) == 20


class Fatal(Arms):
    def move(self, action):
        os._exit(1)


def test_finished_runs_outlive_a_worker_that_dies():
    with ProcessPoolExecutor(1) as executor, pytest.raises(QfpgaError, match="died") as error:
        grid = {"eval_env": [Arms(), Fatal()]}
        sweep(Arms(), grid, seeds=2, updates=50, backend="golden", executor=executor)
    assert [row["updates"] for row in error.value.sweep.table()] == [50, 50]

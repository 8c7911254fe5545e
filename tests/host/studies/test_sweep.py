import csv
from concurrent.futures import ThreadPoolExecutor

import pytest

from qfpga import QfpgaError, QLearning, sweep
from qfpga.host.studies.executors import open_executor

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
    assert run.curve == alone.whole_curve()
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
    assert len(plot.lines) == len(plot.collections) == 4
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

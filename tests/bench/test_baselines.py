"""The CPU baselines learn what they claim to, and do all the work that they are timed for."""

from dataclasses import replace

import numpy as np
import pytest

from bench import baselines
from qfpga.golden.grid import map_problem
from qfpga.host.studies.throughput import benchmark_grid
from qfpga.spec.errors import QfpgaError

MAZE = map_problem(("S..H", ".X..", ".H.X", "...G"))
_, SQUARE = benchmark_grid(16, baselines.ACTIONS)


def distance(q, problem):
    return np.abs(q - problem.optimal_q(baselines.GAMMA))[problem.live].max()


@pytest.mark.parametrize(
    ("make", "walkers"),
    [(baselines.tabular_c, 1), (baselines.tabular_c, 8), (baselines.tabular_numpy, 256)],
)
def test_tabular_reaches_value_iteration(make, walkers):
    learn = make(MAZE, walkers)
    assert distance(learn(100_000), MAZE) < baselines.TABULAR_TOLERANCE
    assert distance(learn(16), MAZE) > 0.1, "each run starts from nothing"


@pytest.mark.parametrize("walkers", [1, 8])
@pytest.mark.parametrize("time_limit", [1, 5])
def test_tabular_c_makes_every_update_and_keeps_the_time_limit(walkers, time_limit):
    learn = baselines._compile("tabular", STATES=16, ACTIONS=4, WALKERS=walkers)
    q, reward = np.zeros((2, 64), np.float32)
    endless, starts = np.zeros(64, np.uint16), np.arange(16, dtype=np.uint32)
    episodes = learn(q, endless, reward, starts, 16, time_limit, 0.5, 0.5, 0.1, 4000)
    assert episodes == 4000 // time_limit


@pytest.mark.parametrize("word", [np.int16, np.float32])
def test_qhd_c_reaches_value_iteration(word):
    assert distance(baselines.qhd_c(SQUARE, word)(5000), SQUARE) < baselines.QHD_TOLERANCE


def test_qhd_numpy_reaches_value_iteration():
    assert distance(baselines.qhd_numpy(SQUARE)(3000), SQUARE) < baselines.QHD_TOLERANCE


@pytest.mark.parametrize("word", [np.int16, np.float32])
def test_qhd_c_follows_numpy_while_it_learns(word):
    expected = baselines.qhd_numpy(SQUARE)(200)
    assert distance(expected, SQUARE) > 0.2
    np.testing.assert_allclose(baselines.qhd_c(SQUARE, word)(200), expected, atol=0.02)


def test_a_wrong_table_fails_the_benchmark():
    halved = replace(MAZE, reward=MAZE.reward / 2).optimal_q(baselines.GAMMA)
    for q in halved, halved * np.nan:
        with pytest.raises(QfpgaError, match="did not learn"):
            baselines.checked_error(q, MAZE, baselines.QHD_TOLERANCE)


def test_page_names_the_cpu_and_the_flags(tmp_path):
    name = "qhd C, 16-bit words"
    figures = {name: baselines.jobs(quick=True)[name]()}
    page = baselines.page(figures, tmp_path)
    assert page.startswith("## CPU baselines")
    assert figures[name]["cpu"] and figures[name]["cpu"] in page
    assert name in page and "-O3" in page

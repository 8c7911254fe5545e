"""The CPU baselines learn what they claim to, and do all the work that they are timed for."""

from dataclasses import replace

import numpy as np
import pytest

from bench import baselines, cpu, noisy_baselines
from qfpga.golden.grid import grid, map_problem
from qfpga.host.studies.one_plant import random_walk
from qfpga.spec.errors import QfpgaError
from qfpga.spec.tabular.config import TabularConfig

MAZE = map_problem(("S..H", ".X..", ".H.X", "...G"))


def distance(q, problem):
    return np.abs(q - problem.optimal_q(baselines.GAMMA))[problem.live].max()


@pytest.mark.parametrize(
    ("make", "walkers"),
    [(baselines.tabular_c, 1), (baselines.tabular_c, 8), (baselines.tabular_numpy, 256)],
)
def test_tabular_reaches_value_iteration(make, walkers):
    learn = make(MAZE, walkers)
    assert distance(learn(100_000), MAZE) < baselines.TOLERANCE
    assert distance(learn(16), MAZE) > 0.1, "each run starts from nothing"


@pytest.mark.parametrize("walkers", [1, 8])
@pytest.mark.parametrize("time_limit", [1, 5])
def test_tabular_c_makes_every_update_and_keeps_the_time_limit(walkers, time_limit):
    learn = cpu.compiled("tabular", STATES=16, ACTIONS=4, WALKERS=walkers)
    q, reward = np.zeros((2, 64), np.float32)
    endless, starts = np.zeros(64, np.uint16), np.arange(16, dtype=np.uint32)
    episodes = learn(q, endless, reward, starts, 16, time_limit, 0.5, 0.5, 0.1, 4000)
    assert episodes == 4000 // time_limit


def test_noisy_c_learns_the_slippery_values_and_not_the_firm_ones():
    slippery, firm = (grid(4, 4, slip=slip, step_reward=-0.1) for slip in (0.4, 0))
    q = noisy_baselines.noisy_c(slippery, 8)(200_000)
    assert noisy_baselines.value_error(q, slippery) < 0.05 < noisy_baselines.value_error(q, firm)


def test_replay_c_gives_the_float_models_table():
    assert noisy_baselines.replay_error(random_walk(TabularConfig(), 2_000)) < 1e-5


def test_a_wrong_table_fails_the_benchmark():
    halved = replace(MAZE, reward=MAZE.reward / 2).optimal_q(baselines.GAMMA)
    for q in halved, halved * np.nan:
        with pytest.raises(QfpgaError, match="did not learn"):
            cpu.checked_error(q, MAZE, 5e-3)


def test_page_names_the_cpu_and_the_flags(tmp_path):
    name = "tabular C, 8 walkers"
    figures = {name: baselines.jobs(quick=True)[name]()}
    page = baselines.page(figures, tmp_path)
    assert page.startswith("## CPU baselines")
    assert figures[name]["cpu"] and figures[name]["cpu"] in page
    assert name in page and "-O3" in page

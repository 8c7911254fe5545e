import gymnasium
import numpy as np
import pytest

from qfpga.host.problems.evaluation import STEP_LIMIT, play, play_tables, random_policy
from qfpga.host.problems.gym_tables import ProblemEnv
from qfpga.host.problems.tasks import open_task
from qfpga.spec.errors import QfpgaError


def following(policy):
    return lambda seen, masks: [int(policy[state]) for state in seen]


def test_every_way_of_playing_agrees_with_the_exact_return():
    lake = open_task("FrozenLake-v1", {"max_episode_steps": 30})
    policy = lake.problem.optimal_q(0.99).argmax(axis=1)
    vector = open_task(gymnasium.make_vec("FrozenLake-v1", 3, max_episode_steps=30))
    tables = open_task(ProblemEnv(lake.problem))
    everyone = lake.walkers(), lake.walkers(7), vector.walkers(), tables.walkers()
    results = [play(following(policy), walkers, 500, seed=0) for walkers in everyone]
    for result in (*results, play_tables(policy, lake.problem, 500, seed=0)):
        assert (result.episodes, result.cut_episodes) == (500, 0)
        exact = lake.problem.policy_value(policy, 1.0, 30)
        assert result.mean_return == pytest.approx(exact, abs=3 * result.standard_error)


def test_a_policy_that_never_ends_its_episode_is_cut():
    cliff, upwards = open_task("CliffWalking-v1"), np.zeros(48, int)
    stepped = play(following(upwards), cliff.walkers(), 100, seed=0)
    assert (stepped.mean_return, stepped.episodes, stepped.cut_episodes) == (-STEP_LIMIT, 1, 1)
    assert play_tables(upwards, cliff.problem, 5, seed=0).cut_episodes == 5


def test_short_episodes_go_on_until_the_steps_are_spent():
    sticking = play(lambda seen, masks: [0], open_task("Blackjack-v1").walkers(), 10, 0, steps=300)
    assert sticking.episodes == 300


def test_a_random_policy_scores_alike_on_the_tables_and_stepped():
    task = open_task("grid2x3", {"slip": 0.2})
    tables = play_tables(np.full((6, 4), 0.25), task.problem, 2000, seed=0)
    stepped = play(random_policy(4, 0), task.spare_walkers(4), 300, seed=0)
    assert stepped.mean_return == pytest.approx(tables.mean_return, abs=4 * stepped.standard_error)
    assert set(random_policy(4, 0, masked=True)([0] * 50, [[0, 1, 0, 1]] * 50)) == {1, 3}


def test_a_huge_time_limit_counts_as_none():
    task, upwards = open_task("grid4x4", {"time_limit": 1e9}), np.zeros(16, int)
    for result in (
        play_tables(upwards, task.problem, 1000, seed=0),
        play(following(upwards), task.walkers(), 1000, seed=0),
    ):
        assert (result.mean_length, result.cut_episodes) == (STEP_LIMIT, result.episodes)


@pytest.mark.parametrize("episodes", [10**10, 0, 2.5, float("nan")])
def test_a_count_of_episodes_past_the_limit_is_refused(episodes):
    with pytest.raises(QfpgaError, match="from 1 to 1,000,000"):
        play_tables(np.zeros(4, int), open_task("grid2x2").problem, episodes, seed=0)

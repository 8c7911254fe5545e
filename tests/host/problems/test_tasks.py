import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

from qfpga.host.problems.tasks import open_task
from qfpga.spec.errors import QfpgaError


class Corridor(gymnasium.Env):
    """Three cells numbered from 10, and actions numbered from -1, with a table of its own."""

    observation_space = spaces.Discrete(3, start=10)
    action_space = spaces.Discrete(2, start=-1)

    def __init__(self, bonus=0):
        self.bonus = bonus
        self.P = {
            s: {-1: [(1.0, 10, 0, False)], 0: [(1.0, min(s + 1, 12), s == 11, s >= 11)]}
            for s in (10, 11, 12)
        }

    def reset(self, *, seed=None, options=None):
        self.state, self.steps = 10, 0
        return self.state, {}

    def step(self, action):
        _, self.state, reward, ended = self.P[self.state][action][0]
        self.steps += 1
        return self.state, reward + self.bonus * ended, ended, self.steps == 7, {}


class RichLake(FrozenLakeEnv):
    def step(self, action):
        seen, reward, *rest = super().step(action)
        return seen, 10 * reward, *rest


@pytest.mark.parametrize(
    ("name", "options", "optimum", "outcomes"),
    [
        ("FrozenLake-v1", {}, 0.542, 3),
        ("FrozenLake8x8-v1", {}, 0.415, 3),
        ("CliffWalking-v1", {}, -12.248, 1),
        ("CliffWalkingSlippery-v1", {}, -46.353, 3),
        ("Taxi-v4", {}, 6.327, 1),
        ("Taxi-v4", {"is_rainy": True}, 2.248, 3),
    ],
)
def test_gymnasiums_tables_have_their_known_optima(name, options, optimum, outcomes):
    problem = open_task(name, options).problem
    assert problem.optimal_value(0.99) == pytest.approx(optimum, abs=1e-3)
    assert problem.outcomes == outcomes


def test_a_users_table_is_read_with_its_offsets_its_start_and_its_own_time_limit():
    problem = open_task(Corridor()).problem
    assert (problem.optimal_value(0.5), problem.time_limit) == (pytest.approx(0.5), 7)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: gymnasium.make("Blackjack-v1"), "no transition table"),
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (lambda: wrappers.ClipReward(gymnasium.make("Taxi-v4"), 0, 1), "ClipReward wrapper"),
        (lambda: wrappers.StickyAction(gymnasium.make("Taxi-v4"), 0.1), "StickyAction wrapper"),
        (lambda: gymnasium.make_vec("FrozenLake-v1", 2), "vector"),
        (RichLake, "overrides FrozenLakeEnv's step"),
        (lambda: Corridor(bonus=1), "P does not list"),
    ],
)
def test_a_table_that_may_not_tell_the_whole_story_is_not_used(make, reason):
    task = open_task(make())
    assert task.problem is None
    assert reason in task.no_tables


def test_wrappers_that_only_watch_leave_the_table_in_use():
    env = wrappers.TimeLimit(wrappers.RecordEpisodeStatistics(gymnasium.make("Taxi-v4")), 50)
    assert open_task(env).problem.time_limit == 50


def test_only_gymnasiums_own_environments_are_copied():
    recorded = wrappers.RecordEpisodeStatistics(gymnasium.make("Blackjack-v1"))
    envs = gymnasium.make("Blackjack-v1"), recorded, Corridor()
    assert [open_task(env).walkers(4).count for env in envs] == [4, 1, 1]


def test_a_module_in_the_current_folder_can_register_an_id(tmp_path, monkeypatch):
    (tmp_path / "my_lakes.py").write_text(
        "import gymnasium\n"
        "gymnasium.register('Pond-v0', 'gymnasium.envs.toy_text:FrozenLakeEnv', "
        "kwargs={'desc': ['SG']})\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    assert open_task("my_lakes:Pond-v0").problem.states == 2


@pytest.mark.parametrize(
    ("problem", "options", "cause"),
    [
        ("Taxy-v4", {}, "unknown environment 'Taxy-v4'"),
        ("Taxi-v3", {}, "Taxi-v4"),
        ("no_such_module:Env-v0", {}, "no_such_module"),
        ("Taxi-v4", {"rainy": True}, "unexpected keyword argument 'rainy'"),
        ("grid4x4", {"move": 8}, "no option 'move'"),
        ("grid4x4", {"moves": 5}, "moves must be 4 or 8"),
        ("grid99999x99999", {}, "2 to 65,536"),
        ("absent.txt", {}, "cannot read absent.txt"),
        (np.zeros(3), {}, "not a ndarray"),
    ],
)
def test_a_problem_that_cannot_be_opened_says_why(problem, options, cause):
    with pytest.raises(QfpgaError, match=cause):
        open_task(problem, options)

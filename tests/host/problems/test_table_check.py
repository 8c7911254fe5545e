import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv

from qfpga.host.problems.table_check import _unlikely
from qfpga.host.problems.tasks import open_task


class Listed(gymnasium.Env):
    """Lists the table `claimed`, and steps by `true`."""

    def __init__(self, true, claimed=None, starts=(0,), cut_at=None):
        self.true, self.P, self.starts, self.cut_at = true, claimed or true, starts, cut_at
        self.observation_space = spaces.Discrete(len(true))
        self.action_space = spaces.Discrete(len(true[0]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.starts[int(self.np_random.random() * len(self.starts))]
        return self.state, {}

    def step(self, action):
        luck = self.np_random.random()
        for chance, self.state, reward, ended in self.true[self.state][action]:  # noqa: B020
            if (luck := luck - chance) < 0:
                return self.state, reward, ended, self.state == self.cut_at, {}


def ladder(last=((1.0, 0, 1, True),), rungs=40):
    """A wrong action drops to the bottom, so a random walk never sees the top."""
    climb = [[[(1.0, 0, 0, False)], [(1.0, n + 1, 0, False)]] for n in range(rungs - 1)]
    return [*climb, [[(1.0, 0, 0, False)], list(last)]]


def bet(chance):
    return (chance, 0, 1, True), (1 - chance, 0, -1, True)


def lake(success):
    return FrozenLakeEnv(map_name="8x8", success_rate=success).P


@pytest.mark.parametrize("table", [lambda: ladder(bet(0.3)), lambda: lake(1 / 3)])
def test_a_true_table_is_used(table):
    assert open_task(Listed(table())).no_tables is None


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: Listed(ladder(bet(0.3)), ladder(bet(0.7))), "chances"),
        (lambda: Listed(ladder(bet(0.45), 2), ladder(bet(0.55), 2)), "chances"),
        (lambda: Listed(ladder(bet(0.01), 2), ladder(bet(0.0001), 2)), "chances"),
        (lambda: Listed(lake(0.76), lake(0.8)), "chances"),
        (lambda: Listed(ladder(bet(0.5)), ladder()), "does not list"),
        (lambda: Listed(ladder(), ladder([(0.5, 0, 1, True)])), "P is faulty"),
        (lambda: Listed(ladder(rungs=4), cut_at=0), "truncates"),
        (lambda: gymnasium.wrappers.TimeLimit(Listed(ladder()), 9), "too seldom reached"),
    ],
)
def test_a_table_that_step_contradicts_anywhere_is_not_used(make, reason):
    task = open_task(make())
    assert task.problem is None
    assert reason in task.no_tables


def test_a_state_behind_a_rare_outcome_need_not_be_reached():
    table = [[[(1 - 1e-7, 0, 1, True), (1e-7, 1, 0, False)]] * 2, [[(1.0, 0, -1e9, True)]] * 2]
    assert open_task(Listed(table)).problem.optimal_value(1.0) == pytest.approx(-99)


def test_declared_starts_give_way_to_those_that_reset_shows():
    env = Listed(ladder(rungs=2), starts=(0, 1, 1, 1))
    env.initial_state_distrib = [0.75, 0.25]
    assert open_task(env).problem.start == pytest.approx([0.25, 0.75], abs=0.03)


def test_true_chances_raise_no_alarm():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        chances = rng.dirichlet(np.full(3, 0.3), 50)
        assert not _unlikely(rng.multinomial(rng.integers(0, 500, 50), chances), chances)

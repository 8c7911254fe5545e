import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qfpga.golden.grid import grid, grid_shape, map_problem
from qfpga.golden.problem import Problem
from qfpga.spec.errors import QfpgaError


def random_tables(seed, states=4, actions=2, outcomes=5):
    rng = np.random.default_rng(seed)
    shape = (states, actions, outcomes)
    chance = rng.integers(0, 3, shape) + (np.arange(outcomes) == 2)
    chance = chance / chance.sum(axis=2, keepdims=True)
    return chance, rng.integers(0, 3, shape), rng.integers(-1, 2, shape), rng.random(shape) < 0.2


def solve_linear(tables, policy, gamma):
    chance, target, reward, ends = (table[np.arange(len(policy)), policy] for table in tables)
    matrix = np.eye(len(policy))
    np.subtract.at(matrix, (np.arange(len(policy))[:, None], target), gamma * chance * ~ends)
    return np.linalg.solve(matrix, (chance * reward).sum(axis=1))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from([0.0, 0.5, 0.95]))
def test_solvers_agree_with_linear_algebra_on_the_unmerged_tables(seed, gamma):
    tables = random_tables(seed)
    problem = Problem.from_outcomes(*tables)
    policies = list(itertools.product(range(2), repeat=4))
    values = [solve_linear(tables, list(policy), gamma) for policy in policies]
    assert problem.policy_values(policies[5], gamma) == pytest.approx(values[5], abs=1e-7)
    assert problem.optimal_q(gamma).max(axis=1) == pytest.approx(np.max(values, axis=0), abs=1e-7)


def test_equal_outcomes_merge_and_those_that_differ_in_reward_do_not():
    problem = Problem.from_outcomes([[[0.25, 0.5, 0.25, 0.0]]], 0, [[[1, 2, 1, 9]]], False)
    assert sorted(zip(problem.reward[0, 0], problem.probability[0, 0], strict=True)) == [
        (1, 0.5),
        (2, 0.5),
    ]


def test_arrays_may_hold_probabilities_or_next_states():
    following = np.array([[0, 1], [0, 2], [0, 0]])
    rewards = [[0, 0], [0, 5], [7, 7]]
    for transitions in (following, np.eye(3)[following]):
        problem = Problem.from_arrays(transitions, rewards, terminal=[2])
        assert problem.deterministic
        assert problem.live.tolist() == [True, True, False]
        assert problem.optimal_value(0.5) == pytest.approx(2.5)


@pytest.mark.parametrize(
    ("transitions", "rewards", "options", "cause"),
    [
        (np.full((2, 2, 2), 0.4), np.zeros((2, 2)), {}, "state 0, action 0: probabilities sum"),
        ([[0, 1], [1, 2]], np.zeros((2, 2)), {}, "state 1, action 1: next state 2"),
        ([[0, 1], [1, 0]], [[0, np.nan], [0, 0]], {}, "state 0, action 1: reward nan"),
        (np.zeros((4, 2, 2)), np.zeros((4, 2)), {}, "states x actions x states"),
        ([[0, 1], [1, 0]], np.zeros(2), {}, "rewards must be"),
        ([[0, 1], [1, 0]], np.zeros((2, 2)), {"start": 2}, "start must be"),
        ([[0, 1], [1, 0]], np.zeros((2, 2)), {"terminal": [2]}, "terminal must"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(transitions, rewards, options, cause):
    with pytest.raises(QfpgaError, match=cause):
        Problem.from_arrays(transitions, rewards, **options)


@pytest.mark.parametrize(
    ("name", "options", "best", "limit"),
    [
        ("grid4x4", {}, 0.95, 100),
        ("grid5x5", {}, 0.93, 200),
        ("grid4x4", {"moves": 8}, 0.98, 100),
        ("grid2x9", {}, 0.92, 200),
    ],
)
def test_built_in_grids_have_their_shortest_paths(name, options, best, limit):
    problem = grid(*grid_shape(name), **options)
    assert (problem.optimal_value(1.0), problem.time_limit) == (pytest.approx(best), limit)


def test_the_tutorials_walls_are_never_entered():
    assert np.flatnonzero(~grid(5, 5).live).tolist() == [6, 8, 16, 18, 24]


def test_slip_is_frozen_lakes():
    lake = map_problem(["S...", ".H.H", "...H", "H..G"], slip=2 / 3, step_reward=0, hole_reward=0)
    assert lake.optimal_value(0.99) == pytest.approx(0.542, abs=1e-3)


def test_a_policy_that_never_ends_is_valued_over_a_horizon():
    assert grid(2, 2).policy_value([0] * 4, 1.0, horizon=50) == pytest.approx(-0.5)

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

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
        problem = Problem.from_arrays(transitions, rewards, terminal=[2], start=0)
        assert problem.deterministic
        assert problem.live.tolist() == [True, True, False]
        assert problem.optimal_value(0.5) == pytest.approx(2.5)


@pytest.mark.parametrize(
    ("transitions", "rewards", "options", "cause"),
    [
        (np.full((2, 3, 2), 0.4), np.zeros((2, 3)), {}, "state 0, action 0: probabilities sum"),
        ([[0, 1], [1, 2]], np.zeros((2, 2)), {}, "state 1, action 1: next state 2"),
        ([[0, 1], [1, 0]], [[0, np.nan], [0, 0]], {}, "state 0, action 1: reward nan"),
        (
            np.zeros((4, 2, 2)),
            np.zeros((4, 2)),
            {},
            "states x actions x states.*actions_first=True",
        ),
        ([[0, 1], [1]], np.zeros((2, 2)), {}, "transitions .* ragged"),
        ([[0, 1], [1, 0]], [[0, 1], [1, [2]]], {}, "rewards .* ragged"),
        ([[0, 1], [1, 0]], np.zeros((2, 2)), {"terminal": [0, 1]}, "may be states or flags"),
        ([[0, 1], [1, 0]], np.zeros((2, 2)), {"terminal": [0, 0, 1]}, "terminal must"),
        ([[0, 1], [1, 0]], np.zeros((2, 2)), {"time_limit": "9"}, "time_limit must"),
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
    assert grid(2, 2).policy_value([0] * 4, 1.0, horizon=10**9) == pytest.approx(-1e7)


@pytest.mark.parametrize("terminal", [[0, 0, 1, 0], np.eye(4)[2], np.arange(4) == 2, 2, {2}, [-2]])
def test_terminal_is_flags_or_states_and_episodes_start_in_all_the_others(terminal):
    problem = Problem.from_arrays(
        [[0, 2], [1, 2], [0, 0], [3, 3]], np.ones((4, 2)), terminal=terminal
    )
    assert problem.live.tolist() == [True, True, False, True]
    assert problem.start == pytest.approx([1 / 3, 1 / 3, 0, 1 / 3])


@pytest.mark.parametrize("actions", [2, 4])
def test_a_toolboxs_arrays_dense_or_sparse_give_the_same_problem(actions):
    rng = np.random.default_rng(0)
    chance = rng.integers(0, 2, (actions, 4, 4)) + np.eye(4)
    chance /= chance.sum(axis=2, keepdims=True)
    reward = rng.normal(size=chance.shape)
    mean = (chance * reward).sum(axis=2).T
    expected = Problem.from_arrays(chance.swapaxes(0, 1), mean, actions_first=False).optimal_q(0.5)
    for problem in (
        Problem.from_arrays(chance, reward, actions_first=True),
        Problem.from_arrays(sparse.coo_array(chance), mean, actions_first=True),
        Problem.from_arrays([*map(sparse.csr_matrix, chance)], sparse.csr_array(mean)),
        Problem.from_arrays([*map(sparse.coo_array, chance)], [*map(sparse.csc_matrix, reward)]),
    ):
        assert problem.optimal_q(0.5) == pytest.approx(expected)


def test_a_cube_whose_layout_is_not_named_gets_a_hint():
    with pytest.warns(UserWarning, match="actions_first=True"):
        Problem.from_arrays(np.full((2, 2, 2), 0.5), np.zeros((2, 2)))


def test_at_gamma_one_the_optimal_policy_does_not_go_round_in_circles():
    rules = {"step_reward": 0, "hole_reward": 0}
    lake = map_problem(["S...", ".H.H", "...H", "H..G"], slip=2 / 3, **rules)
    assert lake.policy_value(lake.optimal_policy(1.0), 1.0) == pytest.approx(14 / 17)
    field = grid(6, 6, **rules)
    assert field.policy_value(field.optimal_policy(1.0), 1.0, horizon=10) == 1


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_at_gamma_one_the_optimum_is_that_of_the_best_policy(seed):
    # Rewards come only with a move to a later state, so circles are free and returns are bounded.
    rng = np.random.default_rng(seed)
    here = np.arange(5)[:, None, None]
    target = np.minimum(here + rng.integers(0, 3, (5, 2, 2)) * rng.integers(0, 2, (5, 2, 1)), 4)
    reward = rng.integers(-2, 3, target.shape) * (target > here)
    problem = Problem.from_outcomes(0.5, target, reward, (target == 4) & (rng.random() < 0.5))
    policies = itertools.product(range(2), repeat=5)
    best = np.max([problem.policy_values(policy, 1.0, 60) for policy in policies], axis=0)
    assert problem.optimal_q(1.0).max(axis=1) == pytest.approx(best, abs=1e-6)
    assert problem.policy_values(problem.optimal_policy(1.0), 1.0) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize(("gamma", "worth"), [(1.0, 1), (1 - 1e-6, 0.5)])
def test_a_reward_that_takes_a_million_steps_is_counted(gamma, worth):
    chance = [[[1 - 1e-6, 1e-6], [1, 0]]]
    patience = Problem.from_outcomes(chance, 0, [[[0, 1], [0.1, 0]]], [[[0, 1], [1, 1]]])
    assert patience.optimal_value(gamma) == pytest.approx(worth, rel=1e-4)

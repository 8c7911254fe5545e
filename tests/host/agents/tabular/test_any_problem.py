"""With no flags, small random problems get a near-best policy in every form, or a refusal."""

import numpy as np
import pytest

from qfpga import Problem, QfpgaError, QLearning
from tests.plants import Corridor, Tables, best_values, log_of, policy_values

GAMMA = 0.99
STATES, ACTIONS = 7, 3


def random_problem(seed, decades):
    """Mixed signs and scales, rare outcomes, and a state that nothing reaches."""
    rng, shape = np.random.default_rng(seed), (STATES, ACTIONS, STATES)
    chance = np.zeros(shape)
    for pair in np.ndindex(STATES, ACTIONS):
        rare = 10.0 ** -rng.uniform(2, 6)
        targets = rng.choice([*range(STATES - 2), STATES - 1], 3, replace=False)
        chance[pair][targets] = [*rng.dirichlet([1, 1]) * (1 - rare), rare]
    sizes = 10.0 ** (rng.uniform(-4, 4) + rng.choice([0, 0, 0, decades / 2, decades], shape))
    return chance, sizes * rng.choice([-1, -1, 1], shape) * rng.uniform(0.5, 1, shape)


def averages_of(steps):
    """The problem that a list of steps amounts to."""
    state, action, reward, reached = map(np.array, zip(*steps, strict=True))
    counts, totals = np.zeros((2, STATES, ACTIONS, STATES))
    np.add.at(counts, (state, action, reached), 1)
    np.add.at(totals, (state, action, reached), reward)
    visits = counts.sum(axis=2, keepdims=True)
    return counts / np.maximum(visits, 1), totals / np.maximum(counts, 1), visits[..., 0] > 0


def as_arrays(chance, reward, seed):
    problem = Problem.from_arrays(chance, reward, terminal=[STATES - 1], start=0)
    return QLearning(problem, seed=seed).learn(), chance, reward, True


def as_environment(chance, reward, seed):
    env, steps = Tables(chance, reward), []
    move = env.move

    def recorded(action):
        was, result = env.place, move(action)
        steps.append((was, action, result[1], result[0]))
        return result

    env.move = recorded
    return QLearning(env, seed=seed, backend="golden").learn(), *averages_of(steps)


def as_log(chance, reward, seed):
    rng, steps = np.random.default_rng(seed), []
    for state in range(STATES - 1):
        for action in rng.choice(ACTIONS, rng.integers(1, ACTIONS + 1), replace=False):
            reached = rng.choice(STATES, rng.integers(1, 300), p=chance[state, action])
            steps += [(state, action, reward[state, action, n], n) for n in reached]
    rows = [(*step, step[3] == STATES - 1) for step in steps]
    return QLearning(log_of(*rows), seed=seed, backend="golden").learn(), *averages_of(steps)


def refused(form, seed, decades):
    try:
        agent, chance, reward, allowed = form(*random_problem(seed, decades), seed)
    except QfpgaError as error:
        assert "cannot tell the actions apart" in str(error)
        return True
    policy = np.append(agent.predict(range(STATES - 1))[0], 0)
    best = best_values(chance, reward, GAMMA, allowed)[0]
    assert policy_values(chance, reward, policy, GAMMA)[0] >= best - 0.02 * abs(best), seed
    assert np.broadcast_to(allowed, (STATES, ACTIONS))[0, policy[0]]
    return False


@pytest.mark.parametrize("decades", [0, 4, 8, 12])
@pytest.mark.parametrize(
    ("form", "seeds"),
    [
        (as_log, range(12)),
        pytest.param(as_arrays, range(12), marks=pytest.mark.slow),
        pytest.param(as_environment, range(6), marks=pytest.mark.slow),
    ],
)
def test_the_best_policy_or_a_refusal(form, seeds, decades):
    refusals = sum(refused(form, seed, decades) for seed in seeds)
    assert decades > 4 or not refusals


def test_the_core_alone_copes_with_idle_actions():
    env = Corridor(12, prize=lambda steps: 1 - 0.9 * steps / 200, limit=200)
    agent = QLearning(env, backend="golden").learn(30_000)
    assert (agent.evaluate(1).mean_length, agent.report()["settled_on_host"]) == (11, None)


@pytest.mark.parametrize("form", [as_arrays, as_environment])
def test_scales_far_apart(form):
    assert not refused(form, 7, 4)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 10))]
)
def test_idle_actions_and_a_reward_for_haste(seed):
    env = Corridor(12, prize=lambda steps: 1 - 0.9 * steps / 200, limit=200)
    agent = QLearning(env, seed=seed, backend="golden").learn()
    assert agent.evaluate(1).mean_return == pytest.approx(1 - 0.9 * 11 / 200)

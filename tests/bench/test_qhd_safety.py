"""An exported core that learns with no host, on a short run of the benchmark."""

import gymnasium
import numpy as np
import pytest

from bench import qhd_safety


@pytest.mark.parametrize(
    ("problem", "move"),
    [("CartPole-v1", qhd_safety._cartpole), ("MountainCar-v0", qhd_safety._mountain_car)],
)
def test_the_plants_are_gymnasiums(problem, move):
    env, ended, age = gymnasium.make(problem), False, 0
    state = env.reset(seed=0)[0].astype(float)
    while not ended:
        action, age = (env.action_space.n - 1) * int(state[1] > 0), age + 1
        seen, reward, terminated, truncated, _ = env.step(action)
        ended = terminated or truncated
        assert move(state, action, age)[:2] == (reward, 2 * terminated + 4 * truncated)
        np.testing.assert_allclose(state[-1], seen[-1], atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("problem", "good"), [("CartPole-v1", 400), ("MountainCar-v0", -150)])
def test_it_keeps_its_policy_and_relearns_swapped_actions(problem, good):
    run = qhd_safety.unattended(problem, 0, steps=1_000_000)
    assert run["learning"]["failures"] <= 2 * run["frozen"]["failures"]
    assert run["swapped"]["saturations"] == 0
    assert run["swapped"]["mean_return"] > good

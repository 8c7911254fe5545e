import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from qfpga import Problem, QfpgaError, QLearning


class Script(gymnasium.Env):
    """One state that repeats, with rewards that follow a rule, and a record of what was done."""

    observation_space = spaces.MultiDiscrete([1, 1], start=[5, -5])
    action_space = spaces.Discrete(3, start=-1)

    def __init__(self, reward=lambda step, action: action, limit=10, mask=(1, 1, 1)):
        self.reward, self.limit, self.info = reward, limit, {"action_mask": np.array(mask)}
        self.done = []

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return np.array([5, -5]), self.info

    def step(self, action):
        self.age += 1
        self.done.append(action)
        reward = self.reward(len(self.done), action)
        return np.array([5, -5]), reward, False, self.age == self.limit, self.info


def golden(problem, **settings):
    return QLearning(problem, backend="golden", **settings)


def test_a_time_limit_is_not_an_ending():
    agent = golden(Script(limit=1), gamma=0.5, alpha=1, updates=500).learn()
    assert agent.q_table[0] == pytest.approx([0, 1, 2], abs=1e-6)
    assert agent.predict([5, -5])[0] == 1


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("before", [0, 1])
def test_rewards_that_the_probe_never_saw_rescale_the_table(gamma, before):
    def run(backend):
        env = Script(lambda step, action: before if step < 1_500 else 3_000 + action)
        return QLearning(env, gamma=gamma, alpha=0.5, epsilon=1, backend=backend).learn(4_000)

    agent = run("golden")
    assert agent.counters["saturations"] == 0
    assert agent.q_table.max() > 30_000 - 1
    assert agent.q_table == pytest.approx(run("float").q_table, rel=1e-4)


def test_a_masked_action_is_never_taken_nor_bootstrapped_from():
    env = Script(lambda step, action: action - 2, mask=(1, 1, 0))
    agent = golden(env, action_mask=True, gamma=0.5, alpha=1, updates=500).learn()
    assert agent.evaluate().mean_return == -20
    assert set(env.done) == {-1, 0}
    assert agent.q_table[0] == pytest.approx([-5, -4, 0], abs=1e-6)
    assert agent.predict([5, -5])[0] == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda: "Blackjack-v1",
        lambda: gymnasium.make_vec("Blackjack-v1", 3),
        lambda: gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("Blackjack-v1")),
    ],
    ids=["copies", "vector", "single"],
)
def test_the_circuit_and_the_model_learn_the_same_table(make):
    sim, model = (QLearning(make(), updates=2_501, backend=b).learn() for b in ("sim", "golden"))
    assert sim.updates == model.updates == 2_501
    assert np.array_equal(sim.q_table, model.q_table)
    assert sim.predict([(21, 5, 0), (20, 9, 0)])[0].tolist() == [0, 0]


def test_a_vector_environment_learns_the_optimal_policy():
    env = gymnasium.make_vec("FrozenLake-v1", 40, is_slippery=False)
    agent = golden(env, updates=20_000).learn()
    assert agent.q_table[0].max() == pytest.approx(0.99**5, rel=0.01)
    assert agent.evaluate(10).mean_length == 6


def test_more_outcomes_than_the_chip_holds_are_stepped():
    problem = Problem.from_arrays(np.full((5, 2, 5), 0.2), [[0, 1]] * 5, time_limit=20)
    report = golden(problem, gamma=0.5, updates=3_000).learn().report()
    assert "5 outcomes" in report["host_stepped_because"]
    assert report["learned_value"] == pytest.approx(2, rel=0.02)


def test_an_environment_that_fails_leaves_what_was_learned():
    agent = golden(Script(lambda step, action: 1 if step < 1_200 else float("nan")))
    with pytest.raises(QfpgaError, match="finite number, not nan"):
        agent.learn()
    assert agent.updates > 100
    assert agent.q_table.min() > 1


def test_a_slow_environment_is_not_waited_for_past_ten_minutes(monkeypatch):
    env = Script()
    monkeypatch.setattr("time.monotonic", lambda: float(len(env.done)))
    assert (golden(env).learn().predict([5, -5])[0], len(env.done)) == (1, 601)


def test_missing_masks_and_other_autoreset_modes_are_refused():
    with pytest.raises(QfpgaError, match="action_mask"):
        golden("FrozenLake-v1", action_mask=True).learn()
    env = gymnasium.make_vec("Blackjack-v1", 2, vector_kwargs={"autoreset_mode": "SameStep"})
    with pytest.raises(QfpgaError, match="NextStep"):
        golden(env)


@pytest.mark.slow
def test_defaults_play_blackjack_well():
    assert QLearning("Blackjack-v1").learn().evaluate(200_000).mean_return >= -0.06

"""What both agents owe a plant that may be real, and the hooks that researchers reach for."""

import csv
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import qfpga
from qfpga import QHD, QfpgaError, QLearning
from tests.plants import Arms, Corridor, Tank, random_log


def table(env=None, **settings):
    return QLearning(env, **{"backend": "golden"} | settings)


def binned(env=None, **settings):
    return table(env, **{"bins": 8} | settings)


def qhd(env=None, **settings):
    return QHD(env, **{"backend": "golden", "dim": 128} | settings)


both = pytest.mark.parametrize("make", [table, qhd])
both_on_numbers = pytest.mark.parametrize("make", [binned, qhd])


@both_on_numbers
def test_a_plant_takes_the_steps_asked_for_and_is_never_reset(make, tmp_path):
    agent = make(env := Tank(), gamma=0.8)
    assert (env.steps, env.resets) == (0, 0)
    agent.learn(total_timesteps=700).learn(total_timesteps=5_300).save(tmp_path)
    assert (env.steps, env.resets, agent.counters["steps"]) == (6_000, 1, 6_000)
    assert agent.report()["mean_return"] is None
    assert agent.predict([[440.0], [560.0]])[0].tolist() == [1, 0]


@both
def test_only_epsilon_makes_an_action_random(make):
    make(env := Arms(), epsilon=0.1).learn(total_timesteps=6_000)
    assert np.mean(np.equal(env.taken[2_000:], 4)) == pytest.approx(0.92, abs=0.02)


@both
def test_evaluation_plays_on_the_other_environment(make):
    report = make(env := Arms(), eval_env=Arms()).learn(total_timesteps=1_500).report()
    assert (env.steps, report["mean_return"]) == (1_500, 4)
    assert report["random_return"] == pytest.approx(2, abs=1)


@both_on_numbers
def test_a_plant_that_is_no_environment(make, tmp_path):
    plant = Tank()
    agent = make(
        observation_space=plant.observation_space,
        action_space=spaces.Discrete(2, start=7),
        gamma=0.8,
    )
    with pytest.raises(QfpgaError, match="call start"):
        agent.step([500.0], 0.0)
    action = agent.start(plant.reset(seed=0)[0])
    for _ in range(6_000):
        action = agent.step(*plant.step(action - 7)[:2])
    agent.save(tmp_path)
    for one in agent, qfpga.load(tmp_path):
        assert one.predict([[440.0], [560.0]])[0].tolist() == [8, 7]
    agent.step([500.0], np.float32(1), terminated=True)
    assert [episode["steps"] for episode in agent.episodes] == [6_001]
    with pytest.raises(QfpgaError, match="call start"):
        agent.step([500.0], 0.0)
    with pytest.raises(QfpgaError, match="call start and step"):
        agent.learn()


def test_driving_the_circuit_equals_driving_its_model():
    def drive(backend):
        env = Corridor()
        agent = table(
            observation_space=env.observation_space, action_space=env.action_space, backend=backend
        )
        for _ in range(30):
            action, ended = agent.start(env.reset()[0]), False
            while not ended:
                step = env.step(action)[:4]
                action, ended = agent.step(*step), any(step[2:])
        return agent

    sim, golden = drive("sim"), drive("golden")
    assert sim.q_table.any()
    assert (sim.q_table.tolist(), sim.episodes) == (golden.q_table.tolist(), golden.episodes)


@both
def test_every_episode_is_recorded_as_it_was_played(make, tmp_path):
    env = gymnasium.wrappers.RecordEpisodeStatistics(
        gymnasium.make("CliffWalking-v1", max_episode_steps=50)
    )
    agent = make(env, episodes=20, eval_env="CliffWalking-v1").learn()
    assert [(e["return"], e["steps"]) for e in agent.episodes] == list(
        zip(env.return_queue, env.length_queue, strict=True)
    )
    assert (len(agent.episodes), agent.episodes[-1]["updates"]) == (20, agent.updates)
    agent.save(tmp_path)
    rows = list(csv.DictReader((tmp_path / "episodes.csv").read_text().splitlines()))
    assert [float(row["return"]) for row in rows] == list(env.return_queue)
    assert qfpga.load(tmp_path).episodes == agent.episodes


def test_episodes_on_chip_are_means_over_intervals():
    agent = table("CliffWalking-v1", exploring_starts=False, epsilon=0, updates=100_000).learn()
    assert sum(entry["episodes"] for entry in agent.episodes) == agent.counters["episodes"]
    assert agent.episodes[-2]["return"] == pytest.approx(-13, abs=0.5)


@both
def test_a_callback_sees_the_agent_and_can_stop_it(make):
    seen = []

    def watch(agent):
        seen.append(agent.predict(0)[0])
        return len(agent.episodes) < 25

    agent = make(env := Arms()).learn(callback=watch)
    assert (env.steps, len(seen), len(agent.episodes)) == (25, 25, 25)


def test_a_callback_stops_the_chip_too():
    assert table("FrozenLake-v1").learn(callback=lambda agent: agent.updates < 900).updates < 2_000


@both
@pytest.mark.parametrize("start", [5_000.0, np.arange(12).reshape(4, 3) - 3.0])
def test_values_start_where_they_are_told(make, start):
    values = make(Corridor(4), initial_q=start).q_values(np.arange(4))
    assert values == pytest.approx(np.broadcast_to(start, (4, 3)), rel=0.02, abs=0.1)


@both
def test_a_table_of_the_wrong_shape_is_refused(make):
    with pytest.raises(QfpgaError, match="table of values"):
        make(Corridor(4), initial_q=np.ones((3, 4)))


def test_writing_to_the_table_is_never_ignored():
    agent = table("grid2x2")
    with pytest.raises(ValueError, match="read-only"):
        agent.q_table[0, 2] = 1
    agent.q_table = np.eye(4) * 1e4
    assert (agent.policy.tolist(), agent.q_table[2, 2]) == ([0, 1, 2, 3], 1e4)


@both
def test_actions_with_several_parts(make):
    class Knobs(Arms):
        action_space = spaces.MultiDiscrete([3, 2], start=[-1, 4])

        def move(self, action):
            return 0, float(action[1] - action[0]), True, False

    assert make(Knobs()).learn(total_timesteps=2_000).predict(0)[0].tolist() == [-1, 5]


@both
def test_learn_finishes_the_plan(make):
    agent = make(Arms(), updates=4_000)
    assert agent.learn(2_000).learn().updates == 4_000


def test_bins_are_saved_with_the_agent(tmp_path):
    agent = table("MountainCar-v0", bins=[3, [-0.01, 0.0, 0.01]], updates=2_000).learn()
    agent.save(tmp_path)
    loaded = qfpga.load(tmp_path)
    assert loaded.observations.index([0.5, -0.005]) == 2 * 4 + 1
    assert loaded.evaluate(2) == agent.evaluate(2)


def test_qhd_learns_from_random_steps_in_memory():
    log = random_log(gymnasium.make("CartPole-v1"), 30_000)
    agent = QHD(log, backend="golden").learn()
    env = gymnasium.make("CartPole-v1")
    steps = 0
    for seed in range(10):
        seen, ended = env.reset(seed=seed)[0], False
        while not ended:
            seen, _, *ends, _ = env.step(int(agent.predict(seen)[0]))
            steps, ended = steps + 1, any(ends)
    assert steps / 10 > 150


def test_a_plane_shows_the_policy_where_it_is():
    agent = qhd("CartPole-v1", updates=2_000).learn()
    first, second, q = agent._greedy().plane((2, 3), [0.1, 0.2, 0, 0])
    assert q[5, 60] == pytest.approx(agent.q_values([0.1, 0.2, first[5], second[60]]))
    assert agent.plot_policy((2, 3)).axes[0].get_xlabel() == "observation[2]"
    labels = [text.get_text() for text in agent.plot_curve().axes[0].get_legend().get_texts()]
    assert {"threshold", "the policy kept", "training episodes"} < set(labels)
    cards = table("Blackjack-v1", updates=3_000).learn()
    assert np.array_equal(
        cards._greedy().plane((1, 0), (0, 0, 1))[2][7, 19], cards.q_values((19, 7, 1))
    )


@both_on_numbers
def test_a_break_in_the_first_steps_loses_nothing(make):
    agent = make(env := Tank(), gamma=0.8).learn(total_timesteps=950)
    agent.start([500.0])
    agent.step([520.0], -0.2)
    agent.learn(total_timesteps=100)
    assert (env.steps, agent.counters["steps"]) == (1_050, 1_051)


@both_on_numbers
def test_a_plant_saved_before_it_showed_its_range_still_finds_it(make, tmp_path):
    plant = Tank()
    make(
        observation_space=plant.observation_space, action_space=plant.action_space, gamma=0.8
    ).save(tmp_path)
    agent = pickle.loads(pickle.dumps(qfpga.load(tmp_path, backend="golden")))
    action = agent.start(plant.reset(seed=0)[0])
    for _ in range(5_000):
        action = agent.step(*plant.step(action)[:2])
    assert agent.predict([[440.0], [560.0]])[0].tolist() == [1, 0]


@both
def test_a_mask_is_honoured_or_refused(make):
    spaces_ = {"observation_space": spaces.Discrete(2), "action_space": spaces.Discrete(3)}
    agent = make(**spaces_, action_mask=True)
    assert {agent.start(0, action_mask=[0, 1, 0]) for _ in range(20)} == {1}
    with pytest.raises(QfpgaError, match="action_mask=True"):
        make(**spaces_).start(0, action_mask=[0, 1, 0])


def test_one_huge_reward_is_refused_and_the_plant_goes_on():
    agent = table(observation_space=spaces.Discrete(1), action_space=spaces.Discrete(2), gamma=0)
    action = agent.start(0)
    for step in range(300):
        if step == 50:
            with pytest.raises(QfpgaError, match=r"rewards of 0\.001 and values up to 2e\+09"):
                agent.step(0, -1e9)
        action = agent.step(0, 0.001 * (action + 1))
    assert agent.q_table[0] == pytest.approx([0.001, 0.002], rel=0.01)


def test_rewards_too_faint_to_move_a_value_are_named():
    agent = table(
        observation_space=spaces.Discrete(1), action_space=spaces.Discrete(3), alpha=0.1, gamma=0.9
    )
    action = agent.start(0)
    for _ in range(500):
        action = agent.step(0, (0.001, 0.002, -1e6)[action])
    assert "rewards rounded away" in agent.report()["notes"][0]


def test_a_changed_plant_is_not_settled_on_the_old_ones_steps(tmp_path):
    class Paid(Arms):
        def move(self, action):
            return 0, self.sign * float(action), True, False

    Paid.sign = 1
    table(Paid(), updates=4_000, settle=True).learn(3_900).save(tmp_path)
    Paid.sign = -1
    assert qfpga.load(tmp_path, Paid(), backend="golden").learn().q_table[0] == pytest.approx(
        -np.arange(5), abs=0.01
    )


def test_a_new_problem_gets_rates_of_its_own(tmp_path):
    table("grid4x4", updates=40_000).learn().save(tmp_path)
    slippery = qfpga.load(tmp_path, "grid4x4", env_args={"slip": 0.5}, backend="golden").learn()
    assert slippery.report()["solved"]


def test_a_table_that_was_huge_can_be_made_fine_again():
    agent = table("grid3x3")
    agent.q_table = 1e5
    agent.q_table = 0
    assert agent.learn().q_table[0].max() == pytest.approx(
        0.99**3 - 0.01 * (1 + 0.99 + 0.99**2), rel=1e-4
    )


@both
def test_an_eval_env_that_does_not_fit_is_refused_at_once(make):
    with pytest.raises(QfpgaError, match="eval_env Corridor does not fit"):
        make(Corridor(6), eval_env=Corridor(5))

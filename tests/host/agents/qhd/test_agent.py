import itertools
import json
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformObservation, TransformReward

import qfpga
from qfpga.cli import main
from qfpga.device.driver import Driver
from qfpga.host.problems.tasks import open_task
from qfpga.host.studies import tutorial
from qfpga.sim.compiled import Simulator
from qfpga.spec.beats import BeatFlag
from qfpga.spec.errors import QfpgaError
from tests.plants import random_log

RELEASED = Path(__file__).parents[1] / "format_1" / "qhd.npz"
WIDE = spaces.Box(0, 1, (5, 13))


class Sign(gymnasium.Env):
    """Ten steps, each paying for action 6 if x is above 0, and for 5 if not. 7 always pays."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,), float)
    action_space = spaces.Discrete(3, start=5)

    def __init__(self, pay=lambda steps: 1.0):
        self.pay, self.steps, self.taken = pay, 0, set()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self.look()

    def look(self):
        self.x = self.np_random.choice([-1, 1]) * self.np_random.uniform(200, 1000, 1)
        return self.x, {"action_mask": np.array([1, 1, 0])}

    def step(self, action):
        self.age, self.steps = self.age + 1, self.steps + 1
        self.taken.add(action)
        reward = self.pay(self.steps) * ((action == 5 + (self.x[0] > 0)) + 2 * (action == 7))
        seen, info = self.look()
        return seen, reward, False, self.age == 10, info


def small(env, **settings):
    return qfpga.QHD(env, **{"backend": "golden", "dim": 128, "gamma": 0.5} | settings)


@pytest.fixture(scope="module")
def cartpole():
    return qfpga.QHD("CartPole-v1", backend="golden").learn()


def test_cartpole_is_solved_with_no_settings(cartpole):
    report = cartpole.report()
    assert report["mean_return"] >= 475
    assert report["solved"]
    assert (report["saturations"], report["notes"]) == (0, [])


def test_the_circuit_and_its_model_learn_alike():
    sim, golden = (
        qfpga.QHD("CartPole-v1", seed=3, updates=4400, backend=backend).learn()
        for backend in ("sim", "golden")
    )
    assert sim.counters["updates"] == 4400
    assert (sim.counters, sim.curve, sim.episodes) == (
        golden.counters,
        golden.curve,
        golden.episodes,
    )
    np.testing.assert_equal(sim.image, golden.image)


def test_an_exported_core_acts_as_its_header_says(tmp_path):
    agent = small("MountainCar-v0", updates=2000, lanes=2, dim=64, buffer=64).learn()
    agent.export(tmp_path)
    verilog = (tmp_path / "qfpga_qhd.v").read_text()
    formulas = re.findall(r"observation\[\d\] = \(x\[\d\] - (\S+)\) \* \(8192 / (\S+)\)", verilog)
    centre, scale = np.array(formulas, float).T
    seen = np.random.default_rng(0).uniform([-1.2, -0.07], [0.6, 0.07], (200, 2))
    beats = np.zeros(200, agent.config.beat)
    beats["observation"], beats["flags"] = np.rint((seen - centre) * (8192 / scale)), BeatFlag.FIRST
    with Simulator(verilog, "qfpga_qhd") as core:  # with no access to the bus
        answers = core.exchange(beats.tobytes(), beats.itemsize, 2)
        assert Driver(core).counters()["updates"] == 0
    q = agent.q_values(seen)
    assert (q[range(200), list(answers[::2])] == q.max(axis=1)).all()
    assert len(set(answers[::2])) > 1


@pytest.mark.parametrize("backend", ["golden", "float"])
def test_saving_keeps_the_policy_the_scaling_and_the_run(tmp_path, backend):
    agent = small("CartPole-v1", updates=9000, backend=backend).learn()
    agent.save(tmp_path, evaluate=False)
    loaded = qfpga.load(tmp_path, backend=backend)
    seen = np.random.default_rng(0).normal(0, 0.3, (50, 4))
    np.testing.assert_array_equal(loaded.q_values(seen), agent.q_values(seen))
    assert (loaded.state.scaling, loaded.settings) == (agent.state.scaling, agent.settings)
    np.testing.assert_equal(loaded.image, agent.image)
    assert loaded.learn(400).updates == agent.updates + 400
    with pytest.raises(QfpgaError, match="other actions"):
        qfpga.load(tmp_path, "MountainCar-v0")


def test_predict_takes_one_observation_or_a_batch(cartpole):
    falling = np.array([[0, 0, -0.1, -1], [0, 0, 0.1, 1]], np.float32)
    assert cartpole.predict(falling)[0].tolist() == [0, 1]
    assert cartpole.task.env.action_space.contains(cartpole.predict(falling[1])[0])
    assert cartpole.predict(falling, action_masks=[False, True])[0].tolist() == [1, 1]
    assert set(cartpole.predict(falling[[0] * 300], deterministic=False)[0]) == {0, 1}


def test_the_best_policy_outlives_a_worse_one():
    env = Sign()
    agent = small(
        env, eval_env=env, action_mask=True, updates=12_000, alpha=0.2, buffer=256
    ).learn()
    env.pay = lambda steps: -1.0
    agent.learn(16_000)
    env.pay = lambda steps: 1.0
    report = agent.report()
    assert (report["mean_return"], report["final_mean_return"]) == (10, 0)
    assert env.taken == {5, 6}


@pytest.mark.parametrize("size", [1e-3, 1.0, 3e3])
def test_any_size_of_reward(size):
    agent = small(TransformReward(Sign(), lambda reward: reward * size), updates=12_000).learn()
    assert agent.q_values([500.0])[2] == pytest.approx(4 * size, rel=0.1)
    assert agent.counters["saturations"] == 0


@pytest.mark.parametrize("early", [0.0, 1.0])
def test_rewards_that_outgrow_the_probe_move_the_binary_point(early):
    env = Sign(lambda steps: early if steps < 500 else 5e3)
    agent = small(env, updates=24_000, epsilon=0.5, return_steps=1, buffer=512).learn()
    assert agent.q_values([500.0])[2] == pytest.approx(2e4, rel=0.1)
    assert agent.counters["saturations"] == 0


def test_unbounded_observations():
    boundless = spaces.Box(-np.inf, np.inf, (4,))
    env = TransformObservation(gymnasium.make("CartPole-v1"), lambda seen: seen * 1000, boundless)
    agent = qfpga.QHD(env, backend="golden", seed=4).learn()
    assert agent.evaluate(20).mean_return >= 475


@pytest.mark.parametrize("vector", [False, True])
def test_environments_stepped_together(vector):
    env = gymnasium.make_vec("CartPole-v1", 3) if vector else "CartPole-v1"
    agent = small(env, updates=6000, **{} if vector else {"envs": 3}).learn()
    assert agent.config.walkers == 3
    assert (agent.counters["updates"], agent.counters["bad_beats"]) == (6000, 0)
    assert agent.counters["episodes"] == len(agent.episodes)


def test_a_discrete_space_with_no_layout():
    agent = qfpga.QHD("Blackjack-v1", backend="golden", updates=640_000, gamma=1).learn()
    assert agent.predict([(20, 5, 0), (8, 10, 0)])[0].tolist() == [0, 1]


def test_only_the_tutorials_preset_and_old_agents_have_the_old_rule():
    def rule(agent):
        return [agent.image[name] for name in ("share", "extra_steps", "leak_period")]

    assert rule(small(Sign(), preset="tutorial")) == [0, 0, 0]
    assert rule(qfpga.load(RELEASED)) == [0, 0, 0]
    assert all(rule(small(Sign()))[:2])


def test_a_cost_that_good_control_takes_near_zero_is_not_called_lost():
    agent = small(Sign(lambda steps: 1.0 if steps < 1100 else 1e-7), updates=16_000).learn()
    assert agent.report()["lost_rewards"] == 0


def test_many_inputs_and_actions():
    """Action 63 pays if the first input is above 0, and action 0 if not."""
    wide = spaces.Box(-1, 1, (64,), float)
    agent = qfpga.QHD(
        observation_space=wide, action_space=spaces.Discrete(64), backend="golden", gamma=0,
        epsilon=1.0, scale=1, centre=0, bandwidth=[2] + [0.1] * 63, dim=128, buffer=4096,
    )  # fmt: skip
    seen = np.random.default_rng(0).uniform(-1, 1, (4000, 64))
    action = agent.start(seen[0])
    for before, after in itertools.pairwise(seen):
        action = agent.step(after, float(action == 63 * (before[0] > 0)))
    clear = seen[abs(seen[:, 0]) > 0.5]
    assert np.mean(agent.predict(clear)[0] == 63 * (clear[:, 0] > 0)) > 0.95


def test_a_log_of_random_steps_teaches_a_policy_and_its_values_stay_bounded():
    env = gymnasium.make("CartPole-v1")
    log = random_log(env, 30_000)
    agent = qfpga.QHD(log, backend="golden").learn()
    assert agent.q_values(np.array(log["state"])).max() < 3 / (1 - agent.settings.gamma)
    assert agent.final.play(open_task(env), 10, 0).mean_return > 150


def test_an_export_waits_for_a_surprise_only_if_episodes_can_end(cartpole):
    _, image, fraction_bits = cartpole.deployment()
    assert 5 < image["tolerance"] / 2**fraction_bits < 40
    assert image["epsilon"] / 2**24 == pytest.approx(cartpole.settings.epsilon_floor, rel=0.01)
    _, image, _ = small(Sign(), updates=800).learn().deployment()
    assert (image["tolerance"], image["leak_period"] > 0) == (0, True)


def test_an_export_must_finish_only_where_an_ending_is_the_goal(cartpole):
    grid = small("grid4x4", updates=8_000).learn()
    endless = small(Sign(), updates=800).learn()
    assert [each.deployment()[1]["must_finish"] for each in (grid, cartpole, endless)] == [1, 0, 0]


def test_notes():
    silent = small(Sign(lambda steps: 0.0), updates=100, scale=10).learn().report()["notes"]
    assert ["--scale" in silent[0], "no reward" in silent[1]] == [True, True]


def test_rewards_too_small_for_the_format_are_reported():
    agent = small(Sign(lambda steps: 1e9 if steps == 150 else 1.0)).learn(total_timesteps=200)
    assert agent.counters["steps"] == 200
    assert "rewards rounded away" in agent.report(evaluate=False)["notes"][0]


def test_a_record_set_on_another_problem_does_not_stand(tmp_path):
    small(
        Sign(), eval_env=Sign(), action_mask=True, updates=2000, alpha=0.2, buffer=256
    ).learn().save(tmp_path, evaluate=False)
    env, judge = (Sign(lambda steps: -1.0) for _ in range(2))
    agent = qfpga.load(tmp_path, env, eval_env=judge, backend="golden").learn(16_000)
    assert agent.evaluate(10).mean_return == 0


def test_epsilon():
    def after(**settings):
        agent = small("grid4x4", episodes=100, dim=64, **settings).learn()
        return max(agent.image["epsilon"], agent.image["epsilon_floor"]) / 2**24

    assert after(epsilon=0.04, epsilon_decay=0.99) == pytest.approx(0.04 * 0.99**100, rel=0.04)
    assert after(epsilon_decay=0.99) == pytest.approx(0.99**100, rel=0.04)
    assert after(preset="tutorial", epsilon=0.5) == 0.5


@pytest.mark.parametrize(
    ("problem", "settings", "message"),
    [
        ("Pendulum-v1", {}, "continuous actions, and Q-learning takes a maximum"),
        ("CartPole-v1", {"preset": "pong"}, "preset must be one of tutorial"),
        ("CartPole-v1", {"write_filter": "off"}, "no setting write_filter"),
        ("CartPole-v1", {"scale": (1, 2)}, "scale must be one number or 4"),
        ("CartPole-v1", {"scale": 0}, "scale must be above 0"),
        ("CartPole-v1", {"centre": "middle"}, "centre must be a finite number"),
        ("CartPole-v1", {"batch": 9, "buffer": 8}, "never fits"),
        ("CartPole-v1", {"epsilon_decay": 0.5}, "epsilon_decay must be from"),
        ("CartPole-v1", {"action_mask": True}, "gives no info"),
        (Sign(lambda steps: np.nan), {}, "finite number, not .*nan"),
        (
            TransformObservation(Sign(), lambda seen: seen * np.nan, None),
            {},
            "nan.*not in its observation_space",
        ),
        (TransformObservation(Sign(), lambda _: WIDE.low, WIDE), {}, "limit of 64"),
    ],
)
def test_bad_input(problem, settings, message):
    with pytest.raises(QfpgaError, match=message):
        small(problem, **settings).learn(100)


def test_the_command_line(tmp_path, capsys):
    flags = "--backend golden --dim 64 --updates 400 --scale 1,0.1 --bandwidth 2 --json --out"
    with pytest.raises(SystemExit, match="0"):
        main(["train", "MountainCar-v0", *flags.split(), str(tmp_path)])
    report = json.loads(capsys.readouterr().out)
    assert (report["agent"], report["updates"], report["mean_return"]) == ("qhd", 400, -200)
    assert (report["settings"]["scale"], report["settings"]["bandwidth"]) == ([1, 0.1], [2, 2])


def test_the_tutorial(tmp_path):
    runs = [
        tutorial.run_one(grid, batch, 0, "golden") for grid in tutorial.GRIDS for batch in (2, 4)
    ]
    assert all(run.passed for run in runs)
    tutorial.write_results(tmp_path, runs, "golden")
    assert {path.name for path in tmp_path.iterdir()} == {tutorial.RESULTS, *tutorial.PICTURES}
    (tmp_path / tutorial.RESULTS).unlink()
    with pytest.raises(QfpgaError, match="will not be replaced"):
        tutorial.check_folder(tmp_path)

import signal
from pathlib import Path

import numpy as np
import pytest

import qfpga
from qfpga import Problem, QfpgaError, QLearning

LAKE = Path(__file__).parents[4] / "examples" / "lake.txt"

# At gamma 1 its values grow for ever.
TREADMILL = Problem.from_arrays([[1, 0], [0, 1]], [[1.0, 0.5], [1.0, 0.5]], start=0, time_limit=5)


def golden(problem, **settings):
    return QLearning(problem, backend="golden", **settings)


def assert_same(one, other):
    assert one.image.keys() == other.image.keys()
    for name in one.image:
        assert np.array_equal(one.image[name], other.image[name]), name
    assert (one.format, one.counters, one.curve) == (other.format, other.counters, other.curve)
    assert one.episodes == other.episodes


def assert_optimal(agent):
    report = agent.report()
    assert report["policy_value"] == pytest.approx(report["optimal_value"], rel=1e-9)
    assert report["learned_value"] == pytest.approx(report["optimal_value"], rel=0.01)
    assert (report["saturations"], report["notes"], report["settled"]) == (0, [], True)


@pytest.mark.parametrize(
    ("name", "env_args"),
    [
        ("grid4x4", {}),
        ("grid5x5", {"moves": 8}),
        ("grid5x5", {"goal_reward": 5000, "step_reward": -1000}),
        ("grid5x5", {"goal_reward": 0.005, "step_reward": -0.001}),
        ("FrozenLake8x8-v1", {"is_slippery": False}),
        ("CliffWalking-v1", {}),
        ("Taxi-v4", {}),
    ],
)
@pytest.mark.parametrize("write_filter", ["changed", "increase"])
def test_defaults_solve_deterministic_problems_and_then_stop(name, env_args, write_filter):
    agent = golden(name, env_args=env_args, write_filter=write_filter).learn()
    assert_optimal(agent)
    assert agent.updates < agent.settings.updates / 10


def test_a_typed_lake_is_solved():
    assert_optimal(golden(LAKE).learn())


@pytest.mark.parametrize("gamma", [0, 0.5, 1])
def test_any_discount_is_learned(gamma):
    assert_optimal(golden("CliffWalking-v1", gamma=gamma).learn())


def test_default_schedules_solve_a_slippery_lake_on_the_circuit():
    report = QLearning("FrozenLake-v1", updates=1_000_000).learn().report()
    assert report["policy_value"] >= 0.98 * report["optimal_value"]
    assert report["learned_value"] == pytest.approx(report["optimal_value"], rel=0.05)
    assert report["cycles"] > report["updates"]


def test_the_saved_arrays_do_not_depend_on_the_backend(tmp_path):
    for backend in "sim", "golden":
        QLearning("FrozenLake-v1", seed=3, updates=20_000, backend=backend).learn().save(
            tmp_path / backend
        )
    with (
        np.load(tmp_path / "sim/model.npz") as sim,
        np.load(tmp_path / "golden/model.npz") as model,
    ):
        assert sim.files == model.files
        assert sim["q"].any()
        for name in sim.files:
            assert np.array_equal(sim[name], model[name]), name


@pytest.mark.parametrize(
    ("problem", "settings"),
    [
        ("FrozenLake-v1", {"backend": "sim"}),
        ("FrozenLake-v1", {"backend": "golden", "rule": "sarsa", "walkers": 5}),
        (TREADMILL, {"backend": "golden", "gamma": 1}),
    ],
)
def test_saving_loading_and_going_on_equals_an_unbroken_run(tmp_path, problem, settings):
    unbroken = QLearning(problem, updates=30_000, **settings).learn()
    QLearning(problem, updates=30_000, **settings).learn(7_001).save(tmp_path)
    assert_same(qfpga.load(tmp_path, backend=settings["backend"]).learn(9).learn(), unbroken)


def test_a_table_that_outgrows_its_format_is_rescaled_and_never_saturates():
    fixed = golden(TREADMILL, gamma=1, alpha=1, updates=30_000).learn()
    floats = QLearning(TREADMILL, gamma=1, alpha=1, updates=30_000, backend="float").learn()
    assert fixed.state.rescales >= 2
    assert fixed.counters["saturations"] == 0
    assert np.array_equal(fixed.q_table, floats.q_table)


def test_saturation_that_cannot_be_avoided_is_reported_with_a_remedy():
    report = golden(TREADMILL, gamma=1, bits=12, updates=30_000).learn().report()
    assert report["saturations"] > 0
    assert "saturated" in report["notes"][0]
    assert "lower --gamma" in report["notes"][0]
    assert not golden(TREADMILL, gamma=0.9, bits=12, updates=30_000).learn().counters["saturations"]


def test_floats_show_what_narrow_words_cost():
    settings = {"alpha": 0.05, "updates": 20_000}
    exact = QLearning("FrozenLake-v1", backend="float", **settings).learn().q_table
    coarse, fine = (
        golden("FrozenLake-v1", bits=bits, **settings).learn().q_table for bits in (9, 32)
    )
    assert abs(fine - exact).max() < 1e-6
    assert abs(coarse - exact).max() > 0.01


def test_a_rate_that_is_given_stays_constant_unless_it_has_a_floor():
    agent = golden("FrozenLake-v1", alpha=0.25, epsilon=0.5, epsilon_floor=0.125, updates=5_000)
    agent.learn()
    assert (agent.state.rate("alpha"), agent.state.rate("epsilon")) == (
        0.25,
        pytest.approx(0.125, rel=0.01),
    )


def test_a_problem_with_no_reward_says_so_once(caplog):
    agent = golden("grid3x3", env_args={"goal_reward": 0, "step_reward": 0}).learn()
    assert "no reward was ever seen" in agent.learn().report()["notes"][0]
    assert caplog.text.count("no reward was ever seen") == 1


@pytest.mark.parametrize(
    ("problem", "settings", "cause"),
    [
        ("FrozenLake-v1", {"write_filter": "increase"}, "stochastic"),
        ("Blackjack-v1", {"write_filter": "increase"}, "stochastic"),
        ("grid4x4", {"write_filter": "increase", "rule": "sarsa"}, "SARSA"),
        ("grid4x4", {"bits": 33}, "bits must be"),
        ("grid4x4", {"gamma": 1.5}, "gamma must be between 0 and 1"),
        ("grid4x4", {"alpha": float("nan")}, "alpha must be between"),
        ("grid4x4", {"alpha": 0.1, "alpha_floor": 0.2}, "above alpha"),
        ("grid4x4", {"alpha": 1e-7}, "would round to 0"),
        ("grid4x4", {"seed": -1}, "seed must be"),
        ("grid4x4", {"learning_rate": 0.1}, "no setting learning_rate"),
        ("grid4x4", {"passes": 2}, "applies to a log"),
        ("CartPole-v1", {}, "--agent qhd"),
        ("Pendulum-v1", {}, "continuous actions"),
    ],
)
def test_what_cannot_work_is_refused_before_learning(problem, settings, cause):
    with pytest.raises(QfpgaError, match=cause):
        golden(problem, **settings)


def test_ctrl_c_keeps_what_was_learned():
    unbroken, agent = (golden("FrozenLake-v1", updates=5_000) for _ in range(2))
    with pytest.raises(KeyboardInterrupt):
        agent.learn(callback=lambda _: signal.raise_signal(signal.SIGINT))
    assert 0 < agent.updates < 5_000
    assert_same(agent.learn(), unbroken.learn())


def test_predict_takes_one_observation_or_a_batch():
    agent = golden("grid2x3").learn()
    assert agent.predict(2) == (1, None)
    assert agent.predict(np.array([2, 4]), None, np.ones(2), True)[0].tolist() == [1, 3]
    assert agent.predict(4, action_masks=[1, 0, 1, 0])[0] in (0, 2)
    assert len(set(agent.predict([4] * 200, deterministic=False)[0])) == 4
    with pytest.raises(QfpgaError, match="from 0 to 5"):
        agent.predict(6)

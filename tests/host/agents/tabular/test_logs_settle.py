"""By default a log gives the best policy that it supports."""

import csv

import gymnasium
import numpy as np
import pandas as pd
import pytest

import qfpga
from qfpga import QfpgaError, QLearning
from tests.plants import log_of, random_log


def learned(log, **settings):
    return QLearning(log, backend="golden", **settings).learn()


LATE_PRIZE = log_of(
    ("home", "stay", 2, "", True),
    ("home", "leave", 0, "road", False),
    ("road", "leave", 0, "town", False),
    ("town", "leave", 50, "", True),
)
TRAP = log_of(
    ("hall", "door", -4, "", True),
    ("hall", "stairs", -1, "cellar", False),
    ("cellar", "door", -60, "", True),
)


def test_a_prize_at_the_end_of_the_file_travels_back_on_the_core():
    agent = learned(LATE_PRIZE)
    assert agent.predict("home")[0] == "leave"
    assert agent.q_values("home").max() == pytest.approx(50 * 0.99**2, rel=1e-4)
    assert (agent.report()["settled_on_host"], agent.report()["notes"]) == (None, [])


def test_one_pass_is_plain_and_says_what_it_misses():
    agent = learned(LATE_PRIZE, passes=1)
    assert (agent.updates, agent.predict("home")[0]) == (4, "stay")
    assert agent.report()["notes"][0].endswith("drop --passes")


@pytest.mark.parametrize("settings", [{}, {"passes": 50}, {"alpha": 0.5}, {"action_mask": True}])
def test_an_action_that_the_log_lacks_has_no_value(settings):
    agent = learned(TRAP, **settings)
    assert agent.predict(["hall", "cellar"])[0].tolist() == ["door", "door"]
    assert agent.q_values("hall") == pytest.approx([-4, -60.4], rel=1e-3)
    assert np.array_equal(agent.q_table.argmax(axis=1), agent.policy)
    assert np.array_equal(agent.deployment()[1]["q"].argmax(axis=1), agent.policy)


def test_a_state_that_the_log_never_leaves_is_no_way_out():
    agent = learned(log_of((0, 0, -1, 1, False), (0, 1, -7, 2, True)))
    assert agent.predict(0)[0] == 1
    assert "never leaves" in agent.report()["notes"][0]


def test_numbers_from_one_never_give_action_zero():
    agent = learned(log_of((1, 1, -3, 2, False), (1, 2, -1, 2, False), (2, 2, -1, 4, True)))
    states = agent.observations.labels(np.arange(agent.observations.count))
    assert set(agent.predict(states)[0]) | set(agent.predict([1] * 99, deterministic=False)[0]) == {
        1,
        2,
    }
    _, image, _ = agent.deployment()
    assert set(
        agent.state.actions.labels(np.append(image["q"].argmax(axis=1), image["safe_action"]))
    ) == {1, 2}


def test_chance_settles_on_the_averages_and_not_on_the_last_rows():
    rows = [(0, 0, 1, 0, True)] + [(0, 1, 3, 0, True)] * 700 + [(0, 1, -3, 0, True)] * 300
    assert learned(log_of(*rows)).q_table[0] == pytest.approx([1, 1.2], rel=1e-6)


def test_a_task_that_never_ends():
    agent = learned(
        log_of((0, 0, 1, 1, False), (1, 0, 3, 0, False), (0, 1, 1.5, 0, False)), gamma=0.9
    )
    assert agent.q_table[0] == pytest.approx([3.7 / 0.19, 1.5 + 0.9 * 3.7 / 0.19], rel=1e-3)


@pytest.mark.parametrize(
    ("name", "steps", "best"), [("Taxi-v4", 30_000, 7.5), ("CliffWalking-v1", 40_000, -13)]
)
def test_random_steps_give_a_policy_that_plays_well(tmp_path, name, steps, best):
    log = random_log(gymnasium.make(name), steps)
    assert learned(log, eval_env=name).report()["mean_return"] >= best
    learned(pd.DataFrame(log)).save(tmp_path)
    assert qfpga.load(tmp_path, name).evaluate().mean_return >= best


@pytest.mark.parametrize("later", [4e4, -3e7, 1e-5])
def test_a_later_log_may_have_any_scale_and_some_of_the_names(tmp_path, later):
    first = log_of(("x", "p", 0, "y", False), ("y", "p", 2, "", True), ("x", "q", 1, "", True))
    learned(first).save(tmp_path)
    agent = qfpga.load(tmp_path, log_of(("y", "p", later, "", True)), backend="golden").learn()
    assert agent.q_values("x") == pytest.approx([0.99 * later, 1], rel=0.02)
    assert agent.counters["saturations"] == 0


def test_a_later_log_with_its_state_columns_swapped_is_refused(tmp_path):
    x, y = {"state_x": [0, 1], "next_state_x": [1, 1]}, {"state_y": [1, 0], "next_state_y": [0, 0]}
    rest = {"action": [0, 1], "reward": [1, 2], "terminated": [0, 1]}
    learned(x | y | rest).save(tmp_path)
    with pytest.raises(QfpgaError, match="order: statex, statey"):
        qfpga.load(tmp_path, y | x | rest)


def test_sarsa_may_follow_a_log_into_a_pair_that_it_lacks():
    log = log_of((0, 0, 1, 1, False), (1, 0, 1, 0, True)) | {"next_action": [1, 0]}
    assert learned(log, rule="sarsa").q_table[0, 0] == pytest.approx(1, abs=0.01)


def test_a_logs_agent_drives_a_plant_with_no_random_action():
    agent = learned(log_of((0, 1, 1, 0, True), (0, 1, 2, 0, True), (0, 2, 0, 0, True)))
    assert {agent.start(0) for _ in range(50)} == {1}
    assert agent.learn().policy[0] == 1


def test_a_loop_that_pays_for_ever_is_named():
    notes = learned(log_of((0, 0, 1, 0, False), (0, 1, 5, 0, True)), gamma=1).report()["notes"]
    assert notes[-1].endswith("lower --gamma")


def test_rewards_too_far_apart_are_refused_and_near_ones_kept():
    def rows(large):
        return log_of((0, 0, large, 0, True), (1, 0, 0.003, 0, True), (1, 1, 0.006, 0, True))

    assert learned(rows(1e5)).q_table[1] == pytest.approx([0.003, 0.006], rel=0.02)
    with pytest.raises(QfpgaError, match=r"0\.003 and values up to 1e\+09.*--action-mask"):
        learned(rows(1e9))


def test_names_stay_text_in_the_policy_file(tmp_path):
    learned(log_of(("=A1", "@go", 1, "-3", False), ("-3", "+x", 1, "", True))).save(tmp_path)
    rows = list(csv.reader((tmp_path / "policy.csv").read_text().splitlines()))
    assert {tuple(row[:2]) for row in rows[1:]} == {("'=A1", "'@go"), ("-3", "'+x")}

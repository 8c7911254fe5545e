"""A failed run says so, and its advice works when it is followed."""

import json
import re

import numpy as np
import pytest

import qfpga
from qfpga import QHD, Problem, QfpgaError, QLearning
from qfpga.cli import main
from qfpga.host.reports.plots import learning_curve
from tests.plants import Corridor


def train(capsys, words):
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["train", *words, "--json"])
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("problem", "flags"),
    [
        ("FrozenLake-v1", "--epsilon 0 --own-starts --updates 2e4"),
        ("FrozenLake-v1", "--alpha 1 --updates 3000"),
        ("grid9x9 --backend golden", "--updates 100"),
        ("grid9x9 --backend golden", "--alpha 0.0001 --bits 12 --updates 1e4"),
    ],
)
def test_dropping_the_flags_that_a_note_names_mends_the_run(capsys, problem, flags):
    (note,) = train(capsys, f"{problem} {flags}".split())["notes"]
    assert set(re.findall(r"--[\w-]+", note.partition("drop")[2])) == set(
        re.findall(r"--[\w-]+", flags)
    )
    report = train(capsys, problem.split())
    assert (report["notes"], report["solved"]) == ([], True)


def test_an_unfinished_plan_is_mended_by_finishing_it(caplog):
    agent = QLearning("grid9x9", backend="golden").learn(100)
    assert "call learn() with no count" in caplog.text
    assert agent.learn().report()["notes"] == []


def test_qhd_on_a_grid_is_sent_to_the_table(caplog):
    QHD("grid9x9", dim=64, backend="golden", updates=400).learn()
    assert "--agent tabular" in caplog.text
    assert QLearning("grid9x9", backend="golden").learn().report()["solved"]


def test_a_discount_too_low_to_arrive_is_named():
    def notes(gamma):
        return QLearning("grid2x40", gamma=gamma, backend="golden").learn().report()["notes"]

    assert "raise --gamma" in notes(0.3)[0]
    assert notes(0.9) == []


def test_a_policy_no_better_than_random_is_logged_by_either_agent(caplog):
    for agent in (
        QHD("MountainCar-v0", dim=64, backend="golden"),
        QLearning("MountainCar-v0", bins=4, backend="golden"),
    ):
        caplog.clear()
        report = agent.learn(400).report()
        assert "no better than a random one's -200" in caplog.text
        assert (report["threshold"], report["solved"]) == (-110, False)


def test_inputs_that_saturate_are_mended_by_a_larger_scale():
    def notes(scale):
        agent = QHD("MountainCar-v0", scale=scale, dim=64, backend="golden", updates=800)
        return " ".join(agent.learn().report(evaluate=False)["notes"])

    assert "raise it with --scale" in notes(0.001)
    assert "--scale" not in notes(1)


def test_a_sweep_gives_the_same_notes(caplog):
    result = qfpga.sweep("grid9x9", {"updates": [100, 50_000]}, seeds=2, backend="golden")
    assert [note.partition(":")[0] for note in result.notes()] == [
        "updates=100, 2 of 2 seeds; seed 0"
    ]
    assert result.runs[0].report["notes"][0] in caplog.text


def test_a_chance_too_small_for_the_chip_still_counts():
    gamble = Problem.from_outcomes([[[1, 0], [1 - 2e-6, 2e-6]]], 0, [[[3, 3], [4, -2e6]]], True)
    report = (agent := QLearning(gamble).learn()).report()
    assert (agent.policy[0], report["settled_on_host"]["core_policy_value"]) == (
        0,
        pytest.approx(0, abs=1e-4),
    )
    assert QLearning(gamble, updates=5_000).learn().report()["notes"][0].endswith("drop --updates")


def test_a_huge_fine_does_not_blur_the_values():
    agent = QLearning(Corridor(fine=3e5), backend="golden", updates=20_000, settle=True).learn()
    assert agent.q_table[0].max() == pytest.approx(0.99**4, rel=1e-3)


@pytest.mark.parametrize("settle", [True, False])
def test_a_fine_that_no_word_can_hold_is_refused_and_masks_mend_it(settle):
    class Masked(Corridor):
        def reset(self, **options):
            return super().reset(**options)[0], {"action_mask": [1, 1, 0]}

        def step(self, action):
            return *super().step(action)[:4], {"action_mask": [1, 1, 0]}

    def learn(**settings):
        return QLearning(
            Masked(fine=1e11), backend="golden", updates=20_000, settle=settle, **settings
        ).learn()

    with pytest.raises(QfpgaError, match=r"rewards of 1 and values up to .*e\+1.*--action-mask"):
        learn()
    assert learn(action_mask=True).q_table[0].max() == pytest.approx(0.99**4, rel=1e-2)


def test_circles_at_gamma_1_are_refused_and_a_lower_gamma_mends_it():
    rewards = {"step_reward": 0}
    with pytest.raises(QfpgaError, match=r"--gamma below 1, such as 0\.999"):
        QLearning("grid3x3", env_args=rewards, gamma=1, backend="golden")
    assert (
        QLearning("grid3x3", env_args=rewards, gamma=0.999, backend="golden")
        .learn()
        .evaluate()
        .mean_return
        == 1
    )


def test_one_cut_episode_does_not_flatten_a_curve():
    returns = [-1e6, -90, -40, -20, -13, -13]
    curve = [{"updates": n, "mean_return": total} for n, total in enumerate(returns, 1)]
    figure = learning_curve(curve, [], "", None, None)
    plot = figure.axes[0]
    figure.draw_without_rendering()
    heights = plot.transData.transform([(1, total) for total in returns])[:, 1]
    assert heights[-1] - heights[1] > np.ptp(heights) / 6

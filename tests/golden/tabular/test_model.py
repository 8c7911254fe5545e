from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qfpga.golden.grid import grid
from qfpga.golden.tabular.environment import alias_table, environment_image
from qfpga.golden.tabular.model import TabularModel, new_value
from qfpga.spec.beats import AnswerFlag, BeatFlag
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_word
from qfpga.spec.regmap import Source
from qfpga.spec.schedule import schedule_image
from qfpga.spec.tabular.config import BEAT, TabularConfig, guard_bits
from qfpga.spec.tabular.registers import Rule, WriteFilter

SCALE = 2**20
widths = st.integers(8, 32)
words, rates = st.integers(-(2**31), 2**31 - 1), st.integers(0, 2**16)


@given(words, words, words, rates, rates, widths)
def test_an_update_is_the_textbook_one_rounded_without_bias(
    old, reward, future, alpha, gamma, bits
):
    exact = old + Fraction(alpha, 2**16) * (reward + Fraction(gamma, 2**16) * future - old)
    new = new_value(old, reward, future, alpha, gamma, bits)
    assert abs(new - exact) <= Fraction(1, 2) + Fraction(alpha, 2 ** (17 + guard_bits(bits)))
    assert new_value(-old, -reward, -future, alpha, gamma, bits) == -new


@given(
    st.integers(-99, 99), st.integers(-99, 99), st.sampled_from([2**15, 3 << 14, 64_881]), widths
)
def test_at_an_alpha_of_one_a_second_visit_changes_nothing(old, future, gamma, bits):
    new = new_value(old, 1, future, 2**16, gamma, bits)
    assert new_value(new, 1, future, 2**16, gamma, bits) == new


@pytest.mark.parametrize("rule", Rule)
def test_a_log_gives_the_float_table(rule):
    rng, beats = np.random.default_rng(0), np.zeros(3_000, BEAT)
    for name in "state", "observation", "action", "next_action":
        beats[name] = rng.integers(3, size=len(beats))
    beats["reward"] = rng.integers(-SCALE, SCALE, len(beats))
    ends = [0, 0, BeatFlag.TRUNCATED, BeatFlag.TERMINATED]
    beats["flags"] = rng.choice(ends, len(beats)) | BeatFlag.NEXT_ACTION
    settings = {"source": Source.RECORDED, "alpha": rate_word(0.25), "gamma": rate_word(0.875)}
    model = TabularModel(TabularConfig(states=3, actions=3, bits=28), settings | {"rule": rule})
    model.feed(beats.tobytes())

    q = np.zeros((3, 3))
    for beat in beats:
        row = q[beat["observation"]]
        future = row[beat["next_action"]] if rule == Rule.SARSA else row.max()
        target = beat["reward"] + (0 if beat["flags"] & BeatFlag.TERMINATED else 0.875 * future)
        q[beat["state"], beat["action"]] += 0.25 * (target - q[beat["state"], beat["action"]])
    np.testing.assert_allclose(model.tables["q"], q, atol=4)


def on_chip(problem, **settings):
    config = TabularConfig(states=problem.states, bits=24, outcomes=problem.outcomes, walkers=4)
    image = environment_image(config, problem, scale=SCALE, seed=0, start=problem.live * 1.0)
    return TabularModel(
        config, image | {"gamma": rate_word(0.875), "epsilon": rate_word(1)} | settings
    )


def error(model, problem):
    return abs(model.tables["q"] / SCALE - problem.optimal_q(0.875))[problem.live].max()


@pytest.mark.parametrize("mode", WriteFilter)
def test_a_grid_reaches_value_iteration(mode):
    problem = grid(3, 3)
    model = on_chip(problem, alpha=rate_word(0.875), write_filter=mode, q=-SCALE, time_limit=3)
    model.run(5_000)
    assert error(model, problem) < 1e-5
    before = model.counters()["writes"]
    model.run(500)
    assert model.counters()["writes"] - before == (500 if mode == WriteFilter.OFF else 0)


def test_a_slippery_grid_reaches_value_iteration_unless_only_increases_are_written():
    problem = grid(2, 3, slip=0.4)
    decay = schedule_image("alpha", 0.5, 0.002, 40_000)
    changed = on_chip(problem, **decay)
    increase = on_chip(problem, **decay, write_filter=WriteFilter.INCREASE)
    for model in changed, increase:
        model.run(60_000)
    assert error(changed, problem) < 0.015
    assert error(increase, problem) > 0.1


def test_inferring_is_greedy_from_the_first_step_and_writes_nothing():
    problem = grid(3, 3)
    table = np.rint(problem.optimal_q(0.875) * SCALE).astype(int)
    model = on_chip(problem, learn=0, q=table)
    model.write(environment_image(model.config, problem, scale=SCALE, seed=1))
    model.run(4 * 5 * 10)  # walkers x (a look-up and four steps) x episodes
    counters = model.counters()
    assert (counters["episodes"], counters["updates"], counters["writes"]) == (40, 0, 0)
    assert counters["total_return"] / 40 / SCALE == pytest.approx(0.97, abs=1e-5)


def test_a_live_beat_learns_from_the_action_that_was_applied():
    settings = {"source": Source.LIVE, "alpha": rate_word(1), "gamma": rate_word(0.5)}
    model = TabularModel(TabularConfig(states=2, actions=2), settings | {"q": [[0, 0], [40, 8]]})
    beats = np.zeros(2, BEAT)
    beats[0]["flags"], beats[0]["reward"] = BeatFlag.FIRST, 999
    beats[1] = 1, 0, 5, BeatFlag.APPLIED | BeatFlag.TRUNCATED, 1, 0, 0, 0
    assert len(model.feed(beats.tobytes())) == 4
    assert model.tables["q"].tolist() == [[0, 25], [40, 8]]


@given(st.lists(st.sampled_from([0, 0, 1, 1, 3, 1000]), min_size=2, max_size=40).filter(any))
def test_the_alias_table_draws_the_start_distribution(weights):
    wanted = np.array(weights) / sum(weights)
    threshold, alias = alias_table(wanted)
    kept = threshold / 2**16
    drawn = (kept + np.bincount(alias, 1 - kept, len(wanted))) / len(wanted)
    np.testing.assert_allclose(drawn, wanted, atol=2**-16)
    assert not drawn[wanted == 0].any()


def test_a_palette_changes_nothing_that_is_learned_and_one_too_small_is_refused():
    problem, tables = grid(3, 3, slip=0.2), []
    config = TabularConfig(states=9, bits=24, outcomes=problem.outcomes, walkers=4)
    for each in config, replace(config, palette=3):
        model = TabularModel(each, environment_image(each, problem, scale=SCALE, seed=0))
        model.run(500)
        tables.append(model.tables["q"])
    assert tables[0].any() and (tables[0] == tables[1]).all()
    with pytest.raises(
        QfpgaError, match="needs 3 distinct rewards, and the core's palette holds 2"
    ):
        environment_image(replace(config, palette=2), problem, scale=SCALE, seed=0)


def test_without_random_first_actions_a_run_is_greedy_and_still_makes_its_updates():
    problem = grid(3, 3)
    table = np.rint(problem.optimal_q(0.875) * SCALE).astype(int)
    model = on_chip(problem, q=table, epsilon=0, alpha=0, random_first=0)
    model.write(environment_image(model.config, problem, scale=SCALE, seed=1))
    model.run(4 * 4 * 10)  # walkers x steps x episodes
    assert (model.counters()["episodes"], model.counters()["updates"]) == (40, 160)


def test_a_late_reward_is_learned_among_queries_which_get_the_best_value():
    config = TabularConfig(states=2, actions=2, mixed=True, best_value=True)
    settings = {"source": Source.LIVE, "alpha": rate_word(1), "epsilon": 0, "safe_action": 0}
    model = TabularModel(config, settings | {"gamma": rate_word(0.5), "q": [[0, -1], [40, 8]]})
    beats = np.zeros(4, BEAT)
    beats["flags"] = BeatFlag.FIRST, BeatFlag.RECORDED, BeatFlag.FIRST, BeatFlag.FIRST
    beats["observation"], beats["action"], beats["reward"] = [0, 1, 0, 2], 1, 5
    assert np.frombuffer(model.feed(beats.tobytes()), config.answer).tolist() == [
        (0, 0, 0),
        (0, AnswerFlag.RECORDED, 0),
        (1, 0, 25),
        (0, AnswerFlag.BAD, 0),
    ]

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qfpga import Problem, QfpgaError, QLearning
from qfpga.host.agents.tabular.number_format import NumberFormat


@settings(derandomize=True)
@given(st.integers(8, 32), st.floats(1e-30, 1e30))
def test_a_format_holds_its_reach_and_wastes_no_whole_bit(bits, reach):
    assert reach < NumberFormat.reaching(bits, reach).limit < 2.02 * reach


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from(["q-learning", "sarsa"]), st.integers(-9, 9))
def test_no_luck_outgrows_the_fitted_format(seed, rule, exponent):
    rng, shape = np.random.default_rng(seed), (4, 2, 2)
    rewards = rng.choice([-3, -1, 0, 2], shape) * 10.0**exponent
    problem = Problem.from_outcomes(
        0.5, rng.integers(0, 4, shape), rewards, rng.random(shape) < 0.2
    )
    agent = QLearning(
        problem, backend="golden", alpha=1, gamma=0.9, rule=rule, updates=1500
    ).learn()
    assert (agent.counters["saturations"], agent.state.rescales) == (0, 0)


def test_a_refusal_names_the_least_width_that_is_accepted():
    def make(bits):
        return QLearning("grid4x4", env_args={"step_reward": -1e-4}, bits=bits, backend="golden")

    with pytest.raises(QfpgaError, match=r"8 bits .* both rewards of 0\.0001") as refusal:
        make(8)
    needed = int(re.search(r"--bits (\d+)", str(refusal.value))[1])
    assert make(needed).config.bits == needed
    with pytest.raises(QfpgaError):
        make(needed - 1)


def test_rewards_too_far_apart_for_any_word_are_refused():
    with pytest.raises(QfpgaError, match="bring the rewards closer"):
        QLearning(
            "grid4x4", env_args={"goal_reward": 1e12, "step_reward": -1}, gamma=1, backend="golden"
        )


def test_the_word_widens_when_the_usual_one_cannot_order_the_actions():
    assert QLearning("grid2x60", backend="golden").config.bits == 24
    agent = QLearning("grid2x60", gamma=0.75, backend="golden").learn()
    assert agent.config.bits == 32
    assert agent.evaluate().mean_return == pytest.approx(1 - 0.01 * 59)

"""What the host does to a whole table: a user's values, a log's gaps, and settling it."""

import dataclasses
from typing import Any

import numpy as np

from qfpga.golden.problem import Floats
from qfpga.host.agents.tabular.averages import Solution
from qfpga.host.agents.tabular.number_format import (
    NumberFormat,
    fit_format,
    guessed_reach,
    tells_apart,
)
from qfpga.host.agents.tabular.state import TabularState
from qfpga.host.agents.tabular.surveys import Survey
from qfpga.host.reports.notes import falls_short
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Source


def check_table(values: Any, shape: tuple[int, ...]) -> None:
    if np.shape(values) not in ((), shape):
        raise QfpgaError(f"a table of values must have the shape {shape}, not {np.shape(values)}")


def refit(state: TabularState, found: Survey, reach: float = 0.0) -> None:
    """Make the format hold a problem's values, the table's own, and others up to `reach`."""
    state.largest_reward, state.small_reward = found.largest_reward, found.small_reward
    number, solution = state.format, found.solution
    coarse = 0 < found.small_reward < number.resolution
    serves = not coarse and (solution is None or tells_apart(number, solution))
    if serves and found.reach <= number.limit and not reach:
        return
    reach = max(reach, found.reach, state.peak(state.words) / state.scale)
    bits = state.config.bits if "bits" in state.given else None
    number = fit_format(bits, reach, found.small_reward, found.detail, solution)
    number = NumberFormat.reaching(max(number.bits, state.config.bits), reach)
    state.config = dataclasses.replace(state.config, bits=number.bits)
    state.settings = dataclasses.replace(state.settings, bits=number.bits)
    state.rescale(number.fraction_bits)


def assign(state: TabularState, values: Any, found: Survey | None) -> None:
    """Put a user's values in the table. What a log does not show still has none."""
    check_table(values, state.known.shape)
    unseen = state.words == state.least
    values = np.where(unseen, 0, values)
    reach, before = float(abs(values).max()) + state.largest_reward, state.image
    state.set_words(np.zeros_like(state.words))
    try:
        if found is not None and found.solution is not None:
            refit(state, found, reach or 1.0)
        else:
            reach = max(
                reach, guessed_reach(state.largest_reward, state.settings.gamma, state.config.bits)
            )
            state.rescale(
                fit_format(state.config.bits, reach, state.small_reward, 0, None).fraction_bits
            )
    except QfpgaError:
        state.image = before
        raise
    state.set_words(np.where(unseen, state.least, state.format.words(values)))


def bar_unseen(state: TabularState, solution: Solution) -> None:
    """Keep what the logs do not show out of every maximum, but for one plain pass."""
    state.known = solution.known
    settings = state.settings
    # SARSA takes no maximum, and follows the log wherever it goes.
    if (settings.passes != 1 or settings.action_mask) and not settings.sarsa:
        dead_end = state.format.words(solution.dead_end_value)
        state.set_words(np.where(solution.dead_ends[:, None], dead_end, state.words))
        state.set_words(state.policy_words)


def judge(state: TabularState, solution: Solution) -> tuple[float, float]:
    return solution.judge(state.policy_words.argmax(axis=1))


def is_short(state: TabularState, solution: Solution) -> bool:
    """Whether the policy, or the values that a user would read, are off what the solution has."""
    if falls_short(*judge(state, solution), share=0.01):
        return True
    source, number = state.image["source"], state.format
    if source == Source.RECORDED:
        # Each update rounds, and the core's gamma has 16 bits.
        slack = (number.resolution + 2**-16 * abs(solution.q)) / max(1 - solution.gamma, 1e-3)
        return bool((abs(state.q - solution.q) > slack)[solution.known].any())
    if source == Source.LIVE and solution.starts.any():
        error = solution.starts @ (state.policy_words.max(axis=1) / state.scale - solution.values)
        return bool(abs(error) > 0.02 * solution.starts @ abs(solution.values))
    return False


def settle(state: TabularState, solution: Solution) -> None:
    """Put the solution in the table, or refuse if no word can hold it."""
    value, best = judge(state, solution)
    recorded = state.image["source"] == Source.RECORDED
    others = np.where(solution.dead_ends[:, None], solution.dead_end_value, state.q)
    # An untried action is worth less than any tried one, and an unvisited state stays as it is.
    others[solution.known.any(axis=1)] = solution.q[solution.known].min()
    q: Floats = np.where(
        solution.known, solution.q, np.where(state.words == state.least, 0, others)
    )
    if state.image["source"] != Source.CHIP:
        reach = max(float(abs(q).max()), state.largest_reward)
        state.fraction_bits = fit_format(
            state.config.bits, reach, state.small_reward, 0, solution
        ).fraction_bits
    untried = ~solution.known & solution.known.any(axis=1, keepdims=True)
    state.set_words(state.format.words(q).clip(state.least + 2, -state.least - 1) - untried)
    if recorded:
        state.set_words(state.policy_words)
    counts = {name: state.counters[name] for name in ("updates", "saturations")}
    state.settled_on_host = {"core_policy_value": value, "best_value": best, **counts}

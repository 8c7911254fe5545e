"""Where the binary point goes: as far left as the problem's values allow."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from qfpga.golden.problem import Flags, Floats, Problem, iterate
from qfpga.host.agents.tabular.averages import Solution
from qfpga.host.reports.notes import falls_short
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import word_range

WIDEST = 32
USUAL = 24
"""The default width on chip. With fewer bits a small learning rate rounds updates away."""

_MARGIN = 1 + 2**-7  # rounded rewards and updates can carry a value a little past its bound
_BOUNDED_GAMMA = 0.998  # above this, bounds are too slow to find and too loose to use
_PROBE_HORIZON = 1_000
_NEAR_SCALES = 1e5


@dataclass(frozen=True)
class NumberFormat:
    """Two's complement words of `bits` bits, each worth `word / 2**fraction_bits`.

    `fraction_bits` may be negative, or more than `bits`.
    """

    bits: int
    fraction_bits: int

    @classmethod
    def reaching(cls, bits: int, reach: float) -> "NumberFormat":
        """The finest format that holds every value up to `reach` in size."""
        if not 1e-100 < (reach or 1) < 1e100:
            raise QfpgaError(f"values of {reach:.3g} fit no number format; scale the rewards")
        _, most = word_range(bits)
        return cls(bits, math.floor(math.log2(most / ((reach or 1) * _MARGIN))))

    @property
    def scale(self) -> float:
        return 2.0**self.fraction_bits

    @property
    def resolution(self) -> float:
        return 1 / self.scale

    @property
    def limit(self) -> float:
        return word_range(self.bits)[1] / self.scale

    def words(self, values: Any) -> Any:
        return np.rint(np.multiply(values, self.scale)).astype(np.int64)


def fit_format(
    bits: int | None, reach: float, small: float, detail: float, solution: Solution | None
) -> NumberFormat:
    """The format for values up to `reach`, refusing a width that cannot tell the actions apart.

    With no width given, it is the usual one if that resolves `detail`, and else the widest.
    `small` is the size of a small reward, and `solution` the true values, if they are known.
    """

    def serves(width: int) -> bool:
        number = NumberFormat.reaching(width, reach)
        # A narrow word must hold the rewards too; the widest is judged by its policy alone.
        lost = 0 < small < number.resolution and (width < WIDEST or solution is None)
        return not lost and (solution is None or tells_apart(number, solution))

    if bits is None:
        bits = (
            USUAL
            if NumberFormat.reaching(USUAL, reach).resolution <= detail and serves(USUAL)
            else WIDEST
        )
    if serves(bits):
        return NumberFormat.reaching(bits, reach)
    if needed := next(filter(serves, range(bits + 1, WIDEST + 1)), None):
        remedy = f"that takes at least {needed} bits (--bits {needed}), and learns better with more"
    elif solution is not None and reach < _NEAR_SCALES * small:
        if solution.gamma == 1:
            raise QfpgaError(
                "at gamma 1, going round in circles is worth as much as getting on, so the greedy "
                "policy may never end an episode; use a --gamma below 1, such as 0.999"
            )
        remedy = "far rewards are discounted to nothing, so raise --gamma"
    else:
        remedy = (
            "if a huge fine only forbids an action, use --action-mask; or bring the rewards closer"
        )
    raise QfpgaError(
        f"{bits} bits cannot tell the actions apart, holding both rewards of {small:.3g} "
        f"and values up to {reach:.3g}: {remedy}"
    )


def tells_apart(number: NumberFormat, solution: Solution) -> bool:
    """Whether the true values, rounded to this format, still give a good policy."""
    policy = np.rint(solution.q * number.scale).argmax(axis=1)
    return not solution.converged or not falls_short(*solution.judge(policy))


def guessed_reach(largest_reward: float, gamma: float, bits: int) -> float:
    """How far values may go when only the rewards are known. The table is rescaled if it errs."""
    steps = 2 ** (bits / 2 - 2)
    return largest_reward * (min(1 / (1 - gamma), steps) if gamma < 1 else steps)


def value_reach(problem: Problem, gamma: float, *, sarsa: bool) -> float:
    """A size that no reward and no value of a table started at zero passes, whatever the luck.

    The upper bound assumes the best outcome of every step and the lower one the worst. Near
    gamma 1 this is only a probe over a limited horizon, and the table is rescaled if it errs.
    """
    live: Flags = problem.live
    reward = problem.reward.T.copy()
    weight, target = (gamma * ~problem.terminated).T.copy(), problem.next_state.T.copy()
    bounded = gamma <= _BOUNDED_GAMMA

    def bound(sign: int, chooses_best: bool) -> float:
        def backup(values: Floats) -> Floats:
            return (sign * reward + weight * values[target]).max(axis=0).clip(min=0)

        def sweep(values: Floats) -> Floats:
            sizes = backup(values)
            return sizes.min(axis=0) if sign < 0 and chooses_best else sizes.max(axis=0)

        values = iterate(sweep, problem.states, gamma, None if bounded else _PROBE_HORIZON)
        return float(backup(values)[:, live].max())

    return max(bound(1, True), bound(-1, not sarsa), float(abs(problem.reward[live]).max()))

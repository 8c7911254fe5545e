"""Where the binary point goes: as far left as the problem's values allow."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from qfpga.golden.problem import Flags, Floats, Problem, iterate
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import word_range

WIDEST = 32
USUAL = 24
"""The default width on chip. With fewer bits a small learning rate rounds updates away."""

_MARGIN = 1 + 2**-7  # rounded rewards and updates can carry a value a little past its bound
_BOUNDED_GAMMA = 0.998  # above this, bounds are too slow to find and too loose to use
_PROBE_HORIZON = 1_000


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


def fit_format(bits: int | None, reach: float, small_reward: float, detail: float) -> NumberFormat:
    """The format for values up to `reach`, refusing a width in which `small_reward` is lost.

    With no width given, it is the usual one if that resolves `detail`, and else the widest.
    """
    if bits is None:
        bits = USUAL if NumberFormat.reaching(USUAL, reach).resolution <= detail else WIDEST
    fitted = NumberFormat.reaching(bits, reach)
    if small_reward and small_reward < fitted.resolution:
        needed = bits + math.ceil(math.log2(fitted.resolution / small_reward))
        remedy = (
            f"that takes at least {needed} bits (--bits {needed}), and learns better with more"
            if needed <= WIDEST
            else f"that takes {needed} bits, past the limit of {WIDEST}; bring the rewards closer"
        )
        raise QfpgaError(
            f"{bits} bits cannot hold both rewards of {small_reward:.3g} "
            f"and values up to {reach:.3g}: {remedy}"
        )
    return fitted


def small_reward(rewards: Floats) -> float:
    """The size of reward that must not round to nothing, or 0 if there are no rewards.

    It is the lowest decile and not the least, since noisy rewards come arbitrarily near zero.
    """
    sizes = abs(rewards[rewards != 0])
    return float(np.quantile(sizes, 0.1, method="lower")) if sizes.size else 0.0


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
            return (sign * reward + weight * values.take(target)).max(axis=0).clip(min=0)

        def sweep(values: Floats) -> Floats:
            sizes = backup(values)
            return sizes.min(axis=0) if sign < 0 and chooses_best else sizes.max(axis=0)

        values = iterate(sweep, problem.states, gamma, None if bounded else _PROBE_HORIZON)
        return float(backup(values)[:, live].max())

    return max(bound(1, True), bound(-1, not sarsa), float(abs(problem.reward[live]).max()))

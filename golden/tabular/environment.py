"""A problem, as the tables of the on-chip environment."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.golden.problem import Problem
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Source
from qfpga.spec.rng import seed_word
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.tabular.registers import THRESHOLD_BITS


def environment_image(
    config: TabularConfig,
    problem: Problem,
    *,
    scale: float,
    seed: int,
    start: NDArray[np.float64] | None = None,
) -> dict[str, Any]:
    """The image that loads `problem`, seeds the core, and puts each walker on a start.

    A reward's word is `reward * scale`, rounded. `start` weighs the states that episodes start in,
    in place of the problem's own. The core may have more states or outcomes than the problem.
    """
    if problem.actions != config.actions or problem.states > config.states:
        raise QfpgaError(
            f"a problem of {problem.states} states x {problem.actions} actions does not fit "
            f"a core of {config.states} x {config.actions}"
        )
    if problem.outcomes > config.outcomes:
        raise QfpgaError(
            f"the problem has {problem.outcomes} outcomes a pair, and the core {config.outcomes}"
        )
    weights = np.zeros(1 << config.state_bits)
    weights[: problem.states] = problem.start if start is None else start
    weights /= weights.sum()
    generator = np.random.default_rng(seed)
    image: dict[str, Any] = {
        "source": Source.CHIP,
        "random": seed_word(seed),
        "time_limit": min(problem.time_limit or 0, (1 << config.age_bits) - 1),
        "walker": 0,
        "walker_state": generator.choice(len(weights), config.walkers, p=weights),
        "walker_action": generator.integers(config.actions, size=config.walkers),
        "walker_age": 0,
        "walker_fresh": 1,
    }
    if config.start_table:
        image["start_threshold"], image["start_alias"] = alias_table(weights)

    # Outcome k beats the earlier ones below its threshold, so that is the chance of k or later.
    tail = np.cumsum(problem.probability[..., ::-1], axis=-1)[..., ::-1]
    columns = {
        "outcome": 2 * problem.next_state + problem.terminated,
        "reward": np.rint(problem.reward * scale),
        "threshold": _threshold(tail),
    }
    for name, column in columns.items():
        padded = np.zeros((config.states, config.actions, config.outcomes), np.int64)
        padded[: problem.states, :, : problem.outcomes] = column
        image |= {f"{name}_{k}": padded[..., k] for k in range(config.outcomes)}
    del image["threshold_0"]
    if config.palette:
        rewards = [image.pop(f"reward_{k}") for k in range(config.outcomes)]
        palette = np.unique(rewards)
        if len(palette) > config.palette:
            raise QfpgaError(
                f"the problem needs {len(palette)} distinct rewards, and the core's palette holds "
                f"{config.palette}"
            )
        image["rewards"] = np.resize(palette, 1 << config.palette_bits)
        for k, reward in enumerate(rewards):
            outcome = image[f"outcome_{k}"] << config.palette_bits
            image[f"outcome_{k}"] = outcome + np.searchsorted(palette, reward)
    return image


def alias_table(weights: NDArray[np.float64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Thresholds and aliases (Walker's method) that draw index `i` with chance `weights[i]`."""
    share = (weights * len(weights)).tolist()
    # Rounding can leave a few slots unpaired; a slot's alias is then itself, if it has any weight.
    alias = np.where(weights > 0, np.arange(len(weights)), weights.argmax())
    short = [i for i, held in enumerate(share) if held < 1]
    spare = [i for i, held in enumerate(share) if held >= 1]
    while short and spare:
        taker, giver = short.pop(), spare[-1]
        alias[taker] = giver
        share[giver] -= 1 - share[taker]
        if share[giver] < 1:
            short.append(spare.pop())
    return _threshold(np.array(share)), alias


def _threshold(chance: NDArray[np.float64]) -> NDArray[np.int64]:
    certain = 1 << THRESHOLD_BITS
    return np.clip(np.rint(chance * certain), 0, certain - 1).astype(np.int64)

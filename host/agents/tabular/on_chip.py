"""A problem's tables on the chip: loading them, and telling when there is no more to learn."""

from dataclasses import replace
from typing import Any

import numpy as np

from qfpga.golden.problem import Problem
from qfpga.golden.tabular.environment import environment_image
from qfpga.golden.tabular.model import new_value
from qfpga.host.agents.tabular.state import TabularState
from qfpga.spec.numbers import RATE_SPARE_BITS

# Short episodes spread the updates over all states. That learns faster, and the circuit runs
# faster too, since walkers seldom meet.
_EXPLORING_EPISODE = 4


def chip_image(state: TabularState, problem: Problem, *, walkers: bool = False) -> dict[str, Any]:
    """The problem in the present number format, and if asked the walkers' first places."""
    settings, roams = state.settings, state.settings.exploring_starts
    # What no episode reaches need not fit the number format.
    reachable = replace(problem, reward=problem.reward * problem.live[:, None, None])
    start = problem.live.astype(float) if roams else None
    image = environment_image(
        state.config, reachable, scale=state.scale, seed=settings.seed, start=start
    )
    image["random_first"] = int(roams)
    if settings.episode_steps is not None or roams:
        image["time_limit"] = (
            _EXPLORING_EPISODE if settings.episode_steps is None else settings.episode_steps
        )
    if settings.walkers is not None:
        image["last_walker"] = settings.walkers - 1
    return {
        n: v
        for n, v in image.items()
        if walkers or not n.startswith(("random", "walker")) or n == "random_first"
    }


def settled(state: TabularState, problem: Problem) -> bool:
    """Whether no further update could change the table."""
    if not problem.deterministic or state.settings.sarsa:
        return False
    image, live = state.image, problem.live
    q: Any = state.words
    future = q.max(axis=1)[problem.next_state[live, :, 0]] * ~problem.terminated[live, :, 0]
    alpha = max(image["alpha"], image.get("alpha_floor", 0))
    rates = alpha >> RATE_SPARE_BITS, image["gamma"] >> RATE_SPARE_BITS
    change = (
        new_value(
            q[live],
            state.format.words(problem.reward[live, :, 0]),
            future,
            *rates,
            state.config.bits,
        )
        - q[live]
    )
    return not np.any(change > 0 if state.settings.increase_only else change)

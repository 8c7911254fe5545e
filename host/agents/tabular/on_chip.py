"""Experience from the on-chip environment."""

from dataclasses import replace
from typing import Any

import numpy as np

from qfpga.golden.device import Device
from qfpga.golden.problem import Problem
from qfpga.golden.tabular.environment import environment_image
from qfpga.golden.tabular.model import new_value
from qfpga.host.agents.tabular.experience import Repeatable, Survey
from qfpga.host.agents.tabular.number_format import small_reward, value_reach
from qfpga.host.problems.evaluation import STEP_LIMIT
from qfpga.spec.numbers import RATE_SPARE_BITS
from qfpga.spec.regmap import Source

# Short episodes spread the updates over all states. That learns faster, and the circuit runs
# faster too, since walkers seldom meet.
_EXPLORING_EPISODE = 4


class OnChip(Repeatable):
    source = Source.CHIP

    @property
    def problem(self) -> Problem:
        assert self.agent.task.problem is not None
        return self.agent.task.problem

    @property
    def pairs(self) -> int:
        return int(self.problem.live.sum()) * self.problem.actions

    def survey(self) -> Survey:
        problem, settings = self.problem, self.agent.settings
        best = self.agent.optimal_q[problem.live]
        small = small_reward(problem.reward[problem.live])
        reach = value_reach(problem, settings.gamma, sarsa=settings.sarsa)
        low_start = min(float(best.min()), 0.0)
        if settings.increase_only:
            reach = max(reach, -low_start - float(problem.reward[problem.live].min()))
        if problem.deterministic:
            # Enough to tell the best action from the others, wherever floats can.
            gaps = best.max(axis=1, keepdims=True) - best
            detail = min(small / 256, small_reward(gaps[gaps > 1e-12 * reach]) / 16 or np.inf)
        else:
            # The smallest learning rate loses errors of up to a thousand last places.
            start_value = abs(float(problem.start[problem.live] @ best.max(axis=1)))
            detail = min(small, start_value or np.inf) / 8192
        pairs = self.pairs
        return Survey(
            pairs=pairs,
            budget=max(min(max(25_000 * pairs, 4_000_000), 15_000_000), 2_500 * pairs),
            deterministic=problem.deterministic,
            reach=reach,
            small_reward=small,
            detail=detail if small else np.inf,
            low_start=low_start,
        )

    def first_image(self) -> dict[str, Any]:
        agent, problem = self.agent, self.problem
        settings, live = agent.settings, problem.live[:, None, None]
        # What no episode reaches need not fit the number format.
        reachable = replace(problem, reward=problem.reward * live)
        image = environment_image(
            agent.config,
            reachable,
            scale=agent.format.scale,
            seed=settings.seed,
            start=problem.live.astype(float) if settings.exploring_starts else None,
        )
        if settings.episode_steps is not None:
            image["time_limit"] = settings.episode_steps
        elif settings.exploring_starts:
            image["time_limit"] = _EXPLORING_EPISODE
        if settings.walkers is not None:
            image["last_walker"] = settings.walkers - 1
        return image

    def image(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in self.first_image().items()
            if name != "random" and not name.startswith("walker")
        }

    def make(self, device: Device, updates: int, ahead: int) -> None:
        device.run(updates)

    def next_mark(self, updates: int) -> int:
        # Most of the learning comes early, and how early is not known, so the points spread out.
        # Each reads the whole table, so a large one gets fewer.
        pairs = self.pairs
        mark = step = max(pairs * min(max(pairs // 1024, 2), 64), 256)
        while mark <= updates:
            mark += max(step, mark // 4)
        return mark

    def measure(self) -> dict[str, float]:
        problem = self.problem
        horizon = problem.time_limit or STEP_LIMIT
        return {"mean_return": problem.policy_value(self.agent.policy, 1.0, horizon)}

    def settled(self) -> bool:
        agent, problem = self.agent, self.problem
        if not problem.deterministic or agent.settings.sarsa:
            return False
        image, live = agent.image | self.image(), np.flatnonzero(problem.live)
        q = image["q"]
        reached, terminated = np.divmod(image["outcome_0"][live], 2)
        future = q.max(axis=1)[reached] * (1 - terminated)
        alpha, gamma = max(image["alpha"], image.get("alpha_floor", 0)), image["gamma"]
        rates = alpha >> RATE_SPARE_BITS, gamma >> RATE_SPARE_BITS
        change = new_value(q[live], image["reward_0"][live], future, *rates) - q[live]
        return not np.any(change > 0 if agent.settings.increase_only else change)

"""Experience from environments that the host steps, through the live stream."""

import math
import struct
import time
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from qfpga.golden.device import Device
from qfpga.host.agents.checks import action_mask, finite_reward
from qfpga.host.agents.tabular.experience import Experience, Survey
from qfpga.host.agents.tabular.number_format import (
    WIDEST,
    NumberFormat,
    guessed_reach,
    small_reward,
)
from qfpga.host.problems.evaluation import play, private_seed
from qfpga.host.problems.walkers import Walkers
from qfpga.spec.beats import BeatFlag
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_value
from qfpga.spec.regmap import Source

COPIES = 16
"""Of an environment that can be copied. Stepped together, they share each trip to the core."""

_PROBE_STEPS = 1_000
_PATIENCE_SECONDS = 600
_YIELD_SECONDS = 0.1
# A live beat's fields of `TabularConfig.beat`. NumPy takes ten times as long to fill one record.
_PACK = struct.Struct("<HHiB7x").pack
_FIRST, _TERMINATED, _TRUNCATED = (
    int(flag) for flag in (BeatFlag.FIRST, BeatFlag.TERMINATED, BeatFlag.TRUNCATED)
)


class Stepped(Experience):
    source = Source.LIVE

    def walkers(self) -> Walkers:
        agent = self.agent
        return agent.task.walkers(agent.settings.envs or min(COPIES, agent.config.walkers))

    def survey(self) -> Survey:
        """Probe with random actions, for the size of the rewards and any sign of chance."""
        agent = self.agent
        settings, index = agent.settings, agent.observations.index
        walkers, rng = agent.task.walkers(), np.random.default_rng(settings.seed)
        actions = agent.actions.labels(np.arange(agent.actions.count))
        outcomes: dict[tuple[int, int], set[tuple[int, float, bool]]] = {}
        rewards, episodes, rounds = [0.0], 1, -(-_PROBE_STEPS // walkers.count)
        steps, seconds = walkers.reset(self._seed()), []
        for _ in range(rounds):
            masks = [self._mask(step[5]) if settings.action_mask else -1 for step in steps]
            allowed = [np.flatnonzero(m >> np.arange(len(actions)) & 1) for m in masks]
            chosen = [int(rng.choice(actions[a] if a.size else actions)) for a in allowed]
            started = time.perf_counter()
            before, steps = steps, walkers.step(chosen)
            seconds.append(time.perf_counter() - started)
            for was, action, (seen, reward, first, ended, _, _) in zip(
                before, chosen, steps, strict=True
            ):
                episodes += first
                if not first:
                    rewards.append(finite_reward(reward, self.agent.problem_name))
                    outcome = -1 if ended else index(seen), rewards[-1], bool(ended)
                    outcomes.setdefault((index(was[0]), action), set()).add(outcome)
        # The median, so that a busy machine does not pass for a slow environment.
        step_seconds = float(np.median(seconds)) / walkers.count

        pairs = agent.observations.count * agent.actions.count
        budget = min(max(200 * pairs, 400_000), 1_000_000)
        if budget * step_seconds > _PATIENCE_SECONDS:
            # A power of ten, so that the same command nearly always makes the same run.
            budget = 10 ** math.floor(math.log10(_PATIENCE_SECONDS / step_seconds))
        gamma, worst, problem = settings.gamma, min(rewards), agent.task.problem
        low_start = worst * (1 / (1 - gamma) if gamma < 1 else agent.observations.count)
        reach = guessed_reach(max(map(abs, rewards)), gamma, settings.bits or WIDEST)
        chance = any(len(seen) > 1 for seen in outcomes.values())
        return Survey(
            pairs=pairs,
            budget=budget,
            deterministic=problem.deterministic if problem else False if chance else None,
            reach=max(reach, -low_start - worst) if settings.increase_only else reach,
            small_reward=small_reward(np.array(rewards)),
            horizon=min(len(rewards) / episodes, 8.0),
            low_start=low_start,
        )

    def advance(self, device: Device, updates: int) -> Iterator[int]:
        agent, walkers = self.agent, self.walkers()
        if walkers.count > agent.config.walkers:
            raise QfpgaError(
                f"the agent's core has {agent.config.walkers} walkers, "
                f"too few for {walkers.count} environments"
            )
        device.write({"walker": 0, "last_live_walker": walkers.count - 1})
        # This loop sets the pace, so all that it uses is local.
        index, feed, step, pack = agent.observations.index, device.feed, walkers.step, _PACK
        first_action, masked = agent.actions.form["low"], agent.settings.action_mask
        mask = (1 << agent.config.actions) - 1
        masks_seen: set[tuple[int, int]] = set()
        gamma, scale = rate_value(agent.image["gamma"]), agent.format.scale
        # Until a reward has been seen the format means nothing, so the first one must not pass.
        limit = agent.format.limit if agent.small_reward else 0.0
        bound = float(abs(agent.q_table).max())  # no value in the core can be larger
        left = unreported = updates
        steps, report_at = walkers.reset(self._seed()), 0.0
        try:
            while left:
                beats: list[bytes] = []
                answers = b""
                for seen, reward, first, terminated, truncated, allowed in steps:
                    state = index(seen)
                    if masked:
                        mask = self._mask(allowed, needed=not terminated)
                        masks_seen.add((state, mask))
                    if first:
                        beats.append(pack(state, mask, 0, _FIRST))
                        continue
                    if reward:
                        reward = float(reward)
                        grown = abs(reward) if terminated else abs(reward) + gamma * bound
                        if not grown <= limit:
                            # The beats so far are in the old format.
                            answers, beats = answers + feed(b"".join(beats)), []
                            bound = self._make_room(device, reward)
                            scale, limit = agent.format.scale, agent.format.limit
                            if abs(reward) > limit:
                                agent.counters["saturations"] += 1
                                reward = math.copysign(limit, reward)
                            grown = abs(reward) + gamma * bound
                        if grown > bound:
                            bound = grown
                    flags = _TERMINATED if terminated else _TRUNCATED if truncated else 0
                    beats.append(pack(state, mask, round(reward * scale), flags))
                    left -= 1
                    if not left:
                        break
                answers = (answers + feed(b"".join(beats)))[::2]
                if left:
                    steps = step([a + first_action for a in answers] if first_action else answers)
                if left and time.monotonic() > report_at:
                    yield unreported - left
                    unreported, report_at = left, time.monotonic() + _YIELD_SECONDS
        finally:
            for state, mask in masks_seen:
                agent.known[state] |= mask >> np.arange(agent.config.actions) & 1 > 0
        agent.take_from(device)
        yield unreported

    def trip(self) -> tuple[int, float]:
        beats = self.walkers().count
        return beats, 1e-5 + 1e-6 * beats

    def measure(self) -> dict[str, float]:
        agent = self.agent
        # The same seed at every point, so that the curve shows the policy and not the luck.
        seed, steps = agent.settings.seed + 2**33, min(agent.planned_updates // 200, 5_000)
        played = play(agent.greedy_policy(), agent.task.walkers(), 3, seed, steps)
        return {"mean_return": played.mean_return}

    def _make_room(self, device: Device, reward: float) -> float:
        """Rescale if `reward` could take a value near the limit. Returns the largest value now."""
        agent = self.agent
        agent.take_from(device)
        size, peak = (
            abs(finite_reward(reward, self.agent.problem_name)),
            float(abs(agent.q_table).max()),
        )
        bits = agent.config.bits
        roomy = NumberFormat.reaching(bits, guessed_reach(size, agent.settings.gamma, bits))
        enough = NumberFormat.reaching(bits, 2 * (peak + size))
        if not agent.small_reward:
            agent.small_reward = size
            agent.rescale(roomy.fraction_bits)
        elif agent.can_rescale():
            # Room to spare saves reading the table again soon, but must not blur small rewards.
            spare = [roomy] if 256 * roomy.resolution <= agent.small_reward else []
            agent.rescale(min(choice.fraction_bits for choice in (agent.format, enough, *spare)))
        else:
            return 0.0  # nothing can be done, so do not ask again at once
        device.write({"q": agent.image["q"]})
        return peak

    def _seed(self) -> int:
        """Each stretch of a run has its own episodes, and none of them is an evaluation's."""
        return private_seed(self.agent.settings.seed, self.agent.updates)

    def _mask(self, allowed: Any, *, needed: bool = False) -> int:
        name, actions = self.agent.problem_name, self.agent.actions.count
        return _mask_word(action_mask(allowed, actions, name, needed=needed).tobytes())


@cache
def _mask_word(flags: bytes) -> int:
    return sum(flag << action for action, flag in enumerate(flags))

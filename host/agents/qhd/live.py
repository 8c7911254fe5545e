"""Environments stepped on the host against the core's live loop."""

from __future__ import annotations

import math
import struct
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from qfpga.golden.device import Device
from qfpga.golden.problem import Floats
from qfpga.host.agents.checks import action_mask, finite_reward
from qfpga.host.agents.qhd.scaling import LEAST_WORD, MOST_WORD, Features
from qfpga.host.problems.evaluation import STEP_LIMIT, private_seed
from qfpga.host.problems.tasks import Task
from qfpga.spec.beats import BeatFlag
from qfpga.spec.errors import QfpgaError

if TYPE_CHECKING:
    from qfpga.host.agents.qhd.agent import QHD

PROBE_STEPS = 10_000
_YIELD_SECONDS = 0.1
# The scalar fields of `QHDConfig.beat`. NumPy takes ten times as long to fill one record.
_PACK = struct.Struct("<iHBx").pack
_FIRST, _TERMINATED, _TRUNCATED = (
    int(flag) for flag in (BeatFlag.FIRST, BeatFlag.TERMINATED, BeatFlag.TRUNCATED)
)


def probe(task: Task, features: Features, seed: int, *, masked: bool) -> tuple[Floats, float]:
    """Take random actions. Gives the features seen, and the size of the largest reward."""
    walkers, space, rng = task.walkers(), task.action_space, np.random.default_rng(seed)
    steps = walkers.reset(private_seed(seed))
    # A discrete space's limits are exact, so then only the rewards are of interest.
    box = "shape" in features.form
    seen, largest = [features(steps[0][0]).copy()], 0.0
    for _ in range(-(-PROBE_STEPS // walkers.count // (1 if box else 5))):
        seen += [features(step[0]).copy() for step in steps if box]
        largest = max(largest, *(abs(finite_reward(step[1], task.name)) for step in steps))
        draws = 1 + rng.random((walkers.count, int(space.n)))
        if masked:
            draws *= [
                action_mask(step[5], task.action_space.n, task.name, needed=False) for step in steps
            ]
        steps = walkers.step((draws.argmax(axis=1) + space.start).tolist())
    return np.array(seen), largest


class LiveLoop:
    """One call of `learn`. It keeps the core's counts itself, since reading them costs a trip."""

    def __init__(self, agent: QHD, device: Device, updates: int, episodes: int | None) -> None:
        self._agent, self._device = agent, device
        self._walkers = agent.task.walkers(agent.settings.envs)
        if self._walkers.count > agent.config.walkers:
            raise QfpgaError(
                f"the agent's core has {agent.config.walkers} walkers, "
                f"too few for {self._walkers.count} environments"
            )
        self.updates = agent.counters["updates"]
        self._last_update = self.updates + updates
        self._last_episode = math.inf if episodes is None else len(agent.returns) + episodes
        self._stored = agent.image["replay_count"]

    @property
    def finished(self) -> bool:
        return self.updates >= self._last_update or len(self._agent.returns) >= self._last_episode

    def advance(self, least_steps: int) -> Iterator[int]:
        """Take this many steps and go on to the end of an episode, yielding the updates made."""
        agent, walkers, task = self._agent, self._walkers, self._agent.task
        self._device.write({"walker": 0, "last_live_walker": walkers.count - 1})
        feed, words, settings = self._device.feed, agent.scaling.words, agent.settings
        first_action, unused = int(task.action_space.start), bytes(2 * agent.config.inputs)
        pause = agent.steps + least_steps
        cut = pause + (walkers.time_limit or STEP_LIMIT) * walkers.count
        totals, inputs = [0.0] * walkers.count, bytearray()
        reported, report_at = self.updates, 0.0

        steps, done = walkers.reset(private_seed(settings.seed, agent.steps)), False
        while not done:
            # The format must not change between the beats of one trip.
            largest = max(abs(finite_reward(step[1], task.name)) for step in steps)
            if largest > agent.largest_reward:
                agent.fit_format(self._device, largest)
            scale, beats = 2.0**agent.fraction_bits, list[bytes]()
            for walker, (seen, reward, first, terminated, truncated, allowed) in enumerate(steps):
                mask = 0
                if settings.action_mask:
                    flags = action_mask(
                        allowed, task.action_space.n, task.name, needed=not terminated
                    ).tolist()
                    mask = sum(flag << action for action, flag in enumerate(flags))
                kind = _FIRST if first else _TERMINATED if terminated else _TRUNCATED * truncated
                observation = words(seen).tobytes()
                inputs += observation
                word = round(float(reward) * scale)
                if reward and not word:
                    agent.lost_rewards += 1
                beats += _PACK(word, mask or 0xFFFF, kind), observation, unused
                if first:
                    totals[walker] = 0.0
                    continue
                totals[walker] += float(reward)
                agent.steps += 1
                self._stored += 1
                if self._stored >= settings.batch:
                    self.updates += settings.updates_a_step
                if kind:
                    agent.returns.append(totals[walker])
                if done := self.finished or agent.steps >= (pause if kind else cut):
                    break
            answers = feed(b"".join(beats))[::2]
            if not done:
                steps = walkers.step([answer + first_action for answer in answers])
            if done or time.monotonic() > report_at:
                held = np.isin(np.frombuffer(bytes(inputs), "<i2"), [LEAST_WORD, MOST_WORD])
                agent.held_inputs += held.reshape(-1, agent.config.inputs).sum(axis=0)
                inputs.clear()
                yield self.updates - reported
                reported, report_at = self.updates, time.monotonic() + _YIELD_SECONDS

"""The live loop: observations go to the core as beats, and its answers come back as actions."""

import copy
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from qfpga.golden.problem import Floats
from qfpga.host.agents.session import Session
from qfpga.host.agents.state import Trace
from qfpga.host.problems.evaluation import STEP_LIMIT, private_seed, random_policy
from qfpga.host.problems.walkers import Step, Walkers
from qfpga.spec.beats import BeatFlag
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Source

_PAUSE_SECONDS = 0.1  # between two looks at the progress bar and at Ctrl-C


@dataclass
class Sample:
    """Steps of `walkers` environments in turn, each with the action that led to it.

    Attributes:
        counters, episodes: The agent's, before the first of these steps.
    """

    walkers: int = 1
    counters: Counter[str] = field(default_factory=Counter)
    episodes: list[dict[str, float]] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    actions: list[int] = field(default_factory=list)

    def add(self, step: Step, action: int) -> None:
        # An environment may hand out the same array at every step.
        seen = step[0].copy() if isinstance(step[0], np.ndarray) else copy.deepcopy(step[0])
        self.steps.append((seen, *step[1:5], copy.copy(step[5])))
        self.actions.append(action)

    @property
    def rewards(self) -> Floats:
        return np.array([step[1] for step in self.steps if not step[2]], float)

    @property
    def episode_length(self) -> float | None:
        starts = sum(step[2] for step in self.steps)
        return max(len(self.steps) / starts - 1, 1) if starts else None


def probe(walkers: Walkers, actions: int, steps: int, seed: int, *, masked: bool) -> Sample:
    """Take random actions, to see how large observations and rewards get."""
    sample, policy = Sample(walkers.count), random_policy(actions, seed, masked)
    taken: Sequence[int] = [0] * walkers.count
    reached = walkers.reset(private_seed(seed))
    while True:
        for step, action in zip(reached, taken, strict=True):
            sample.add(step, action)
        if len(sample.steps) > steps:
            return sample
        taken = policy([step[0] for step in reached], [step[5] for step in reached])
        reached = walkers.step(taken)


class Live:
    """The episodes under way. They outlive a session, so a plant is reset only at its endings.

    Attributes:
        actions: What each walker is to do next.
        sample: Every step so far, while the agent's encoding is provisional.
    """

    def __init__(self, session: Session, walkers: Walkers | None, sample: Sample | None) -> None:
        state, count = session.state, walkers.count if walkers else 1
        if count > (most := getattr(state.config, "walkers", 1)):
            raise QfpgaError(f"the agent's core serves {most} environments at once, not {count}")
        self.walkers, self.actions = walkers, [0] * count
        self.sample = sample
        self._unsent: list[Step] = []
        self.begin(session)
        if walkers:
            self._unsent = walkers.reset(private_seed(state.settings.seed, state.counters["steps"]))

    def begin(self, session: Session) -> None:
        """Start every walker afresh."""
        count, layout = len(self.actions), session.state.config.beat
        turns = {"source": Source.LIVE, "walker": 0, "last_live_walker": count - 1}
        session.device.write(turns)
        session.state.image = session.state.image | turns
        self._turn, self._returns, self._lengths = 0, [0.0] * count, [0] * count
        self._ended: list[tuple[float, int, int]] = []
        self._beats, self._rewards = bytearray(count * layout.itemsize), list[float]()
        # A beat is built as one integer; NumPy takes ten times as long to fill a record.
        fields: Any = layout.fields
        names = "observation", "mask", "reward", "action", "flags"
        *places, flags = (8 * fields[name][1] for name in names)
        self._flags = [
            int(flag) << flags
            for flag in (BeatFlag.FIRST, BeatFlag.APPLIED, BeatFlag.TERMINATED, BeatFlag.TRUNCATED)
        ]
        self._layout = *places, layout.itemsize, session.state.config.answer.itemsize
        self.attach(session)

    def attach(self, session: Session) -> None:
        """Go on in this session."""
        state = session.state
        self._session, self._encode = session, state.encoder()
        self._masked, self._every_action = state.settings.action_mask, ~(-1 << state.actions.count)
        self._room, self._scale = session.make_room(0.0), state.scale
        self.steps, self.episodes = state.counters["steps"], len(state.episodes) + len(self._ended)

    def advance(self, steps: int, episodes: float) -> bool:
        """Take this many steps or end this many episodes, and say so; or pause after a while."""
        assert self.walkers is not None
        step, send, actions, unsent = self.walkers.step, self.send, self.actions, self._unsent
        steps, episodes = self.steps + steps, self.episodes + episodes
        pause, count = time.monotonic() + _PAUSE_SECONDS, len(actions)
        while True:
            unsent = unsent or step(actions)
            if (
                count > 1
                and (left := int(min(steps - self.steps, episodes - self.episodes))) < count
            ):
                send(unsent[:left])
                unsent = unsent[left:]
            else:
                send(unsent)
                unsent = []
            done = self.steps >= steps or self.episodes >= episodes
            if done or time.monotonic() > pause:
                self._unsent = unsent
                return done

    def send(self, steps: Sequence[Step]) -> None:
        """Give the core the next walkers' steps, and put its answers in `actions`."""
        # This sets the pace of a quick environment, so it calls as little as it can.
        session, actions, walker = self._session, self.actions, self._turn
        at_observation, at_mask, at_reward, at_action, beat_bytes, answer_bytes = self._layout
        first_flag, applied_flag, terminated_flag, truncated_flag = self._flags
        beats, answers, mask = b"", b"", self._every_action
        for step in steps:
            seen, reward, first, terminated, truncated, allowed = step
            if self._masked:
                mask = self._mask(allowed, needed=not terminated)
            beat = self._encode(seen) << at_observation | mask << at_mask
            if first:
                beat |= first_flag
                self._returns[walker], self._lengths[walker] = 0.0, 0
            else:
                if reward:
                    size = reward if reward > 0 else -reward
                    if size > self._room or size > session.state.largest_reward:
                        # The beats so far are in the old format.
                        answers, beats = answers + self._feed(beats), b""
                        self._room, self._scale = session.make_room(size), session.state.scale
                    self._room -= size
                    self._returns[walker] += reward
                    beat |= (round(reward * self._scale) & 0xFFFF_FFFF) << at_reward
                beat |= actions[walker] << at_action | applied_flag
                self.steps += 1
                self._lengths[walker] += 1
                if terminated or truncated:
                    beat |= terminated_flag if terminated else truncated_flag
                    self._ended.append((self._returns[walker], self._lengths[walker], self.steps))
                    self.episodes += 1
            if self.sample:
                self.sample.add(step, actions[walker])
            beats += beat.to_bytes(beat_bytes, "little")
            self._rewards.append(reward)
            walker += 1
        answers += self._feed(beats)
        if len(actions) == 1:
            actions[0] = answers[0]
        else:
            actions[self._turn : walker], self._turn = (
                answers[::answer_bytes],
                walker % len(actions),
            )

    def replay(self, session: Session) -> None:
        """Give a state that was made anew all the steps so far, with the actions really taken."""
        sample, self.sample, promised = self.sample, None, self.actions.copy()
        assert sample is not None
        self.begin(session)
        for at in range(0, len(sample.steps), sample.walkers):
            steps = sample.steps[at : at + sample.walkers]
            self.actions[: len(steps)] = sample.actions[at : at + sample.walkers]
            self.send(steps)
        self.actions[:] = promised
        self.sample = sample if session.state.provisional else None

    def endless(self) -> bool:
        """Whether a problem with no time limit has kept a walker in one episode for very long."""
        unlimited = self.walkers is not None and self.walkers.time_limit is None
        return unlimited and max(self._lengths) * len(self._lengths) >= STEP_LIMIT

    def count(self) -> None:
        """Bring the state's counters and episodes up to date."""
        state = self._session.state
        self._session.count()
        state.counters["steps"], each = self.steps, state.settings.updates_a_step
        state.episodes += (
            {
                "return": total,
                "steps": n,
                "updates": max(state.updates - (self.steps - at) * each, 0),
            }
            for total, n, at in self._ended
        )
        self._ended.clear()

    def hand_over(self) -> None:
        """Give the state the steps since last time."""
        state, count = self._session.state, len(self.actions)
        beats = np.frombuffer(bytes(self._beats), state.config.beat)
        if len(beats) > count:
            rewards = np.array(self._rewards[: len(beats) - count], float)
            state.note(Trace(beats[count:], rewards, beats["observation"][:-count]))
        self._beats, self._rewards = bytearray(beats[-count:].tobytes()), []

    def _feed(self, beats: bytes) -> bytes:
        self._session.behind = True
        self._beats += beats
        return self._session.device.feed(beats)

    def _mask(self, allowed: Any, *, needed: bool) -> int:
        state = self._session.state
        if allowed is None or len(allowed) != state.actions.count:
            raise QfpgaError(
                f'{state.problem} gives no info["action_mask"] with {state.actions.count} entries'
            )
        word = _mask_word(np.asarray(allowed, bool).tobytes())
        if needed and not word:
            raise QfpgaError(f"{state.problem} allows no action in a state that is no ending")
        return word


@cache
def _mask_word(flags: bytes) -> int:
    return sum(flag << action for action, flag in enumerate(flags))

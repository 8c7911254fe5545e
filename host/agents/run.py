"""The one training loop: a goal, a source of experience, and the device that it reaches."""

import copy
import logging
import math
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from qfpga.host.agents.backends import Backend
from qfpga.host.agents.live import Live, Sample
from qfpga.host.agents.session import Session
from qfpga.host.agents.state import State
from qfpga.host.problems.walkers import Step, Walkers
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Image, Source

_STRIDE = 1 << 18
_WATCHED_STEPS = 1_000
_CALIBRATIONS = (10, 100, 1_000, 5_000)
"""The steps after which a provisional agent starts afresh, and learns those steps again."""

FEW_STEPS = 100
"""What was learned from fewer is not worth keeping an encoding that they chose."""


@dataclass(frozen=True)
class Goal:
    """How much more to learn. The run ends at whichever comes first."""

    updates: float = math.inf
    steps: float = math.inf
    episodes: float = math.inf

    @classmethod
    def of_plan(cls, state: State) -> Self:
        """What is left of the plan, or else as much again."""
        settings, updates, episodes = state.settings, math.inf, math.inf
        if settings.episodes is not None:
            episodes = max(settings.episodes - len(state.episodes), 0) or settings.episodes
        if settings.episodes is None or "updates" in state.given:
            assert settings.updates is not None
            if state.updates - state.plan_start >= settings.updates:
                state.plan_start = state.updates
            updates = state.plan_start + settings.updates - state.updates
        return cls(updates=updates, episodes=episodes)

    def measure(self) -> tuple[int, str]:
        """What a progress bar should count to, and in which unit."""
        return next((int(n), unit) for unit, n in vars(self).items() if n < math.inf)


@dataclass(frozen=True, kw_only=True)
class Experience:
    """Where transitions come from.

    Attributes:
        spacing, growth: The marks at which the curve gets a point are `spacing` updates apart, or
            `growth` times the updates so far if that is more.
        stride: Unless live: the most steps between two looks at the progress bar and at Ctrl-C.
        walkers: If live: gives the environments.
        real: If live: whether they may be reset only at their endings.
        feed: If recorded: sends this many more rows.
        tables: If on chip: gives the problem's tables, in the present number format.
    """

    source: Source
    spacing: int
    growth: float = 0.0
    stride: int = _STRIDE
    walkers: Callable[[], Walkers] | None = None
    real: bool = False
    feed: Callable[[Session, int], None] | None = None
    tables: Callable[[], Image] = dict

    def next_mark(self, updates: int) -> int:
        """The first mark past `updates`, however the run is split into calls."""
        mark = self.spacing if self.growth else (updates // self.spacing + 1) * self.spacing
        while mark <= updates:
            mark += max(self.spacing, int(mark * self.growth))
        return mark


class Run:
    """An agent's learning, across calls.

    Attributes:
        session: The state on a device, while one is open.
        cycles: The clocks of the sessions that have ended, if their device counts any.
    """

    def __init__(self, state: State, backend: Backend, afresh: Callable[[Sample], State]) -> None:
        """`afresh` makes a new state to suit the steps seen, for one that is provisional."""
        self._state, self._backend, self._afresh = state, backend, afresh
        self.session: Session | None = None
        self.cycles: int | None = None
        self.rng = np.random.default_rng(state.settings.seed)
        self._live: Live | None = None
        self._sample: Sample | None = None
        self._calibrated = 0
        self._driven_on = False
        self._labels: list[Any] = []

    def __getstate__(self) -> dict[str, Any]:
        """A copy has no device, and starts its own episodes."""
        self.keep()
        self.hand_over()
        return vars(self) | {"session": None, "_live": None, "_driven_on": False, "_labels": []}

    def advance(
        self, experience: Experience, goal: Goal, *, watched: bool
    ) -> Iterator[tuple[int, bool, bool]]:
        """Learn, yielding now and then.

        Yields the progress in the goal's unit, whether a mark was reached, and whether whoever
        watches is due a call.
        """
        if experience.walkers is None or self._labels:
            self.end_episodes()
        self.close()

        def extra() -> Image:
            return {"source": experience.source, **experience.tables()}

        self._open(extra)
        unit, done = goal.measure()[1], self._done()
        ends = {name: done[name] + more for name, more in vars(goal).items()}
        while all(done[name] < end for name, end in ends.items()):
            session = self.session or self._open(extra)  # a callback may have closed it
            mark, each = experience.next_mark(done["updates"]), self._state.settings.updates_a_step
            steps = math.ceil((min(mark, ends["updates"]) - done["updates"]) / each)
            steps = int(min(steps, ends["steps"] - done["steps"]))
            if experience.walkers is None:
                make = partial(experience.feed, session) if experience.feed else session.device.run
                session.repeatably(make, min(steps, experience.stride))
            else:
                if watched:
                    steps = min(steps, _WATCHED_STEPS - done["steps"] % _WATCHED_STEPS)
                self._step(
                    experience.walkers, steps, 1 if watched else ends["episodes"] - done["episodes"]
                )
            before, done = done, self._done()
            if marked := done["updates"] >= mark:
                self.hand_over()
                if experience.source == Source.CHIP:
                    self._close_interval()
                elif self._live and self._live.endless() and not experience.real:
                    self.end_episodes()  # it may be in a state that there is no leaving
            due = experience.walkers is None or done["episodes"] > before["episodes"]
            yield done[unit] - before[unit], marked, due or not done["steps"] % _WATCHED_STEPS

    def drive(self, step: Step) -> Any:
        """Send one step of a plant that the user drives, and give back the action."""
        live = self._live
        if not step[2] and not self._driven_on:
            raise QfpgaError("no episode is under way: call start with its first observation")
        if step[5] is not None and not self._state.settings.action_mask:
            raise QfpgaError("this agent takes no masks; make it with action_mask=True")
        if live is None or self.session is None or not self._labels:
            live = self._begin_driving()
        live.send((step,))
        self._driven_on = not (step[3] or step[4])
        if live.sample:
            self._calibrate(live)
        if not live.steps % _STRIDE:
            self.hand_over()
        label = self._labels[live.actions[0]]
        return label if type(label) is int else copy.deepcopy(label)

    def count(self) -> None:
        if self.session and self.session.behind:
            (self._live or self.session).count()

    def keep(self) -> None:
        """Bring the state up to date with the device."""
        if self.session:
            self.count()
            self.session.keep()

    def hand_over(self) -> None:
        if self._live:
            self._live.hand_over()

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Let the caller change the state, and then give that to any device that is open."""
        self.keep()
        yield
        if self.session:
            self.session.load()
            if self._live:
                self._live.attach(self.session)

    def episodes(self) -> list[dict[str, float]]:
        self.count()
        last = self._interval() if self._state.image["source"] == Source.CHIP else []
        return self._state.episodes + last if last else self._state.episodes

    def end_episodes(self) -> None:
        """Give up the episodes under way."""
        self.count()
        self.hand_over()
        self._live, self._driven_on, self._labels = None, False, []

    def close(self) -> None:
        if session := self.session:
            try:
                with closing(session.device):
                    self.keep()
                    self.hand_over()
            finally:
                self.session = None
            if session.cycles is not None:
                self.cycles = (self.cycles or 0) + session.cycles

    def _open(self, extra: Callable[[], Image]) -> Session:
        device = self._backend.open(self._state.config)
        try:
            self.session = Session(device, self._state, extra)
        except BaseException:
            device.close()
            raise
        if self._live:
            self._live.attach(self.session)
        return self.session

    def _done(self) -> dict[str, int]:
        state, live = self._state, self._live
        steps = live.steps if live else state.counters["steps"]
        uncounted = (steps - state.counters["steps"]) * state.settings.updates_a_step
        episodes = live.episodes if live else len(state.episodes)
        return {"updates": state.updates + uncounted, "steps": steps, "episodes": episodes}

    def _step(self, walkers: Callable[[], Walkers], steps: int, episodes: float) -> None:
        assert self.session is not None
        if self._live is None:
            self._live = self._new_live(self.session, walkers())
            if note := self._backend.slow_link(self.session.device, len(self._live.actions)):
                logging.getLogger("qfpga").warning("note: %s", note)
        live = self._live
        if live.sample and live.steps - live.sample.counters["steps"] < _CALIBRATIONS[-1]:
            taken = live.steps - live.sample.counters["steps"]
            steps = min(steps, next(at for at in _CALIBRATIONS if at > taken) - taken)
        if live.advance(steps, episodes):  # a mere pause is not worth a trip for the counters
            self._calibrate(live)
            live.count()

    def _begin_driving(self) -> Live:
        if not self._labels:
            self.close()
            self.end_episodes()
            self._state.go_live()
        session = self.session or self._open(dict)
        actions = self._state.actions
        labels = actions.labels(np.arange(actions.count))
        self._labels = labels.tolist() if actions.is_scalar else list(labels)
        self._live = self._live or self._new_live(session, None)
        return self._live

    def _new_live(self, session: Session, walkers: Walkers | None) -> Live:
        state, sample, count = self._state, self._sample, walkers.count if walkers else 1
        if state.provisional and (
            not sample or sample.walkers != count or len(sample.steps) % count
        ):
            # The steps so far cannot be learned again.
            state.provisional = state.counters["steps"] < FEW_STEPS
            self._sample = Sample(count, state.counters.copy(), state.episodes.copy())
        return Live(session, walkers, self._sample if state.provisional else None)

    def _calibrate(self, live: Live) -> None:
        sample = self._sample = live.sample = live.sample if self._state.provisional else None
        if not sample or not self.session or live.steps == self._calibrated:
            return
        if (taken := live.steps - sample.counters["steps"]) in _CALIBRATIONS:
            self._calibrated = live.steps
            self.keep()
            state = self._state = self.session.state = self._afresh(sample)
            state.counters, state.episodes = sample.counters.copy(), sample.episodes.copy()
            state.provisional = taken < _CALIBRATIONS[-1]
            self.session.load()
            live.replay(self.session)

    def _interval(self) -> list[dict[str, float]]:
        """The on-chip episodes that no entry covers yet, as one entry."""
        state = self._state
        now = state.total_return, state.counters["episodes"], state.updates
        total, count, steps = (new - old for new, old in zip(now, state.marked, strict=True))
        entry = {"return": total / (count or 1), "steps": steps / (count or 1), "updates": now[2]}
        return [entry | {"episodes": count}] if count else []

    def _close_interval(self) -> None:
        state = self._state
        if entries := self._interval():
            state.episodes += entries
            state.marked = state.total_return, state.counters["episodes"], state.updates

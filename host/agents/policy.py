"""A greedy policy, computed on the host exactly as the core computes it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.golden.problem import Floats, Integers
from qfpga.host.problems.evaluation import Evaluation, play, play_tables
from qfpga.host.problems.observations import Numbering
from qfpga.host.problems.tasks import Task
from qfpga.spec.errors import QfpgaError

Plane = tuple[Floats, Floats, Floats]
"""Places along two numbers of the observation, and the values there: first x second x actions."""


class Greedy(ABC):
    """The allowed action of greatest value; of equals, the first."""

    def __init__(self, actions: Numbering, scale: float, *, masked: bool) -> None:
        self.actions, self.scale, self.masked = actions, scale, masked

    @abstractmethod
    def words(self, observation: Any, *, masked: bool = False) -> NDArray[Any]:
        """What a core compares, for one observation or a batch, with the actions last."""

    @abstractmethod
    def plane(self, axes: tuple[int, int], at: Any) -> Plane | None:
        """The values over two numbers of the observation, if it has two; the others are as `at`."""

    @abstractmethod
    def table(self) -> Floats | None:
        """Every state's values, if states can be counted. An action with no value has -inf."""

    def action(self, observation: Any) -> int:
        return int(self.words(observation).argmax())

    def choose(self, observation: Any, masks: Any = None, noise: Any = None) -> Integers:
        """Actions counted from 0. `noise` may put random numbers in place of the words."""
        words = self.words(observation, masked=masks is not None)
        words = noise(words) if noise else words
        if masks is not None:
            allowed, count = np.asarray(masks, bool), self.actions.count
            if allowed.shape[-1:] != (count,) or not allowed.any(axis=-1).all():
                raise QfpgaError(f"a mask needs {count} flags, and one of them set")
            words = np.where(allowed, words, -np.inf)
        return np.asarray(words.argmax(axis=-1))

    def on_states(self, task: Task) -> Integers:
        """The task's action in each state of its tables."""
        return self.actions_of(task)[self.choose(every_state(task))]

    def play(self, task: Task, episodes: int, seed: int, steps: int = 0) -> Evaluation:
        """Play `episodes` episodes, and more until about `steps` steps have been taken."""
        if task.problem is not None and task.trusted_tables and not self.masked:
            return play_tables(self.on_states(task), task.problem, episodes, seed)
        theirs, action = self.actions_of(task).tolist(), self.action

        def act(seen: list[Any], masks: list[Any]) -> Sequence[int]:
            if not self.masked:
                return [theirs[action(one)] for one in seen]
            pairs = zip(seen, masks, strict=True)
            return [theirs[self.choose(one, m if np.any(m) else None)] for one, m in pairs]

        return play(act, task.spare_walkers(), episodes, seed, steps)

    def actions_of(self, task: Task) -> Integers:
        """An agent that learned from a log may number the actions otherwise."""
        mine = np.arange(self.actions.count)
        return (
            mine
            if task.actions == self.actions
            else task.actions.indices(self.actions.labels(mine))
        )


def every_state(task: Task) -> Any:
    assert task.observations is not None
    return task.observations.labels(np.arange(task.observations.count))


def check_axes(axes: tuple[int, int], count: int) -> None:
    if len(set(axes)) != 2 or not set(axes) <= set(range(count)):
        raise QfpgaError(f"axes must be two of the observation's numbers, 0 to {count - 1}")


def check_judge(policy: Greedy, task: Task | None, judge: Task) -> None:
    """Refuse, before any step is taken, an `eval_env` that the policy cannot play."""
    try:
        if judge.env is None or judge.observation_space is None:
            raise QfpgaError("it is a log")
        played = task is not None and task.log is None
        if (
            task
            and played
            and (task.observations, task.actions) != (judge.observations, judge.actions)
        ):
            raise QfpgaError("it has other states or actions")
        policy.actions_of(judge)
        if judge.observations is None:
            policy.words(copy.deepcopy(judge.observation_space).sample())
    except QfpgaError as error:
        raise QfpgaError(f"eval_env {judge.name} does not fit the agent: {error}") from None

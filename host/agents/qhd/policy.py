"""A model's greedy policy, computed on the host exactly as the core computes it."""

from typing import Any

import numpy as np

from qfpga.golden.problem import Floats, Integers
from qfpga.golden.qhd.model import QHDModel
from qfpga.host.agents.qhd.scaling import Scaling
from qfpga.host.problems.evaluation import Evaluation, play, play_tables
from qfpga.host.problems.tasks import Task
from qfpga.spec.errors import QfpgaError


class Greedy:
    """Of equal values it takes the first, where the core draws one.

    Attributes:
        model: Holds the words, and is the policy's own.
        fraction_bits: A Q-value is worth its word times `2**-fraction_bits`.
    """

    def __init__(self, model: QHDModel, scaling: Scaling, fraction_bits: int) -> None:
        self.model, self.scaling, self.fraction_bits = model, scaling, fraction_bits

    def values(self, observation: Any) -> Floats:
        """Q for one observation or a batch, with the actions along the last axis."""
        words = self.scaling.words(observation)
        rows = [self.model.values(row) for row in words.reshape(-1, words.shape[-1])]
        values = np.ldexp(np.array(rows, float), -self.fraction_bits)
        return values.reshape(*words.shape[:-1], self.model.config.actions)

    def choose(self, values: Floats, masks: Any = None) -> Integers:
        """The allowed action of greatest value, counted from 0."""
        if masks is not None:
            allowed, actions = np.asarray(masks, bool), self.model.config.actions
            if allowed.shape[-1:] != (actions,) or not allowed.any(axis=-1).all():
                raise QfpgaError(f"a mask needs {actions} flags, and one of them set")
            values = np.where(allowed, values, -np.inf)
        return np.asarray(values.argmax(axis=-1))

    def on_states(self, task: Task) -> Floats:
        """Q for every state of a problem that has tables."""
        assert task.problem is not None
        return self.values(
            np.arange(task.problem.states) + getattr(task.observation_space, "start", 0)
        )

    def play(self, task: Task, episodes: int, seed: int, *, masked: bool) -> Evaluation:
        if task.problem is not None and not masked:
            return play_tables(self.choose(self.on_states(task)), task.problem, episodes, seed)
        first, words, values = int(task.action_space.start), self.scaling.words, self.model.values

        def act(observation: Any, mask: Any) -> int:
            row = values(words(observation))
            if masked and np.any(mask):
                return first + int(self.choose(np.array(row), mask))
            return first + row.index(max(row))

        return play(lambda seen, masks: list(map(act, seen, masks)), task.walkers(), episodes, seed)

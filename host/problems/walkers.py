"""Environments stepped together, one live beat each a step."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate

from qfpga.host.problems.gym_tables import Env, time_limit
from qfpga.spec.errors import QfpgaError

Step = tuple[Any, float, bool, bool, bool, Any]
"""Observation, reward, first, terminated, truncated, and `info["action_mask"]` or None."""


class Walkers(Protocol):
    """After a step that ends an episode, that walker's next ignores its action and is a `first`."""

    count: int
    time_limit: int | None

    def reset(self, seed: int) -> list[Step]: ...

    def step(self, actions: Sequence[int]) -> list[Step]: ...


class Copies:
    """Plain environments. Gymnasium's `SyncVectorEnv` costs more than a simple one's own step."""

    def __init__(self, envs: Sequence[Env]) -> None:
        self.count = len(envs)
        self.time_limit = time_limit(envs[0])
        self._envs = envs
        self._ended = [True] * self.count

    def reset(self, seed: int) -> list[Step]:
        self._ended = [False] * self.count
        starts = [env.reset(seed=seed + walker) for walker, env in enumerate(self._envs)]
        return [(seen, 0.0, True, False, False, info.get("action_mask")) for seen, info in starts]

    def step(self, actions: Sequence[int]) -> list[Step]:
        steps: list[Any] = []
        ended = self._ended
        for walker, env in enumerate(self._envs):
            if ended[walker]:
                seen, info = env.reset()
                ended[walker] = False
                steps.append((seen, 0.0, True, False, False, info.get("action_mask")))
            else:
                seen, reward, terminated, truncated, info = env.step(actions[walker])
                ended[walker] = terminated or truncated
                steps.append((seen, reward, False, terminated, truncated, info.get("action_mask")))
        return steps


class Vector:
    """A Gymnasium vector environment."""

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        if mode is not AutoresetMode.NEXT_STEP:
            raise QfpgaError(
                f"the vector environment's autoreset mode is {mode.value}; "
                "make it with Gymnasium's default, NextStep"
            )
        self.count = env.num_envs
        self.time_limit = env.spec.max_episode_steps if env.spec else None
        self._env = env
        self._ended = np.ones(self.count, bool)

    def reset(self, seed: int) -> list[Step]:
        seen, info = self._env.reset(seed=seed)
        self._ended = np.ones(self.count, bool)
        return self._split(seen, np.zeros(self.count), ~self._ended, ~self._ended, info)

    def step(self, actions: Sequence[int]) -> list[Step]:
        return self._split(*self._env.step(np.fromiter(actions, np.int64)))

    def _split(
        self, seen: Any, reward: Any, terminated: Any, truncated: Any, info: Any
    ) -> list[Step]:
        first, self._ended = self._ended, terminated | truncated
        flags = (np.asarray(column).tolist() for column in (reward, first, terminated, truncated))
        masks = info.get("action_mask", [None] * self.count)
        return list(zip(iterate(self._env.observation_space, seen), *flags, masks, strict=True))

"""Environments stepped together, one live beat each a step."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from qfpga.host.problems.gym_parts import AnyEnv, Env, parts, time_limit
from qfpga.host.problems.observations import Numbering
from qfpga.host.problems.text import shown
from qfpga.spec.errors import QfpgaError

Step = tuple[Any, float, bool, bool, bool, Any]
"""Observation, reward, first, terminated, truncated, and `info["action_mask"]` or None."""

_RETURNS = {
    "reset": ("observation", "info"),
    "step": ("observation", "reward", "terminated", "truncated", "info"),
}
_PLAIN_NUMBERS = frozenset({int, bool, np.float64, np.float32, np.int64})


class Walkers(Protocol):
    """After a step that ends an episode, that walker's next ignores its action and is a `first`."""

    count: int
    time_limit: int | None

    def reset(self, seed: int) -> list[Step]: ...

    def step(self, actions: Sequence[int]) -> list[Step]:
        """Take an action index for each walker."""


class Copies:
    """Plain environments. Gymnasium's `SyncVectorEnv` costs more than a simple one's own step."""

    def __init__(self, envs: Sequence[Env]) -> None:
        self.count = len(envs)
        self.time_limit = time_limit(envs[0])
        self._envs = envs
        self._choices = _choices(envs[0].action_space)
        self._ended = [True] * self.count
        self._steppers = [self._first_step, *map(self._stepper, envs[1:])]

    def reset(self, seed: int) -> list[Step]:
        seed = _small_seed(seed, self.count)
        starts = [_checked(self._envs[0], "reset", seed=seed)]
        starts += [env.reset(seed=seed + n) for n, env in enumerate(self._envs[1:], start=1)]
        self._ended = [False] * self.count
        return [(seen, 0.0, True, False, False, info.get("action_mask")) for seen, info in starts]

    def step(self, actions: Sequence[int]) -> list[Step]:
        steps: list[Any] = []
        ended, choices = self._ended, self._choices
        walker = 0
        for step in self._steppers:
            if ended[walker]:
                seen, info = self._envs[walker].reset()
                ended[walker] = False
                steps.append((seen, 0.0, True, False, False, info.get("action_mask")))
            else:
                result = step(choices[actions[walker]])
                try:
                    seen, reward, terminated, truncated, info = result
                    mask = info.get("action_mask")
                except (TypeError, ValueError, AttributeError):
                    _check_form("step", result)
                    raise
                if type(reward) is not float:
                    reward = float(reward) if type(reward) in _PLAIN_NUMBERS else as_reward(reward)
                if reward - reward:  # only infinity and NaN leave anything
                    as_reward(reward)
                if terminated or truncated:
                    ended[walker] = True
                    steps.append((seen, reward, False, bool(terminated), bool(truncated), mask))
                else:
                    steps.append((seen, reward, False, False, False, mask))
            walker += 1  # noqa: SIM113 - enumerate costs a tenth of this loop
        return steps

    def _stepper(self, env: Env) -> Callable[[Any], Any]:
        if isinstance(env.action_space, spaces.Discrete):
            return env.step
        # An environment may keep its action, or change it in place.
        fresh = np.ndarray.copy if isinstance(self._choices[0], np.ndarray) else copy.deepcopy
        return lambda action: env.step(fresh(action))

    def _first_step(self, action: Any) -> Any:
        result = _checked(self._envs[0], "step", copy.deepcopy(action))
        self._steppers[0] = self._stepper(self._envs[0])
        return result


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
        self.time_limit = time_limit(env)
        self._env = env
        self._choices = _choices(env.single_action_space)
        self._step: Callable[[Any], Any] = partial(_checked, env, "step")
        self._ended = np.ones(self.count, bool)

    def reset(self, seed: int) -> list[Step]:
        seen, info = _checked(self._env, "reset", seed=_small_seed(seed, self.count))
        self._ended = np.ones(self.count, bool)
        return self._split(seen, np.zeros(self.count), ~self._ended, ~self._ended, info)

    def step(self, actions: Sequence[int]) -> list[Step]:
        space, chosen = self._env.single_action_space, [self._choices[n] for n in actions]
        if isinstance(space, spaces.Discrete):
            result = self._step(np.array(chosen, space.dtype))
        else:
            batch: Any = create_empty_array(space, self.count)
            result = self._step(concatenate(space, chosen, batch))
        self._step = self._env.step
        return self._split(*result)

    def _split(
        self, seen: Any, reward: Any, terminated: Any, truncated: Any, info: Any
    ) -> list[Step]:
        rewards = np.asarray(reward, float).ravel().tolist()
        total = sum(rewards)
        if len(rewards) != self.count or total - total:
            rewards = list(map(as_reward, reward))
        terminated, truncated = np.asarray(terminated, bool), np.asarray(truncated, bool)
        first, self._ended = self._ended, terminated | truncated
        flags = first.tolist(), terminated.tolist(), truncated.tolist()
        if isinstance(info, list):  # from DictInfoToList
            masks = [entry.get("action_mask") for entry in info]
        else:
            masks = info.get("action_mask", [None] * self.count)
        observations = iterate(self._env.observation_space, seen)
        return list(zip(observations, rewards, *flags, masks, strict=True))


def as_reward(reward: Any) -> float:
    """A reward as a float: any one finite number, alone or in an array."""
    try:
        number = float(np.asarray(reward).item()) if not isinstance(reward, str) else np.nan
    except (TypeError, ValueError, OverflowError):
        number = np.nan
    if not np.isfinite(number):
        raise QfpgaError(f"the environment's reward must be one finite number, not {shown(reward)}")
    return number


def _small_seed(seed: int, count: int) -> int:
    """NumPy's legacy generator, which many environments use, takes seeds below 2^32."""
    return int(seed) % (2**32 - count)


def _choices(space: spaces.Space[Any]) -> list[Any]:
    """The environment's action for each index."""
    numbering = Numbering.of_space(space)
    assert numbering is not None
    return [_typed(space, numbering.labels(index)) for index in range(numbering.count)]


def _typed(space: spaces.Space[Any], label: Any) -> Any:
    if isinstance(space, spaces.Tuple):
        return tuple(map(_typed, space.spaces, label))
    if isinstance(space, spaces.Dict):
        return {key: _typed(part, label[key]) for key, part in space.spaces.items()}
    return int(label) if isinstance(space, spaces.Discrete) else np.asarray(label, space.dtype)


def _checked(env: AnyEnv, method: str, *args: Any, **keywords: Any) -> Any:
    """Call `reset` or `step` once, and name whatever is wrong with what comes back."""
    faults: list[QfpgaError] = []
    outermost = getattr(env.unwrapped, "envs", []) if isinstance(env, VectorEnv) else [env]
    with ExitStack() as stack:
        for part in parts(env):
            if not isinstance(part, VectorEnv):
                stack.enter_context(_watched(part, method, faults, part in outermost))
        try:
            return getattr(env, method)(*args, **keywords)
        except (TypeError, ValueError, AttributeError, AssertionError):
            if not faults:
                raise
            raise faults[0] from None


@contextmanager
def _watched(part: Any, method: str, faults: list[QfpgaError], outermost: bool) -> Iterator[None]:
    """Note what is wrong with a result. The wrapper round it may mend that, or trip over it."""
    original, patched = getattr(part, method), method in vars(part)

    @wraps(original)
    def watch(*args: Any, **keywords: Any) -> Any:
        try:
            inspect.signature(original).bind(*args, **keywords)
        except TypeError:
            wanted = "*, seed=None, options=None" if method == "reset" else "action"
            raise QfpgaError(
                f"{type(part).__name__}.{method} must be declared as {method}(self, {wanted}), "
                "as Gymnasium's is"
            ) from None
        result = original(*args, **keywords)
        try:
            _check_form(method, result)
        except QfpgaError as fault:
            if outermost:
                raise
            faults.append(fault)
        if outermost:
            _check_observation(method, result[0], part.observation_space)
            if method == "step":
                as_reward(result[1])
        return result

    setattr(part, method, watch)
    try:
        yield
    finally:
        if patched:
            setattr(part, method, original)
        else:
            delattr(part, method)


def _check_form(method: str, result: Any) -> None:
    names = _RETURNS[method]
    if not isinstance(result, tuple | list) or len(result) != len(names):
        raise QfpgaError(
            f"the environment's {method} must return ({', '.join(names)}), not {shown(result)}"
        )
    if not isinstance(result[-1], Mapping):
        raise QfpgaError(
            f"the environment's {method} must return ({', '.join(names)}), "
            f"where info is a dict, not {shown(result[-1])}"
        )
    for name, flag in zip(names[2:4], result[2:4], strict=True):
        if np.size(flag) != 1 or flag not in (0, 1):
            raise QfpgaError(f"the environment's {name} must be True or False, not {shown(flag)}")


def _check_observation(method: str, observation: Any, space: spaces.Space[Any]) -> None:
    try:
        if isinstance(space, spaces.Box):  # environments often stray past a Box's limits
            values = np.asarray(observation, float)
            if values.shape != space.shape or np.isnan(values).any():
                raise ValueError
        elif numbering := Numbering.of_space(space):
            numbering.index(observation)
    except (QfpgaError, TypeError, ValueError):
        raise QfpgaError(
            f"the environment's {method} gave the observation {shown(observation)}, "
            f"which is not in its observation_space, {shown(space)}"
        ) from None

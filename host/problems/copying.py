"""More instances of an environment, where they are sure to be the same problem.

A constructor may draw a layout at random, so an environment is copied and never made twice.
"""

import copy
import random
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, VectorEnv

from qfpga.host.problems.evaluation import random_policy
from qfpga.host.problems.gym_parts import AnyEnv, Env, is_stock, parts
from qfpga.host.problems.observations import Numbering, hashable
from qfpga.host.problems.walkers import Copies

_TRIALS, _TRIAL_STEPS = 12, 50
_DEPTH = 3  # how far among an environment's attributes its generators are sought
_COPY_HOOKS = ("__deepcopy__", "__getstate__", "__setstate__", "__reduce__", "__reduce_ex__")


def template_of(env: AnyEnv) -> AnyEnv | None:
    """A copy to make further copies from, or None if they might not stand in for `env`.

    Unless it is all Gymnasium's own, this resets and steps `env`.
    """
    filmed = any(type(part).__name__ == "RecordVideo" for part in parts(env))
    if filmed or env.render_mode == "human" or isinstance(env.unwrapped, AsyncVectorEnv):
        return None
    if is_stock(env):
        return _attempt(env)
    # A class that has its own way of being copied may run its constructor again, as EzPickle does.
    if isinstance(env, VectorEnv) or any(
        getattr(type(part), hook, None) is not getattr(object, hook, None)
        for part in parts(env)
        for hook in _COPY_HOOKS
        if not type(part).__module__.startswith("gymnasium.")
    ):
        return None
    Copies([env]).reset(0)  # a layout may be drawn at the first reset
    template, twin = _attempt(env), _attempt(env)
    if template is None or twin is None:
        return None
    with _global_generators_kept():
        same = all(_trace(env, trial, None) == _trace(twin, trial, env) for trial in range(_TRIALS))
    return template if same else None


def another(template: Any, number: int) -> Any:
    """A copy with noise of its own, even from generators that `reset` does not seed."""
    env = _deep_copy(template)
    _reseed(env, _TRIALS + number)
    return env


def _deep_copy(env: AnyEnv) -> Any:
    # Gymnasium's tables are large and never change, so the copies share them.
    shared = [part.P for part in parts(env) if is_stock(part) and "P" in vars(part)]
    return copy.deepcopy(env, {id(table): table for table in shared})


def _attempt(env: AnyEnv) -> Any:
    try:
        return _deep_copy(env)
    except Exception:  # a lock, a socket or a library's handle may raise anything
        return None


def _trace(env: Env, trial: int, meddler: Env | None) -> list[Any]:
    """What `env` does with fixed actions and fixed luck, while `meddler` does other things.

    It differs between two instances if they share state, or if `reset`'s seed picks the problem.
    """
    _seed_globals(trial)
    Copies([env]).reset(trial + _TRIALS * (meddler is not None))
    _reseed(env, trial)
    actions = Numbering.of_space(env.action_space)
    assert actions is not None
    # The first step of each is a reset with no seed.
    walks = [Copies([each]) for each in (env, meddler) if each is not None]
    policies = [random_policy(actions.count, trial + _TRIALS * n, masked=True) for n in (0, 1)]
    masks, trace = [None, None], []
    for number in range(_TRIAL_STEPS):
        for n, walk in enumerate(walks):
            _seed_globals(2 * (trial * _TRIAL_STEPS + number) + n)
            (step,) = walk.step(policies[n]([None], [masks[n]]))
            masks[n] = step[5]
            if n == 0:
                trace.append((hashable(step[0]), step[1:5]))
    return trace


def _reseed(env: Any, seed: int) -> None:
    env.unwrapped.np_random  # noqa: B018 - Gymnasium makes this generator when it is first read
    for number, generator in enumerate(_generators(list(parts(env)), _DEPTH + 1)):
        entropy = np.random.SeedSequence([seed, number])
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.state = type(generator.bit_generator)(entropy).state
        else:
            generator.seed(int(entropy.generate_state(1)[0]))


def _generators(value: Any, depth: int) -> Iterator[Any]:
    if isinstance(value, np.random.Generator | np.random.RandomState | random.Random):
        yield value
    elif depth and not (callable(value) or isinstance(value, ModuleType)):
        held = value if isinstance(value, dict | list | tuple) else getattr(value, "__dict__", ())
        for inner in held.values() if isinstance(held, dict) else held:
            yield from _generators(inner, depth - 1)


def _seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)


@contextmanager
def _global_generators_kept() -> Iterator[None]:
    states = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])

"""What an environment is made of, found without stepping or resetting it."""

from collections.abc import Iterator
from typing import Any

import gymnasium
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper

from qfpga.spec.errors import QfpgaError

Env = gymnasium.Env[Any, Any]
AnyEnv = Env | VectorEnv[Any, Any, Any]

_RECORDERS = (
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.HumanRendering,
)
_BYSTANDERS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, *_RECORDERS)


def parts(env: AnyEnv) -> Iterator[Any]:
    """Its wrappers from the outside in, itself, and the parts of any environments that it holds."""
    yield env
    if isinstance(env, gymnasium.Wrapper | VectorWrapper):
        yield from parts(env.env)
    elif isinstance(env, SyncVectorEnv):
        for inner in env.envs:
            yield from parts(inner)


def _remote_specs(env: AnyEnv) -> list[EnvSpec | None]:
    """All that can be known of the environments that it runs in other processes."""
    core = env.unwrapped
    return list(core.get_attr("spec")) if isinstance(core, AsyncVectorEnv) else []


def is_stock_spec(spec: EnvSpec | None) -> bool:
    """Whether making it runs only Gymnasium's code."""
    if spec is None:
        return False
    entries = spec.entry_point, *(wrapper.entry_point for wrapper in spec.additional_wrappers)
    return all(isinstance(entry, str) and entry.startswith("gymnasium.") for entry in entries)


def is_stock(env: AnyEnv) -> bool:
    """Whether it is all Gymnasium's own."""
    return all(map(is_stock_spec, _remote_specs(env))) and all(
        type(part).__module__.startswith("gymnasium.") and not is_patched(part)
        for part in parts(env)
    )


def is_patched(part: Any) -> bool:
    """Whether this one object was given a `step` or a `reset` other than its class's."""
    return "step" in vars(part) or "reset" in vars(part)


def lists_outcomes(env: AnyEnv) -> bool:
    """Whether it has a table `P`. A plant's `P` may as well be a gain or a pressure."""
    core: Any = env.unwrapped
    if isinstance(core, SyncVectorEnv):
        return all(map(lists_outcomes, core.envs))
    remote = isinstance(core, AsyncVectorEnv) and all(core.call("has_wrapper_attr", "P"))
    try:
        table = core.get_attr("P")[0] if remote else core.P
        rows = table.values() if isinstance(table, dict) else table
        pairs = (p for row in rows for p in (row.values() if isinstance(row, dict) else row))
        return len(next(outcome for pair in pairs for outcome in pair)) == 4
    except (AttributeError, TypeError, StopIteration):
        return False


def keeps_records(env: AnyEnv) -> bool:
    return any(isinstance(part, _RECORDERS) for part in parts(env))


def meddling_wrapper(env: Env) -> str | None:
    """The name of the outermost wrapper that may change what the environment does."""
    for layer in list(parts(env))[:-1]:
        kind = type(layer)
        passive = (kind.step, kind.reset) == (gymnasium.Wrapper.step, gymnasium.Wrapper.reset)
        if is_patched(layer) or not (passive or kind in _BYSTANDERS):
            return kind.__name__
    return None


def time_limit(env: AnyEnv) -> int | None:
    """The step by which every episode is truncated, if that is declared."""
    core = env.unwrapped
    if not isinstance(core, VectorEnv):
        # The wrapper has no public accessor, and `spec` is None for an environment built by hand.
        found = [p._max_episode_steps for p in parts(env) if isinstance(p, wrappers.TimeLimit)]
        return min(found, default=None)
    limits: list[Any]
    if isinstance(core, SyncVectorEnv):
        limits = list(map(time_limit, core.envs))
    else:
        # A vector environment's own `spec.max_episode_steps` is the id's, not the one in force.
        limits = [spec and spec.max_episode_steps for spec in _remote_specs(env)]
        given = core.spec.kwargs.get("max_episode_steps") if core.spec else None
        limits = limits or [getattr(core, "max_episode_steps", given)]
    return max(limits) if all(limit and limit > 0 for limit in limits) else None


def refuse_mixed_tables(env: AnyEnv) -> None:
    """A vector environment's parts share one table, so their own must not differ."""
    core: Any = env.unwrapped
    listed = isinstance(core, SyncVectorEnv) and lists_outcomes(core)
    if listed and len(set(map(repr, core.get_attr("P")))) > 1:
        raise QfpgaError(
            "the vector environment's parts are different problems, since their tables P differ; "
            "pass one of them"
        )


def refuse_running_statistics(env: AnyEnv) -> None:
    """A policy learned behind statistics that move is of no use without them, or after them."""
    names = [w.name for spec in _remote_specs(env) if spec for w in spec.additional_wrappers]
    found = [name for name in names if name == "NormalizeObservation"]
    for part in parts(env):
        held = vars(part)
        holders = [held, *(getattr(value, "__dict__", {}) for value in held.values())]
        if "obs_rms" in held or (
            isinstance(part, gymnasium.ObservationWrapper)
            and any("mean" in names and {"count", "n"} & names.keys() for names in holders)
        ):
            found.append(type(part).__name__)
    if found:
        raise QfpgaError(
            f"{found[0]} scales observations by running statistics, which a saved or exported "
            "agent would not have; remove that wrapper, since the agent scales its inputs itself"
        )

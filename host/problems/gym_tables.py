"""From a Gymnasium environment's `P` to a `Problem`, where `P` tells the whole story; and back."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from qfpga.golden.problem import Floats, Layout, Problem
from qfpga.spec.errors import QfpgaError

Env = gymnasium.Env[Any, Any]

_ADDED_BY_MAKE = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)
_BYSTANDERS = (
    *_ADDED_BY_MAKE,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.HumanRendering,
)
_FOLLOW_P = (CliffWalkingEnv, FrozenLakeEnv, TaxiEnv)
_PROBE_STEPS = 5_000
_PROBE_RESETS = 2_000


class NoTables(Exception):
    """The environment has to be stepped; the message says why."""


def gym_problem(env: Env) -> Problem:
    """The environment as tables. Raises `NoTables` unless they are sure to behave as it does."""
    core: Any = env.unwrapped
    if not hasattr(core, "P"):
        raise NoTables("it has no transition table P")
    if meddler := meddling_wrapper(env):
        raise NoTables(f"its {meddler} wrapper may change rewards, actions or observations")
    if getattr(core, "fickle_passenger", False):
        raise NoTables("the fickle passenger is not in its table P")
    seen, acts = env.observation_space, env.action_space
    if not (isinstance(seen, spaces.Discrete) and isinstance(acts, spaces.Discrete)):
        raise NoTables("its observations are not the indices of its table P")
    stock = next((kind for kind in _FOLLOW_P if isinstance(core, kind)), None)
    if stock and (type(core).step, type(core).reset) != (stock.step, stock.reset):
        raise NoTables(f"it overrides {stock.__name__}'s step or reset, which may depart from P")

    chance, target, reward, ends = _read_table(core.P, seen, acts)
    problem = Problem.from_outcomes(
        chance,
        target - seen.start,
        reward,
        ends,
        core.initial_state_distrib if stock else _starts(env, seen),
        time_limit=time_limit(env),
        layout=_layout(core),
    )
    return problem if stock else _confirmed(problem, env, int(seen.start), int(acts.start))


def meddling_wrapper(env: Env) -> str | None:
    """The name of the outermost wrapper that may change what the environment does."""
    for layer in _layers(env):
        kind = type(layer)
        passive = (kind.step, kind.reset) == (gymnasium.Wrapper.step, gymnasium.Wrapper.reset)
        if not passive and kind not in _BYSTANDERS:
            return kind.__name__
    return None


def self_contained(env: Env) -> bool:
    """Whether it is all Gymnasium's own, with no records kept and nothing shown.

    Copies of such an environment can stand in for it. Another may drive a real device.
    """
    plain = (*_ADDED_BY_MAKE, wrappers.TransformReward, wrappers.TransformObservation)
    return env.render_mode is None and all(
        type(part).__module__.startswith("gymnasium.")
        and (part is env.unwrapped or isinstance(part, plain))
        for part in (*_layers(env), env.unwrapped)
    )


def time_limit(env: Env) -> int | None:
    """The step at which a `TimeLimit` wrapper ends each episode, if one does."""
    # The wrapper has no public accessor, and `spec` is None for an environment built by hand.
    limits = [w._max_episode_steps for w in _layers(env) if isinstance(w, wrappers.TimeLimit)]
    return min(limits, default=None)


def _layers(env: Env) -> Iterator[Env]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def _read_table(table: Any, seen: spaces.Discrete[Any], acts: spaces.Discrete[Any]) -> Floats:
    """`P` as probability, next state, reward and terminated, each states x actions x outcomes."""
    try:
        pairs = [
            table[state][action] or [(1.0, state, 0.0, True)]
            for state in range(seen.start, seen.start + seen.n)
            for action in range(acts.start, acts.start + acts.n)
        ]
        width = max(map(len, pairs))
        padded = [[*outcomes, *[(0, 0, 0, 0)] * (width - len(outcomes))] for outcomes in pairs]
        return np.moveaxis(np.array(padded, float).reshape(seen.n, acts.n, width, 4), 3, 0)
    except (LookupError, TypeError, ValueError):
        raise NoTables(
            "its P does not list (probability, next state, reward, terminated) for every pair"
        ) from None


def _starts(env: Env, seen: spaces.Discrete[Any]) -> Floats:
    """The declared start distribution if resets keep to it, or else the one that they show."""
    env.reset(seed=0)
    states = np.array([env.reset()[0] for _ in range(_PROBE_RESETS)]) - seen.start
    if states.min() < 0 or states.max() >= seen.n:
        raise QfpgaError(f"the environment's reset gave an observation outside {seen}")
    declared = np.asarray(getattr(env.unwrapped, "initial_state_distrib", ()), float)
    if declared.shape == (seen.n,) and declared[states].all():
        return declared
    counts = np.bincount(states, minlength=seen.n)
    if (counts == 1).sum() > _PROBE_RESETS // 100:
        # Many starts seen only once mean that as many again were never seen (Good-Turing).
        raise NoTables("it has many start states, and no initial_state_distrib that lists them")
    return counts / counts.sum()


def _confirmed(problem: Problem, env: Env, first_state: int, first_action: int) -> Problem:
    """Walk the environment at random, to see that it keeps to the tables and when it truncates."""
    limit = problem.time_limit
    state, length = env.reset(seed=0)[0] - first_state, 0
    for action in np.random.default_rng(0).integers(problem.actions, size=_PROBE_STEPS).tolist():
        observation, reward, terminated, truncated, _ = env.step(action + first_action)
        pair, state, length = (state, action), observation - first_state, length + 1
        listed = (problem.next_state[pair] == state) & (problem.terminated[pair] == terminated)
        if not (
            listed & (abs(problem.reward[pair] - float(reward)) <= 1e-6 * abs(float(reward)))
        ).any():
            raise NoTables("its step does things that its table P does not list")
        if truncated:
            limit = min(limit or length, length)
        if terminated or truncated:
            state, length = env.reset()[0] - first_state, 0
    return replace(problem, time_limit=limit)


def _layout(core: Env) -> Layout | None:
    up, down, left, right = (-1, 0), (1, 0), (0, -1), (0, 1)
    if isinstance(core, FrozenLakeEnv):
        rows = ("".join(row).replace("F", ".") for row in np.asarray(core.desc).astype(str))
        return Layout(tuple(rows), (left, down, right, up))
    if isinstance(core, CliffWalkingEnv):
        return Layout((*["." * 12] * 3, "S" + "H" * 10 + "G"), (up, right, down, left))
    return None


class ProblemEnv(gymnasium.Env[int, int]):
    """A `Problem` as a Gymnasium environment, time limit included."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.observation_space: Any = spaces.Discrete(problem.states)
        self.action_space: Any = spaces.Discrete(problem.actions)
        self._start_edges = problem.start.cumsum()
        self._edges = problem.probability.cumsum(axis=2)
        self._state = self._length = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._length = self._draw(self._start_edges), 0
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        problem = self.problem
        outcome = self._state, action, self._draw(self._edges[self._state, action])
        self._state, self._length = int(problem.next_state[outcome]), self._length + 1
        reward, terminated = float(problem.reward[outcome]), bool(problem.terminated[outcome])
        return self._state, reward, terminated, self._length == problem.time_limit, {}

    def _draw(self, edges: Floats) -> int:
        return int(edges.searchsorted(self.np_random.random() * edges[-1], side="right"))

"""From a Gymnasium environment's `P` to a `Problem`, where `P` tells the whole story; and back."""

from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from qfpga.golden.problem import Floats, Layout, Problem
from qfpga.host.problems.gym_parts import (
    Env,
    is_patched,
    lists_outcomes,
    meddling_wrapper,
    time_limit,
)
from qfpga.host.problems.table_check import NoTables, confirmed
from qfpga.spec.errors import QfpgaError

_FOLLOW_P = (CliffWalkingEnv, FrozenLakeEnv, TaxiEnv)


def follows_table(env: Env) -> bool:
    """Whether its `step` and `reset` are those of Gymnasium's that only read the tables."""
    core = env.unwrapped
    methods = type(core).step, type(core).reset
    return not is_patched(core) and any(methods == (k.step, k.reset) for k in _FOLLOW_P)


def gym_problem(env: Env) -> Problem:
    """The environment as tables. Raises `NoTables` unless they are shown to behave as it does."""
    core: Any = env.unwrapped
    if not lists_outcomes(env):
        raise NoTables("it has no transition table P")
    if meddler := meddling_wrapper(env):
        raise NoTables(f"its {meddler} wrapper may change rewards, actions or observations")
    if getattr(core, "fickle_passenger", False):
        raise NoTables("the fickle passenger is not in its table P")
    seen, acts = env.observation_space, env.action_space
    if not (isinstance(seen, spaces.Discrete) and isinstance(acts, spaces.Discrete)):
        raise NoTables("its observations and actions are not the indices of its table P")
    stock = next((kind for kind in _FOLLOW_P if isinstance(core, kind)), None)
    if stock and not follows_table(env):
        raise NoTables(f"it overrides {stock.__name__}'s step or reset, which may depart from P")

    chance, target, reward, ends = _read_table(core.P, seen, acts)
    start = core.initial_state_distrib if stock else None
    try:
        problem = Problem.from_outcomes(chance, target - seen.start, reward, ends, start)
    except QfpgaError as error:
        raise NoTables(f"its table P is faulty: {error}") from None
    problem = replace(problem, time_limit=time_limit(env), layout=_layout(core))
    return problem if stock else confirmed(problem, core)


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

"""Whatever a user names as a problem, opened as a `Task`."""

import inspect
import json
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv

from qfpga.golden.grid import grid, grid_shape, map_problem
from qfpga.golden.problem import Problem
from qfpga.host.problems.copying import another, template_of
from qfpga.host.problems.gym_parts import (
    AnyEnv,
    Env,
    is_stock,
    is_stock_spec,
    keeps_records,
    lists_outcomes,
    meddling_wrapper,
    refuse_mixed_tables,
    refuse_running_statistics,
    time_limit,
)
from qfpga.host.problems.gym_tables import ProblemEnv, follows_table, gym_problem
from qfpga.host.problems.logs import Log, read_log
from qfpga.host.problems.maps import read_map
from qfpga.host.problems.observations import MAX_ACTIONS, MAX_STATES, Numbering
from qfpga.host.problems.table_check import NoTables
from qfpga.host.problems.text import shown
from qfpga.host.problems.walkers import Copies, Vector, Walkers
from qfpga.spec.errors import QfpgaError

_LOG_SUFFIXES = (".csv", ".tsv", ".npz")
_MAP_SUFFIXES = (".txt", ".map")
_NAME_IT = (
    "name the problem: in train before --resume, in eval with --problem, or with env= in qfpga.load"
)


@dataclass(eq=False)
class Task:
    """A problem in each of the forms that it comes in.

    Attributes:
        name: What the user called it.
        observation_space: One environment's. A log has one only if its states are continuous.
        observations: None if they are continuous, or whole numbers by the million.
        source: The arguments of `open_task` that give it again, if JSON can hold them.
        problem: Its tables, if they tell the whole story; otherwise `no_tables` says why not.
        trusted_tables: Whether playing on the tables is the same as calling the user's `step`.
        env: The environment to step. A log has none, nor has a pair of spaces.
        real: Whether `env` may drive something real, and so takes no step that was not asked for.
        alone: Whether the user would miss steps that copies of `env` took in its place.
    """

    name: str
    observation_space: spaces.Space[Any] | None
    observations: Numbering | None
    actions: Numbering
    source: dict[str, Any] | None = None
    problem: Problem | None = None
    no_tables: str | None = None
    trusted_tables: bool = False
    env: AnyEnv | None = None
    log: Log | None = None
    real: bool = False
    alone: bool = False
    _learners: list[Any] = field(default_factory=list, repr=False)
    _spares: list[Any] = field(default_factory=list, repr=False)

    @classmethod
    def of_spaces(
        cls, observation_space: Any, action_space: Any, name: str = "the plant", **facts: Any
    ) -> Self:
        for role, space in ("observation", observation_space), ("action", action_space):
            if not isinstance(space, spaces.Space):
                raise QfpgaError(
                    f"the {role}_space of {name} must be from gymnasium.spaces, not {shown(space)}"
                )
        observations = Numbering.of_space(observation_space)
        is_box = isinstance(observation_space, spaces.Box)
        if is_box and observations and observations.count > MAX_STATES:
            observations = None
        return cls(name, observation_space, observations, _actions(name, action_space), **facts)

    @classmethod
    def of_problem(cls, name: str, problem: Problem, source: dict[str, Any] | None = None) -> Self:
        env = ProblemEnv(problem)
        facts = {"source": source, "problem": problem, "trusted_tables": True, "env": env}
        return cls.of_spaces(env.observation_space, env.action_space, name, **facts)

    @classmethod
    def of_log(cls, name: str, log: Log, source: dict[str, Any] | None = None) -> Self:
        box = spaces.Box(-np.inf, np.inf, log.state.shape[1:], np.float64)
        space = None if log.observations else box
        return cls(name, space, log.observations, log.actions, source, log=log)

    @classmethod
    def of_env(cls, name: str, env: AnyEnv, **facts: Any) -> Self:
        refuse_running_statistics(env)
        refuse_mixed_tables(env)
        prefix = "single_" if isinstance(env, VectorEnv) else ""
        seen, acts = (getattr(env, f"{prefix}{r}_space", None) for r in ("observation", "action"))
        task = cls.of_spaces(seen, acts, name, env=env, **facts)
        try:
            if isinstance(env, VectorEnv):
                raise NoTables("it is a vector environment")
            task.problem, task.trusted_tables = gym_problem(env), follows_table(env)
        except NoTables as reason:
            task.no_tables = str(reason)
        return task

    @property
    def discrete(self) -> bool:
        """Whether the observations suit a table as they are."""
        return self.observations is not None

    @property
    def threshold(self) -> float | None:
        """The return at which the environment's registration counts it as solved."""
        spec = self.env.unwrapped.spec if self.env else None
        return None if not spec or spec.reward_threshold is None else float(spec.reward_threshold)

    @property
    def has_spares(self) -> bool:
        """Whether `spare_walkers` leaves the episodes of `walkers` undisturbed."""
        return self._copier is not None

    def walkers(self, copies: int = 1) -> Walkers:
        """Environments to learn on: `copies` of them, if more of the same can be made."""
        env, copier = self._stepped(), self._copier  # finding the copier may step `env`
        if isinstance(env, VectorEnv):
            return Vector(env)
        while copier and not self.alone and 1 + len(self._learners) < copies:
            self._learners.append(copier(2 * len(self._learners)))
        return Copies([env, *self._learners[: copies - 1]])

    def spare_walkers(self, copies: int = 1) -> Walkers:
        """Other environments, for probes and evaluation; without `has_spares`, the same one."""
        if self._copier is None:
            return self.walkers()
        vector = isinstance(self.env, VectorEnv)
        while len(self._spares) < (1 if vector else copies):
            self._spares.append(self._copier(2 * len(self._spares) + 1))
        return Vector(self._spares[0]) if vector else Copies(self._spares[:copies])

    @cached_property
    def _copier(self) -> Callable[[int], AnyEnv] | None:
        env = self.env
        if isinstance(env, ProblemEnv):
            return partial(_table_env, env.problem)
        template = None if env is None or self.real else template_of(env)
        return None if template is None else partial(another, template)

    def _stepped(self) -> AnyEnv:
        if self.env is None:
            what = "is a log, which cannot be played" if self.log else "has no environment to play"
            raise QfpgaError(f"{self.name} {what}; {_NAME_IT}")
        return self.env


def open_task(problem: Any, env_args: Mapping[str, Any] | None = None) -> Task:
    """Open a Gymnasium id or environment, `gridRxC`, a path, a `Problem`, or a log in memory.

    `env_args` go to `gymnasium.make`, or set a grid's or a map's moves, slip and rewards.
    """
    options = dict(env_args or {})
    if isinstance(problem, str | os.PathLike):
        return _open_named(os.fspath(problem), options)
    if options:
        raise QfpgaError("env_args apply to a problem given by name, not to an object")
    if isinstance(problem, Task):
        return problem
    if isinstance(problem, Problem):
        return Task.of_problem("arrays", problem)
    if isinstance(problem, gymnasium.Env | VectorEnv):
        stock = is_stock(problem)
        return Task.of_env(
            _name(problem),
            problem,
            source=None if isinstance(problem, VectorEnv) else _source_of(problem),
            real=not (stock or lists_outcomes(problem)),
            alone=not stock or keeps_records(problem) or problem.render_mode is not None,
        )
    if isinstance(problem, Mapping) or hasattr(problem, "columns"):
        return Task.of_log("the log", read_log(problem))
    raise QfpgaError(
        "a problem is a Gymnasium id or environment, gridRxC, a path, a qfpga.Problem, "
        f"or a log as a dict of arrays or a DataFrame, not a {type(problem).__name__}"
    )


def reopen(source: Mapping[str, Any] | None) -> Task:
    """Open what a saved agent says that it learned on, unless that would run others' code."""
    match source:
        case {"problem": str(name), "env_args": dict(options)}:
            known = [s for s in gymnasium.registry.values() if name in (s.id, s.name)]
            stock = known and ":" not in name and all(map(is_stock_spec, known))
            if stock or grid_shape(name) or _is_log(name) or _is_map(name):
                return _open_named(name, {k: v for k, v in options.items() if k != "render_mode"})
            raise QfpgaError(
                f"the agent learned on {shown(name)}, which is not Gymnasium's own, and a saved "
                f"file may not choose code to run; {_NAME_IT}"
            )
    raise QfpgaError(f"the agent learned on an object, which was not saved; {_NAME_IT}")


def _is_log(name: str) -> bool:
    return name.lower().endswith(_LOG_SUFFIXES)


def _is_map(name: str) -> bool:
    is_file = os.path.isfile(name)  # noqa: PTH113 - Path.is_file raises on a name that is too long
    return name.lower().endswith(_MAP_SUFFIXES) or (is_file and name not in gymnasium.registry)


def _open_named(name: str, options: dict[str, Any]) -> Task:
    source = _source(name, options)
    if shape := grid_shape(name):
        return Task.of_problem(name, grid(*shape, **_map_options(options)), source)
    # A saved agent finds its file again from any folder.
    file = _source(os.path.abspath(name), options)  # noqa: PTH100
    if _is_log(name):
        if options:
            raise QfpgaError(f"a log takes no environment arguments, but got {', '.join(options)}")
        return Task.of_log(name, read_log(Path(name)), file)
    if _is_map(name):
        return Task.of_problem(name, read_map(Path(name), **_map_options(options)), file)
    return Task.of_env(name, _make(name, options), source=source)


def _actions(name: str, space: spaces.Space[Any]) -> Numbering:
    actions = Numbering.of_space(space)
    if actions is None:
        advice = (
            "list some, and wrap it in gymnasium.wrappers.TransformAction(env, "
            "lambda n: actions[n], gymnasium.spaces.Discrete(len(actions)))"
        )
        if isinstance(space, spaces.Box) and space.is_bounded():
            bins = max(n for n in range(1, 6) if n**space.low.size <= MAX_ACTIONS)
            if bins > 1:
                advice = f"wrap it in gymnasium.wrappers.DiscretizeAction(env, bins={bins})"
        raise QfpgaError(
            f"{name} has continuous actions, and Q-learning takes a maximum over at most "
            f"{MAX_ACTIONS} discrete ones; {advice}"
        )
    if actions.count > MAX_ACTIONS:
        raise QfpgaError(f"{name} has {actions.count:,} actions; the limit is {MAX_ACTIONS}")
    return actions


def _table_env(problem: Problem, number: int) -> Env:
    return ProblemEnv(problem)


def _map_options(options: dict[str, Any]) -> dict[str, Any]:
    known = list(inspect.signature(map_problem).parameters)[1:]
    for name in options:
        if name not in known:
            raise QfpgaError(f"grids and maps have no option {name!r}, only {', '.join(known)}")
    return options


def _make(name: str, options: dict[str, Any]) -> Env:
    if ":" in name and "" not in sys.path:
        # An installed command does not look for modules in the current folder, as `python` does.
        sys.path.append("")
    try:
        with warnings.catch_warnings():
            # An outdated id warns and then raises, and the error says the same.
            warnings.simplefilter("ignore", DeprecationWarning)
            # The walkers check what it returns, and say what is wrong in one line.
            return gymnasium.make(name, **{"disable_env_checker": True} | options)
    except gymnasium.error.UnregisteredEnv as error:
        raise QfpgaError(
            f"unknown environment {name!r}, and no file has that name: {error}"
        ) from None
    except Exception as error:  # a constructor may raise anything at an option that it dislikes
        raise QfpgaError(f"cannot make {name}: {type(error).__name__}: {error}") from error


def _name(env: AnyEnv) -> str:
    return env.spec.id if env.spec else type(env.unwrapped).__name__


def _source_of(env: Env) -> dict[str, Any] | None:
    spec = env.unwrapped.spec
    if spec is None or meddling_wrapper(env):
        return None
    options = {name: value for name, value in spec.kwargs.items() if name != "render_mode"}
    return _source(spec.id, options | {"max_episode_steps": time_limit(env) or -1})


def _source(name: str, options: dict[str, Any]) -> dict[str, Any] | None:
    try:
        return {"problem": name, "env_args": json.loads(json.dumps(options))}
    except TypeError:
        return None

"""Whatever a user names as a problem, opened as a `Task`."""

import copy
import inspect
import json
import os
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium import spaces
from gymnasium.vector import VectorEnv

from qfpga.golden.grid import grid, grid_shape, map_problem
from qfpga.golden.problem import Problem
from qfpga.host.problems.gym_tables import (
    Env,
    NoTables,
    ProblemEnv,
    gym_problem,
    meddling_wrapper,
    self_contained,
    time_limit,
)
from qfpga.host.problems.logs import Log, read_log
from qfpga.host.problems.maps import read_map
from qfpga.host.problems.observations import Numbering
from qfpga.host.problems.walkers import Copies, Vector, Walkers
from qfpga.spec.errors import QfpgaError

_LOG_SUFFIXES = (".csv", ".tsv")
_MAP_SUFFIXES = (".txt", ".map")


@dataclass(eq=False)
class Task:
    """A problem in each of the forms that it comes in.

    Attributes:
        name: What the user called it.
        source: The arguments of `open_task` that give it again, if JSON can hold them.
        problem: Its tables, if they tell the whole story; otherwise `no_tables` says why not.
        env: The environment to step. Only a log has none.
        make_env: Makes another such environment, where that is known to be safe.
    """

    name: str
    source: dict[str, Any] | None = None
    problem: Problem | None = None
    no_tables: str | None = None
    env: Env | VectorEnv[Any, Any, Any] | None = None
    make_env: Callable[[], Env] | None = None
    log: Log | None = None
    _spares: list[Env] = field(default_factory=list, repr=False)

    @classmethod
    def of_problem(
        cls, name: str, problem: Problem, source: dict[str, Any] | None = None
    ) -> "Task":
        return cls(
            name, source, problem, env=ProblemEnv(problem), make_env=partial(ProblemEnv, problem)
        )

    @property
    def observation_space(self) -> spaces.Space[Any]:
        """One environment's observations."""
        env = self._stepped()
        return env.single_observation_space if isinstance(env, VectorEnv) else env.observation_space

    @property
    def action_space(self) -> spaces.Discrete[Any]:
        """One environment's actions, which must be discrete."""
        env = self._stepped()
        space = env.single_action_space if isinstance(env, VectorEnv) else env.action_space
        if not isinstance(space, spaces.Discrete):
            raise QfpgaError(
                f"{self.name} has {type(space).__name__} actions, and Q-learning takes a maximum "
                "over a few discrete ones; wrap it in gymnasium.wrappers.DiscretizeAction"
            )
        return space

    @property
    def discrete(self) -> bool:
        """Whether the observations suit a table: discrete, and not whole numbers by the million."""
        if self.log is not None:
            return True
        space = self.observation_space
        numbering = Numbering.of_space(space)
        return numbering is not None and not (
            isinstance(space, spaces.Box) and numbering.count > 65_536
        )

    def walkers(self, copies: int = 1) -> Walkers:
        """Environments to step together: `copies` of them, if more can be made."""
        env = self._stepped()
        if isinstance(env, VectorEnv):
            return Vector(env)
        while self.make_env and 1 + len(self._spares) < copies:
            self._spares.append(self.make_env())
        return Copies([env, *self._spares[: copies - 1]])

    def _stepped(self) -> Env | VectorEnv[Any, Any, Any]:
        if self.env is None:
            raise QfpgaError(
                f"{self.name} is a log, which cannot be played; name an environment "
                "with --problem, or with env= in qfpga.load"
            )
        return self.env


def open_task(problem: Any, env_args: Mapping[str, Any] | None = None) -> Task:
    """Open a Gymnasium id or environment, `gridRxC`, a map's or a log's path, or a `Problem`.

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
    if isinstance(problem, VectorEnv):
        return Task(_name(problem), env=problem, no_tables="it is a vector environment")
    if isinstance(problem, gymnasium.Env):
        make_env = partial(_copy, problem) if self_contained(problem) else None
        task = Task(_name(problem), _source_of(problem), env=problem, make_env=make_env)
        return _with_tables(task, problem)
    raise QfpgaError(
        "a problem is a Gymnasium id or environment, gridRxC, a path or a qfpga.Problem, "
        f"not a {type(problem).__name__}"
    )


def _open_named(name: str, options: dict[str, Any]) -> Task:
    path, source = Path(name), _source(name, options)
    if shape := grid_shape(name):
        return Task.of_problem(name, grid(*shape, **_map_options(options)), source)
    if path.suffix.lower() in _LOG_SUFFIXES:
        if options:
            raise QfpgaError(f"a log takes no environment arguments, but got {', '.join(options)}")
        return Task(name, source, log=read_log(path))
    if path.suffix.lower() in _MAP_SUFFIXES or (path.is_file() and name not in gymnasium.registry):
        return Task.of_problem(name, read_map(path, **_map_options(options)), source)
    env = _make(name, options)
    return _with_tables(Task(name, source, env=env, make_env=partial(_make, name, options)), env)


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
            return gymnasium.make(name, **options)
    except gymnasium.error.UnregisteredEnv as error:
        raise QfpgaError(
            f"unknown environment {name!r}, and no file has that name: {error}"
        ) from None
    except Exception as error:  # a constructor may raise anything at an option that it dislikes
        raise QfpgaError(f"cannot make {name}: {type(error).__name__}: {error}") from error


def _copy(env: Env) -> Env:
    # `P` is large and never changes, so the copies share it.
    table = getattr(env.unwrapped, "P", None)
    return copy.deepcopy(env, {id(table): table})


def _with_tables(task: Task, env: Env) -> Task:
    try:
        task.problem = gym_problem(env)
    except NoTables as reason:
        task.no_tables = str(reason)
    return task


def _name(env: Env | VectorEnv[Any, Any, Any]) -> str:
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

"""What users call on either agent: learning, acting, evaluating, saving and export."""

import dataclasses
import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from gymnasium.spaces import Box

from qfpga.golden.problem import Floats
from qfpga.host.agents import results
from qfpga.host.agents.backends import Backend
from qfpga.host.agents.live import Sample, probe
from qfpga.host.agents.policy import Greedy, check_judge
from qfpga.host.agents.progress import deferred_interrupt, progress_bar
from qfpga.host.agents.run import Experience, Goal, Run
from qfpga.host.agents.saving import Folder, write_folder
from qfpga.host.agents.settings import Settings, whole
from qfpga.host.agents.state import State
from qfpga.host.agents.stored import read_state
from qfpga.host.problems.evaluation import Evaluation
from qfpga.host.problems.gym_tables import ProblemEnv
from qfpga.host.problems.tasks import Task, open_task, reopen
from qfpga.host.problems.walkers import as_reward
from qfpga.host.reports import files
from qfpga.host.reports.notes import notes
from qfpga.spec.config import CoreConfig
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Source

S = TypeVar("S", bound=State)

_FEW_EPISODES = 10

_log = logging.getLogger("qfpga")


class Agent(ABC, Generic[S]):
    """An agent holds a device while `learn` runs, and from `start` until `close`.

    Args:
        env: A Gymnasium environment, vector environment or id; `gridRxC`; a text map's path; a
            `qfpga.Problem`; or a log, as a path, a dict of arrays or a DataFrame.
        observation_space, action_space: In place of `env`, for a plant driven by `step`.
        env_args: Options for a problem that is given by name.
        eval_env: The problem to evaluate on, if not `env`.
        backend: `sim`, `golden`, `float`, a serial port, a `Transport`, or an object like PYNQ's
            `MMIO`.
        progress: Show a progress bar, in a terminal or a notebook.
        state: A saved state to go on from, as `qfpga.load` gives it.
        **settings: The flags of `qfpga train`, with `_` for `-`.
    """

    settings_type: ClassVar[type[Settings]]
    probe_steps: ClassVar[int]
    patience: ClassVar[float] = math.inf
    """The seconds after which a run of no set length on a slow environment ends."""

    logs_notes = True
    """Whether `learn` logs its report's notes as warnings."""

    def __init__(
        self,
        env: Any = None,
        *,
        observation_space: Any = None,
        action_space: Any = None,
        env_args: Mapping[str, Any] | None = None,
        eval_env: Any = None,
        backend: Any = None,
        baud: int | None = None,
        progress: bool = True,
        state: S | None = None,
        **settings: Any,
    ) -> None:
        settings = {name: value for name, value in settings.items() if value is not None}
        if state is not None and settings:
            raise QfpgaError(f"a saved agent keeps its settings; drop {', '.join(settings)}")
        self._given: Any = self.settings_type.of((state.keywords or {}) if state else settings)
        self.backend, self.progress = Backend(backend, baud), progress
        self._eval_task = None if eval_env is None else open_task(eval_env)
        self._task = None if env is None else open_task(env, env_args)
        self._evaluations: dict[str, tuple[int, Evaluation]] = {}
        self._warned: set[str] = set()
        self._names = state.given if state else tuple(settings)
        self._sample, self._seconds = Sample(), 0.0
        if state is not None:
            self._state = state
            state.provisional &= state.limits is not None
            if self._task is not None:
                self._adopt(self._task)
                self._name_problem(self._task)
        else:
            if (observation_space is not None, action_space is not None) != (env is None,) * 2:
                raise QfpgaError("give a problem, or else both observation_space and action_space")
            task = self._task = self._task or Task.of_spaces(observation_space, action_space)
            if self._given.passes is not None and task.log is None:
                raise QfpgaError(f"passes applies to a log, and {task.name} is none; set updates")
            if task.log is not None and (self._given.episodes or self._given.envs):
                raise QfpgaError(f"{task.name} is a log, so set passes, not episodes or envs")
            self._sample = self._probe(task)
            self._state = self._new_state(task, self._given, self._sample)
            self._state.given = self._names
            self._state.keywords = {name: getattr(self._given, name) for name in self._names}
            self._name_problem(task)
        self._loaded_updates = self._state.updates
        if self._task is None and self._state.tables is not None:
            self._task = self.task
        self._run = Run(self._state, self.backend, self._start_afresh)
        if self._eval_task is not None:
            check_judge(self._greedy(), self._task, self._eval_task)
        if observation_space is not None:
            self._plan_for(0)  # nobody knows how long a plant will be driven

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_policy"}

    # What a subclass provides.

    @abstractmethod
    def deployment(self) -> tuple[CoreConfig, dict[str, Any], int]:
        """A greedy core with the learned values: its sizes, its image and its fraction bits."""

    @abstractmethod
    def _new_state(self, task: Task, given: Any, sample: Sample) -> S:
        """The state to begin with, given what steps of the environment have been seen."""

    @abstractmethod
    def _adopt(self, task: Task) -> None:
        """Fit a loaded state to a problem, or refuse the problem."""

    @abstractmethod
    def _experience(self, task: Task) -> Experience:
        """Where the transitions of `learn` come from."""

    @abstractmethod
    def _greedy(self) -> Greedy:
        """The policy that `predict`, `evaluate` and `export` use."""

    @abstractmethod
    def _pass_mark(self) -> bool:
        """Add a point to the curve, and say whether a run of no set length may end here."""

    @abstractmethod
    def _finish(self, *, whole_plan: bool, judged: bool) -> None:
        """End a call of `learn`. If it is `judged`, its report will be read for notes."""

    @abstractmethod
    def _findings(self, *, evaluated: bool) -> dict[str, Any]:
        """The report's keys that only this agent has."""

    # What users read.

    @property
    def state(self) -> S:
        """All that the agent is, up to date with its device."""
        self._run.keep()
        return self._state

    @property
    def image(self) -> dict[str, Any]:
        """The core's registers and tables, by name."""
        return self.state.image

    @property
    def config(self) -> Any:
        return self._state.config

    @property
    def settings(self) -> Any:
        return self._state.settings

    @property
    def counters(self) -> Mapping[str, int]:
        self._run.count()
        return self._state.counters

    @property
    def updates(self) -> int:
        return self.counters["updates"]

    @property
    def curve(self) -> list[dict[str, float]]:
        """The greedy policy's `mean_return` at intervals of `updates`."""
        return self._state.curve

    @property
    def episodes(self) -> list[dict[str, float]]:
        """Each training episode's `return` and `steps`, and the `updates` made by its end.

        On chip, each entry holds the means over an interval, and the number of its `episodes`.
        """
        return self._run.episodes()

    @property
    def task(self) -> Task:
        """The problem. A loaded agent opens it again only when it is first needed."""
        if self._task is None:
            state = self._state
            if state.tables is not None:
                self._task = Task.of_problem(state.problem, state.tables, state.source)
                if not state.own_tables:
                    self._task.env = None  # only the user's own `step` may judge the policy
            else:
                self._adopt(task := reopen(self._state.source))
                self._task = task
        return self._task

    # What users call.

    def learn(
        self,
        updates: int | None = None,
        *,
        total_timesteps: int | None = None,
        callback: Callable[[Self], Any] | None = None,
    ) -> Self:
        """Make this many more updates, or take this many steps; with neither, finish the plan.

        `callback(agent)` is called after each episode and each 1,000 steps (on chip or from a log,
        at intervals), and stops the run by returning False. Ctrl-C keeps all that has been learned,
        and then raises `KeyboardInterrupt`.
        """
        task, first_call = self.task, not self.updates
        if (task.env, task.log, task.problem) == (None, None, None):
            raise QfpgaError(
                "an agent made from spaces has no problem to learn: call start and step"
            )
        goal, experience = self._goal(updates, total_timesteps), self._experience(task)
        whole_plan, stopped = updates is None and total_timesteps is None, False
        may_end = whole_plan and not {"updates", "episodes", "passes"} & {*self._state.given}
        patience = self.patience if may_end and experience.source == Source.LIVE else math.inf
        with self._running(goal) as (bar, interrupted):
            started, self._state.unfinished = time.monotonic(), True
            for made, marked, due in self._run.advance(experience, goal, watched=bool(callback)):
                bar.update(made)
                ended = marked and self._pass_mark() and may_end
                if due and callback and isinstance(verdict := callback(self), bool | np.bool_):
                    stopped = not verdict
                if ended or stopped or interrupted() or time.monotonic() > started + patience:
                    break
        self._state.unfinished = stopped or not whole_plan
        judged = not stopped and (whole_plan or first_call) and self.updates > 0
        self._finish(whole_plan=whole_plan and not stopped, judged=judged)
        self._evaluations.clear()
        if judged and self.logs_notes:
            # A glance is enough, unless a finished run looks doubtful.
            found = self._report(self._glance())["notes"]
            for note in self.report()["notes"] if found and whole_plan else found:
                if note not in self._warned:
                    self._warned.add(note)
                    _log.warning("note: %s", note)
        return self

    def start(self, observation: Any, *, action_mask: Any = None) -> Any:
        """Begin an episode of a plant that you drive, and get the action for this observation."""
        return self._run.drive((observation, 0.0, True, False, False, action_mask))

    def step(
        self,
        observation: Any,
        reward: float,
        terminated: bool = False,
        truncated: bool = False,
        *,
        action_mask: Any = None,
    ) -> Any:
        """Learn from what the last action led to, and get the next one."""
        if type(reward) is not float or not math.isfinite(reward):
            reward = as_reward(reward)
        return self._run.drive((observation, reward, False, terminated, truncated, action_mask))

    def close(self) -> None:
        """Release the simulator or the port that `start` took. The agent stays usable."""
        self._run.close()

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        """The greedy action for one observation or a batch, as Stable-Baselines3 returns it.

        `action_masks` flags the allowed actions. `deterministic=False` explores, at the epsilon
        that learning has reached.
        """

        def explore(words: Any) -> Any:
            rng = self._run.rng
            explores = rng.random((*words.shape[:-1], 1)) < self._state.rate("epsilon")
            return np.where(
                explores & self._state.usable(words), rng.random(words.shape) + 2**40, words
            )

        policy = self._greedy()
        chosen = policy.choose(observation, action_masks, None if deterministic else explore)
        return policy.actions.labels(chosen), None

    def q_values(self, observation: Any) -> Floats:
        """The values of one observation or a batch, with the actions last."""
        policy = self._greedy()
        return np.asarray(policy.words(observation, masked=True) / policy.scale)

    def evaluate(self, episodes: int | None = None, seed: int | None = None) -> Evaluation:
        """The greedy policy's undiscounted return from the problem's starts, on fresh episodes."""
        if episodes is None and seed is None:
            return self._evaluation("kept", self._greedy)
        return self._play(
            self._greedy(),
            None if episodes is None else whole(episodes, "episodes", 1),
            None if seed is None else whole(seed, "seed"),
        )

    def report(self, *, evaluate: bool = True) -> dict[str, Any]:
        """Results, every setting, and versions: what `report.json` holds."""
        evaluated = evaluate and self._judge() is not None
        return self._report(self.compare(self.evaluate()) if evaluated else {}, evaluated=evaluated)

    def compare(self, evaluation: Evaluation) -> dict[str, Any]:
        """An evaluation beside a random policy's, and the environment's threshold."""
        return results.returns(evaluation, self._evaluation("random"), self._played())

    def plot_curve(self) -> Any:
        """The learning curve as a Matplotlib figure."""
        from qfpga.host.reports import plots

        task = self._eval_task or self._task
        kept = getattr(self._state, "best_point", None)
        threshold = task.threshold if task else None
        return plots.learning_curve(self.curve, self.episodes, self._state.problem, threshold, kept)

    def plot_policy(self, axes: tuple[int, int] = (0, 1), at: Any = None) -> Any:
        """The policy and its values over two numbers of the observation; the others are as `at`."""
        return results.policy_figure(self.state, self._task, self._greedy(), axes, at)

    def save(self, folder: Folder, *, evaluate: bool = True) -> None:
        """Write `model.npz`, the report, the curves and the pictures; see `qfpga.load`."""
        companions: dict[str, bytes] = {}
        try:
            companions["report.json"] = files.json_bytes(self.report(evaluate=evaluate))
            companions |= results.tables(self.state, self.curve, self.episodes)
            for name, figure in ("curve", self.plot_curve()), ("policy", self.plot_policy()):
                companions |= {f"{name}.png": files.png_bytes(figure)} if figure else {}
        finally:
            # Whatever befalls the rest, what was learned is saved.
            write_folder(Path(folder), self.state, companions)

    @classmethod
    def load(cls, folder: Folder, env: Any = None, **options: Any) -> Self:
        """As `qfpga.load`, for an agent of this kind."""
        state: Any = read_state(folder)
        if not isinstance(state.settings, cls.settings_type):
            raise QfpgaError(f"{folder} holds a {state.settings.title} agent; use qfpga.load")
        return cls(env, state=state, **options)

    def export(
        self, folder: Folder, *, ports: Any = None, force: bool = False, **options: Any
    ) -> None:
        """Write a core that acts on the learned values from reset, as `generate --from` does.

        With `ports`, a ports file or its tables as a dict, write a controller too. The options are
        that command's flags, such as `bits=12`, `name="pump"`, `set={"learn": 1}` and `clock_mhz=`.
        """
        from qfpga.host.agents.export.trained import trained_export
        from qfpga.synth.ip import write_files

        target = {name: options.pop(name) for name in ("part", "clock_mhz") if name in options}
        export = trained_export(self.state, self.deployment(), ports, **options)
        write_files(Path(folder), export.files(**target), force=force)
        for note in export.notes:
            _log.warning("note: %s", note)

    # For subclasses.

    def _report(self, returns: dict[str, Any], *, evaluated: bool = False) -> dict[str, Any]:
        self._run.hand_over()
        report = results.summary(self.state, self._task, self._greedy())
        report |= {"backend": self.backend.name, "seconds": round(self._seconds, 3)}
        report |= {} if self._run.cycles is None else {"cycles": self._run.cycles}
        report |= {"resumed_at_update": self._loaded_updates} if self._loaded_updates else {}
        report |= returns | self._findings(evaluated=evaluated)
        report["solved"] = results.solved(report)
        return report | {"notes": notes(report)}

    def _glance(self) -> dict[str, Any]:
        if self._judge() is None:
            return {}
        return self.compare(self._play(self._greedy(), _FEW_EPISODES, None, self._few_steps()))

    def _few_steps(self) -> int:
        """Enough for a fair mean where episodes are short, at a small part of learning's cost."""
        steps = self._state.counters["steps"]
        return 0 if self._played().real else min(max(steps // 100, min(steps, 1_000)), 10_000)

    def _judge(self) -> Task | None:
        """The problem that the agent may play unasked: never one that may be real."""
        task = self._eval_task or self._task
        return (
            task if task and task.env is not None and (self._eval_task or not task.real) else None
        )

    def _stepped(self, task: Task, copies: int, spacing: int, growth: float = 0.0) -> Experience:
        if (self._state.settings.envs or 1) > task.walkers(copies).count:
            raise QfpgaError(
                f"{task.name} cannot be copied, so drop envs; or pass a vector environment"
            )
        walkers = partial(task.walkers, copies)
        return Experience(
            source=Source.LIVE, spacing=spacing, growth=growth, walkers=walkers, real=task.real
        )

    def _play(
        self, policy: Greedy | None, episodes: int | None, seed: int | None, steps: int = 0
    ) -> Evaluation:
        """Play a policy, or else random actions. None leaves a choice to the agent."""
        task, settings = self._played(), self._state.settings
        if task is self._task and not task.has_spares:
            self._run.end_episodes()
        seed = settings.seed if seed is None else seed
        if policy is None:
            return results.play_randomly(
                task, _FEW_EPISODES, seed, self._few_steps(), masked=settings.action_mask
            )
        if episodes is None:
            # Short episodes are noisy and cheap, so play many of them.
            episodes = 2_000 if task.trusted_tables and not settings.action_mask else 100
            steps = 0 if task.real else min(self._state.counters["steps"] // 5, 100_000)
        return policy.play(task, episodes, seed, steps)

    def _evaluation(self, name: str, policy: Callable[[], Greedy] | None = None) -> Evaluation:
        """An evaluation for the report, which is played once unless the agent learns more."""
        steps = self.counters["steps"]
        if self._evaluations.get(name, (-1,))[0] != steps:
            self._evaluations[name] = steps, self._play(policy() if policy else None, None, None)
        return self._evaluations[name][1]

    def _played(self) -> Task:
        task = self._eval_task or self.task
        if task.env is None and task.problem is not None:
            task = self._eval_task = reopen(self._state.source)
        if task.env is None:
            raise QfpgaError(
                f"{task.name} cannot be played; name an environment with --problem, or with "
                "eval_env="
            )
        return task

    def _probe(self, task: Task) -> Sample:
        if task.env is None or task.real or not self._needs_probe(task):
            return Sample()
        given, walkers = self._given, task.spare_walkers()
        return probe(
            walkers, task.actions.count, self.probe_steps, given.seed, masked=given.action_mask
        )

    def _needs_probe(self, task: Task) -> bool:
        return True

    def _start_afresh(self, sample: Sample) -> S:
        """A new state that suits these steps."""
        old, task = self._state, self._task
        if task is None and old.limits is not None:
            task = Task(old.problem, Box(*old.limits, dtype=np.float64), None, old.actions)
        self._sample, self._state = sample, self._new_state(task or self.task, self._given, sample)
        for name in "given", "keywords", "limits", "problem", "source":
            setattr(self._state, name, getattr(old, name))
        return self._state

    def _name_problem(self, task: Task) -> None:
        state = self._state
        # A file's name may not be UTF-8, and this one goes into reports and pictures.
        state.problem, state.source = task.name.encode(errors="replace").decode(), task.source
        if task.log is not None:
            old, new = state.log_parts, task.log.parts
            if old != new and set(old) == set(new):
                raise QfpgaError(f"put the state's columns in the agent's order: {', '.join(old)}")
            state.log_parts = new
        if state.provisional and isinstance(box := task.observation_space, Box):
            state.limits = np.array([box.low, box.high], float)
        carried = isinstance(task.env, ProblemEnv) or state.image["source"] == Source.CHIP
        state.tables, state.own_tables = task.problem if carried else None, task.trusted_tables

    def _goal(self, updates: int | None, steps: int | None) -> Goal:
        if updates is not None and steps is not None:
            raise QfpgaError("give updates or total_timesteps, not both")
        if updates is None and steps is None:
            return Goal.of_plan(self._state)
        asked = whole(updates, "updates") if steps is None else whole(steps, "total_timesteps")
        if asked and self._state.image["source"] == Source.LIVE:
            self._plan_for(asked * (1 if steps is None else self._state.settings.updates_a_step))
        return Goal(updates=asked) if steps is None else Goal(steps=asked)

    def _plan_for(self, updates: int) -> None:
        """While nothing is learned or planned, let the rates fall over a run of this length."""
        state, given = self._state, self._given
        if (
            state.keywords is None
            or self.updates
            or (given.updates, given.episodes) != (None, None)
        ):
            return
        self._given = dataclasses.replace(given, updates=max(updates, state.shortest_plan))
        state.keywords["updates"] = self._given.updates
        with self._run.editing():
            state.settings = self._new_state(self.task, self._given, self._sample).settings
            state.image = state.image | state.settings.image()

    @contextmanager
    def _running(self, goal: Goal) -> Iterator[tuple[Any, Callable[[], bool]]]:
        state, started = self._state, time.perf_counter()
        total, unit = goal.measure()
        bar = progress_bar(total, state.problem, unit, show=self.progress)
        with deferred_interrupt() as interrupted, bar:
            try:
                yield bar, interrupted
            except BaseException:
                # The environment may be what failed, and then the device still has it all.
                with suppress(QfpgaError):
                    self._run.close()
                self._run.end_episodes()
                raise
            self._run.close()
            self._seconds += time.perf_counter() - started

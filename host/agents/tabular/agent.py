"""The tabular agent."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from qfpga.golden.device import Device
from qfpga.golden.fixed import round_shift
from qfpga.golden.problem import Flags, Floats, Integers, Layout, Problem
from qfpga.golden.tabular.floating import FloatTabularModel
from qfpga.host.agents.agent import Agent
from qfpga.host.agents.saving import Arrays
from qfpga.host.agents.tabular import reporting
from qfpga.host.agents.tabular.experience import Experience
from qfpga.host.agents.tabular.number_format import WIDEST, NumberFormat, fit_format
from qfpga.host.agents.tabular.on_chip import OnChip
from qfpga.host.agents.tabular.recorded import Recorded
from qfpga.host.agents.tabular.settings import Settings
from qfpga.host.agents.tabular.sizing import numberings, unneeded, wanted_core, why_stepped
from qfpga.host.agents.tabular.stepped import Stepped
from qfpga.host.problems.evaluation import Evaluation, Policy, play, play_tables
from qfpga.host.problems.gym_tables import ProblemEnv
from qfpga.host.problems.observations import Numbering
from qfpga.host.problems.tasks import Task, open_task
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_value, word_range
from qfpga.spec.regmap import Source
from qfpga.spec.rng import seed_word
from qfpga.spec.tabular.config import TabularConfig

_PROBLEM_ARRAYS = ("probability", "next_state", "reward", "terminated", "start")


class QLearning(Agent[TabularConfig]):
    """Tabular Q-learning or SARSA, on the circuit.

    Args:
        env: A Gymnasium environment, vector environment or id; `gridRxC`; the path of a text map
            or a CSV log; or a `qfpga.Problem`.
        env_args: Options for a problem that is given by name.
        backend: `sim`, `golden`, `float`, a serial port, or an object like PYNQ's `MMIO`.
        progress: Show a progress bar, if standard error is a terminal.
        **settings: The flags of `qfpga train`, which `Settings` lists.

    Attributes:
        format: Where the binary point is. It moves if values outgrow it.
        known: The pairs that the log showed, or that an action mask allowed, states x actions.
    """

    _changing_tables: ClassVar[Sequence[str]] = (
        "q",
        "walker_state",
        "walker_action",
        "walker_fresh",
        "walker_age",
    )

    def __init__(
        self,
        env: Any,
        *,
        env_args: Mapping[str, Any] | None = None,
        backend: Any = "sim",
        baud: int | None = None,
        progress: bool = True,
        **settings: Any,
    ) -> None:
        self.settings = given = Settings.of(settings)
        task = open_task(env, env_args)
        super().__init__(task, backend=backend, baud=baud, progress=progress)
        self.observations, self.actions = numberings(task)
        shape = self.observations.count, self.actions.count
        self.config = wanted_core(task, given, *shape)
        self.known: Flags = np.zeros(shape, bool)
        if task.log is not None:
            self.known[task.log.state, task.log.action] = True
        self.log_start, self._log_rows = 0, len(task.log or ())
        self.rescales = 0

        experience = self.experience()
        survey = experience.survey()
        if given.increase_only and survey.deterministic is False:
            raise QfpgaError(
                f"the increase filter keeps each pair's luckiest outcome, so it learns wrong "
                f"values on {task.name}, which is stochastic; use --write-filter changed"
            )
        sizes = survey.reach, survey.small_reward, survey.detail
        bits = WIDEST if self.backend.name == "float" else fit_format(given.bits, *sizes).bits
        planned = given.completed(experience.source, survey, bits)
        self.config = self.backend.fit(
            dataclasses.replace(self.config, bits=bits),
            at_least=("states", "outcomes", "walkers", "age_bits"),
            free=unneeded(given, planned, task, experience.source),
        )
        self.format = fit_format(self.config.bits, *sizes)
        self.small_reward = survey.small_reward
        self.settings = given.completed(experience.source, survey, self.config.bits)
        self._may_stop_early = given.updates is None
        start = int(np.floor(survey.low_start * self.format.scale)) if given.increase_only else 0
        self.image = register_map(self.config).reset_image(
            {"q": start, "random": seed_word(given.seed)}
            | self.settings.image()
            | experience.first_image()
            | {"source": experience.source}
        )

    @property
    def updates(self) -> int:
        return self.counters["updates"]

    @property
    def planned_updates(self) -> int:
        return self.settings.updates or 0

    @property
    def q_table(self) -> Floats:
        """The learned values, states x actions."""
        return np.asarray(self.image["q"][: self.observations.count] / self.format.scale)

    @property
    def allowed(self) -> Flags:
        """The actions that the policy chooses from: the known ones, or all if none is known."""
        return self.known | ~self.known.any(axis=1, keepdims=True)

    @property
    def policy(self) -> Integers:
        """Each state's greedy action, as a column of `q_table`. Of equals, the first."""
        return np.asarray(np.where(self.allowed, self.q_table, -np.inf).argmax(axis=1))

    @cached_property
    def optimal_q(self) -> Floats:
        """What the table should become, by value iteration on the problem's tables."""
        if self.task.problem is None:
            raise QfpgaError(f"the optimum of {self.problem_name} is unknown: it has no tables")
        return self.task.problem.optimal_q(self.settings.gamma)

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
        rows = self.observations.indices(observation)
        if action_masks is None:
            allowed = self.known[rows] | ~self.known[rows].any(axis=-1, keepdims=True)
        else:
            allowed = np.asarray(action_masks, bool)
            if allowed.shape[-1:] != (self.actions.count,) or not allowed.any(axis=-1).all():
                raise QfpgaError(f"a mask needs {self.actions.count} flags, and one of them set")
        values = self.image["q"][rows]
        if not deterministic:
            explores = self._rng.random((*rows.shape, 1)) < self.rate("epsilon")
            values = np.where(explores, self._rng.random(values.shape), values)
        return self.actions.labels(np.where(allowed, values, -np.inf).argmax(axis=-1)), None

    def rate(self, name: str) -> float:
        """The alpha or the epsilon that learning has reached."""
        return rate_value(max(self.image[name], self.image.get(f"{name}_floor", 0)))

    def deployment(self) -> tuple[TabularConfig, dict[str, Any], list[str]]:
        # A log's unseen pairs are baked in as the least word, so they need no mask to lose.
        masks = self.settings.action_mask and self.image["source"] == Source.LIVE
        states, bits = max(self.observations.count, 2), self.config.bits
        config = TabularConfig(
            states=states, actions=self.actions.count, bits=bits, outcomes=0, walkers=1, masks=masks
        )
        words = self.image["q"][:states].copy()
        if not masks:
            words[: len(self.known)][~self.allowed] = word_range(bits)[0]
        rates = ("gamma", "alpha", "alpha_floor", "epsilon", "epsilon_floor", "rule", "random")
        image = {name: self.image[name] for name in rates if name in self.image}
        image |= {"q": words, "source": Source.LIVE, "learn": 0}
        return config, image, reporting.header(self)

    def describe(self, report: Mapping[str, Any]) -> list[str]:
        return reporting.lines(self, report)

    # For its experience.

    def experience(self) -> Experience:
        if self.task.log is not None:
            return Recorded(self)
        stepped = why_stepped(self.task, self.settings, self.config.outcomes)
        return Stepped(self) if stepped else OnChip(self)

    def give_to(self, device: Device) -> None:
        """Load the device with the agent, forgetting whatever it did since `take_from`."""
        self._attach(device)

    def take_from(self, device: Device) -> None:
        self._sync(device)

    def saturated_on(self, device: Device) -> bool:
        return device.counters()["saturations"] > self._seen["saturations"]

    def can_rescale(self) -> bool:
        """Whether the table can give up a fraction bit, and still tell rewards from nothing."""
        return 2 * self.format.resolution <= self.small_reward

    def rescale(self, fraction_bits: int) -> None:
        """Move the binary point. It moves left only while the table is all zero."""
        if (shift := self.format.fraction_bits - fraction_bits) > 0:
            self.rescales += bool(self.image["q"].any())
            self.image = self.image | {"q": round_shift(self.image["q"], min(shift, 33))}
        self.format = NumberFormat(self.config.bits, fraction_bits)

    def greedy_policy(self) -> Policy:
        if self.settings.action_mask:
            return lambda seen, masks: [
                int(self.predict(one, action_masks=mask if np.any(mask) else None)[0])
                for one, mask in zip(seen, masks, strict=True)
            ]
        index, chosen = self.observations.index, self.actions.labels(self.policy).tolist()
        return lambda seen, _: [chosen[index(one)] for one in seen]

    def pass_mark(self, experience: Experience) -> bool:
        """Add a point to the curve, and say whether a run of no set length is finished."""
        self.curve.append({"updates": self.updates, **experience.measure()})
        return self._may_stop_early and experience.settled()

    # What the base class asks for.

    def _attach(self, device: Device) -> None:
        # The environment's tables follow from the problem, which a loaded agent may have changed.
        self.image = self.image | register_map(self.config).checked(self.experience().image())
        super()._attach(device)

    def _saved_image(self) -> dict[str, Any]:
        windows = register_map(self.config).windows
        return {
            n: v for n, v in self.image.items() if n in self._changing_tables or n not in windows
        }

    def _float_model(self, config: TabularConfig) -> Device:
        return FloatTabularModel(config)

    def _budget(self) -> int:
        """What is left of the planned updates, or else as many again."""
        log, left = self.task.log, self.planned_updates - self.updates
        if left > 0 and not self.log_start:
            return left
        return len(log) * (self.settings.passes or 1) if log else self.planned_updates

    def _train(self, device: Device, updates: int, may_stop_early: bool) -> Iterator[int]:
        experience, end = self.experience(), self.updates + updates
        while self.updates < end:
            mark = experience.next_mark(self.updates)
            for made in experience.advance(device, min(mark, end) - self.updates):
                finished = self.updates == mark and self.pass_mark(experience)
                yield made
                if finished and may_stop_early:
                    return

    def _play(self, episodes: int | None, seed: int | None) -> Evaluation:
        task, seed = self.task, self.settings.seed if seed is None else seed
        if task.problem is not None and not self.settings.action_mask:
            return play_tables(self.policy, task.problem, episodes or 2_000, seed)
        # Short episodes are noisy and cheap, so by default play many of them.
        steps = 0 if episodes else min(self.planned_updates // 5, 100_000)
        return play(self.greedy_policy(), task.walkers(), episodes or 100, seed, steps)

    def _alarms(self) -> Iterator[str]:
        return reporting.alarms(self)

    def _trip(self) -> tuple[int, float] | None:
        return self.experience().trip()

    def _results(self) -> dict[str, Any]:
        return reporting.results(self)

    def _companions(self) -> dict[str, bytes]:
        return reporting.files(self)

    def whole_curve(self) -> list[dict[str, float]]:
        """The curve, and a last point where the run ended between two."""
        if (
            self._task is None
            or not self.updates
            or self.updates in [p["updates"] for p in self.curve]
        ):
            return self.curve
        return [*self.curve, {"updates": self.updates, **self.experience().measure()}]

    def _check_task(self, task: Task) -> None:
        seen, acts = numberings(task)
        mine = self.observations, self.actions
        if task.log is not None:
            fits = all(
                new.count <= old.count and new.form.get("names") == old.form.get("names")
                for old, new in zip(mine, (seen, acts), strict=True)
            )
        else:
            fits = (seen.count, acts.count) == self.known.shape
        if not fits:
            raise QfpgaError(
                f"{task.name} has other states or actions ({seen.count:,} x {acts.count}) "
                f"than the agent ({mine[0].count:,} x {mine[1].count})"
            )
        if task.log is None:
            self.observations, self.actions = seen, acts
        else:
            self.known[task.log.state, task.log.action] = True
            if len(task.log) != self._log_rows:
                self.log_start, self._log_rows = self.updates, len(task.log)

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        state = {
            "settings": dataclasses.asdict(self.settings),
            "fraction_bits": self.format.fraction_bits,
            "small_reward": self.small_reward,
            "rescales": self.rescales,
            "log_start": self.log_start,
            "log_rows": self._log_rows,
            "may_stop_early": self._may_stop_early,
            "observations": self.observations.form,
            "actions": self.actions.form,
        }
        arrays: Arrays = {"q": self.q_table, "known": self.known, "policy": self.policy}
        task = self._task
        if (
            task
            and (problem := task.problem)
            and (isinstance(task.env, ProblemEnv) or self.image["source"] == Source.CHIP)
        ):
            layout = problem.layout and dataclasses.asdict(problem.layout)
            state["problem"] = {"time_limit": problem.time_limit, "layout": layout}
            arrays |= {f"problem_{name}": getattr(problem, name) for name in _PROBLEM_ARRAYS}
        return state, arrays

    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        self.settings = Settings(**state["settings"])
        self.format = NumberFormat(self.config.bits, state["fraction_bits"])
        self.small_reward, self.rescales = state["small_reward"], state["rescales"]
        self.log_start, self._log_rows = state["log_start"], state["log_rows"]
        self._may_stop_early = state["may_stop_early"]
        self.observations, self.actions = (
            Numbering(state["observations"]),
            Numbering(state["actions"]),
        )
        self.known = arrays["known"]
        if not np.array_equal(arrays["q"], self.q_table) or self.known.shape != self.q_table.shape:
            raise ValueError("its tables disagree")
        if self._task is None and (facts := state.get("problem")):
            layout = facts["layout"] and Layout(
                tuple(facts["layout"]["rows"]), tuple(map(tuple, facts["layout"]["moves"]))
            )
            tables = {name: arrays[f"problem_{name}"] for name in _PROBLEM_ARRAYS}
            problem = Problem(**tables, time_limit=facts["time_limit"], layout=layout)
            self._task = Task.of_problem(self.problem_name, problem, self._source)

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.settings.seed)

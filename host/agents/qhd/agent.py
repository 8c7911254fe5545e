"""The QHD agent."""

import dataclasses
import math
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium.vector import VectorEnv

from qfpga.golden.device import Device
from qfpga.golden.fixed import round_shift
from qfpga.golden.problem import Floats, Integers
from qfpga.golden.qhd.encoding import base_image, default_bandwidth
from qfpga.golden.qhd.floating import FloatQHDModel
from qfpga.golden.qhd.model import QHDModel
from qfpga.host.agents.agent import Agent
from qfpga.host.agents.checks import whole
from qfpga.host.agents.qhd import reporting
from qfpga.host.agents.qhd.live import LiveLoop, probe
from qfpga.host.agents.qhd.policy import Greedy
from qfpga.host.agents.qhd.scaling import Features, Scaling, fit_scaling
from qfpga.host.agents.qhd.settings import SIZES, Settings
from qfpga.host.agents.saving import Arrays
from qfpga.host.problems.evaluation import STEP_LIMIT, Evaluation, private_seed
from qfpga.host.problems.tasks import Task, open_task
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_value
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.rng import seed_word

_MOST_INPUTS = 16
_GLANCE_EPISODES, _CONFIRM_EPISODES, _REPORT_EPISODES = 10, 50, 100
_LEAST_STRETCH, _STRETCH_GROWTH = 1_000, 0.05
_LONGEST_HORIZON = 1_000
_SIMULATED_SECONDS_A_DIMENSION = 1e-7  # roughly, on a desktop
_VALUE_HEADROOM = 16
"""Model words grow to many times the largest Q-value, so Q keeps to this part of its range."""

_SCALARS = (
    "fraction_bits",
    "largest_reward",
    "lost_rewards",
    "rescales",
    "steps",
    "first_action",
    "solved",
)


class QHD(Agent[QHDConfig]):
    """Hyperdimensional Q-learning, on the circuit.

    Args:
        env: A Gymnasium environment, vector environment or id; `gridRxC`; or a text map's path.
        env_args: Options for a problem that is given by name.
        backend: `sim`, `golden`, `float`, or a serial port.
        progress: Show a progress bar, if standard error is a terminal.
        **settings: The flags of `qfpga train`, which `Settings` lists.

    Attributes:
        scaling: From observations to the core's inputs. It is fixed before learning starts.
        fraction_bits: A reward or a Q-value is worth its word times `2**-fraction_bits`.
        returns: The return of each training episode.
        best_point: Where the best policy was met, and what it scored then.
        lost_rewards: How many rewards were too small for a word.
        held_inputs: For each input, how often it saturated in training.
    """

    # The live model's last evaluation, and the step at which it was made.
    _final_evaluation: tuple[int, Any] = -1, None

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
        given, task = Settings.of(settings), open_task(env, env_args)
        super().__init__(task, backend=backend, baud=baud, progress=progress)
        self.first_action, features = int(task.action_space.start), Features.of(task)
        self.config = self._fit_core(task, given, features.count)
        seen, self.largest_reward = probe(task, features, given.seed, masked=given.action_mask)
        low, high = features.limits(task.observation_space)
        centre, scale = fit_scaling(low, high, seen)
        bandwidth = 1.0 if "numbering" in features.form else default_bandwidth(features.count)
        defaults = {"centre": centre, "scale": scale, "bandwidth": bandwidth}
        chosen: dict[str, Any] = {
            n: given.per_input(n, d, features.count) for n, d in defaults.items()
        }
        sizes = {name: getattr(self.config, name) for name in SIZES}
        sizes["buffer"] = given.buffer or self.config.buffer
        self.settings = dataclasses.replace(given, **chosen, **sizes)
        self.scaling = Scaling(features, chosen["centre"], chosen["scale"])
        self.fraction_bits = self._fraction_bits(self.largest_reward or 1.0)
        self.image = register_map(self.config).reset_image(
            base_image(
                self.config.dim,
                features.count,
                given.seed,
                chosen["bandwidth"],
                kernel=given.kernel,
            )
            | given.image()
            | {"random": seed_word(given.seed), "last_slot": sizes["buffer"] - 1}
        )
        self.rescales = self.steps = self.lost_rewards = 0
        self.returns: list[float] = []
        self.held_inputs = np.zeros(features.count, np.int64)
        self.best_point: dict[str, float] | None = None
        self.solved = self._new_problem = False
        self._best: Greedy | None = None
        self._floating = self.backend.name == "float"
        self._may_stop_early = all(settings.get(n) is None for n in ("updates", "episodes"))

    @property
    def best(self) -> Greedy:
        """The best policy that training has evaluated, which `predict` and `export` use."""
        return self._best or self.final

    @property
    def final(self) -> Greedy:
        """The policy of the live model, from which `learn` goes on."""
        return self._greedy(self.image["model"], self.fraction_bits)

    def learn(self, updates: int | None = None, *, total_timesteps: int | None = None) -> Self:
        """Make this many more updates, or take this many steps, each with a batch of updates."""
        if updates is None and total_timesteps is not None:
            updates = whole(total_timesteps, "total_timesteps") * self.settings.updates_a_step
        return super().learn(updates)

    def q_values(self, observation: Any) -> Floats:
        """The best policy's values for one observation or a batch, with the actions last."""
        return self.best.values(observation)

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
        best = self.best
        values = best.values(observation)
        if not deterministic:
            epsilon = rate_value(max(self.image["epsilon"], self.image["epsilon_floor"]))
            explores = self._rng.random((*values.shape[:-1], 1)) < epsilon
            values = np.where(explores, self._rng.random(values.shape), values)
        return best.choose(values, action_masks) + self.first_action, None

    def evaluate_final(
        self, episodes: int = _REPORT_EPISODES, seed: int | None = None
    ) -> Evaluation:
        """As `evaluate`, but of the live model and not of the best."""
        return self._judge(self.final, episodes, self.settings.seed if seed is None else seed)

    def deployment(self) -> tuple[QHDConfig, dict[str, Any], list[str]]:
        config = dataclasses.replace(self.config, walkers=1, masks=self.settings.action_mask)
        kept = ["theta", "bias", "random", "last_slot", *self.settings.image()]
        image = {name: self.image[name] for name in kept if name in self.image}
        words = self.best.model.read("model")["model"]
        image |= {"learn": 0, "model": words} | ({"target_model": words} if config.target else {})
        return config, image, reporting.header(self)

    def describe(self, report: Mapping[str, Any]) -> list[str]:
        return reporting.lines(self, report)

    def fit_format(self, device: Device, reward: float = 0.0, *, halve: bool = False) -> None:
        """Move the binary point, to hold rewards of this size or else by one place."""
        wanted = self.fraction_bits - 1 if halve else self._fraction_bits(reward)
        # Until the first reward, every word is zero and the point may move either way.
        if not self.largest_reward:
            self.fraction_bits = wanted
        elif (shift := self.fraction_bits - wanted) > 0:
            names = ["model", "replay_reward", *["target_model"] * self.config.target]
            tables = device.read(*names).items()
            device.write({name: round_shift(words, min(shift, 32)) for name, words in tables})
            self.fraction_bits, self.rescales = wanted, self.rescales + 1
        self.largest_reward = max(self.largest_reward, reward)

    def _fit_core(self, task: Task, given: Settings, inputs: int) -> QHDConfig:
        if inputs > _MOST_INPUTS:
            raise QfpgaError(
                f"an observation of {task.name} is {inputs:,} numbers, "
                f"past the QHD core's limit of {_MOST_INPUTS}"
            )
        if given.envs > 1 and task.make_env is None:
            raise QfpgaError(
                "envs needs an environment given by name; or pass a vector environment"
            )
        sizes = {name: getattr(given, name) for name in SIZES if getattr(given, name) is not None}
        wanted = QHDConfig(
            inputs=inputs,
            actions=int(task.action_space.n),
            walkers=task.env.num_envs if isinstance(task.env, VectorEnv) else given.envs,
            masks=given.action_mask,
            target=given.target_period > 0,
            **sizes,
        )
        free = {"lanes", *SIZES - sizes.keys()}
        config = self.backend.fit(wanted, at_least=("buffer", "walkers"), free=free)
        if given.batch > (buffer := given.buffer or config.buffer):
            raise QfpgaError(f"a batch of {given.batch} never fits a buffer of {buffer}")
        return config

    def _fraction_bits(self, reward: float) -> int:
        horizon = 1 / max(1 - self.settings.gamma, 1 / _LONGEST_HORIZON)
        whole_bits = math.ceil(math.log2(reward) + math.log2(horizon * _VALUE_HEADROOM))
        return min(self.config.value_bits - 1 - whole_bits, sys.float_info.max_exp - 1)

    def _greedy(self, words: Integers, fraction_bits: int) -> Greedy:
        config = dataclasses.replace(self.config, buffer=2, target=False)
        image = {"model": words, "theta": self.image["theta"], "bias": self.image["bias"]}
        model = (FloatQHDModel if self._floating else QHDModel)(config, image)
        return Greedy(model, self.scaling, fraction_bits)

    def _judge(self, policy: Greedy, episodes: int, seed: int) -> Evaluation:
        return policy.play(self.task, episodes, seed, masked=self.settings.action_mask)

    def _checkpoint(self, device: Device, updates: int) -> bool:
        """Evaluate the live model, and keep it if it is the best. Says if it solves the problem."""
        words = device.read("model")["model"]
        policy = self._greedy(words, self.fraction_bits)
        if abs(words).max() >> self.config.bits - 2:
            self.fit_format(device, halve=True)
        seeds = (private_seed(self.settings.seed, updates, n) for n in (1, 2))
        point = {"updates": updates, "episodes": len(self.returns)}
        score = self._judge(policy, _GLANCE_EPISODES, next(seeds)).mean_return
        self.curve.append({**point, "mean_return": score})
        record = self.best_point["mean_return"] if self.best_point else -math.inf
        if score < record:
            return False
        # The best of many glances is a lucky one, so a record has to stand on other episodes.
        confirmed = self._judge(policy, _CONFIRM_EPISODES, next(seeds))
        if confirmed.mean_return < record:
            return False
        self._best, self.best_point = policy, {**point, "mean_return": confirmed.mean_return}
        self.solved = self._solves(policy, confirmed)
        return self.solved

    def _solves(self, policy: Greedy, evaluation: Evaluation) -> bool:
        """Whether it is optimal, or else surely past the environment's own threshold."""
        task, gamma = self.task, self.settings.gamma
        if (problem := task.problem) is not None and not self.settings.action_mask:
            value = problem.policy_value(policy.choose(policy.on_states(task)), gamma)
            return math.isclose(value, problem.optimal_value(gamma), rel_tol=1e-6)
        threshold = getattr(task.env and task.env.spec, "reward_threshold", None)
        surely = evaluation.mean_return - 3 * evaluation.standard_error
        return threshold is not None and surely >= threshold

    # What the base class asks for.

    def _float_model(self, config: QHDConfig) -> Device:
        return FloatQHDModel(config)

    def _budget(self) -> int:
        settings = self.settings
        if settings.episodes is None or settings.updates is not None:
            return settings.planned_updates
        longest = self.task.walkers().time_limit or STEP_LIMIT
        return settings.episodes * longest * settings.updates_a_step * self.config.walkers

    def _train(self, device: Device, updates: int, may_stop_early: bool) -> Iterator[int]:
        self._floating = self.backend.name == "float"
        if self._new_problem and self.best_point:
            seed = private_seed(self.settings.seed, self.counters["updates"], 0)
            score = self._judge(self.best, _CONFIRM_EPISODES, seed).mean_return
            self.best_point, self.solved = self.best_point | {"mean_return": score}, False
        self._new_problem = False
        loop = LiveLoop(self, device, updates, self.settings.episodes if may_stop_early else None)
        may_stop_early &= self._may_stop_early and self.settings.episodes is None
        while not loop.finished:
            yield from loop.advance(max(_LEAST_STRETCH, int(self.steps * _STRETCH_GROWTH)))
            if self._checkpoint(device, loop.updates) and may_stop_early:
                return

    def _play(self, episodes: int | None, seed: int | None) -> Evaluation:
        seed = self.settings.seed if seed is None else seed
        return self._judge(self.best, episodes or _REPORT_EPISODES, seed)

    def report(self, *, evaluate: bool = True) -> dict[str, Any]:
        """`mean_return` is the best policy's, and `final_mean_return` the live model's."""
        report = super().report(evaluate=evaluate)
        if "evaluation" in report:
            same = np.array_equal(self.best.model.tables["model"], self.image["model"])
            if self._final_evaluation[0] != self.steps:
                self._final_evaluation = (
                    self.steps,
                    self.evaluate() if same else self.evaluate_final(),
                )
            final = self._final_evaluation[1]
            report["final_mean_return"] = final.mean_return
            report["final_evaluation"] = dataclasses.asdict(final)
        return report

    def _trip(self) -> tuple[int, float]:
        walkers, passes = self.task.walkers(self.settings.envs).count, self.settings.batch + 1
        return walkers, walkers * passes * self.config.dim * _SIMULATED_SECONDS_A_DIMENSION

    def _results(self) -> dict[str, Any]:
        return reporting.results(self)

    def _companions(self) -> dict[str, bytes]:
        return reporting.files(self)

    def _check_task(self, task: Task) -> None:
        space = task.action_space
        fits = (space.start, space.n) == (self.first_action, self.config.actions)
        if not fits or Features.of(task) != self.scaling.features:
            raise QfpgaError(f"{task.name} has other observations or actions than the agent")

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        best = self.best
        state = {name: getattr(self, name) for name in _SCALARS} | {
            "settings": dataclasses.asdict(self.settings),
            "features": self.scaling.features.form,
            "best_point": self.best_point,
            "best_fraction_bits": best.fraction_bits,
            "floating": self._floating,
            "may_stop_early": self._may_stop_early,
        }
        return state, {
            "best_model": best.model.read("model")["model"],
            "centre": np.array(self.scaling.centre),
            "scale": np.array(self.scaling.scale),
            "returns": np.array(self.returns, float),
            "held_inputs": self.held_inputs,
        }

    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        for name in _SCALARS:
            setattr(self, name, state[name])
        self.settings = Settings(**state["settings"])
        centre, scale = (tuple(arrays[name].tolist()) for name in ("centre", "scale"))
        self.scaling = Scaling(Features(state["features"]), centre, scale)
        self.returns, self.held_inputs = arrays["returns"].tolist(), arrays["held_inputs"]
        self._floating, self._may_stop_early = state["floating"], state["may_stop_early"]
        # The record was set on the problem that it learned on, and `load` may have given another.
        self._new_problem = self.opened_task is not None
        self.best_point, self._best = state["best_point"], None
        if self.best_point:
            self._best = self._greedy(arrays["best_model"], state["best_fraction_bits"])

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.settings.seed)

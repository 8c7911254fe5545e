"""The QHD agent."""

import dataclasses
import math
from functools import partial
from typing import Any

import numpy as np

from qfpga.host.agents.agent import Agent
from qfpga.host.agents.live import Sample
from qfpga.host.agents.qhd.planning import check_rewards, first_state, observed
from qfpga.host.agents.qhd.policy import ModelPolicy
from qfpga.host.agents.qhd.restraint import restrain, watched
from qfpga.host.agents.qhd.scaling import Features
from qfpga.host.agents.qhd.settings import QHDSettings
from qfpga.host.agents.qhd.state import QHDState
from qfpga.host.agents.qhd.unattended import unattended
from qfpga.host.agents.recorded import feed_rows
from qfpga.host.agents.run import Experience, Goal
from qfpga.host.problems.evaluation import Evaluation, private_seed
from qfpga.host.problems.tasks import Task
from qfpga.spec.errors import QfpgaError
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.regmap import Source

_GLANCE_EPISODES, _CONFIRM_EPISODES = 10, 50
_MARK_STEPS, _MARK_GROWTH = 1_000, 0.1


class QHD(Agent[QHDState]):
    """Hyperdimensional Q-learning, on the circuit. Its arguments are those of `Agent`.

    Where training can evaluate, `predict` and `export` use the best policy that it has met.
    """

    settings_type = QHDSettings
    probe_steps = 10_000

    _policy: ModelPolicy | None = None
    _rescore = False
    _watched: Any = None

    @property
    def final(self) -> ModelPolicy:
        """The policy of the live model, from which learning goes on."""
        state = self.state
        return ModelPolicy(state, state.image["model"], state.fraction_bits)

    def evaluate_final(self, episodes: int | None = None, seed: int | None = None) -> Evaluation:
        """As `evaluate`, but of the live model and not of the best."""
        return self._play(self.final, episodes, seed)

    def start(self, observation: Any, *, action_mask: Any = None) -> Any:
        # What is learned from here on is never evaluated, so the live model is the policy.
        self._state.best_model = self._state.best_point = None
        return super().start(observation, action_mask=action_mask)

    def deployment(self) -> tuple[QHDConfig, dict[str, Any], int]:
        state, policy = self.state, self._greedy()
        config = dataclasses.replace(state.config, walkers=1, masks=state.settings.action_mask)
        kept = ["theta", "bias", "random", "last_slot", *state.settings.image()]
        image = {
            n: state.image[n]
            for n in kept
            if n in state.image and not n.startswith(("alpha", "epsilon"))
        }
        image |= unattended(state, policy)
        image |= {"learn": 0, "model": policy.model_words}
        image |= {"target_model": policy.model_words} if config.target else {}
        return config, image, policy.fraction_bits

    def _goal(self, updates: int | None, steps: int | None) -> Goal:
        goal = super()._goal(updates, steps)
        each = self._state.settings.updates_a_step
        self.backend.circuit.plan(self.config, min(goal.steps * each, goal.updates), each)
        return goal

    def _new_state(self, task: Task, given: QHDSettings, sample: Sample) -> QHDState:
        return first_state(task, given, sample, self.backend)

    def _adopt(self, task: Task) -> None:
        state, log = self._state, task.log
        if log is None and state.image["source"] == Source.RECORDED:
            task.actions.indices(state.actions.labels(np.arange(state.actions.count)))
        elif log is None and task.actions != state.actions:
            raise QfpgaError(f"{task.name} has other actions than the agent")
        if (log is None or log.observations is None) and Features.of(task) != state.features:
            raise QfpgaError(f"{task.name} has other observations than the agent")
        if log is not None and log.digest != state.log_digest:
            state.log_digest, state.log_start, state.plan_start = (
                log.digest,
                state.counters["steps"],
                state.updates,
            )
        # The record was set on the problem that it learned on, and this may be another.
        self._rescore = True

    def _experience(self, task: Task) -> Experience:
        state, spacing = self._state, _MARK_STEPS * self._state.settings.updates_a_step
        state.floating = self.backend.name == "float"
        if self._judge() is None:
            state.best_model = state.best_point = None
        elif self._rescore and state.best_point:
            seed = private_seed(state.settings.seed, state.updates, 0)
            state.best_point["mean_return"] = self._play(
                self._greedy(), _CONFIRM_EPISODES, seed
            ).mean_return
        self._rescore = False
        if task.log is None:
            if task.actions != state.actions:
                raise QfpgaError(f"{task.name} has actions that the agent's log did not show")
            return self._stepped(task, state.settings.envs or 1, spacing, _MARK_GROWTH)
        log = task.log.renumbered(task.log.observations, state.actions)
        largest = float(abs(log.reward).max())
        state.rescale(state.fitted_point(state.peak(state.image["model"]), largest))
        state.largest_reward = max(state.largest_reward, largest)
        check_rewards(state, log.reward)
        words = tuple(
            state.scaling.words(observed(log, column)) for column in (log.state, log.next_state)
        )
        self._watched = watched(words[0])
        return Experience(
            source=Source.RECORDED,
            spacing=spacing,
            growth=_MARK_GROWTH if self._judge() else 0.0,
            feed=partial(feed_rows, log, words),
        )

    def _greedy(self) -> ModelPolicy:
        state = self._state if self._state.best_model is not None else self.state
        words, point = state.image["model"], state.fraction_bits
        if state.best_model is not None:
            words, point = state.best_model, state.best_fraction_bits
        if self._policy is None or self._policy.model_words is not words:
            self._policy = ModelPolicy(state, words, point)
        return self._policy

    def _pass_mark(self) -> bool:
        """Evaluate the live model, and keep it if it is the best."""
        state, session, task = self._state, self._run.session, self._judge()
        if session and state.image["source"] == Source.RECORDED:
            session.make_room(0.0)
            restrain(session, state, self._watched)
        if task is None or (state.curve and state.curve[-1]["updates"] == state.updates):
            return False
        words = (session.device.read("model") if session else state.image)["model"]
        policy = ModelPolicy(state, words, state.fraction_bits)
        seeds = (private_seed(state.settings.seed, state.updates, n) for n in (1, 2))
        point = {"updates": state.updates, "episodes": len(state.episodes)}
        glance = self._play(policy, _GLANCE_EPISODES, next(seeds))
        state.curve.append(
            {**point, "mean_return": glance.mean_return, "standard_error": glance.standard_error}
        )
        record = state.best_point["mean_return"] if state.best_point else -math.inf
        if glance.mean_return < record:
            return False
        # The best of many glances is a lucky one, so a record has to stand on other episodes.
        confirmed = self._play(policy, _CONFIRM_EPISODES, next(seeds))
        if confirmed.mean_return < record:
            return False
        state.best_model, state.best_fraction_bits = words, state.fraction_bits
        state.best_point = {**point, "mean_return": confirmed.mean_return}
        return state.settings.episodes is None and _solves(
            policy, confirmed, task, state.settings.gamma
        )

    def _finish(self, *, whole_plan: bool, judged: bool) -> None:
        if self._state.updates:
            self._pass_mark()

    def _findings(self, *, evaluated: bool) -> dict[str, Any]:
        state = self._state
        found: dict[str, Any] = {
            "best_policy": state.best_point,
            "lost_rewards": state.lost_rewards,
            "held_inputs": state.held_inputs.tolist(),
            "discrete": "shape" not in state.features.form,
            "number_format": {
                "value_bits": state.config.value_bits,
                "fraction_bits": state.fraction_bits,
                "rescales": state.rescales,
            },
        }
        if self.backend.circuit.handed_over:
            found |= {"backend": "sim, then golden", "updates_on_sim": self.backend.circuit.updates}
        if evaluated:
            same = np.array_equal(self._greedy().model_words, state.image["model"])
            final = self.evaluate() if same else self._evaluation("final", lambda: self.final)
            found |= {
                "final_mean_return": final.mean_return,
                "final_evaluation": dataclasses.asdict(final),
            }
        return found


def _solves(policy: ModelPolicy, played: Evaluation, task: Task, gamma: float) -> bool:
    """Whether it is optimal, or else surely past the environment's own threshold."""
    if task.problem is not None and not policy.masked:
        value = task.problem.policy_value(policy.on_states(task), gamma)
        return math.isclose(value, task.problem.optimal_value(gamma), rel_tol=1e-6)
    return (
        task.threshold is not None
        and played.mean_return - 3 * played.standard_error >= task.threshold
    )

"""From a problem and the user's settings to the state that a QHD agent begins with."""

import dataclasses
from typing import Any

import numpy as np

from qfpga.golden.problem import Floats
from qfpga.golden.qhd.encoding import base_image, default_bandwidth
from qfpga.host.agents.backends import Backend
from qfpga.host.agents.live import Sample
from qfpga.host.agents.qhd.policy import start_from
from qfpga.host.agents.qhd.scaling import Features, detail, fit_scaling
from qfpga.host.agents.qhd.settings import BUFFER, SIZES, QHDSettings
from qfpga.host.agents.qhd.state import QHDState
from qfpga.host.agents.state import small_reward
from qfpga.host.problems.logs import Log
from qfpga.host.problems.observations import Numbering
from qfpga.host.problems.tasks import Task
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.qhd.config import MOST_INPUTS, QHDConfig
from qfpga.spec.regmap import Source
from qfpga.spec.rng import seed_word

_FAINTEST = 1 / 16  # of a word's last place; a reward that is smaller cannot be learned from


def first_state(task: Task, given: QHDSettings, sample: Sample, backend: Backend) -> QHDState:
    features, log = Features.of(task), task.log
    actions = shown_actions(log) if log else task.actions
    config = _core(task, given, features.count, actions.count, backend)
    low, high = features.limits(task.observation_space)
    if log is not None:
        seen, rewards = features(observed(log, log.state)), log.reward
    else:
        seen, rewards = np.array([features(step[0]) for step in sample.steps]), sample.rewards
    seen = seen.reshape(-1, features.count)
    centre, scale = fit_scaling(low, high, seen)
    bandwidth: Any = 1.0 if "numbering" in features.form else default_bandwidth(features.count)
    if "shape" in features.form and given.scale is None:
        bandwidth *= detail(scale, seen)
    settings = given.completed(
        config, len(log) if log else None, centre=centre, scale=scale, bandwidth=bandwidth
    )
    image = base_image(
        config.dim, features.count, given.seed, settings.bandwidth, kernel=given.kernel
    )
    image |= {"random": seed_word(given.seed), "last_slot": (settings.buffer or config.buffer) - 1}
    image |= {"source": Source.RECORDED if log else Source.LIVE} | settings.image()
    state = QHDState(
        config=config,
        settings=dataclasses.replace(settings, initial_q="a table")
        if np.ndim(given.initial_q)
        else settings,
        image=register_map(config).reset_image(image),
        actions=actions,
        features=features,
        fraction_bits=0,
        largest_reward=float(abs(rewards).max(initial=0)),
        mean_reward=float(abs(rewards).mean()) if len(rewards) else 0.0,
        small_reward=small_reward(rewards),
        held_inputs=np.zeros(features.count, np.int64),
        floating=backend.name == "float",
        provisional=log is None
        and not sample.steps
        and None in (given.centre, given.scale)
        and "shape" in features.form,
        log_digest=log.digest if log else "",
    )
    start = 0.0 if given.initial_q is None else float(np.abs(given.initial_q).max())
    state.mean_reward = max(state.mean_reward, start * (1 - given.gamma))
    state.fraction_bits = state.point_for(state.largest_reward or state.mean_reward or 1.0)
    check_rewards(state, rewards)
    if start:
        start_from(state, given.initial_q)
    return state


def check_rewards(state: QHDState, rewards: Floats) -> None:
    if 0 < (small := small_reward(rewards)) * state.scale < _FAINTEST:
        raise QfpgaError(
            f"the QHD core's words cannot hold both rewards of {small:.3g} and of "
            f"{state.largest_reward:.3g}: if a huge fine only forbids an action, use "
            "--action-mask; or bring the rewards closer"
        )


def shown_actions(log: Log) -> Numbering:
    """The log's actions, without any number that it never shows: that would have no value."""
    shown = np.unique(log.action)
    if len(shown) < 2:
        raise QfpgaError("the log shows one action only, so there is no choice to learn")
    if len(shown) == log.actions.count:
        return log.actions
    return Numbering({"names": log.actions.labels(shown).tolist()})


def observed(log: Log, column: Floats) -> Floats:
    """A log's states or next states as observations."""
    return column if log.observations is None else log.observations.labels(column)


def _core(task: Task, given: QHDSettings, inputs: int, actions: int, backend: Backend) -> QHDConfig:
    if inputs > MOST_INPUTS:
        raise QfpgaError(
            f"an observation of {task.name} is {inputs:,} numbers, past the QHD core's "
            f"limit of {MOST_INPUTS}"
        )
    sizes = {name: getattr(given, name) for name in SIZES if getattr(given, name) is not None}
    chosen: dict[str, Any] = {"buffer": BUFFER} | sizes
    wanted = QHDConfig(
        inputs=inputs,
        actions=actions,
        walkers=getattr(task.env, "num_envs", given.envs or 1),
        masks=given.action_mask,
        target=given.target_period > 0,
        **chosen,
    )
    config = backend.fit(wanted, at_least=("buffer", "walkers"), free=SIZES - sizes.keys())
    if given.batch > (buffer := given.buffer or config.buffer):
        raise QfpgaError(f"a batch of {given.batch} never fits a buffer of {buffer}")
    return config

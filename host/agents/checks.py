"""Checks on what users and their environments give to either agent."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import RATE_BITS, rate_word


def whole(value: Any, name: str, *, least: int = 0) -> int:
    """`value` as an int; 1e6 will do."""
    if not isinstance(value, int | float | np.integer) or value % 1 != 0 or value < least:
        raise QfpgaError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def rate(value: Any, name: str) -> float:
    """`value` as a float that a rate's register can hold."""
    if not isinstance(value, int | float | np.number):
        raise QfpgaError(f"{name} must be a number, not {value!r}")
    if not rate_word(float(value), name) and value:
        raise QfpgaError(f"{name} {value} would round to 0; its steps are 2^-{RATE_BITS}")
    return float(value)


def given_settings(settings: Any, keywords: Mapping[str, Any], kind: str) -> dict[str, Any]:
    """The keywords that are not None, all of which must be fields of the dataclass `settings`."""
    known = [field.name for field in dataclasses.fields(settings)]
    for name in keywords:
        if name not in known:
            raise QfpgaError(f"a {kind} agent has no setting {name}, only {', '.join(known)}")
    return {name: value for name, value in keywords.items() if value is not None}


def finite_reward(reward: Any, problem: str) -> float:
    if not math.isfinite(reward):
        raise QfpgaError(f"{problem} gave a reward of {reward}")
    return float(reward)


def action_mask(mask: Any, actions: int, problem: str, *, needed: bool) -> NDArray[np.bool_]:
    """An environment's `info["action_mask"]`. If an action is `needed`, it must allow one."""
    if mask is None or len(mask) != actions:
        raise QfpgaError(f'{problem} gives no info["action_mask"] with {actions} entries')
    allowed = np.asarray(mask, bool)
    if needed and 1 not in allowed.tobytes():  # at every step; `any` takes ten times as long
        raise QfpgaError(f"{problem} allows no action in a state that does not end the episode")
    return allowed

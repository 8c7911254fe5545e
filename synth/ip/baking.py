"""Settings as a user types them, as an image to bake into a core; and what that core will do."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qfpga.spec.config import CoreConfig
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_value, rate_word
from qfpga.spec.qhd import registers as qhd
from qfpga.spec.regmap import Image, Register, Window
from qfpga.spec.rng import seed_word
from qfpga.spec.schedule import DECAY_SHIFT, PHASE_BITS

_SCHEDULES = "alpha", "epsilon"
_RATES = "gamma", *_SCHEDULES, *(f"{name}_floor" for name in _SCHEDULES)
_DECAYS = tuple(f"{name}_decay" for name in _SCHEDULES)


def baked_image(
    config: CoreConfig, rates: Mapping[str, float | None], seed: int | None, values: Iterable[str]
) -> dict[str, Any]:
    """`values` are `NAME=VALUE` texts, and have the last word.

    An alpha or an epsilon that is given stays constant, unless its decay is given too.
    """
    regmap = register_map(config)
    image: dict[str, Any] = {n: rate_word(rate, n) for n, rate in rates.items() if rate is not None}
    if seed is not None:
        image["random"] = seed_word(seed)
    for assignment in values:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise QfpgaError(f"--set takes NAME=VALUE, not {assignment!r}")
        image[name] = _value(config, regmap[name], text)
    for name in filter(image.__contains__, _SCHEDULES):
        image = {f"{name}_{part}": 0 for part in ("floor", "decay", "phase")} | image
        if image[f"{name}_floor"] > image[name]:
            raise QfpgaError(f"{name}_floor is above {name}, which would then have no effect")
    return regmap.checked(image)


def behaviour(config: CoreConfig, image: Image) -> str:
    """A sentence on what a core with these reset values does."""
    if not image.get("learn", register_map(config)["learn"].reset):
        return "As generated it does not learn, and takes the best action that it knows."
    return f"As generated {learning(config, image)}"


def learning(config: CoreConfig, image: Image) -> str:
    """The end of a sentence, on its rates."""
    values = {each.name: each.reset for each in register_map(config).declared} | dict(image)

    def schedule(name: str) -> str:
        floor = rate_value(values[f"{name}_floor"])
        start = max(rate_value(values[name]), floor)
        falls = values[f"{name}_decay"] and floor < start
        return f"{name} {start:.3g}" + (f" falling to {floor:.3g}" if falls else "")

    alpha, epsilon = map(schedule, _SCHEDULES)
    gamma = rate_value(values["gamma"])
    return f"it learns, with gamma {gamma:.4g}, {alpha} and {epsilon}."


def _value(config: CoreConfig, item: Register | Window, text: str) -> Any:
    if isinstance(item, Window) and text.endswith(".npy"):
        try:
            with Path(text).open("rb") as file:
                return np.lib.format.read_array(file)
        except ValueError as error:
            raise QfpgaError(f"{text} is not a NumPy array of numbers: {error}") from None
    choices: Mapping[str, int] = (
        item.values.__members__ if isinstance(item, Register) and item.values else {}
    )
    if (choice := text.upper().replace("-", "_")) in choices:
        return int(choices[choice])
    if item.name in _RATES + _DECAYS:
        return _fraction(config, item.name, text)
    try:
        return int(text, 0)
    except ValueError:
        others = ["a .npy file"] if isinstance(item, Window) else [c.lower() for c in choices]
        wanted = " or ".join(["a whole number", *others])
        raise QfpgaError(f"{item.name} takes {wanted}, not {text!r}") from None


def _fraction(config: CoreConfig, name: str, text: str) -> int:
    """A rate, or a decay's factor for each tick. A whole number but 1 is the register's word."""
    try:
        if (word := int(text, 0)) != 1:
            return word
    except ValueError:
        pass
    try:
        number = float(text)
    except ValueError:
        raise QfpgaError(f"{name} takes a number from 0 to 1, not {text!r}") from None
    if name in _RATES:
        return rate_word(number, name)
    fastest = 1 - 2.0 ** -(qhd.DECAY_SHIFT if config.kind == "qhd" else DECAY_SHIFT)
    if not fastest <= number <= 1:
        raise QfpgaError(
            f"{name} is the share that is left after each tick: from "
            f"{math.ceil(fastest * 1e4) / 1e4} to 1 in this core, not {text}"
        )
    return min(round(math.log(number, fastest) * 2**PHASE_BITS), 2**PHASE_BITS - 1)

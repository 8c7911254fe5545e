"""Settings as a user types them, as an image to bake into a core."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qfpga.spec.config import CoreConfig
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_word
from qfpga.spec.regmap import Register, Window
from qfpga.spec.rng import seed_word


def baked_image(
    config: CoreConfig, rates: Mapping[str, float | None], seed: int | None, values: Iterable[str]
) -> dict[str, Any]:
    """`values` are `NAME=VALUE` texts, and have the last word."""
    regmap = register_map(config)
    image: dict[str, Any] = {n: rate_word(rate, n) for n, rate in rates.items() if rate is not None}
    if seed is not None:
        image["random"] = seed_word(seed)
    for assignment in values:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise QfpgaError(f"--set takes NAME=VALUE, not {assignment!r}")
        image[name] = _value(regmap[name], text)
    return regmap.checked(image)


def _value(item: Register | Window, text: str) -> Any:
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
    try:
        return int(text, 0)
    except ValueError:
        others = ["a .npy file"] if isinstance(item, Window) else [c.lower() for c in choices]
        wanted = " or ".join(["a whole number", *others])
        raise QfpgaError(f"{item.name} takes {wanted}, not {text!r}") from None

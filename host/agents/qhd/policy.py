"""A model's greedy policy, and models that start from given values."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.golden.problem import Floats, Integers
from qfpga.golden.qhd.floating import FloatQHDModel
from qfpga.golden.qhd.model import QHDModel
from qfpga.host.agents.policy import Greedy, Plane, check_axes
from qfpga.host.agents.qhd.state import QHDState
from qfpga.spec.errors import QfpgaError

_PLANE_POINTS = 80
_CONSTANT_SHARE = 8


class ModelPolicy(Greedy):
    """
    Attributes:
        model: Holds the words, and is the policy's own.
    """

    def __init__(self, state: QHDState, words: Integers, fraction_bits: int) -> None:
        super().__init__(state.actions, 2.0**fraction_bits, masked=state.settings.action_mask)
        config = dataclasses.replace(state.config, buffer=2, target=False)
        image = {"model": words, "theta": state.image["theta"], "bias": state.image["bias"]}
        self.model = (FloatQHDModel if state.floating else QHDModel)(config, image)
        self.model_words, self.fraction_bits, self.scaling = words, fraction_bits, state.scaling

    def words(self, observation: Any, *, masked: bool = False) -> NDArray[Any]:
        return self.model.values(self.scaling.words(observation))

    def table(self) -> Floats | None:
        features = self.scaling.features
        if "shape" in features.form or features.numbering.count > _PLANE_POINTS**2:
            return None
        return (
            self.words(features.numbering.labels(np.arange(features.numbering.count))) / self.scale
        )

    def plane(self, axes: tuple[int, int], at: Any) -> Plane | None:
        """Without `at`, the other numbers are at the middles of their ranges."""
        scaling = self.scaling
        if "shape" not in scaling.features.form or scaling.features.count < 2:
            return None
        check_axes(axes, scaling.features.count)
        across = np.linspace(-1, 1, _PLANE_POINTS)
        first, second = (scaling.centre[k] + scaling.scale[k] * across for k in axes)
        points = np.tile(
            scaling.centre if at is None else scaling.features(at), (len(first), len(second), 1)
        )
        points[..., axes[0]], points[..., axes[1]] = first[:, None], second
        shaped = points.reshape(*points.shape[:2], *scaling.features.form["shape"])
        return first, second, self.words(shaped) / self.scale


def start_from(state: QHDState, values: Any) -> None:
    """Give a new model these values: one number for all, or a table for discrete observations."""
    config, features = state.config, state.features
    if not np.ndim(values):
        # Dimensions that no input turns are the same everywhere, so they can hold a constant.
        for name in "theta", "bias":
            state.image[name][: config.dim // _CONSTANT_SHARE] = 0
        inputs, values = (
            np.zeros((1, config.inputs), np.int16),
            np.full((1, config.actions), values),
        )
        used = 2 * (config.dim // _CONSTANT_SHARE)
    elif "shape" in features.form or np.shape(values) != (features.numbering.count, config.actions):
        raise QfpgaError(
            "a table of values needs discrete observations, and a row for each of them"
        )
    else:
        inputs, used = (
            state.scaling.words(features.numbering.labels(np.arange(len(values)))),
            2 * config.dim,
        )
    encoded = ModelPolicy(state, state.image["model"], 0).model.encode(inputs)[:, :used]
    model = np.zeros((2 * config.dim, config.actions))
    model[:used] = np.linalg.lstsq(
        encoded, values * state.scale * 2.0**config.value_shift, rcond=1e-3
    )[0]
    spare_bits = config.bits - 2 - int(abs(model).max()).bit_length()
    state.fraction_bits += min(spare_bits, 0)
    words = (
        np.rint(model * 2.0 ** min(spare_bits, 0))
        .astype(np.int64)
        .reshape(config.dim, 2, -1)
        .swapaxes(0, 1)
    )
    state.image |= {name: words.copy() for name in ("model", "target_model") if name in state.image}

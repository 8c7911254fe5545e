"""What an agent's words mean, as plain facts."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from qfpga.host.agents.qhd.state import QHDState
from qfpga.host.agents.state import State
from qfpga.host.agents.tabular.state import TabularState
from qfpga.host.problems.observations import Numbering
from qfpga.spec.units import Binned, Countable, Digit, Listed, Scaled, Units, Whole


def units_of(state: State, fraction_bits: int) -> Units:
    actions = tuple(part for part in _parts(state.actions.form) if not isinstance(part, Binned))
    digits: list[Digit] = []
    if isinstance(state, QHDState):
        scaling = state.scaling
        features, pairs = scaling.features, zip(scaling.centre, scaling.scale, strict=True)
        scaled = tuple(Scaled(float(centre), float(scale)) for centre, scale in pairs)
        if "shape" in features.form:
            return Units(fraction_bits=fraction_bits, scaled=scaled, actions=actions)
        places = [(1 << bit, 2) for bit in range(features.count)]
        if "grid" in features.form:
            rows, columns = features.form["grid"]
            places = [(columns, rows), (1, columns)]
        digits = [Digit(*place, part) for place, part in zip(places, scaled, strict=True)]
        form = features.numbering.form
    else:
        assert isinstance(state, TabularState)
        form = state.observations.form
    parts, keys = tuple(_parts(form)), tuple(map(str, form.get("dict", ())))
    return Units(
        fraction_bits=fraction_bits,
        counted=parts,
        digits=tuple(digits),
        keys=keys if len(keys) == len(parts) else (),
        actions=actions,
    )


def _parts(form: Mapping[str, Any]) -> Iterator[Countable]:
    if "names" in form:
        labels = Numbering(form).labels(np.arange(len(form["names"])))
        plain = labels.ndim == 1 and labels.dtype.kind != "U"
        yield Listed(tuple(labels.tolist() if plain else map(str, form["names"])))
    elif "bins" in form:
        yield from (Binned(tuple(edges)) for edges in form["bins"])
    elif "low" in form:
        yield from map(Whole, np.ravel(form["low"]).tolist(), np.ravel(form["size"]).tolist())
    else:
        for part in form["tuple"] if "tuple" in form else form["dict"].values():
            yield from _parts(part)

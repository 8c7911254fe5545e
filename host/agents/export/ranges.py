"""What the ports alone say of a plant that no agent has seen: its scaling, bins and rewards."""

import math

import numpy as np

from qfpga.spec.controller.ports import Port
from qfpga.spec.errors import QfpgaError
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.units import Binned, Countable, Scaled, Whole

_MOST_BINS = 16  # unless the user asks for more, which take longer to learn


def scaled_inputs(inputs: tuple[Port, ...], notes: list[str]) -> tuple[Scaled, ...]:
    """Each input's expected range becomes the QHD core's -1 to 1."""
    for port in inputs:
        if port.bins or port.edges:
            raise QfpgaError(f"the QHD core takes {port.name} as it is; drop its bins or edges")
        if None in (port.low, port.high):
            notes.append(
                "{} is expected from {:g} to {:g}. If it uses much less, give its low and high, "
                "and it will learn finer control.".format(port.name, *port.expected)
            )
    ranges = (port.expected for port in inputs)
    return tuple(Scaled((low + high) / 2, (high - low) / 2) for low, high in ranges)


def counted_inputs(
    inputs: tuple[Port, ...], states: int | None, notes: list[str]
) -> tuple[Countable, ...]:
    """Whole numbers get a row each where `states` has the room. Other inputs share what is left."""
    parts: dict[Port, Countable] = {
        port: Binned(port.edges) if port.edges else _even_bins(port, port.bins)
        for port in inputs
        if port.edges or port.bins
    }
    open_ones = sorted((port for port in inputs if port not in parts), key=_values)
    for done, port in enumerate(open_ones):
        room = (states or TabularConfig.states) / math.prod(part.size for part in parts.values())
        share, (low, high) = int(room ** (1 / (len(open_ones) - done)) + 1e-9), port.expected
        if _values(port) <= max(share, 2):
            parts[port] = Whole(math.ceil(low), int(_values(port)))
        elif states and len(inputs) == 1 and math.isfinite(_values(port)) and port.high is None:
            parts[port] = Whole(0 if port.low is None else math.ceil(low), states)
        else:
            parts[port] = _even_bins(port, min(max(share, 2), _MOST_BINS))
            notes.append(
                f"{port.name} is cut into {parts[port].size} bins from {low:g} to {high:g}. "
                "To choose, give its bins, low and high, or its edges."
            )
    return tuple(parts[port] for port in inputs)


def _values(port: Port) -> float:
    """How many whole numbers it is expected to give; or infinity, if it gives others too."""
    low, high = port.expected
    whole = port.scale % 1 == port.offset % 1 == 0
    return max(math.floor(high) - math.ceil(low) + 1, 1) if whole else math.inf


def _even_bins(port: Port, bins: int | None) -> Binned:
    return Binned(tuple(np.linspace(*port.expected, (bins or 1) + 1)[1:-1].tolist()))

"""Samples that try a controller's edges, with the golden model's answers."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from qfpga.golden.controller import ControllerModel, placed
from qfpga.spec.controller.config import ControllerConfig
from qfpga.spec.controller.conversions import Line, Steps
from qfpga.spec.controller.ports import Port

_PHASES = (False, 1), (True, 3), (False, 1), (None, 0), (True, 2), (False, 1)
"""The learn pin and a share of the samples; None is a reset."""
_FEW = 4  # observations while it learns, so that what is learned shows in the answers
_DIMENSIONS = 4_096


class Exchange(NamedTuple):
    """One sample and its answer. `reset` says that a reset comes before it."""

    reset: bool
    learn: bool
    sample: dict[str, int]
    answer: dict[str, int]


def packed(ports: list[Port], counts: Mapping[str, int]) -> str:
    """A Verilog literal of these fields, the first lowest."""
    bits = "".join(f"{counts[p.name] % 2**p.bits:0{p.bits}b}" for p in reversed(ports))
    return f"{len(bits)}'h{int(bits, 2):x}"


def sample_count(config: ControllerConfig) -> int:
    """For a bench: fewer for a core that takes long to simulate over each."""
    return min(max(_DIMENSIONS // getattr(config.core, "dim", 1), 24), 240)


def exchanges(model: ControllerModel, count: int, seed: int = 0) -> Iterator[Exchange]:
    config, reset = model.config, False
    # NumPy promises never to change this generator's stream, so the bench stays the same bytes.
    random = np.random.RandomState(seed)
    sensors = [*config.scalings, *config.placings]
    few = [{each.port.name: _good(each, random) for each in sensors} for _ in range(_FEW)]
    for learn, share in _PHASES:
        if learn is None:
            model.reset()
            reset = True
            continue
        for _ in range(count * share // sum(share for _, share in _PHASES)):
            sample = {port.name: _between(*port.limits, random) for port in config.sample}
            sample |= {name: int(random.random() < 0.06) for name in ("terminated", "truncated")}
            if random.random() < (0.8 if learn else 0.4):
                sample |= few[random.randint(_FEW)]
            else:
                sample |= {each.port.name: _good(each, random) for each in sensors}
                tried = sensors[random.randint(len(sensors))]
                sample[tried.port.name] = _edge(tried, random)
            sample["reward"] = (_good if random.random() < 0.9 else _edge)(config.reward, random)
            yield Exchange(reset, learn, sample, model.answer(sample, learn=learn))
            reset = False


def _between(least: int, most: int, random: np.random.RandomState) -> int:
    return least + int.from_bytes(random.bytes(12), "little") % (most - least + 1)


def _good(conversion: Line | Steps, random: np.random.RandomState) -> int:
    if isinstance(conversion, Line):
        return _between(conversion.inside[0], conversion.inside[-1], random)
    firsts = conversion.port.limits[0], *conversion.starts
    good = [count for count in firsts if not placed(conversion, count)[1]]
    return good[random.randint(len(good))]


def _edge(conversion: Line | Steps, random: np.random.RandomState) -> int:
    """A count at the port's limits, or on either side of a place where its meaning changes."""
    least, most = conversion.port.limits
    if isinstance(conversion, Line):
        starts: tuple[int, ...] = conversion.inside.start, conversion.inside.stop
    else:
        starts = conversion.starts
    counts = [least, most, *(min(max(n - back, least), most) for n in starts for back in (0, 1))]
    return counts[random.randint(len(counts))]

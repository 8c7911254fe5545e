"""The export of a core that has learned nothing yet."""

import dataclasses
import math
from typing import Any

import numpy as np

from qfpga.host.agents.export.options import split_options
from qfpga.host.agents.export.ranges import counted_inputs, scaled_inputs
from qfpga.host.agents.settings import VALUES, whole
from qfpga.spec.controller.ports import Port, Ports
from qfpga.spec.cores import CONFIGS, register_map, value_bits
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_value, word_range
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.units import Units, Whole
from qfpga.synth.ip.baking import baked_image
from qfpga.synth.ip.export import Export
from qfpga.synth.ip.ports_file import PortsSource, read_ports

_LONGEST_HORIZON = 1_000
_HEADROOM = {"tabular": 1.01, "qhd": 16}
"""Above the largest value. A QHD model's words grow to many times that."""
_COUNT_BITS = 6
"""Fraction bits that one count of the reward should have, so that small steps do not round away."""
_TABLE_BITS = 16, 24, 32
_FARTHEST_POINT = 300


def untrained_export(
    kind: str,
    ports: PortsSource | None = None,
    *,
    initial_q: Any = None,
    fraction_bits: int | None = None,
    **options: Any,
) -> Export:
    """`options` are the other flags of `generate`."""
    read = None if ports is None else read_ports(ports)
    sizes, baked = split_options(kind, read, options)
    if read is None and initial_q is None and fraction_bits is None:
        return Export(config=CONFIGS[kind](**sizes)).baked(**baked)

    notes: list[str] = []
    values: Any = 0.0 if initial_q is None else VALUES.check(initial_q, "initial_q")
    if np.ndim(values) and kind == "qhd":
        raise QfpgaError("an untrained QHD core has no states, so initial_q must be one number")
    if np.ndim(values):
        sizes = {"actions": values.shape[1]} | ({} if read else {"states": len(values)}) | sizes
    units = _observation(kind, read, sizes, notes) if read else Units(fraction_bits=0)
    config: Any = CONFIGS[kind](**sizes)

    gammas = [text for text in baked["values"] if text.partition("=")[0].strip() == "gamma"]
    rates = baked_image(config, {"gamma": baked.get("gamma")}, None, gammas)
    gamma = rate_value(rates.get("gamma", register_map(config)["gamma"].reset))
    horizon = 1 / max(1 - gamma, 1 / _LONGEST_HORIZON)
    if read and kind == "tabular" and "bits" not in sizes:
        largest = max(map(abs, read.reward.expected)) * horizon
        wanted = (
            math.log2(max(largest, np.abs(values).max()) / abs(read.reward.scale)) + _COUNT_BITS + 2
        )
        bits = next((each for each in _TABLE_BITS if each >= wanted), _TABLE_BITS[-1])
        config = dataclasses.replace(config, bits=bits)
    if fraction_bits is None:
        point = _point(config, read.reward if read else None, horizon, float(np.abs(values).max()))
    else:
        point = whole(fraction_bits, "fraction_bits", -_FARTHEST_POINT, _FARTHEST_POINT)

    image = {"last_live_walker": config.walkers - 1} if read else {}
    if isinstance(config, QHDConfig):
        image |= _constant_model(config, values, point) if values else {}
    elif initial_q is not None:
        image["q"] = _table(config, values, point, units.states if read else config.states)
    if fraction_bits is None:
        notes.append(_format_note(config, read.reward if read else None, point, horizon))
    return Export(
        config=config,
        image=image,
        units=dataclasses.replace(units, fraction_bits=point, actions=(Whole(0, config.actions),)),
        ports=read,
        notes=tuple(filter(None, notes)),
        autostart=read is not None,
    ).baked(**baked)


def _observation(kind: str, ports: Ports, sizes: dict[str, Any], notes: list[str]) -> Units:
    """Also fills in the `sizes` that follow from the ports."""
    sizes.setdefault("walkers", 1)
    if kind == "qhd":
        if sizes.setdefault("inputs", count := len(ports.inputs)) != count:
            raise QfpgaError(f"the ports have {count} inputs, not {sizes['inputs']}; drop --inputs")
        return Units(fraction_bits=0, scaled=scaled_inputs(ports.inputs, notes))
    sizes.setdefault("outcomes", 0)
    units = Units(fraction_bits=0, counted=counted_inputs(ports.inputs, sizes.get("states"), notes))
    most = sizes.get("states", CONFIGS[kind].__dataclass_fields__["states"].metadata["most"])
    if units.states > most:
        raise QfpgaError(f"the inputs make {units.states:,} states, and the table holds {most:,}")
    sizes.setdefault("states", max(units.states, 2))
    return units


def _point(config: Any, reward: Port | None, horizon: float, initial: float) -> int:
    """The binary point that leaves room for every value.

    A port is often far wider than its rewards. So unless its range is given, resolving one count
    comes before holding more than rewards of 1 would add up to.
    """

    def holding(size: float) -> int:
        reach = max(size * horizon, initial) * _HEADROOM[config.kind]
        return math.floor(math.log2(word_range(value_bits(config))[1] / reach))

    if reward is None:
        return holding(1.0)
    point = holding(max(map(abs, reward.expected)))
    if (reward.low, reward.high) != (None, None):
        return point
    resolving = _COUNT_BITS - math.floor(math.log2(abs(reward.scale)))
    return max(point, min(resolving, holding(max(1.0, 16 * abs(reward.scale)))))


def _format_note(config: Any, reward: Port | None, point: int, horizon: float) -> str:
    if reward is None:
        return f"1.0 is the word 2^{point}, so send rewards times that; --fraction-bits moves it."
    room = 2.0 ** (value_bits(config) - 1 - point) / horizon / _HEADROOM[config.kind]
    if room >= max(map(abs, reward.expected)):
        return ""
    return (
        f"The values have room for rewards that average up to {room:.3g} in size. "
        "If yours are larger, give the reward's low and high."
    )


def _table(config: Any, values: Any, point: int, states: int) -> Any:
    if np.ndim(values) and values.shape != (states, config.actions):
        raise QfpgaError(
            "initial_q must be {:,} states x {} actions, not {:,} x {}".format(
                states, config.actions, *values.shape
            )
        )
    words = np.zeros((config.states, config.actions))
    words[:states] = np.rint(values * 2.0**point)
    if abs(words).max() > word_range(config.bits)[1]:
        raise _too_large(point)
    return words.astype(np.int64)


def _constant_model(config: QHDConfig, value: float, point: int) -> dict[str, Any]:
    from gymnasium import spaces

    from qfpga.golden.qhd.encoding import with_bases
    from qfpga.host.agents.qhd.agent import QHD
    from qfpga.host.agents.qhd.policy import start_from

    box, actions = spaces.Box(-1, 1, (config.inputs,)), spaces.Discrete(config.actions)
    state = QHD(observation_space=box, action_space=actions, backend="golden").state
    state.config, state.fraction_bits = config, point
    state.image = register_map(config).reset_image(with_bases(config, None))
    start_from(state, value)
    if state.fraction_bits != point:
        raise _too_large(point)
    return {
        n: state.image[n] for n in ("theta", "bias", "model", "target_model") if n in state.image
    }


def _too_large(point: int) -> QfpgaError:
    return QfpgaError(f"initial_q does not fit the core's words with {point} fraction bits")

"""The options of an export, as Python gives them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from qfpga.host.agents.settings import RATE, whole
from qfpga.spec.controller.ports import Ports
from qfpga.spec.cores import CONFIGS
from qfpga.spec.errors import QfpgaError

_RATES = "alpha", "gamma", "epsilon"
_BAKED = "name", *_RATES, "seed", "set", "autostart"


def split_options(
    kind: str, ports: Ports | None, options: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The core's sizes, and the arguments of `Export.baked`. `set` is a dict, or `NAME=VALUE`s."""
    given = {name: value for name, value in options.items() if value is not None}
    fields = [field.name for field in dataclasses.fields(CONFIGS[kind])]
    for name in given.keys() - {*fields, *_BAKED}:
        known = ", ".join([*_BAKED, *fields])
        raise QfpgaError(f"an export of the {kind} core has no option {name}; these are: {known}")
    sizes = {name: given.pop(name) for name in fields if name in given}
    if ports and ports.mask is not None and sizes.setdefault("masks", ports.mask) != ports.mask:
        raise QfpgaError("the ports file's mask option contradicts --masks; drop one")
    given |= {name: RATE.check(given[name], name) for name in _RATES if name in given}
    if "seed" in given:
        given["seed"] = whole(given["seed"], "seed")
    values = given.pop("set", ())
    if isinstance(values, Mapping):
        values = [f"{name}={int(v) if isinstance(v, bool) else v}" for name, v in values.items()]
    return sizes, given | {"values": [values] if isinstance(values, str) else values}

"""The flags that size a core, from the fields of the cores' configurations."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

import click

from qfpga.spec.config import CoreConfig
from qfpga.spec.cores import CONFIGS
from qfpga.spec.errors import QfpgaError

Function = TypeVar("Function", bound=Callable[..., Any])

CORE = click.Choice(list(CONFIGS))


def _fields() -> dict[str, dict[str, dataclasses.Field[Any]]]:
    """For each size, the cores that have it."""
    fields: dict[str, dict[str, dataclasses.Field[Any]]] = defaultdict(dict)
    for kind, config in CONFIGS.items():
        for field in dataclasses.fields(config):
            fields[field.name][kind] = field
    return dict(sorted(fields.items(), key=lambda item: item[0] in CoreConfig.interface_bits()))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def size_options(function: Function) -> Function:
    """Give a command every core's sizes, as keywords that are None unless given."""
    for name, cores in reversed(_fields().items()):
        helps = []
        for kind, field in cores.items():
            switch = isinstance(field.default, bool)
            limits = "{least} to {most}; ".format(**field.metadata) * (not switch)
            default = (
                ("off", "on")[field.default] if isinstance(field.default, bool) else field.default
            )
            core = f"{kind}: " * (name not in CoreConfig.interface_bits())
            helps.append(f"{core}{field.metadata['doc']} [{limits}default {default}]")
        option = click.option(
            f"{flag(name)}/{flag(f'no_{name}')}" if switch else flag(name),
            type=bool if switch else int,
            default=None,
            metavar=None if switch else "N",
            help=" ".join(dict.fromkeys(helps)),
        )
        function = option(function)
    return function


def given_sizes(options: dict[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in _fields() if options.get(name) is not None}


def size_axis(text: str) -> tuple[str, list[int]]:
    """`states=64,1024` as a size's name and its values."""
    name, _, values = text.partition("=")
    name = name.strip().replace("-", "_")
    if name not in _fields():
        raise QfpgaError(f"{name!r} is not a size; these are: {', '.join(_fields())}")
    try:
        return name, [int(value) for value in values.split(",")]
    except ValueError:
        raise QfpgaError(
            f"{name} takes whole numbers with commas between, not {values!r}"
        ) from None


def sizes_of(kind: str, options: dict[str, Any]) -> dict[str, Any]:
    """The given sizes, all of which must be this core's."""
    sizes = given_sizes(options)
    for name in sizes:
        if kind not in (cores := _fields()[name]):
            raise QfpgaError(
                f"{flag(name)} sizes the {' or '.join(cores)} core, not the {kind} one"
            )
    return sizes


def core_config(kind: str, options: dict[str, Any]) -> CoreConfig:
    return CONFIGS[kind](**sizes_of(kind, options))

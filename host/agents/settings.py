"""Each setting is one field, which gives its keyword, flag, help, check and manual row."""

# ruff: noqa: RUF009 (`setting` makes a dataclass field)

import ast
import dataclasses
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from qfpga.spec.config import CoreConfig
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import RATE_BITS, rate_word


def literal(text: str) -> Any:
    """A Python literal, or else the text itself. A shell user's `false` is no true string."""
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text


def whole(value: Any, name: str, least: int = 0, most: float = 2**63 - 1) -> int:
    """`value` as an int; 1e6 will do."""
    if not isinstance(value, int | float | np.integer) or value % 1 != 0 or value < least:
        raise QfpgaError(f"{name} must be a whole number, {least} or more, not {value!r}")
    if value > most:
        raise QfpgaError(f"{name} must be {most:,} at most, not {int(value):,}")
    return int(value)


@dataclass(frozen=True)
class Kind:
    """How a value is shown in help, checked, and read from text. A flag has no `metavar`."""

    metavar: str
    check: Callable[[Any, str], Any]
    parse: Callable[[str], Any] = literal


def count(least: int = 0, most: float = 2**63 - 1) -> Kind:
    def parse(text: str) -> Any:
        return literal(text.replace(",", "").lstrip("0") or "0")

    return Kind("N", partial(whole, least=least, most=most), parse)


def size(config: type[CoreConfig], name: str) -> Kind:
    """A count within the limits of a field of a core's configuration."""
    limits = config.__dataclass_fields__[name].metadata
    return count(limits["least"], limits["most"])


def choice(names: Iterable[str]) -> Kind:
    known = list(names)

    def check(value: Any, name: str) -> str:
        if str(value).lower() not in known:
            raise QfpgaError(f"{name} must be one of {', '.join(known)}, not {value!r}")
        return str(value).lower()

    return Kind("|".join(known), check, str)


def _rate(value: Any, name: str) -> float:
    if not isinstance(value, numbers.Real):
        raise QfpgaError(f"{name} must be a number, not {value!r}")
    if not rate_word(float(value), name) and value:
        raise QfpgaError(f"{name} {value} would round to 0; its steps are 2^-{RATE_BITS}")
    return float(value)


def _flag(value: Any, name: str) -> bool:
    if not np.isscalar(value) or value not in (0, 1):
        raise QfpgaError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def finite(value: Any, name: str, wanted: str, ranks: tuple[int, ...]) -> Any:
    """`value` as an array of finite floats, with one of these numbers of axes."""
    try:
        array = np.array(value, float)
    except (TypeError, ValueError):
        array = np.array(math.nan)
    if array.ndim not in ranks or not array.size or not np.isfinite(array).all():
        raise QfpgaError(f"{name} must be {wanted}, not {' '.join(repr(value).split())[:60]}")
    return array


def _values(value: Any, name: str) -> Any:
    if isinstance(value, str | Path):
        try:
            value = np.load(value)
        except (OSError, ValueError, EOFError) as error:
            raise QfpgaError(f"{name} must be a number or a .npy file: {error}") from None
    array = finite(value, name, "a finite number, or a table of them, states x actions", (0, 2))
    return array if array.ndim else float(array)


RATE = Kind("X", _rate)
FLAG = Kind("", _flag)
VALUES = Kind("X|FILE.npy", _values)


def setting(
    kind: Kind, doc: str, default: Any = None, *, usual: str = "", tunes: bool = True, off: str = ""
) -> Any:
    """A field of `Settings`.

    Args:
        usual: In words, what a default of None comes to.
        tunes: Whether it steers the learning, as against saying what the problem is.
        off: The flag that switches this one off.
    """
    shown = usual or ("off" if default is False else "on" if default is True else default)
    facts = {"kind": kind, "doc": doc, "usual": shown, "tunes": tunes, "off": off}
    return dataclasses.field(default=default, metadata=facts)


_SUITS = "suits the problem"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of both agents. None leaves a choice to the agent."""

    title: ClassVar[str]

    seed: int = setting(count(), "The seed of every random choice.", 0, tunes=False)
    updates: int | None = setting(
        count(), "How many updates to make. Alpha and epsilon fall over as many.", usual=_SUITS
    )
    episodes: int | None = setting(count(), "Learn for this many episodes, stepped on the host.")
    passes: int | None = setting(
        count(1), "Read a log this many times. 1 is plain Q-learning in file order.", usual=_SUITS
    )
    gamma: float = setting(RATE, "The discount.", 0.99, tunes=False)
    alpha: float | None = setting(
        RATE, "The learning rate; constant without --alpha-floor.", usual=_SUITS
    )
    alpha_floor: float | None = setting(RATE, "Let the learning rate fall to this.")
    epsilon: float | None = setting(
        RATE, "The chance of a random action; constant without --epsilon-floor.", usual=_SUITS
    )
    epsilon_floor: float | None = setting(RATE, "Let the chance of a random action fall to this.")
    initial_q: Any = setting(
        VALUES, "The values to start from: a number, or a table, states x actions.", usual="0"
    )
    bits: int | None = setting(count(), "Bits of a stored value.", usual=_SUITS)
    action_mask: bool = setting(
        FLAG, 'Take only the actions that info["action_mask"] allows.', False, tunes=False
    )
    envs: int | None = setting(
        count(1), "Step this many copies of the environment, on the host.", tunes=False
    )

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """The settings that a user gave, checked."""
        fields = cls.__dataclass_fields__
        checked = {}
        for name, value in keywords.items():
            if name not in fields or not fields[name].metadata:
                known = ", ".join(field.name for field in dataclasses.fields(cls))
                raise QfpgaError(f"a {cls.title} agent has no setting {name}, only {known}")
            checked[name] = fields[name].metadata["kind"].check(value, name)
        return cls(**checked)

    @property
    def updates_a_step(self) -> int:
        return 1

    def rates(self, name: str, start: float, floor: float) -> dict[str, float]:
        """Alpha or epsilon and its floor: as given, and else as these defaults have it."""
        first, last = getattr(self, name), getattr(self, f"{name}_floor")
        if first is None:
            first, last = max(start, last or 0), floor if last is None else last
        elif last is not None and last > first:
            raise QfpgaError(f"{name}_floor ({last}) is above {name} ({first})")
        return {name: first, f"{name}_floor": first if last is None else min(last, first)}

    def image(self) -> dict[str, int]:
        """The registers that completed settings stand for."""
        raise NotImplementedError


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"

"""Reads a ports file, or the same tables as a dict."""

import math
import numbers
import re
import tomllib
from collections.abc import Mapping
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

from qfpga.spec.controller.config import FLAGS
from qfpga.spec.controller.conversions import MOST_STEPS
from qfpga.spec.controller.ports import MOST_BITS, Port, Ports
from qfpga.spec.errors import QfpgaError
from qfpga.synth.verilog.names import KEYWORDS

PortsSource = str | PathLike[str] | Mapping[str, Any]

_REWARD_KEYS = "bits", "signed", "scale", "offset", "low", "high"
_INPUT_KEYS = *_REWARD_KEYS, "bins", "edges"
_OPTIONS = "mask", "applied_action", "bus", "plant_clock"
_IDENTIFIER = re.compile(r"[A-Za-z](_?[A-Za-z0-9]){0,63}")
_OWN_PORTS = re.compile(
    r"(plant_)?clk|rst_n|in_valid|in_ready|out_valid|reward|terminated|truncated|learn|mask|irq"
    rf"|best_value|applied_action|action(_\d+)?|s_axi(_.*)?|{'|'.join(FLAGS)}",
    re.IGNORECASE,
)
_AMARANTHS = "signature", "metadata", "elaborate"
_LARGEST = 1e100


def read_ports(source: PortsSource) -> Ports:
    if isinstance(source, Mapping):
        return _ports(source)
    if not isinstance(source, str | PathLike):
        raise QfpgaError(f"ports must be a file's path or a dict, not {_shown(source)}")
    try:
        # Only a comment can hold what is not ASCII, so its encoding does not matter.
        return _ports(_tables(Path(source).read_text("utf-8-sig", errors="replace")))
    except OSError as error:
        raise QfpgaError(f"cannot read {source}: {error.strerror}") from None
    except QfpgaError as error:
        raise QfpgaError(f"{source}: {error}") from None


def _tables(text: str) -> dict[str, Any]:
    if "\0" in text:
        raise QfpgaError("it is not UTF-8 text; save it as UTF-8")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1] if at else text.rstrip().rpartition("\n")[2]
        raise QfpgaError(
            f"{_shown(line.strip())} is not TOML: {error}. Lines look like [inputs.speed], "
            "scale = 0.25 and signed = true"
        ) from None
    except (RecursionError, ValueError):
        raise QfpgaError("it has a value that is too long, or nested too deeply") from None


def _ports(tables: Mapping[str, Any]) -> Ports:
    _check_keys(tables, "a ports file", ("inputs", "reward", "options"))
    named = tables.get("inputs")
    if not named or not isinstance(named, Mapping) or type(named.get("bits")) is int:
        raise QfpgaError("it needs a table such as [inputs.position] for each sensor")
    if "reward" not in tables:
        raise QfpgaError("it needs a [reward] table, with bits, signed and scale")
    spellings: dict[str, str] = {}
    for name in named:
        _check_name(name)
        if (other := spellings.setdefault(name.lower(), name)) != name:
            raise QfpgaError(f"the inputs {other} and {name} differ only in case")
    options = tables.get("options", {})
    _check_keys(options, "[options]", _OPTIONS)
    return Ports(
        inputs=tuple(_port(n, f"[inputs.{n}]", table, _INPUT_KEYS) for n, table in named.items()),
        reward=_port("reward", "[reward]", tables["reward"], _REWARD_KEYS),
        **{key: _switch(value, f"{key} in [options]") for key, value in options.items()},
    )


def _check_name(name: Any) -> None:
    if not isinstance(name, str) or not _IDENTIFIER.fullmatch(name):
        reason = "use up to 64 letters and digits, a letter first, with single underscores between"
    elif name in KEYWORDS or name in _AMARANTHS:
        reason = f"it is a word of {'Verilog' if name in KEYWORDS else 'Amaranth'}"
    elif _OWN_PORTS.fullmatch(name):
        reason = "the controller keeps that name for a port of its own"
    else:
        return
    raise QfpgaError(f"{_shown(name)} cannot name an input: {reason}")


def _check_keys(table: Any, where: str, keys: tuple[str, ...]) -> None:
    if not isinstance(table, Mapping):
        raise QfpgaError(f"{where} must be a table of {', '.join(keys)}, not {_shown(table)}")
    for key in table:
        if key not in keys:
            raise QfpgaError(f"{_shown(key)} is not a key of {where}; these are: {', '.join(keys)}")


def _port(name: str, where: str, table: Any, keys: tuple[str, ...]) -> Port:
    _check_keys(table, where, keys)
    if "bits" not in table:
        raise QfpgaError(f"{where} must say its bits")
    readers = {"bits": _bits, "signed": _switch, "bins": _bins, "edges": _edges}
    fields: dict[str, Any] = {
        key: readers.get(key, _number)(value, f"{key} in {where}") for key, value in table.items()
    }
    port = Port(name, **fields, unstated=tuple(k for k in ("signed", "scale") if k not in table))
    if abs(port.scale) < 1 / _LARGEST or port.reach[0] == port.reach[1]:
        raise QfpgaError(f"scale in {where} is what one count is worth, so {port.scale:g} is none")
    if port.expected[0] >= port.expected[1]:
        low, high = port.expected
        raise QfpgaError(f"low in {where} must be below high, not {low:g} and {high:g}")
    if port.bins and port.edges:
        raise QfpgaError(f"{where} may have bins or edges, not both")
    return port


def _whole(value: Any, name: str, most: int) -> int:
    if _is_number(value) and 1 <= value <= most and value % 1 == 0:
        return int(value)
    raise QfpgaError(f"{name} must be a whole number from 1 to {most:,}, not {_shown(value)}")


def _bits(value: Any, name: str) -> int:
    return _whole(value, name, MOST_BITS)


def _bins(value: Any, name: str) -> int:
    return _whole(value, name, MOST_STEPS)


def _number(value: Any, name: str) -> float:
    if _is_number(value) and abs(value) < _LARGEST and math.isfinite(value):
        return float(value)
    raise QfpgaError(f"{name} must be a number, such as 0.25, not {_shown(value)}")


def _edges(value: Any, name: str) -> tuple[float, ...]:
    edges = tuple(_number(edge, name) for edge in value) if isinstance(value, list | tuple) else ()
    if not edges or any(left >= right for left, right in pairwise(edges)):
        raise QfpgaError(f"{name} must be a list of rising numbers, not {_shown(value)}")
    return edges


def _switch(value: Any, name: str) -> bool:
    if not isinstance(value, bool):
        raise QfpgaError(f"{name} must be true or false, not {_shown(value)}")
    return value


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def _shown(value: Any) -> str:
    text = ascii(value)
    return text if len(text) <= 60 else text[:57] + "..."

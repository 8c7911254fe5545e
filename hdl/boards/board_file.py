"""A board by its name in the catalogue, or from a user's TOML file."""

import dataclasses
import re
import tomllib
from pathlib import Path
from typing import Any

from qfpga.hdl.boards.catalogue import BOARDS, BUTTONS, CLOCKS, USUAL_STANDARD, Board, Pin, Pins
from qfpga.spec.errors import QfpgaError
from qfpga.spec.parts import find_part

_NUMBER = int, float
_KEYS: dict[str, tuple[type, ...]] = {
    "base": (str,),
    "part": (str,),
    "clock_mhz": _NUMBER,
    "standard": (str,),
    "configuration_volts": _NUMBER,
    "programmer": (str,),
    "pins": (dict,),
}
_PIN = re.compile(r"\s*([A-Z]{0,2}\d{1,3})(?:\s+([A-Z]\w*))?\s*", re.ASCII)
_OSCILLATOR_MHZ = 10, 400  # what the PLLs of all the parts accept
_VOLTS = 1.5, 1.8, 2.5, 3.3
# A file that gives one of a group replaces all of its base board's.
_GROUPS = set(CLOCKS), set(BUTTONS)


def find_board(name: str) -> Board:
    if name.lower() in BOARDS:
        return BOARDS[name.lower()]()
    path = Path(name)
    if path.suffix.lower() != ".toml" and not path.is_file():
        raise QfpgaError(
            f"there is no board named {name!r}: choose {', '.join(BOARDS)}, or give a TOML file"
        )
    try:
        return _board(path.stem, tomllib.loads(path.read_text("utf-8-sig", errors="replace")))
    except (QfpgaError, tomllib.TOMLDecodeError) as error:
        raise QfpgaError(f"{path}: {error}") from None


def _board(stem: str, table: dict[str, Any]) -> Board:
    for key, value in table.items():
        if key not in _KEYS:
            raise QfpgaError(f"{key!r} is not a key of a board; these are: {', '.join(_KEYS)}")
        if type(value) not in _KEYS[key]:
            wanted = {str: "text in quotes", int: "a number", dict: "a table"}[_KEYS[key][0]]
            raise QfpgaError(f"{key} must be {wanted}, not {value!r}")
    fields: dict[str, Any] = {"pins": {}}
    if "base" in table:
        if table["base"] not in BOARDS:
            raise QfpgaError(f"base must be one of {', '.join(BOARDS)}, not {table['base']!r}")
        base = BOARDS[table["base"]]()
        fields = {field.name: getattr(base, field.name) for field in dataclasses.fields(base)}
    elif missing := [key for key in ("part", "clock_mhz", "pins") if key not in table]:
        raise QfpgaError(f"it must give {' and '.join(missing)}, or name a base board")

    name = "_".join(re.findall(r"[A-Za-z0-9]+", stem)) or "board"
    fields |= {"name": name, "title": fields.get("title", f"{name} board")}
    if "part" in table:
        fields["part"] = part = find_part(table["part"])
        if not part.package or "-" not in part.name:
            raise QfpgaError("part must have its package and speed grade, as xc7a35tcpg236-1 has")
    if "clock_mhz" in table:
        (least, most), mhz = _OSCILLATOR_MHZ, table["clock_mhz"]
        if not least <= mhz <= most:
            raise QfpgaError(f"clock_mhz must be from {least} to {most}, not {mhz}")
        fields["oscillator_hz"] = round(mhz * 1e6)
    if "configuration_volts" in table:
        fields["configuration_volts"] = volts = table["configuration_volts"]
        if volts not in _VOLTS:
            raise QfpgaError(f"configuration_volts must be one of {_VOLTS}, not {volts}")
    if "programmer" in table:
        fields["programmer"] = table["programmer"]
        if not re.fullmatch(r"\w[\w-]*", table["programmer"], re.ASCII):
            raise QfpgaError("programmer must be a name from `openFPGALoader --list-boards`")

    standard = table.get("standard", USUAL_STANDARD)
    given = {port: _pins(port, sites, standard) for port, sites in table.get("pins", {}).items()}
    replaced = {port for group in _GROUPS if group & given.keys() for port in group}
    kept = {port: pins for port, pins in fields["pins"].items() if port not in replaced}
    fields["pins"] = kept | given
    board = Board(**fields)
    _check_own_pins(board.pins, differential=not board.part.is_ecp5)
    return board


def _pins(port: str, sites: object, standard: str) -> tuple[Pin, ...]:
    if not re.fullmatch(r"[A-Za-z_]\w*", port, re.ASCII):
        raise QfpgaError(f"{port!r} cannot name a port")
    if not re.fullmatch(r"[A-Za-z]\w*", standard, re.ASCII):
        raise QfpgaError(f"{standard!r} is not an I/O standard, such as {USUAL_STANDARD}")
    pins = []
    for site in sites if isinstance(sites, list) else [sites]:
        if not (found := _PIN.fullmatch(str(site).upper())):
            raise QfpgaError(f'{port} must be a pin such as "E3" or "AD12 LVDS", not {site!r}')
        pins.append(Pin(found[1], found[2] or standard.upper()))
    return tuple(pins)


def _check_own_pins(pins: Pins, *, differential: bool) -> None:
    clocks, buttons = (group & pins.keys() for group in _GROUPS)
    if clocks != {"clock"} and not (differential and clocks == {"clock_p", "clock_n"}):
        raise QfpgaError("[pins] must give clock" + ", or clock_p and clock_n" * differential)
    if len(buttons) > 1:
        raise QfpgaError("[pins] may give button or button_n, not both")
    for port in sorted(clocks | buttons):
        if len(pins[port]) != 1:
            raise QfpgaError(f"{port} must be one pin")

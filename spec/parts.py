"""The catalogue of FPGAs: every 7-series and Zynq-7000 device, and Lattice's ECP5s.

parts.csv has their sizes. A block RAM holds 36 kbit on a 7-series part, and 18 on an ECP5.
"""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from qfpga.spec.errors import QfpgaError

DEFAULT_PART = "xc7k325tffg900-2"
"""The main target, and the part that the timing model describes."""

RESOURCES = {
    "lut": "LUTs",
    "lutram": "memory LUTs",
    "ff": "flip-flops",
    "bram": "block RAMs",
    "dsp": "DSPs",
}

# By speed grade, the share of a Kintex-7 -2's clock that a default may count on. These are
# assumed: somewhat under the ratios of the block RAMs' rated clocks.
_SPEED = {"kintex": {1: 0.8, 2: 1.0, 3: 1.0}, "artix": {1: 0.6, 2: 0.7, 3: 0.8}}

# After the device: as Vivado writes it (`ticsg324-1L`), or as a distributor does (`-2FFG900C`).
_PACKAGE = r"(?P<package>[a-z]{2,4}\d{3,4})"
_VIVADO = re.compile(rf"(?P<kind>[il]?)-?{_PACKAGE}?(-(?P<grade>[123][a-z]{{0,2}}))?")
_ORDERED = re.compile(rf"-(?P<grade>[123]){_PACKAGE}[ceiq]?(?P<kind>)")
_ECP5 = re.compile(r"lfe5u(?:m|m5g)?(-\d\df)-([678])((?:bg|mg|tg|tn)\d{3})[ci]?")


@dataclass(frozen=True)
class Part:
    """`name` is as the maker's tools take it. With no speed grade in that, `grade` is the least."""

    name: str
    device: str
    fabric: str
    package: str
    grade: int
    resources: Mapping[str, int] = field(hash=False)

    @property
    def is_ecp5(self) -> bool:
        return self.fabric == "ecp5"

    @property
    def speed(self) -> float:
        """A 7-series part's clock, as a share of the one that the timing model estimates."""
        return _SPEED[self.fabric][self.grade]

    @property
    def memory_bits(self) -> int:
        block, lut = (18 * 1024, 16) if self.is_ecp5 else (36 * 1024, 64)
        return self.resources["bram"] * block + self.resources["lutram"] * lut

    def shares(self, used: Mapping[str, float]) -> dict[str, float]:
        return {name: used[name] / has for name, has in self.resources.items()}

    def shortfall(self, used: Mapping[str, float]) -> str:
        """What a design takes more of than the part has; empty if it fits."""
        return ", ".join(
            f"{used[name]:,g} {RESOURCES[name]} of {has:,}"
            for name, has in self.resources.items()
            if used[name] > has
        )

    def check_fit(self, used: Mapping[str, float]) -> None:
        if shortfall := self.shortfall(used):
            raise QfpgaError(f"this build does not fit the {self.device}: it takes {shortfall}")


@cache
def _catalogue() -> dict[str, dict[str, str]]:
    lines = Path(__file__).with_suffix(".csv").read_text(encoding="utf-8").splitlines()
    return {row["device"]: row for row in csv.DictReader(lines)}


def find_part(name: str) -> Part:
    """A device such as `xc7z020`, alone or with its package and speed grade."""

    def part(row: Mapping[str, str], spelled: str, device: str, package: str, grade: int) -> Part:
        resources = {each: int(row[each]) for each in RESOURCES}
        return Part(spelled, device.upper(), row["fabric"], package, grade, resources)

    text = name.strip().lower()
    if (ecp5 := _ECP5.fullmatch(text)) and (row := _catalogue().get(f"lfe5u{ecp5[1]}")):
        return part(row, text.upper(), text[: ecp5.end(1)], ecp5[3], int(ecp5[2]))
    # The automotive and defence grades are the same chips.
    plain = re.sub("^x[aq]", "xc", text)
    for device, row in _catalogue().items():
        rest = plain.removeprefix(device)
        found = _VIVADO.fullmatch(rest) or _ORDERED.fullmatch(rest)
        if found and rest != plain and row["fabric"] != "ecp5":
            package, grade = found["package"] or "", (found["grade"] or "").upper()
            device = text[: len(device)]
            spelled = f"{device}{found['kind']}{package}" + f"-{grade}" * bool(grade and package)
            # An `l` after the device is its low-voltage form, which is no faster than grade 1.
            number = int(grade[0]) if grade and found["kind"] != "l" else 1
            return part(row, spelled, device, package, number)
    raise QfpgaError(
        f"{name!r} is not the name of a part that qfpga knows: a 7-series or Zynq-7000 one such as "
        f"{DEFAULT_PART} or xc7z020, or for a board an ECP5 such as LFE5U-85F-6BG381C"
    )


def find_7_series(name: str) -> Part:
    if (part := find_part(name)).is_ecp5:
        raise QfpgaError(
            f"{part.name} is not a 7-series part: `qfpga build --board` judges an ECP5"
        )
    return part

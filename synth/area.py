"""What a 7-series netlist takes of a chip."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from qfpga.spec.parts import DEFAULT_PART, find_part

# LUTs inside each cell that is built of memory LUTs (UG474).
MEMORY_LUTS = {
    "RAM32M": 4,
    "RAM64M": 4,
    "RAM32X1S": 1,
    "RAM64X1S": 1,
    "RAM128X1S": 2,
    "RAM256X1S": 4,
    "RAM32X1D": 2,
    "RAM64X1D": 2,
    "RAM128X1D": 4,
    "SRL16E": 1,
    "SRLC16E": 1,
    "SRLC32E": 1,
}
BLOCK_RAMS = {"RAMB36E1": 1.0, "RAMB18E1": 0.5}
FLIP_FLOPS = frozenset(["FDRE", "FDSE", "FDCE", "FDPE"])


def luts_in(kind: str) -> int:
    return 1 if re.fullmatch(r"LUT[1-6]|INV", kind) else MEMORY_LUTS.get(kind, 0)


@dataclass(frozen=True)
class Area:
    """`lut` includes `lutram`, the LUTs that serve as RAM or as shift registers."""

    lut: int
    lutram: int
    ff: int
    bram: float
    dsp: int

    @classmethod
    def of(cls, cell_types: Iterable[str]) -> "Area":
        counts = Counter(cell_types)
        return cls(
            lut=sum(luts_in(kind) * count for kind, count in counts.items()),
            lutram=sum(luts * counts[kind] for kind, luts in MEMORY_LUTS.items()),
            ff=sum(counts[kind] for kind in FLIP_FLOPS),
            bram=sum(size * counts[kind] for kind, size in BLOCK_RAMS.items()),
            dsp=counts["DSP48E1"],
        )

    @property
    def shares(self) -> dict[str, float]:
        """The fraction of each resource of the part that the timing model describes."""
        return find_part(DEFAULT_PART).shares(asdict(self))

"""The 32 builds that the paper reports for the XC7K325T-2, quoted from its tables 1 to 4.

"Resource-efficient and low-power implementation of the Q-learning algorithm on FPGA",
PeerJ Computer Science, DOI 10.7717/peerj-cs.3351.
"""

import csv
from dataclasses import dataclass, fields
from pathlib import Path

from qfpga.spec.config import CoreConfig
from qfpga.spec.tabular.config import TabularConfig


@dataclass(frozen=True)
class PaperRow:
    """One datapath commits at most an update a clock: `clock_mhz`, not the claim, is its rate."""

    bits: int
    actions: int
    states: int
    lut: int
    lutram: int
    ff: int
    bram: float
    claimed_msps: float
    clock_mhz: int
    power_mw: int
    dsp: int = 3  # given in its text, for every build


def paper_rows() -> list[PaperRow]:
    lines = Path(__file__).with_suffix(".csv").read_text(encoding="utf-8").splitlines()
    kinds = {field.name: field.type for field in fields(PaperRow)}
    return [
        PaperRow(**{name: kinds[name](text) for name, text in row.items()})  # type: ignore[operator]
        for row in csv.DictReader(lines)
    ]


def paper_row(config: CoreConfig) -> PaperRow | None:
    """The paper's build with the same table, if it has one."""
    if not isinstance(config, TabularConfig):
        return None
    sizes = config.bits, config.actions, config.states
    return next((row for row in paper_rows() if (row.bits, row.actions, row.states) == sizes), None)

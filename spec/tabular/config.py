"""The sizes and options of a tabular core, and its stream layout."""

from dataclasses import dataclass

import numpy as np

from qfpga.spec.beats import ANSWER, MOST_ACTIONS, NARROW_MASK_ACTIONS, mask_type
from qfpga.spec.config import CoreConfig, option, size
from qfpga.spec.errors import QfpgaError

AGE_BITS = 16
MOST_WORDS = 1 << 25
"""In all the tables of all lanes. No FPGA holds more, and generating more takes over 6 GB."""
MOST_LANE_LOGIC = 3072
"""Generating a lane takes a megabyte or so for each action, and 20 besides."""

BEAT = np.dtype(
    [
        ("observation", "<u2"),  # the state reached
        ("mask", "<u2"),  # its allowed actions, one bit each; read only by a core with masks
        ("reward", "<i4"),  # in the table's number format
        ("flags", "u1"),  # BeatFlag
        ("action", "u1"),  # recorded: the action taken; live: see BeatFlag.APPLIED
        ("state", "<u2"),  # recorded: the state left
        ("next_action", "u1"),  # recorded: see BeatFlag.NEXT_ACTION
        ("reserved", "u1", 3),  # pads the beat to 128 bits, a width that DMA engines offer
    ]
)

WIDE_BEAT = np.dtype(
    [
        *(("unused" if name == "mask" else name, BEAT[name]) for name in BEAT.names or ()),
        ("mask", mask_type(MOST_ACTIONS)),
        ("padding", "u1", 8),
    ]
)
"""For more than 16 actions: 256 bits, with the mask after the other fields."""


def guard_bits(bits: int) -> int:
    """Fraction bits that an update's error keeps below the table's last: what fits a DSP."""
    return min(max(23 - bits, 0), 7)


@dataclass(frozen=True, kw_only=True)
class TabularConfig(CoreConfig):
    kind = "tabular"
    identity = int.from_bytes(b"QTAB", "big")

    states: int = size(1024, 2, 65_536, "Rows of the table.")
    actions: int = size(4, 2, MOST_ACTIONS, "Columns of the table.")
    bits: int = size(16, 8, 32, "Bits of a table word and of a reward.")
    lanes: int = size(1, 1, 96, "Independent agents behind the bus; the streams reach the first.")
    outcomes: int = size(1, 0, 4, "Outcomes a pair in the on-chip environment; 0 leaves it out.")
    walkers: int = size(32, 1, 256, "Copies of the environment that can share the table.")
    streams: bool = option(True, "The live loop and recorded transitions, over AXI4-Stream.")
    masks: bool = option(False, "A mask of allowed actions in each beat.")
    sarsa: bool = option(True, "SARSA as a second update rule.")
    decay: bool = option(True, "On-chip decay of alpha and epsilon.")
    start_table: bool = option(True, "A start distribution; without it, all states are starts.")
    age_bits: int = size(AGE_BITS, 1, AGE_BITS, "Bits of the on-chip time limit.")
    lut_ram: int = size(0, 0, 512, "LUTs worth spending on a table to save one 18-kbit block RAM.")
    deep_pipeline: bool = option(False, "With several outcomes too: a higher clock, more stalls.")
    palette: int = size(0, 0, 256, "Distinct on-chip rewards; 0 keeps one for each outcome.")
    best_value: bool = option(False, "The state's best value in each answer.")
    mixed: bool = option(False, "Recorded transitions among the live beats, by a flag.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.outcomes and not self.streams:
            raise QfpgaError("a core with no on-chip environment (outcomes 0) needs its streams")
        if not self.outcomes and self.lanes > 1:
            raise QfpgaError("lanes past the first have no streams, so outcomes must be 1 or more")
        words = self.lanes * self.states * self.actions * (1 + 3 * self.outcomes)
        if words > MOST_WORDS:
            raise QfpgaError(
                f"these tables have {words:,} words, past the limit of {MOST_WORDS:,}; "
                "take fewer lanes, states, actions or outcomes"
            )
        if self.lanes > (most := MOST_LANE_LOGIC // (self.actions + 20)):
            raise QfpgaError(f"with {self.actions} actions, at most {most} lanes can be generated")
        for name in "masks", "best_value", "mixed":
            if getattr(self, name) and not self.streams:
                raise QfpgaError(f"{name} needs the streams, so they cannot be left out")
        if self.palette and not self.outcomes:
            raise QfpgaError("a palette holds on-chip rewards, so outcomes must be 1 or more")
        if self.beat_registers and self.answer.itemsize > 4:
            raise QfpgaError("with beat_registers, best_value needs words of 16 bits or fewer")
        if self.outcomes and not self.start_table and self.states != 1 << self.state_bits:
            raise QfpgaError(f"with no start table, states must be a power of two: {self.states}")

    @property
    def state_bits(self) -> int:
        return (self.states - 1).bit_length()

    @property
    def action_bits(self) -> int:
        return (self.actions - 1).bit_length()

    @property
    def palette_bits(self) -> int:
        return max((self.palette - 1).bit_length(), 1) if self.palette else 0

    @property
    def waits(self) -> bool:
        """Whether an update can wait for another, and be handed its result.

        Only noise keeps a table writing, so a build that can meet none does without.
        """
        return self.streams or self.outcomes > 1

    @property
    def short_pipeline(self) -> bool:
        """A stochastic problem writes at nearly every update, so it gets results a clock sooner."""
        fits = self.bits <= 24 and self.actions <= 8 and not self.masks
        return self.outcomes > 1 and fits and not self.deep_pipeline

    @property
    def agents(self) -> int:
        return self.lanes

    @property
    def beat(self) -> np.dtype[np.void]:
        return BEAT if self.actions <= NARROW_MASK_ACTIONS else WIDE_BEAT

    @property
    def answer(self) -> np.dtype[np.void]:
        if not self.best_value:
            return ANSWER
        value = [("value", "<i2")] if self.bits <= 16 else [("reserved", "<u2"), ("value", "<i4")]
        return np.dtype([*ANSWER.descr, *value])

"""The sizes and options of a QHD core, its number formats and its stream layout."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qfpga.spec.beats import ANSWER, MOST_ACTIONS, mask_type
from qfpga.spec.config import CoreConfig, option, size
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import RATE_BITS
from qfpga.spec.padding import padded
from qfpga.spec.qhd.formats import phasor_table

MOST_INPUTS = 64

_MOST_UNITS = 12_288
"""Of lanes times their logic, an action being six inputs' worth. More takes over 3 GB to build."""

HEADROOM_BITS = 4
"""One update moves a model word by at most `2**-HEADROOM_BITS` of its limit."""


@dataclass(frozen=True, kw_only=True)
class QHDConfig(CoreConfig):
    kind = "qhd"
    identity = int.from_bytes(b"QHDC", "big")

    dim: int = size(1024, 64, 16_384, "Complex dimensions of a hypervector.")
    inputs: int = size(4, 1, MOST_INPUTS, "Numbers in an observation.")
    actions: int = size(2, 2, MOST_ACTIONS, "Actions; each has a model hypervector.")
    lanes: int = size(8, 1, 512, "Dimensions handled in a clock. Results do not depend on it.")
    bits: int = size(20, 12, 24, "Bits of a model word.")
    phase_bits: int = size(3, 3, 6, "Bits of a phase. At 3, products need no multiplier.")
    buffer: int = size(1024, 2, 65_536, "Transitions that the replay buffer can hold.")
    walkers: int = size(1, 1, 256, "Outside environments whose live beats can take turns.")
    masks: bool = option(False, "A mask of allowed actions in each beat.")
    target: bool = option(False, "A target model: a periodic copy that gives the Bellman maximum.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lanes > self.dim:
            raise QfpgaError(f"{self.lanes} lanes are more than the {self.dim} dimensions")
        if self.lanes > (most := _MOST_UNITS // (self.inputs + 6 * self.actions)):
            raise QfpgaError(
                f"with {self.inputs} inputs and {self.actions} actions, a core may have {most} "
                f"lanes, not {self.lanes}"
            )

    @property
    def action_bits(self) -> int:
        return (self.actions - 1).bit_length()

    @property
    def slices(self) -> int:
        """The clocks that the lanes take to see every dimension."""
        return -(-self.dim // self.lanes)

    @property
    def value_bits(self) -> int:
        """Bits of a Q-value and of a reward. An error, two bits wider, fits a DSP's input."""
        return min(self.bits + 3, 23)

    @property
    def step_bits(self) -> int:
        """Bits of a step, the scalar by which an update multiplies the encoded state."""
        return self.bits - HEADROOM_BITS - (self.phase_bits - 2)

    @cached_property
    def energy(self) -> float:
        """The mean of an encoded state's dot product with itself."""
        return self.dim * float(np.square(phasor_table(self.phase_bits)).sum(axis=1).mean())

    @property
    def energy_bits(self) -> int:
        return (round(self.energy) - 1).bit_length()

    @property
    def gain(self) -> int:
        """`2**energy_bits / energy`, in [1, 2), with `RATE_BITS` fraction bits.

        The circuit divides dot products by a power of two and not by the energy. Scaling alpha by
        this makes up for it, so that an update moves Q by alpha times the error at every `dim`.
        """
        return min(round(2 ** (self.energy_bits + RATE_BITS) / self.energy), (2 << RATE_BITS) - 1)

    @property
    def step_shift(self) -> int:
        """Fraction bits that a Q-value has and a step lacks."""
        return self.value_bits - 1 - self.bits + self.phase_bits

    @property
    def value_shift(self) -> int:
        """Low bits of a dot product that a Q-value drops."""
        return self.energy_bits - self.step_shift

    @cached_property
    def beat(self) -> np.dtype[np.void]:
        fields = [
            ("reward", "<i4", ()),  # in the format of a Q-value
            (
                "mask",
                mask_type(self.actions),
                (),
            ),  # the actions allowed next; read only by a core with masks
            ("flags", "u1", ()),  # BeatFlag
            ("action", "u1", ()),  # recorded: the action taken; live: see BeatFlag.APPLIED
            ("observation", "<i2", (self.inputs,)),  # the state reached
            ("state", "<i2", (self.inputs,)),  # recorded: the state left
        ]
        return padded(np.dtype(fields)) if self.pad_beats else np.dtype(fields)

    @property
    def answer(self) -> np.dtype[np.void]:
        return ANSWER

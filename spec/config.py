"""What the cores' configurations have in common: fields that state their own limits."""

import dataclasses
import numbers
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from qfpga.spec.errors import QfpgaError


def size(default: int, least: int, most: int, doc: str) -> Any:
    """A whole-number field. Its metadata feed the checks, the command line and the registers."""
    return dataclasses.field(default=default, metadata={"least": least, "most": most, "doc": doc})


def option(default: bool, doc: str) -> Any:
    """A field that includes a block of hardware or leaves it out."""
    return dataclasses.field(default=default, metadata={"least": 0, "most": 1, "doc": doc})


def interface(bit: int, doc: str) -> Any:
    """An option that this bit of `version` reports: a register of its own would cost logic."""
    return dataclasses.field(default=False, metadata={**option(False, doc).metadata, "bit": bit})


@dataclasses.dataclass(frozen=True, kw_only=True)
class CoreConfig(ABC):
    """Everything that is fixed when a core is generated.

    Each field but an `interface` is also a constant register, in order: add new ones at the end.
    """

    kind: ClassVar[str]
    identity: ClassVar[int]
    """The `identity` register: four ASCII letters."""

    beat_registers: bool = interface(16, "Registers through which a processor can send beats.")
    pad_beats: bool = interface(17, "Pad a beat to a power of two of bytes, as AXI DMA needs.")

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            least, most = field.metadata["least"], field.metadata["most"]
            if not isinstance(value, numbers.Integral | np.bool_) or not least <= value <= most:
                raise QfpgaError(
                    f"{field.name} must be a whole number from {least} to {most:,}, not {value!r}"
                )
            # Equal configurations must print alike, since their text names their caches.
            plain = bool if isinstance(field.default, bool) else int
            object.__setattr__(self, field.name, plain(value))

    @classmethod
    def register_fields(cls) -> list[dataclasses.Field[Any]]:
        return [field for field in dataclasses.fields(cls) if "bit" not in field.metadata]

    @classmethod
    def interface_bits(cls) -> dict[str, int]:
        """Each interface's mask in the `version` register."""
        fields = (field for field in dataclasses.fields(cls) if "bit" in field.metadata)
        return {field.name: 1 << field.metadata["bit"] for field in fields}

    @property
    def agents(self) -> int:
        """How many independent agents sit behind the bus."""
        return 1

    @property
    @abstractmethod
    def beat(self) -> np.dtype[np.void]:
        """The layout of `s_axis_tdata`, lowest byte first."""

    @property
    @abstractmethod
    def answer(self) -> np.dtype[np.void]:
        """The layout of `m_axis_tdata`, lowest byte first."""

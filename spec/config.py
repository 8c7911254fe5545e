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


@dataclasses.dataclass(frozen=True, kw_only=True)
class CoreConfig(ABC):
    """Everything that is fixed when a core is generated.

    Each field is also a constant register, in this order: add new ones at the end.
    """

    kind: ClassVar[str]
    identity: ClassVar[int]
    """The `identity` register: four ASCII letters."""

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

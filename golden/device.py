"""What an agent talks to: a core behind its driver, or that core's golden model."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qfpga.golden.rng import next_random
from qfpga.spec.config import CoreConfig
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Image, RegisterMap, Source


class Device(ABC):
    """One agent's settings, state and tables, by their names in the register map."""

    config: CoreConfig
    regmap: RegisterMap

    @abstractmethod
    def write(self, image: Image) -> None:
        """Set registers and whole tables. Nothing is written unless all of it fits."""

    @abstractmethod
    def read(self, *names: str) -> dict[str, Any]:
        """Registers as ints, and tables as arrays."""

    @abstractmethod
    def run(self, updates: int) -> None:
        """Make this many updates in the on-chip environment (steps, if only inferring)."""

    @abstractmethod
    def feed(self, beats: bytes) -> bytes:
        """Send `config.beat` records. Live beats get a `config.answer` each; recorded ones none."""

    @abstractmethod
    def counters(self) -> dict[str, int]:
        """Every counter, once all that was fed is committed. Models have no `cycles`."""

    def snapshot(self) -> dict[str, Any]:
        """All that another device needs in order to go on exactly as this one would."""
        return self.read(*self.regmap.stored)

    def read_rows(self, name: str, rows: ArrayLike) -> NDArray[np.int64]:
        """Part of a table, by its first index."""
        return self.read(name)[name][np.asarray(rows)]

    def write_rows(self, name: str, rows: ArrayLike, values: ArrayLike) -> None:
        """Set part of a table, by its first index."""
        table = self.read(name)[name]
        table[np.asarray(rows)] = values
        self.write({name: table})

    def close(self) -> None:  # noqa: B027 (a model holds nothing to release)
        """Release the simulator or the port."""

    def _check_source(self, source: int, *, stream: bool) -> None:
        if stream == (source == Source.CHIP):
            asked = "take beats" if stream else "run the on-chip environment"
            raise QfpgaError(f"cannot {asked} while source is {Source(source).name}")

    def _count_beats(self, beats: bytes) -> int:
        count, rest = divmod(len(beats), self.config.beat.itemsize)
        if rest:
            raise QfpgaError(
                f"{len(beats)} bytes are not whole beats of {self.config.beat.itemsize} bytes"
            )
        return count


class Model(Device):
    """The storage of a golden model: `registers` and `tables`, filled as at configuration."""

    def __init__(self, config: CoreConfig, image: Image | None = None) -> None:
        self.config = config
        self.regmap = register_map(config)
        self.registers: dict[str, int] = {r.name: r.reset for r in self.regmap.declared}
        self.tables: dict[str, NDArray[np.int64]] = {}
        self.write(self.regmap.reset_image(image))

    def write(self, image: Image) -> None:
        for name, value in self.regmap.checked(image).items():
            if name in self.regmap.windows:
                self.tables[name] = value
            else:
                self.registers[name] = value

    def read(self, *names: str) -> dict[str, Any]:
        items = [self.regmap[name].name for name in names]
        return {n: self.tables[n].copy() if n in self.tables else self.registers[n] for n in items}

    def counters(self) -> dict[str, int]:
        return self.read(*(name for name in self.regmap.counters if name != "cycles"))

    def run(self, updates: int) -> None:
        raise QfpgaError("this core has no on-chip environment")

    def take_random(self) -> int:
        """The next random word."""
        word = self.registers["random"]
        self.registers["random"] = next_random(word)
        return word

"""Where an agent learns: the simulated circuit, a model of it, or real hardware."""

import dataclasses
import os
import re
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass
from typing import Any, TypeVar

from qfpga.device.driver import Driver, identify
from qfpga.device.mmio import MmioTransport
from qfpga.device.transport import Transport
from qfpga.golden.cores import golden_model
from qfpga.golden.device import Device
from qfpga.spec.config import CoreConfig
from qfpga.spec.errors import QfpgaError

Config = TypeVar("Config", bound=CoreConfig)

SOFTWARE = ("sim", "golden", "float")
_PORT = re.compile(r"COM\d+|.*[/\\].*", re.IGNORECASE)


@dataclass(frozen=True)
class Backend:
    """`sim`, `golden`, `float`, a serial port, or an object with `read` and `write` like MMIO's."""

    target: Any = "sim"
    baud: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.target, os.PathLike):
            object.__setattr__(self, "target", os.path.abspath(self.target))  # noqa: PTH100
        if isinstance(self.target, str):
            known = self.target in SOFTWARE or bool(_PORT.fullmatch(self.target))
        else:
            known = hasattr(self.target, "read") and hasattr(self.target, "write")
        if not known:
            raise QfpgaError(
                f"unknown backend {self.target!r}: use sim, golden, float, "
                "or a serial port such as /dev/ttyUSB0 or COM3"
            )

    @property
    def name(self) -> str:
        return self.target if isinstance(self.target, str) else type(self.target).__name__

    @property
    def is_hardware(self) -> bool:
        return not isinstance(self.target, str) or self.target not in SOFTWARE

    @property
    def is_serial(self) -> bool:
        return self.is_hardware and isinstance(self.target, str)

    def fit(
        self, wanted: Config, *, at_least: Collection[str] = (), free: Collection[str] = ()
    ) -> Config:
        """The configuration to learn on: `wanted`, or the hardware's own if that will do.

        It will do if it has every option wanted, no less of the sizes in `at_least`, and the same
        of all others that are not `free`.
        """
        if not self.is_hardware:
            return wanted
        with closing(self._transport()) as transport:
            found = identify(transport)
        if not isinstance(found, type(wanted)):
            raise self._misfit(wanted, f"a {found.kind} core")
        short = []
        for name, need in dataclasses.asdict(wanted).items():
            has = getattr(found, name)
            enough = has >= need if name in at_least or isinstance(need, bool) else has == need
            if not enough and name not in free:
                short.append(f"{name} {has} where {need} is needed")
        if short:
            raise self._misfit(wanted, f"a core with {', and '.join(short)}")
        return found

    def open(self, config: Config, float_model: Callable[[Config], Device]) -> Device:
        """A device of this configuration, whose memory the caller must load."""
        if self.is_hardware:
            self.fit(config, free=("lanes", "lut_ram", "deep_pipeline"))
            return Driver(self._transport())
        if self.target == "sim":
            # Only this backend needs Amaranth and a compiler, which are slow to find.
            from qfpga.sim.compiled import Simulator

            return Driver(Simulator.of(config))
        return golden_model(config) if self.target == "golden" else float_model(config)

    def _transport(self) -> Transport:
        if not self.is_serial:
            return MmioTransport(self.target)
        from qfpga.device.serial import SerialTransport

        return SerialTransport.open(self.target, *([] if self.baud is None else [self.baud]))

    def _misfit(self, wanted: CoreConfig, found: str) -> QfpgaError:
        board = " --board kc705|genesys2" if self.is_serial else ""
        return QfpgaError(
            f"{self.name} holds {found}; this builds one that fits: "
            f"qfpga generate {size_flags(wanted)}{board} --out DIR"
        )


def size_flags(config: CoreConfig) -> str:
    """The arguments of `qfpga generate` and `qfpga synth` that give this configuration."""
    words = [config.kind]
    for field in dataclasses.fields(config):
        value, flag = getattr(config, field.name), field.name.replace("_", "-")
        if isinstance(value, bool):
            words += [f"--{flag}" if value else f"--no-{flag}"] * (value != field.default)
        elif value != field.default or field.name in ("states", "inputs", "actions"):
            words.append(f"--{flag} {value}")
    return " ".join(words)

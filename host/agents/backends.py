"""Where an agent learns: the simulated circuit, a model of it, or real hardware."""

import dataclasses
import os
import re
from collections.abc import Collection
from contextlib import closing
from typing import Any, TypeVar

from qfpga.device.driver import Driver, identify
from qfpga.device.mmio import MmioTransport
from qfpga.device.transport import Transport
from qfpga.golden.cores import golden_model
from qfpga.golden.device import Device
from qfpga.golden.qhd.floating import FloatQHDModel
from qfpga.golden.tabular.floating import FloatTabularModel
from qfpga.host.agents.qhd.checked import Allowance
from qfpga.host.agents.qhd.sparing import SparingDriver
from qfpga.spec.config import CoreConfig
from qfpga.spec.errors import QfpgaError
from qfpga.spec.qhd.config import QHDConfig

Config = TypeVar("Config", bound=CoreConfig)

SOFTWARE = ("sim", "golden", "float")
_PORT = re.compile(r"COM\d+|.*[/\\].*", re.IGNORECASE)


_UNSEEN = (
    "lanes",
    "lut_ram",
    "deep_pipeline",
    "mixed",
    "best_value",
    "palette",
    "beat_registers",
    "pad_beats",
)
"""Fields of a configuration that change no result."""

_SLOW_LINK_SECONDS = 1e-4  # for a step; a simulator takes less


class Backend:
    """`sim`, `golden`, `float`, a serial port, a `Transport`, or an object like MMIO.

    Attributes:
        device: A part of this backend to learn on, in place of the whole.
        circuit: With no backend named, how much of a QHD agent's work the simulator is to do.
    """

    device: Device | None = None

    def __init__(self, target: Any = None, baud: int | None = None) -> None:
        if isinstance(target, os.PathLike):
            target = os.path.abspath(target)  # noqa: PTH100
        self.target: Any = "sim" if target is None else target
        self.baud, self._named, self.circuit = baud, target is not None, Allowance()
        if isinstance(self.target, str):
            known = self.target in SOFTWARE or bool(_PORT.fullmatch(self.target))
        else:
            known = hasattr(target, "read") and hasattr(target, "write")
        if not known:
            raise QfpgaError(
                f"unknown backend {target!r}: use sim, golden, float, "
                "or a serial port such as /dev/ttyUSB0 or COM3"
            )

    @property
    def name(self) -> str:
        return self.target if isinstance(self.target, str) else type(self.target).__name__

    @property
    def is_hardware(self) -> bool:
        return self.target not in SOFTWARE

    @property
    def is_serial(self) -> bool:
        return self._is_port or hasattr(self.target, "traffic")

    @property
    def _is_port(self) -> bool:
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
            if not enough and name not in (*free, *_UNSEEN):
                short.append(f"{name} {has} where {need} is needed")
        if short:
            raise self._misfit(wanted, f"a core with {', and '.join(short)}")
        return found

    def open(self, config: CoreConfig) -> Device:
        """A device of this configuration, whose memory the caller must load."""
        if self.device is not None:
            return self.device
        if self.is_hardware:
            self.fit(config)
            return (SparingDriver if isinstance(config, QHDConfig) else Driver)(self._transport())
        if self.target == "sim":
            if self._named or not isinstance(config, QHDConfig):
                return _simulated(config)
            return self.circuit.device(config, _simulated)
        if self.target == "golden":
            return golden_model(config)
        model: Any = FloatQHDModel if isinstance(config, QHDConfig) else FloatTabularModel
        return model(config)

    def slow_link(self, device: Any, beats: int) -> str | None:
        """A note, if the line holds back a live loop that sends this many beats together."""
        if (
            not self._is_port
            or (seconds := device.transport.seconds(beats * device.config.beat.itemsize) / beats)
            < _SLOW_LINK_SECONDS
        ):
            return None
        return f"{self.name} carries about {1 / seconds:.0f} steps a second"

    def _transport(self) -> Transport:
        if self._is_port:
            from qfpga.device.serial import SerialTransport

            return SerialTransport.open(self.target, *([] if self.baud is None else [self.baud]))
        return (
            _Lent(self.target) if hasattr(self.target, "exchange") else MmioTransport(self.target)
        )

    def _misfit(self, wanted: CoreConfig, found: str) -> QfpgaError:
        board = " --board BOARD" if self.is_serial else ""
        return QfpgaError(
            f"{self.name} holds {found}; this builds one that fits: "
            f"qfpga generate {size_flags(wanted)}{board} --out DIR"
        )


def _simulated(config: CoreConfig) -> Device:
    # Only this backend needs Amaranth and a compiler, which are slow to find.
    from qfpga.sim.compiled import Simulator

    if isinstance(config, QHDConfig):
        return SparingDriver(Simulator.of(config), fresh=True)
    return Driver(Simulator.of(config))


class _Lent:
    """A user's transport, which is theirs to close."""

    def __init__(self, transport: Transport) -> None:
        self.read, self.write = transport.read, transport.write
        self.exchange, self.wait = transport.exchange, transport.wait

    def close(self) -> None:
        pass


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

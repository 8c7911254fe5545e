"""The driver of either core, over any transport."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qfpga.device.transport import Transport
from qfpga.golden.device import Device
from qfpga.spec.config import CoreConfig
from qfpga.spec.cores import CONFIGS, register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import (
    CONFIG_OFFSET,
    MAP_VERSION,
    WORD_BYTES,
    Command,
    Image,
    Source,
    Status,
    Window,
    checked_value,
)
from qfpga.spec.words import from_words, to_words, word_offsets


def identify(transport: Transport) -> CoreConfig:
    """The configuration that a core reports in its constant registers."""
    identity, version = transport.read(_offsets(0, 2)).tolist()
    for config in CONFIGS.values():
        if config.identity == identity:
            bits = config.interface_bits()
            interfaces = {name: bool(version & bit) for name, bit in bits.items()}
            version &= ~sum(bits.values())
            if version != MAP_VERSION:
                raise QfpgaError(
                    f"the core has register map {version}, and this qfpga drives {MAP_VERSION}"
                )
            names = [field.name for field in config.register_fields()]
            sizes = transport.read(_offsets(CONFIG_OFFSET, len(names))).tolist()
            return config(**dict(zip(names, sizes, strict=True)), **interfaces)
    raise QfpgaError(f"this is no qfpga core: its identity register reads {identity:#010x}")


class Driver(Device):
    """A core, as found: opening it neither stops it nor changes what it has learned.

    On a core with several agents, every call but `run_lanes` addresses the one that is selected.
    """

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.config = identify(transport)
        self.regmap = register_map(self.config)
        self._beat_bytes = self.config.beat.itemsize
        self._answer_bytes: int | None = None  # known while we keep the core open to its stream
        self.lane = 0
        self.select(0)

    def select(self, lane: int) -> None:
        if not 0 <= lane < self.config.agents:
            raise QfpgaError(f"the core has {self.config.agents} lanes, so there is no lane {lane}")
        self._close_stream()
        if self.config.agents > 1:
            self._write([("lane", lane)])
        self.lane = lane

    def write(self, image: Image) -> None:
        """An image with a `source` is a new job, so it first stops the one that the core is on."""
        values = self.regmap.checked(image)
        if "source" in image:
            self.stop()
        self._write(values.items())

    def stop(self) -> None:
        """Let the update in hand finish, and start no other."""
        self.command(Command.STOP)

    def read(self, *names: str) -> dict[str, Any]:
        if not names:
            return {}
        offsets = [word_offsets(self.regmap, name) for name in names]
        words = self.transport.read(np.concatenate(offsets))
        parts = np.split(words, np.cumsum([len(part) for part in offsets[:-1]], dtype=int))
        return {n: from_words(self.regmap[n], part) for n, part in zip(names, parts, strict=True)}

    def read_rows(self, name: str, rows: ArrayLike) -> NDArray[np.int64]:
        part, offsets = self._part(name, rows)
        return from_words(part, self.transport.read(offsets))

    def write_rows(self, name: str, rows: ArrayLike, values: ArrayLike) -> None:
        part, offsets = self._part(name, rows)
        self.transport.write(offsets, to_words(part, checked_value(part, values)))

    def command(self, command: Command) -> None:
        if command & Command.STOP:
            self._answer_bytes = None
        self._write([("command", command)])

    def counters(self) -> dict[str, int]:
        self._close_stream()
        return self.read(*self.regmap.counters)

    def run(self, updates: int) -> None:
        self.run_lanes(updates, [self.lane])

    def run_lanes(self, updates: int, lanes: Iterable[int] | None = None) -> None:
        """Make `updates` updates in each of these lanes (by default, all) at the same time."""
        _, most = self.regmap["budget"].limits
        if not 0 <= updates <= most:
            raise QfpgaError(f"a run makes from 0 to {most:,} updates, not {updates:,}")
        selected = self.lane
        chosen = list(range(self.config.agents) if lanes is None else lanes)
        for lane in chosen:
            self.select(lane)
            self._check_source(self.read("source")["source"], stream=False)
        if not updates:
            chosen = []
        try:
            for lane in chosen:
                self.select(lane)
                self._write([("budget", updates), ("command", Command.START)])
            for lane in chosen:
                self.select(lane)
                while self.read("status")["status"] & Status.RUNNING:
                    self.transport.wait()
                # Until then its interrupt would cut short every wait for the other lanes.
                self.command(Command.ACKNOWLEDGE)
        except KeyboardInterrupt:
            for lane in chosen:
                self.select(lane)
                self.stop()
            raise
        finally:
            self.select(selected)

    def feed(self, beats: bytes) -> bytes:
        if self._answer_bytes is None:
            self._answer_bytes = self._open_stream()
        # A live loop sends one beat at a time, for which the check would cost a tenth of the call.
        if len(beats) != self._beat_bytes and not self._count_beats(beats):
            return b""
        return self.transport.exchange(beats, self._beat_bytes, self._answer_bytes)

    def close(self) -> None:
        self.transport.close()

    def _open_stream(self) -> int:
        if self.lane:
            raise QfpgaError(f"the streams reach lane 0, not lane {self.lane}")
        source = self.read("source")["source"]
        self._check_source(source, stream=True)
        self._write([("budget", 0), ("command", Command.START)])
        return self.config.answer.itemsize if source == Source.LIVE else 0

    def _close_stream(self) -> None:
        if self._answer_bytes is not None:
            self.stop()

    def _part(self, name: str, rows: ArrayLike) -> tuple[Window, NDArray[np.uint32]]:
        window = self.regmap[name]
        if not isinstance(window, Window):
            raise QfpgaError(f"{name} is a register, so it has no rows")
        offsets = word_offsets(self.regmap, name).reshape(window.shape, order="F")[np.asarray(rows)]
        return dataclasses.replace(window, shape=offsets.shape), offsets.ravel("F")

    def _write(self, values: Iterable[tuple[str, Any]]) -> None:
        regmap = self.regmap
        parts = [(word_offsets(regmap, name), to_words(regmap[name], v)) for name, v in values]
        if parts:
            offsets, words = zip(*parts, strict=True)
            self.transport.write(np.concatenate(offsets), np.concatenate(words))


def _offsets(base: int, words: int) -> NDArray[np.uint32]:
    return np.arange(base, base + words * WORD_BYTES, WORD_BYTES, dtype=np.uint32)

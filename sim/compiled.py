"""The exported Verilog, compiled, as a transport: it stands in for a board."""

import ctypes
import os
import re
import weakref
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from string import Template
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qfpga.sim.verilator import load, verilate
from qfpga.spec.config import CoreConfig
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Image
from qfpga.synth.export import core_verilog, default_name

PATIENCE = 1 << 26
"""Clocks without a handshake after which a core is stuck. The slowest QHD beat takes fewer."""
WAVEFORM_CLOCKS = 100_000

_DONE, _MORE, _BUS_ERROR, _STUCK = range(4)
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "sim_open": (c_void_p, c_uint64, c_char_p, c_uint64),
    "sim_toggles": (None, c_void_p, c_char_p),
    "sim_close": (None, c_void_p),
    "sim_read": (c_int, c_void_p, c_void_p, c_void_p, c_size_t),
    "sim_write": (c_int, c_void_p, c_void_p, c_void_p, c_size_t),
    "sim_stream_sizes": (c_int, c_void_p, c_size_t, c_size_t),
    "sim_exchange": (c_int, c_void_p, c_char_p, c_char_p, c_size_t),
    "sim_wait": (c_int, c_void_p),
    "sim_advance": (c_int, c_void_p),
    "sim_curtail": (None, c_void_p),
    "sim_refused": (c_int64, c_void_p),
    "sim_clocks": (c_uint64, c_void_p),
}


def core_library(verilog: str, top: str, *, trace: bool = False, toggles: bool = False) -> Path:
    """The shared library behind a `Simulator`; core.cpp has its C interface."""
    here = Path(__file__).parent
    ports = _ports(verilog, top)
    wrapper = Template((here / "coasting.v").read_text(encoding="utf-8")).substitute(
        core=top,
        ports=", ".join(f"{way} wire [{high}:0] {name}" for name, (way, high) in ports.items()),
        connections=", ".join(f".{name}({name})" for name in ports if name != "aclk"),
    )
    sources = {"core.v": verilog, "coasting.v": wrapper}
    counts = ["--coverage-toggle", "--coverage-line"]
    options = ["--converge-limit", "1000", *["--trace"] * trace, *counts * toggles]
    return verilate(sources, "coasting", here / "core.cpp", options=options)


def _ports(verilog: str, top: str) -> dict[str, tuple[str, int]]:
    """The direction and the highest bit of each port."""
    start = verilog.index(f"module {top} (")
    header = verilog[start : verilog.index("\n);", start)]
    found = re.findall(r"(input|output) (?:wire|reg) (?:\[(\d+):0\] )?(\w+)", header)
    return {name: (way, int(high or 0)) for way, high, name in found}


class Simulator:
    """One core, just out of reset. Its clock runs only during a call.

    `waveform` names a VCD file that gets every signal for the first `waveform_clocks` clocks.
    With `toggles`, it counts how often each bit changes and each branch runs, for `write_toggles`.
    """

    def __init__(
        self,
        verilog: str,
        top: str,
        *,
        waveform: str | os.PathLike[str] | None = None,
        waveform_clocks: int = WAVEFORM_CLOCKS,
        toggles: bool = False,
        patience: int = PATIENCE,
    ) -> None:
        if waveform is not None:
            Path(waveform).write_bytes(b"")  # Verilator says nothing if it cannot write there
        library = core_library(verilog, top, trace=waveform is not None, toggles=toggles)
        self._library = load(library, _FUNCTIONS)
        self._patience = patience
        self._span = 2 << _ports(verilog, top)["s_axi_araddr"][1]
        self._handle = self._library.sim_open(
            patience, os.fsencode(waveform or ""), waveform_clocks
        )
        self._release = weakref.finalize(self, self._library.sim_close, self._handle)
        self._shape: tuple[int, int, int] | None = None  # of the last exchange
        self._beats = 0
        self._answers = ctypes.create_string_buffer(0)

    @classmethod
    def of(
        cls,
        config: CoreConfig,
        image: Image | None = None,
        *,
        autostart: bool = False,
        **options: Any,
    ) -> Self:
        """The core that `qfpga generate` writes for `config`."""
        verilog = core_verilog(config, image, autostart=autostart)
        return cls(verilog, default_name(config), **options)

    @property
    def clocks(self) -> int:
        """Every clock so far, those of reset and of bus transfers included."""
        return self._library.sim_clocks(self._open())

    def write_toggles(self, path: Path) -> None:
        """Write the counts since the last call, as a Verilator coverage file."""
        self._library.sim_toggles(self._open(), os.fsencode(path))

    def read(self, offsets: NDArray[np.uint32]) -> NDArray[np.uint32]:
        offsets = self._on_the_bus(offsets)
        words = np.empty_like(offsets)
        self._job(self._library.sim_read, offsets.ctypes, words.ctypes, offsets.size)
        return words

    def write(self, offsets: NDArray[np.uint32], words: NDArray[np.uint32]) -> None:
        offsets, words = self._on_the_bus(offsets), np.ascontiguousarray(words, np.uint32)
        if offsets.size != words.size:
            raise ValueError(f"{words.size} words for {offsets.size} offsets")
        self._job(self._library.sim_write, offsets.ctypes, words.ctypes, offsets.size)

    def exchange(self, beats: bytes, beat_bytes: int, answer_bytes: int) -> bytes:
        # A live loop calls this once a step with the same sizes, so it prepares only on a change.
        if (shape := (len(beats), beat_bytes, answer_bytes)) != self._shape:
            self._beats, rest = divmod(len(beats), beat_bytes)
            self._shape = None
            if rest or self._library.sim_stream_sizes(self._open(), beat_bytes, answer_bytes):
                raise QfpgaError(
                    f"{len(beats)} bytes in beats of {beat_bytes}, with answers of {answer_bytes}, "
                    "do not suit this core's streams"
                )
            self._answers = ctypes.create_string_buffer(self._beats * answer_bytes)
            self._shape = shape
        self._job(self._library.sim_exchange, beats, self._answers, self._beats)
        return self._answers.raw

    def wait(self) -> None:
        self._library.sim_wait(self._open())

    def close(self) -> None:
        self._handle = self._shape = None
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _on_the_bus(self, offsets: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """Verilator trusts that an input has no bit set above its width."""
        offsets = np.ascontiguousarray(offsets, np.uint32)
        if (highest := offsets.max(initial=0)) >= self._span:
            raise QfpgaError(f"the core refused offset {highest:#x}")
        return offsets

    def _open(self) -> int:
        if self._handle is None:
            raise QfpgaError("the simulator is closed")
        return self._handle

    def _job(self, begin: Callable[..., int], first: object, second: object, count: int) -> None:
        handle, library = self._handle or self._open(), self._library
        try:
            result = begin(handle, first, second, count)
            while result == _MORE:
                result = library.sim_advance(handle)
        except KeyboardInterrupt:
            # Leave no transfer half made: the caller will want to read what has been learned.
            library.sim_curtail(handle)
            while library.sim_advance(handle) == _MORE:
                pass
            raise
        if result == _DONE:
            return
        if result == _BUS_ERROR:
            raise QfpgaError(f"the core refused offset {library.sim_refused(handle):#x}")
        if result == _STUCK:
            self.close()
            raise QfpgaError(f"the simulated core made no handshake in {self._patience:,} clocks")

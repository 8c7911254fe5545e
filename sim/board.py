"""A board project's Verilog, compiled: bytes go in and come out as bits on its UART's pins."""

import ctypes
import weakref
from collections.abc import Mapping
from ctypes import c_char_p, c_double, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Self

from qfpga.hdl.boards.board_file import find_board
from qfpga.hdl.boards.catalogue import Board
from qfpga.hdl.boards.clocking import RESET_CLOCKS
from qfpga.hdl.boards.top import Rates
from qfpga.hdl.boards.uart import MIN_DIVISOR
from qfpga.sim.verilator import load, verilate
from qfpga.spec.config import CoreConfig
from qfpga.spec.link import BITS_PER_BYTE, KEEPALIVE_BYTES
from qfpga.synth.board import BoardDesign

_SLICE_BYTES = 8
# Each port that a top may have, and what it is on the one board that board.cpp knows.
_WIRING = {"clock": "clock", "clock_p": "clock", "clock_n": "!clock", "button_n": "!button"}
_WIRING |= {port: port for port in ("button", "uart_rx", "uart_tx", "leds")}
_BOARD = """`timescale 1ns / 1ps
module board (input clock, input button, input uart_rx, output uart_tx, output [3:0] leds);
  {top} top ({connections});
endmodule
"""
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "board_open": (c_void_p, c_double),
    "board_close": (None, c_void_p),
    "board_send": (None, c_void_p, c_char_p, c_size_t),
    "board_run": (c_size_t, c_void_p, c_uint64, c_char_p),
    "board_button": (None, c_void_p, c_int),
    "board_leds": (c_int, c_void_p),
    "board_quiet_clocks": (c_uint64, c_void_p),
}


class SimulatedBoard:
    """The core and the top of a project, unedited, with stand-ins for the clock's primitives.

    `baud_error` is the share by which the USB chip's rate is off. `netlist` is Verilog, by file
    name, to run in place of the project's: what synthesis made of it, and the cells of that.
    """

    def __init__(
        self,
        config: CoreConfig,
        board: Board,
        rates: Rates,
        *,
        baud_error: float = 0.0,
        netlist: Mapping[str, str] | None = None,
    ) -> None:
        self.rates, self.clocks = rates, 0
        design, here = BoardDesign(config, board, baud=rates.baud), Path(__file__)
        connections = ", ".join(f".{port}({_WIRING[port]})" for port in design.pins)
        sources = {
            "board.v": _BOARD.format(top=design.top, connections=connections),
            "primitives.v": here.with_name("primitives.v").read_text(encoding="utf-8"),
            **(netlist or {"design.v": design.verilog(rates.pll)}),
        }
        path = verilate(sources, "board", here.with_suffix(".cpp"))
        self._library = load(path, _FUNCTIONS)
        self._handle = self._library.board_open(rates.clock_hz / rates.baud / (1 + baud_error))
        weakref.finalize(self, self._library.board_close, self._handle)
        self.press_reset()

    @classmethod
    def quickest(cls, config: CoreConfig) -> Self:
        """A Genesys 2 with the fewest clocks to a bit, since a simulation pays for each."""
        board = find_board("genesys2")
        baud = 1_000_000
        return cls(config, board, Rates.choose(board, MIN_DIVISOR * baud / 1e6, baud))

    @property
    def byte_clocks(self) -> int:
        return BITS_PER_BYTE * self.rates.divisor

    @property
    def quiet_clocks(self) -> int:
        """How long neither line has carried anything."""
        return self._library.board_quiet_clocks(self._handle)

    @property
    def leds(self) -> int:
        return self._library.board_leds(self._handle)

    def send(self, data: bytes) -> None:
        """Queue bytes, which `run` shifts out back to back."""
        self._library.board_send(self._handle, data, len(data))

    def run(self, clocks: int | None = None) -> bytes:
        """Let time pass, by default that of a few bytes, and return what the board sent in it."""
        clocks = clocks or _SLICE_BYTES * self.byte_clocks
        received = ctypes.create_string_buffer(clocks // BITS_PER_BYTE + 1)
        count = self._library.board_run(self._handle, clocks, received)
        self.clocks += clocks
        return received.raw[:count]

    def press_reset(self) -> None:
        for level in 1, 0:
            self._library.board_button(self._handle, level)
            self.run(2 * RESET_CLOCKS)


class BoardPort:
    """A serial port to a simulated board, on which time passes only while the host waits to read.

    It makes a run repeatable, and `board.clocks` tells how long the real line would have taken.
    """

    def __init__(self, board: SimulatedBoard) -> None:
        self.board = board
        self._received = b""

    @property
    def in_waiting(self) -> int:
        return len(self._received)

    def write(self, data: bytes) -> None:
        self.board.send(data)

    def read(self, size: int) -> bytes:
        while not self._received:
            self._received = self._receive()
            if self.board.quiet_clocks > 2 * KEEPALIVE_BYTES * self.board.byte_clocks:
                break
        data, self._received = self._received[:size], self._received[size:]
        return data

    def close(self) -> None:
        """The board stays on, for the next host."""

    def _receive(self) -> bytes:
        return self.board.run()

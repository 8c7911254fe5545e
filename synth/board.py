"""A core or a controller on a board: its top module, its pins, and its project's files."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

from amaranth.lib import wiring

from qfpga.hdl.boards.catalogue import BUTTONS, CLOCKS, LEDS, Board, Pin, Pins
from qfpga.hdl.boards.pins import Controller, PinSystem
from qfpga.hdl.boards.pll import Pll
from qfpga.hdl.boards.top import BoardTop, Rates, SerialSystem
from qfpga.spec.config import CoreConfig
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.link import DEFAULT_BAUD
from qfpga.spec.parts import RESOURCES
from qfpga.spec.regmap import Image
from qfpga.synth.comments import comment
from qfpga.synth.export import core_verilog, default_name
from qfpga.synth.ip.render import template
from qfpga.synth.verilog import to_verilog

_UART = "uart_rx", "uart_tx"
_OWN_PORTS = *CLOCKS, *BUTTONS, "leds", *_UART
_SLACK_GIVEN, _SLACK_CHOSEN = 0.02, 0.07
"""How far under a clock we go for a low input divider: one that the user gave, and one of ours."""


class Wire(NamedTuple):
    """One bit of a port. An input that is `sampled` is no clock; `pull` is UP, DOWN or empty."""

    port: str
    pin: Pin
    output: bool
    sampled: bool
    pull: str


@dataclass(frozen=True)
class BoardDesign:
    """The core that `ip_files` writes, behind the board's serial port; or a controller on pins."""

    config: CoreConfig
    board: Board
    image: Image | None = None
    autostart: bool = False
    name: str | None = None
    baud: int | None = None
    controller: Controller | None = None

    @property
    def module(self) -> str:
        if self.controller:
            return self.controller.module
        return default_name(self.config) if self.name is None else self.name

    @property
    def top(self) -> str:
        return f"{self.module}_{self.board.name.replace('-', '_')}"

    @property
    def line_baud(self) -> int | None:
        return None if self.controller else DEFAULT_BAUD if self.baud is None else self.baud

    @cached_property
    def sources(self) -> Mapping[str, str]:
        """The Verilog that the top instantiates, by its path in the export."""
        if self.controller:
            return self.controller.sources
        core = core_verilog(self.config, self.image, autostart=self.autostart, name=self.module)
        return {f"{self.module}.v": core}

    def check(self, clock_mhz: float | None) -> None:
        """Refuse at once what would otherwise be refused only after synthesis."""
        if self.controller and self.baud is not None:
            raise QfpgaError("a controller is on the board's pins, and has no --baud")
        self.pll(clock_mhz if clock_mhz is not None else 200)
        windows = register_map(self.config).windows.values()
        bits = self.config.agents * sum(prod(window.shape) * window.width for window in windows)
        if bits > (room := self.board.part.memory_bits):
            raise QfpgaError(
                f"this build does not fit the {self.board.part.device}: its tables alone take "
                f"{bits / 1e6:.1f} Mbit, and the chip has {room / 1e6:.1f}"
            )
        sites = Counter(pin.site for pins in self.pins.values() for pin in pins)
        for site in (site for site, count in sites.items() if count > 1):
            ports = [port for port, pins in self.pins.items() for pin in pins if pin.site == site]
            raise QfpgaError(f"pin {site} is given to both {ports[0]} and {ports[1]}")
        if any(f"module {self.top} (" in text for text in self.sources.values()):
            raise QfpgaError(f"the core has a module named {self.top}: rename the board's file")

    def pll(self, clock_mhz: float, *, given: bool = True) -> Pll:
        """For a clock at or below this one, which is the user's or else only a limit of ours."""
        board, slack = self.board, _SLACK_GIVEN if given else _SLACK_CHOSEN
        if self.line_baud is None:
            return Pll.below(board.part, board.oscillator_hz, clock_mhz, slack=slack)
        return Rates.choose(board, clock_mhz, self.line_baud, slack=slack).pll

    def system(self, pll: Pll) -> wiring.Component:
        """All of the top that needs no primitive."""
        if self.controller:
            return PinSystem(self.controller, round(pll.output_hz))
        assert self.line_baud is not None
        return SerialSystem(self.config, self.module, Rates(pll, self.line_baud))

    def top_verilog(self, pll: Pll) -> str:
        line = f" and {self.line_baud} baud" if self.line_baud else ""
        header = (
            f"{self.top}: {self.module} on the {self.board.title}, at "
            f"{pll.output_hz / 1e6:g} MHz{line}. Generated; do not edit."
        )
        modules = to_verilog(BoardTop(self.system(pll), self.board, pll), self.top)
        return f"{comment(header)}\n`timescale 1ns / 1ps\n\n{modules}"

    def verilog(self, pll: Pll) -> str:
        """The whole design."""
        return "".join([*self.sources.values(), self.top_verilog(pll)])

    @cached_property
    def pins(self) -> Pins:
        """Of each port of the top: those that the board names, then its spare ones in order."""
        named, title = self.board.pins, self.board.title
        pins = {port: named[port] for port in CLOCKS + BUTTONS if port in named}
        pins |= {"leds": named["leds"][:LEDS]} if named.get("leds") else {}
        if self.controller is None:
            if any(len(named.get(port, ())) != 1 for port in _UART):
                raise QfpgaError(f"the {title} needs a pin each for uart_rx and uart_tx")
            return pins | {port: named[port] for port in _UART}

        ports = {"in_valid": 1, "out_valid": 1}
        ports |= {f"i_{name}": bits for name, bits in self.controller.inputs.items()}
        ports |= {f"o_{name}": bits for name, bits in self.controller.outputs.items()}
        given = {}
        for key in (key for key in named if key not in _OWN_PORTS):
            port = next((each for each in (f"i_{key}", f"o_{key}", key) if each in ports), None)
            if port is None:
                raise QfpgaError(f"the board gives pins to {key}, which the controller lacks")
            if len(named[key]) != ports[port]:
                raise QfpgaError(f"{key} needs {ports[port]} pins, not {len(named[key])}")
            given[port] = named[key]
        taken = {pin.site for each in (pins | given).values() for pin in each}
        spare = [pin for pin in self.board.spare if pin.site not in taken]
        if (wanted := sum(ports[port] for port in ports.keys() - given.keys())) > len(spare):
            raise QfpgaError(
                f"the controller needs {wanted} more pins, and the {title} has {len(spare)} spare: "
                "use fewer bits, or give pins in a board file"
            )
        for port, bits in ports.items():
            pins[port] = given.get(port) or tuple(spare.pop(0) for _ in range(bits))
        return pins

    def wires(self) -> Iterator[Wire]:
        """The oscillator's come first."""
        for port, pins in self.pins.items():
            output = port in ("leds", "uart_tx", "out_valid") or port.startswith("o_")
            sampled = not output and port not in CLOCKS
            pull = ("UP" if port in ("button_n", "uart_rx") else "DOWN") * sampled
            for bit, pin in enumerate(pins):
                yield Wire(f"{port}[{bit}]" if pins[1:] else port, pin, output, sampled, pull)

    def load_command(self, bitstream: str) -> str:
        board = ["-b", self.board.programmer] if self.board.programmer else ["-c", "CABLE"]
        return shlex.join(["openFPGALoader", *board, bitstream])

    def render(self, file: str, **facts: object) -> str:
        return template(f"board.{file}").render(
            facts,
            name=self.module,
            top=self.top,
            board=self.board,
            kind=self.config.kind,
            baud=self.line_baud,
            sources=[*(f"../{path}" for path in self.sources), f"{self.top}.v"],
            wiring=list(self.wires()),
            load=self.load_command(f"{self.top}.bit"),
            RESOURCES=RESOURCES,
        )

    def files(self, pll: Pll, scripts: list[str], **facts: object) -> dict[str, str]:
        """The project, by path from the folder that holds the core's Verilog."""
        files = {f"{self.top}.v": self.top_verilog(pll)}
        files |= {file: self.render(file, pll=pll, **facts) for file in [*scripts, "README.md"]}
        return {f"{self.board.name}/{file}": text for file, text in files.items()}


class Project(NamedTuple):
    """`timing` says in words how the clock stands to what the design can do."""

    design: BoardDesign
    clock_mhz: float
    timing: str
    files: dict[str, str]

    @property
    def summary(self) -> str:
        board, baud = self.design.board, self.design.line_baud
        line = f"; {baud} baud" if baud else ""
        return f"{board.title}: {self.clock_mhz:g} MHz; {self.timing}{line}."

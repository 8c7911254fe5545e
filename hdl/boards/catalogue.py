"""The boards: their pins, from amaranth-boards, and what their USB chips can do."""

from dataclasses import dataclass
from typing import Any

from amaranth.build import Attrs
from amaranth_boards.genesys2 import Genesys2Platform
from amaranth_boards.kc705 import KC705Platform

from qfpga.spec.errors import QfpgaError

LEDS = 4

# Below 9,600 baud a board's keep-alive flags would come too seldom for the host.
_COMMON_BAUDS = (9_600, 19_200, 38_400, 57_600, 115_200, 230_400, 460_800, 500_000, 921_600)


@dataclass(frozen=True)
class Pin:
    site: str
    standard: str


@dataclass(frozen=True)
class Board:
    """What a project needs to know of a board. `pins` are by the top module's port names."""

    name: str
    title: str
    part: str
    oscillator_hz: int
    pins: dict[str, Pin]
    button_pressed: int
    configuration_volts: float
    usb_chip: str
    bauds: tuple[int, ...]
    programmer: str
    """Its name in openFPGALoader."""


def _part(platform: Any) -> str:
    return f"{platform.device}{platform.package}-{platform.speed}"


def _pins(platform: Any, *, uart_standard: str | None = None) -> dict[str, Pin]:
    def standard(attrs: Attrs) -> str:
        return attrs["IOSTANDARD"]

    clock, uart = platform.lookup(platform.default_clk), platform.lookup("uart")
    pins = {
        "clock_p": Pin(clock.ios[0].p.names[0], standard(clock.attrs)),
        "clock_n": Pin(clock.ios[0].n.names[0], standard(clock.attrs)),
    }
    for line in uart.ios:
        pins[f"uart_{line.name}"] = Pin(line.ios[0].names[0], uart_standard or standard(uart.attrs))
    for number in range(LEDS):
        led = platform.lookup("led", number)
        pins[f"leds[{number}]"] = Pin(led.ios[0].names[0], standard(led.attrs))
    return pins


def _kc705() -> Board:
    platform = KC705Platform()
    return Board(
        name="kc705",
        title="AMD KC705",
        part=_part(platform),
        # The Si570 starts at this rate, which amaranth-boards rounds to 156 MHz.
        oscillator_hz=156_250_000,
        # amaranth-boards has no button, and gives 3.3 V for the UART, whose bank runs at 2.5 V.
        pins=_pins(platform, uart_standard="LVCMOS25") | {"button": Pin("AB7", "LVCMOS15")},
        button_pressed=1,
        configuration_volts=2.5,
        usb_chip="CP2103",
        # Its drivers round every faster rate down to 921,600.
        bauds=_COMMON_BAUDS,
        programmer="kc705",
    )


def _genesys2() -> Board:
    platform = Genesys2Platform()
    button = platform.lookup(platform.default_rst)
    return Board(
        name="genesys2",
        title="Digilent Genesys 2",
        part=_part(platform),
        oscillator_hz=round(platform.default_clk_frequency),
        pins=_pins(platform) | {"button": Pin(button.ios[0].names[0], button.attrs["IOSTANDARD"])},
        button_pressed=int(not button.ios[0].invert),
        configuration_volts=3.3,
        usb_chip="FT232R",
        bauds=(*_COMMON_BAUDS, 1_000_000, 1_500_000, 2_000_000, 3_000_000),
        programmer="genesys2",
    )


_BOARDS = {"kc705": _kc705, "genesys2": _genesys2}


def find_board(name: str) -> Board:
    if name not in _BOARDS:
        raise QfpgaError(f"there is no board named {name!r}: choose {' or '.join(_BOARDS)}")
    return _BOARDS[name]()

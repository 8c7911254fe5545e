"""The boards: their pins, from amaranth-boards, and what their USB chips can do."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from amaranth_boards.arty_a7 import ArtyA7_35Platform
from amaranth_boards.genesys2 import Genesys2Platform
from amaranth_boards.kc705 import KC705Platform
from amaranth_boards.ulx3s import ULX3S_85F_Platform

from qfpga.spec.parts import Part, find_part

LEDS = 4
CLOCKS = "clock", "clock_p", "clock_n"
BUTTONS = "button", "button_n"
USUAL_STANDARD = "LVCMOS33"

# Below 9,600 baud a board's keep-alive flags would come too seldom for the host.
_COMMON_BAUDS = (9_600, 19_200, 38_400, 57_600, 115_200, 230_400, 460_800, 500_000, 921_600)
_FTDI_BAUDS = (*_COMMON_BAUDS, 1_000_000, 1_500_000, 2_000_000, 3_000_000)


class Pin(NamedTuple):
    """`label` is what the board's headers call it."""

    site: str
    standard: str = USUAL_STANDARD
    label: str = ""


Pins = Mapping[str, tuple[Pin, ...]]
"""By the top module's port names, lowest bit first."""


@dataclass(frozen=True, kw_only=True)
class Board:
    """What a project needs to know of a board.

    Its clock is `clock`, or `clock_p` and `clock_n`. It may have `uart_rx` and `uart_tx`, `leds`,
    and a reset `button`, or a `button_n` that is low when pressed. `spare` pins are on headers.
    """

    name: str
    title: str
    part: Part
    oscillator_hz: int
    pins: Pins
    spare: tuple[Pin, ...] = ()
    configuration_volts: float = 3.3
    usb_chip: str = "serial adapter"
    bauds: tuple[int, ...] = _FTDI_BAUDS
    programmer: str = ""
    """Its name in openFPGALoader."""


def _pins(platform: Any) -> dict[str, tuple[Pin, ...]]:
    def pin(resource: Any, names: Any) -> tuple[Pin, ...]:
        return (Pin(names.names[0], resource.attrs.get("IOSTANDARD") or resource.attrs["IO_TYPE"]),)

    clock, uart = platform.lookup(platform.default_clk), platform.lookup("uart")
    (ends,) = clock.ios
    lines = {"clock_p": ends.p, "clock_n": ends.n} if hasattr(ends, "p") else {"clock": ends}
    pins = {port: pin(clock, names) for port, names in lines.items()}
    pins |= {f"uart_{io.name}": pin(uart, io.ios[0]) for io in uart.ios if io.name in ("rx", "tx")}
    leds = (platform.lookup("led", number) for number in range(LEDS))
    pins["leds"] = tuple(pin(led, led.ios[0])[0] for led in leds)
    if platform.default_rst:
        button = platform.lookup(platform.default_rst)
        pins["button_n" if button.ios[0].invert else "button"] = pin(button, button.ios[0])
    return pins


def _pmods(platform: Any, numbers: Iterable[int]) -> tuple[Pin, ...]:
    return tuple(
        Pin(site, label=f"J{'ABCD'[number]}{place}")
        for number in numbers
        for place, site in platform.connectors["pmod", number].mapping.items()
    )


def _kc705() -> Board:
    pins = _pins(KC705Platform())
    # amaranth-boards has no button, and gives 3.3 V for the UART, whose bank runs at 2.5 V.
    pins |= {port: (Pin(pins[port][0].site, "LVCMOS25"),) for port in ("uart_rx", "uart_tx")}
    return Board(
        name="kc705",
        title="AMD KC705",
        part=find_part("xc7k325tffg900-2"),
        # The Si570 starts at this rate, which amaranth-boards rounds to 156 MHz.
        oscillator_hz=156_250_000,
        pins=pins | {"button": (Pin("AB7", "LVCMOS15"),)},
        configuration_volts=2.5,
        usb_chip="CP2103",
        # Its drivers round every faster rate down to 921,600.
        bauds=_COMMON_BAUDS,
        programmer="kc705",
    )


def _genesys2() -> Board:
    platform = Genesys2Platform()
    return Board(
        name="genesys2",
        title="Digilent Genesys 2",
        part=find_part("xc7k325tffg900-2"),
        oscillator_hz=round(platform.default_clk_frequency),
        pins=_pins(platform),
        spare=_pmods(platform, range(4)),
        usb_chip="FT232R",
        programmer="genesys2",
    )


def _arty(size: int, part: str) -> Board:
    platform: Any = ArtyA7_35Platform()  # the sizes have the same pins
    shield = platform.connectors["ck_io", 0].mapping
    digital = (f"io{number}" for number in (*range(14), *range(26, 42)))
    return Board(
        name=f"arty-a7-{size}",
        title=f"Digilent Arty A7-{size}",
        part=find_part(part),
        oscillator_hz=round(platform.default_clk_frequency),
        pins=_pins(platform),
        spare=(*_pmods(platform, range(4)), *(Pin(shield[n], label=n.upper()) for n in digital)),
        usb_chip="FT2232H",
        programmer=f"arty_a7_{size}t",
    )


def _ulx3s(name: str, size: int) -> Board:
    platform: Any = ULX3S_85F_Platform()  # the sizes have the same pins
    header = platform.connectors["gpio", 0].mapping
    # The board's ESP32 shares pairs 11 to 13, so they are the last to be used.
    pairs = *range(11), *range(14, 28), *range(11, 14)
    fire = platform.lookup("button_fire", 0).ios[0].names[0]
    return Board(
        name=name,
        title=f"ULX3S-{size}F",
        part=find_part(f"LFE5U-{size}F-6BG381C"),
        oscillator_hz=round(platform.default_clk_frequency),
        pins=_pins(platform) | {"button": (Pin(fire, label="FIRE1"),)},
        spare=tuple(
            Pin(header[f"{pair}{sign}"], label=f"{row}{pair}")
            for pair in pairs
            for sign, row in (("+", "GP"), ("-", "GN"))
        ),
        usb_chip="FT231X",
        programmer="ulx3s",
    )


BOARDS: dict[str, Callable[[], Board]] = {
    "kc705": _kc705,
    "genesys2": _genesys2,
    "arty-a7-35": partial(_arty, 35, "xc7a35ticsg324-1L"),
    "arty-a7-100": partial(_arty, 100, "xc7a100tcsg324-1"),
    "ulx3s": partial(_ulx3s, "ulx3s", 85),
    **{f"ulx3s-{size}f": partial(_ulx3s, f"ulx3s-{size}f", size) for size in (12, 25, 45, 85)},
}

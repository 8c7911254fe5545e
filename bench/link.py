"""What the serial link costs: bytes, round trips and time, counted on the simulated board."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.markdown import share, table
from bench.store import Figures, Jobs
from qfpga.device.driver import Driver
from qfpga.device.serial import SerialTransport
from qfpga.hdl.boards.board_file import find_board
from qfpga.hdl.boards.bridge import Bridge
from qfpga.hdl.boards.top import Rates
from qfpga.sim.board import BoardPort, SimulatedBoard
from qfpga.spec.cores import register_map
from qfpga.spec.link import BITS_PER_BYTE, Identity
from qfpga.spec.regmap import WORD_BYTES, Source
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth.estimate import estimate
from qfpga.synth.verilog import to_verilog

CONFIG = TabularConfig()
CLOCK_MHZ, BAUD = 250, 3_000_000
ENVIRONMENTS = 16
USB_SECONDS = (0.001, 0.016)


def jobs(quick: bool) -> Jobs:
    return {"transfers": partial(transfers, TabularConfig(states=16) if quick else CONFIG)} | (
        {} if quick else {"bridge": bridge}
    )


def _rates() -> Rates:
    return Rates.choose(find_board("genesys2"), CLOCK_MHZ, BAUD)


def transfers(config: TabularConfig) -> dict[str, Any]:
    board = SimulatedBoard(config, find_board("genesys2"), _rates())
    transport = SerialTransport(BoardPort(board), name="the simulated board", baud=BAUD)
    driver, traffic = Driver(transport), transport.traffic

    def counted(payload: int, transfer: Callable[[], object]) -> dict[str, float]:
        clocks, trips, line = board.clocks, traffic.round_trips, traffic.sent + traffic.received
        transfer()
        return {
            "payload": payload,
            "line": traffic.sent + traffic.received - line,
            "trips": traffic.round_trips - trips,
            "seconds": (board.clocks - clocks) / board.rates.clock_hz,
        }

    q = np.random.default_rng(0).integers(-(1 << 15), 1 << 15, (config.states, config.actions))
    size, name = WORD_BYTES * q.size, f"{config.states:,} x {config.actions} table"
    figures = {
        f"Load a {name}": counted(size, lambda: driver.write({"q": q})),
        f"Read a {name}": counted(size, lambda: driver.read("q")),
    }
    driver.write({"source": Source.LIVE, "last_live_walker": ENVIRONMENTS - 1})
    driver.feed(b"")
    beats = np.zeros(ENVIRONMENTS, config.beat).tobytes()
    size = len(beats) + ENVIRONMENTS * config.answer.itemsize
    figures[f"Step {ENVIRONMENTS} environments"] = counted(size, lambda: driver.feed(beats))
    return {"rows": [[what, found] for what, found in figures.items()]}


def bridge() -> dict[str, Any]:
    rates, address_bits = _rates(), register_map(CONFIG).address_width
    identity = Identity(address_bits, CONFIG.beat.itemsize, CONFIG.answer.itemsize, rates.clock_hz)
    found = estimate(to_verilog(Bridge(identity, divisor=rates.divisor), "bridge"), "bridge")
    return {
        "lut": found.area.lut,
        "ff": found.area.ff,
        "bram": found.area.bram,
        "mhz": found.fmax_mhz,
        "cautious_mhz": found.cautious_mhz,
    }


def page(figures: Figures, folder: Path) -> str:
    rows = [
        [
            what,
            *(f"{found[count]:,}" for count in ("payload", "line", "trips")),
            f"{1e3 * found['seconds']:.1f}",
            *(
                share(
                    found["payload"] * BITS_PER_BYTE / BAUD, found["seconds"] + found["trips"] * usb
                )
                for usb in USB_SECONDS
            ),
        ]
        for what, found in figures.get("transfers", {}).get("rows", [])
    ]
    head = ["", "Payload, bytes", "On the line", "Round trips", "Board's time, ms"]
    head += [f"Line rate used, USB at {1e3 * usb:g} ms" for usb in USB_SECONDS]
    text = (
        "## The serial link\n\n"
        f"Counted on the simulated Genesys 2 top at {CLOCK_MHZ} MHz and {BAUD:,} baud, the fastest "
        "line, where the bridge's own time counts most. A table word is four bytes of payload. The "
        "time that USB adds to a round trip is assumed: 1 ms in low-latency mode, 16 ms without."
        f"\n\n{table(head, rows)}\n\n"
    )
    if found := figures.get("bridge"):
        text += (
            f"The bridge takes {found['lut']} LUTs, {found['ff']} flip-flops and {found['bram']:g} "
            f"block RAMs as reported by Yosys, at {found['cautious_mhz']:.0f} to "
            f"{found['mhz']:.0f} MHz (cautious to estimated)."
        )
    return text

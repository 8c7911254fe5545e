"""The delay of each 7-series cell and net: Kintex-7, speed grade -2, in nanoseconds.

docs/synthesis.md gives the table and its sources. The method is fixed, so that figures stay
comparable from one release to the next.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from qfpga.spec.errors import QfpgaError
from qfpga.synth.area import BLOCK_RAMS, FLIP_FLOPS, MEMORY_LUTS

SKEW = 0.13
CLOCK_TO_OUT = 0.22
SETUP = 0.03

# The cautious clock's changes to the table.
SLOW_NET = 0.77  # the 90th percentile of short paths' nets
CASCADE = 0.75  # a block RAM's further delay when it is chained to another (DS189)

_RAM_REGISTER_TO_OUT = 0.62
_RAM_CONTROL_SETUP = 0.45

# An arc starts at the clock edge, an input pin or a stage inside its cell, and ends at an output
# pin, a stage, or a register's setup. A pin is a port's name, or its name and one bit of it.
CLOCK = "clock"
REGISTER = "register"
Pin = str | tuple[str, int]


class Arc(NamedTuple):
    source: Pin
    target: Pin
    delay: float


_LOGIC = {f"LUT{n}": 0.05 for n in range(1, 7)} | {"MUXF7": 0.12, "MUXF8": 0.05, "INV": 0.0}
_DSP_CASCADES = frozenset(["ACIN", "BCIN", "PCIN", "CARRYCASCIN", "MULTSIGNIN"])


def net_delay(driver: str, output: str, sink: str, pin: str, loads: int) -> float:
    """From pin `output` of a cell of type `driver`, to `pin` of one of type `sink`."""
    from_lut = driver.startswith("LUT")
    free = (
        sink == "INV"
        or (sink == "CARRY4" and pin == "S" and from_lut)
        or (sink == "CARRY4" and pin == "CI" and output == "CO")
        or (sink in ("MUXF7", "MUXF8") and pin != "S")
        or (sink == "DSP48E1" and pin in _DSP_CASCADES)
        or (
            (sink in FLIP_FLOPS and pin == "D" and loads == 1)
            and (from_lut or driver in ("MUXF7", "MUXF8", "CARRY4"))
        )
    )
    return 0.0 if free else 0.50 if loads <= 16 else 0.75 if loads <= 64 else 1.40


def own_period(cell: Mapping[str, Any]) -> float:
    """The shortest period that the primitive allows, whatever surrounds it."""
    if cell["type"] in BLOCK_RAMS:
        return 2.095 if "READ_FIRST" in cell["parameters"].values() else 1.839
    return 1.54 if cell["type"] == "DSP48E1" else 0.0


def arcs(cell: Mapping[str, Any]) -> Iterator[Arc]:
    kind, ways = cell["type"], cell["port_directions"]
    inputs = [pin for pin in ways if ways[pin] == "input" and not is_clock(kind, pin)]
    outputs = [pin for pin in ways if ways[pin] == "output"]
    if kind in _LOGIC:
        yield from (Arc(pin, "O", _LOGIC[kind]) for pin in inputs)
    elif kind in FLIP_FLOPS:
        yield Arc(CLOCK, "Q", CLOCK_TO_OUT)
        yield from (Arc(pin, REGISTER, {"D": SETUP, "CE": 0.20}.get(pin, 0.30)) for pin in inputs)
    elif kind == "CARRY4":
        yield from _carry_arcs()
    elif kind in MEMORY_LUTS:
        yield from _memory_lut_arcs(kind, inputs, outputs)
    elif kind in BLOCK_RAMS:
        for pin in outputs:
            registered = _number(cell, "DOB_REG" if pin in ("DOBDO", "DOPBDOP") else "DOA_REG")
            yield Arc(CLOCK, pin, _RAM_REGISTER_TO_OUT if registered else 1.80)
        for pin in inputs:
            yield Arc(pin, REGISTER, 0.60 if pin.startswith("DI") else _RAM_CONTROL_SETUP)
    elif kind == "DSP48E1":
        yield from _dsp_arcs(cell, inputs, outputs)
    else:
        raise QfpgaError(f"the timing model has no delays for a cell of type {kind}")


def cautious_arcs(cell: Mapping[str, Any], *, after_block_ram: bool) -> Iterator[Arc]:
    """`arcs`, with a cascade's delay, and the slower of two readings of a flip-flop that takes a
    block RAM's output: as it stands, or as the RAM's own output register, where Vivado puts it."""
    extensions = (cell["parameters"].get(f"RAM_EXTENSION_{port}") for port in "AB")
    cascaded = any(extension in ("LOWER", "UPPER") for extension in extensions)
    for arc in arcs(cell):
        if arc.source == CLOCK and cascaded:
            yield arc._replace(delay=arc.delay + CASCADE)
        elif arc.source != "D" and after_block_ram:
            yield arc._replace(
                delay=_RAM_REGISTER_TO_OUT if arc.source == CLOCK else _RAM_CONTROL_SETUP
            )
        else:
            yield arc


def is_clock(kind: str, pin: str) -> bool:
    return "CLK" in pin or (pin == "C" and kind in FLIP_FLOPS)


def _number(cell: Mapping[str, Any], parameter: str, default: str = "0") -> int:
    return int(cell["parameters"].get(parameter, default), 2)


def _carry_arcs() -> Iterator[Arc]:
    for bit in range(4):
        for output, from_carry in (("CO", 0.055), ("O", 0.17)):
            yield Arc("CI", (output, bit), from_carry)
            yield Arc("CYINIT", (output, bit), 0.30)
            yield from (Arc(("S", low), (output, bit), 0.26) for low in range(bit + 1))
            generates = range(bit + (output == "CO"))
            yield from (Arc(("DI", low), (output, bit), 0.26) for low in generates)


def _memory_lut_arcs(kind: str, inputs: list[str], outputs: list[str]) -> Iterator[Arc]:
    for output in outputs:
        yield Arc(CLOCK, output, 1.00)
        if kind.endswith("M"):
            address = f"ADDR{output[-1]}"
        else:
            address = {"DPO": r"DPRA\d?", "Q15": "", "Q31": ""}.get(output, r"A\d?")
        yield from (Arc(pin, output, 0.05) for pin in inputs if re.fullmatch(address, pin))
    only_read = r"A\d?" if kind.startswith("SRL") else r"DPRA\d?|ADDR[ABC]"
    yield from (Arc(pin, REGISTER, 0.30) for pin in inputs if not re.fullmatch(only_read, pin))


def _dsp_arcs(cell: Mapping[str, Any], inputs: list[str], outputs: list[str]) -> Iterator[Arc]:
    def registered(name: str) -> bool:
        return _number(cell, f"{name}REG", default="1") > 0  # UG479: every register defaults to on

    def stage(source: str, name: str, delay: float, then: str) -> Iterator[Arc]:
        if registered(name):
            yield from (Arc(source, REGISTER, delay), Arc(CLOCK, then, 0.0))
        else:
            yield Arc(source, then, delay)

    multiplies = cell["parameters"].get("USE_MULT") != "NONE"
    pre_adds = cell["parameters"].get("USE_DPORT") == "TRUE"
    after_b = "multiplier" if multiplies else "adder"
    after_a = "pre-adder" if pre_adds and multiplies else after_b
    for pin in inputs:
        name = {"ACIN": "A", "BCIN": "B"}.get(pin, pin)
        if all(isinstance(bit, str) for bit in cell["connections"][pin]):
            continue
        if pin.startswith(("CE", "RST")):
            yield Arc(pin, REGISTER, 0.40)
        elif name in _DSP_CASCADES:
            yield from stage(pin, "P", 1.10, "result")
        else:
            delay = 0.26 if registered(name) or name == "C" else 0.60
            yield from stage(pin, name, delay, f"{name} in")
            then = {"A": after_a, "D": after_a, "INMODE": after_a, "B": after_b}.get(name, "adder")
            yield Arc(f"{name} in", then, 0.0)
    if pre_adds and multiplies:
        yield from stage("pre-adder", "AD", 1.10, "multiplier")
    if multiplies:
        yield from stage("multiplier", "M", 1.54, "adder")
    yield from stage("adder", "P", 1.23, "result")
    for pin in outputs:
        yield Arc({"ACOUT": "A in", "BCOUT": "B in"}.get(pin, "result"), pin, 0.35)

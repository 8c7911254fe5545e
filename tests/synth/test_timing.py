"""The area count and the timing model, on netlists small enough to add up by hand."""

from itertools import count

import pytest

from qfpga.spec.errors import QfpgaError
from qfpga.synth.area import Area
from qfpga.synth.estimate import Estimate, analyse, estimate
from qfpga.synth.netlist import Netlist
from qfpga.synth.timing import TimingPath

OUTPUTS = {"O", "CO", "Q", "P", "PCOUT", "DOADO", "DOA", "DPO"}
BYPASSED = dict.fromkeys(["AREG", "BREG", "CREG", "DREG", "ADREG", "MREG", "PREG"], "0")


class Circuit:
    def __init__(self):
        self.cells, self.nets = {}, count(2)

    def cell(self, kind, output, parameters=(), width=1, **pins):
        """Adds a cell, and returns the nets of its output."""
        pins[output] = [next(self.nets) for _ in range(width)]
        self.cells[f"cell{len(self.cells)}"] = {
            "type": kind,
            "parameters": dict(parameters),
            "connections": pins,
            "port_directions": {pin: "output" if pin in OUTPUTS else "input" for pin in pins},
        }
        return pins[output]

    def ff(self, **pins):
        return self.cell("FDRE", "Q", **pins)

    def lut(self, net):
        return self.cell("LUT6", "O", I0=net)

    def dsp(self, registers, output="P", **pins):
        return self.cell(
            "DSP48E1", output, BYPASSED | dict.fromkeys(registers.split(), "1"), **pins
        )

    def carry(self, output, **pins):
        pins = {"S": ["0"] * 4, "DI": ["0"] * 4, "CI": ["0"], "CYINIT": ["0"]} | pins
        pins[{"O": "CO", "CO": "O"}[output]] = [next(self.nets) for _ in range(4)]
        return self.cell("CARRY4", output, width=4, **pins)[3:]

    def estimate(self):
        return analyse(Netlist({"ports": {}, "netnames": {}, "cells": self.cells}, ""))

    def period(self):
        return self.estimate().paths[0].period_ns


def ram(c, **parameters):
    return c.cell("RAMB36E1", "DOADO", parameters)


def fan_out(c, loads):
    source = c.ff()
    for _ in range(loads):
        c.ff(D=source)


def adder(c):
    low = c.carry("CO", S=[*c.lut(c.ff()), "0", "0", "0"])
    c.ff(D=c.carry("O", CI=c.carry("CO", CI=low)))


def shared_lut(c):
    net = c.lut(c.ff())
    c.ff(D=net), c.ff(D=net)


# Each period, less the skew of 0.13.
CASES = {
    "flip-flops": (lambda c: fan_out(c, 16), 0.22 + 0.50 + 0.03),
    "17 loads": (lambda c: fan_out(c, 17), 0.22 + 0.75 + 0.03),
    "64 loads": (lambda c: fan_out(c, 64), 0.22 + 0.75 + 0.03),
    "65 loads": (lambda c: fan_out(c, 65), 0.22 + 1.40 + 0.03),
    "a LUT and its flip-flop": (lambda c: c.ff(D=c.lut(c.ff())), 0.22 + 0.55 + 0.03),
    "a LUT with two loads": (shared_lut, 0.22 + 0.55 + 0.50 + 0.03),
    "an enable": (lambda c: c.ff(CE=c.lut(c.ff())), 0.22 + 0.55 + 0.50 + 0.20),
    "an inverted reset": (lambda c: c.ff(R=c.cell("INV", "O", I=c.ff())), 0.22 + 0.50 + 0.30),
    "wide multiplexers": (
        lambda c: c.ff(D=c.cell("MUXF8", "O", I0=c.cell("MUXF7", "O", S=c.ff()))),
        0.22 + 0.50 + 0.12 + 0.05 + 0.03,
    ),
    "a carry chain": (adder, 0.22 + 0.55 + 0.26 + 0.055 + 0.17 + 0.03),
    "a carry in": (lambda c: c.ff(D=c.carry("O", CYINIT=c.ff())), 0.22 + 0.50 + 0.30 + 0.03),
    "a shift register": (lambda c: c.ff(D=c.cell("SRL16E", "Q", D=c.ff())), 1.00 + 0.50 + 0.03),
    "a LUT RAM's address": (
        lambda c: c.ff(D=c.cell("RAM32M", "DOA", ADDRA=c.lut(c.ff()))),
        0.22 + 0.55 + 0.55 + 0.50 + 0.03,
    ),
    "a block RAM, 406 MHz": (lambda c: c.ff(D=ram(c)), 1.80 + 0.50 + 0.03),
    "and a LUT, 398 MHz": (lambda c: c.ff(D=c.lut(ram(c))), 1.80 + 0.55 + 0.03),
    "and two, 327 MHz": (lambda c: c.ff(D=c.lut(c.lut(ram(c)))), 1.80 + 1.10 + 0.03),
    "its own limit": (lambda c: c.ff(D=ram(c, DOA_REG="1")), 1.839 - 0.13),
    "when it reads first": (lambda c: ram(c, WRITE_MODE_A="READ_FIRST"), 2.095 - 0.13),
    "a pipelined DSP": (lambda c: c.ff(D=c.dsp("AREG MREG PREG", A=c.ff())), 1.54),
    "with no input register": (lambda c: c.dsp("MREG PREG", A=c.ff()), 0.22 + 0.50 + 0.60 + 1.54),
    "with no M register": (lambda c: c.dsp("AREG PREG", A=c.ff()), 1.54 + 1.23),
    "with no P register": (lambda c: c.ff(D=c.dsp("AREG MREG", A=c.ff())), 1.23 + 0.35 + 0.53),
    "with no C register": (lambda c: c.dsp("MREG PREG", C=c.ff()), 0.22 + 0.50 + 0.26 + 1.23),
    "a DSP cascade": (
        lambda c: c.dsp("MREG PREG", PCIN=c.dsp("MREG", "PCOUT")),
        1.23 + 0.35 + 1.10,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_period(case):
    build, delay = CASES[case]
    circuit = Circuit()
    build(circuit)
    assert circuit.period() == pytest.approx(delay + 0.13)


def three_luts(c, net):
    c.ff(D=c.lut(c.lut(c.lut(net))))


CAUTIOUS_CASES = {
    "a short net is slower": (lambda c: fan_out(c, 64), 0.22 + 0.77 + 0.03),
    "a long one is not": (lambda c: fan_out(c, 65), 0.22 + 1.40 + 0.03),
    "free nets stay free": (adder, 0.22 + 0.82 + 0.26 + 0.055 + 0.17 + 0.03),
    "a RAM's flip-flop as it is": (lambda c: c.ff(D=c.lut(c.ff(D=ram(c)))), 1.80 + 0.77 + 0.03),
    "or absorbed": (lambda c: three_luts(c, c.ff(D=ram(c))), 0.62 + 3 * 0.82 + 0.03),
    "but not after a LUT": (lambda c: three_luts(c, c.ff(D=c.lut(ram(c)))), 0.22 + 3 * 0.82 + 0.03),
    "a cascade": (lambda c: c.ff(D=ram(c, RAM_EXTENSION_A="UPPER")), 2.55 + 0.77 + 0.03),
    "no cascade": (lambda c: c.ff(D=ram(c, RAM_EXTENSION_A="NONE")), 1.80 + 0.77 + 0.03),
}


@pytest.mark.parametrize("case", CAUTIOUS_CASES)
def test_cautious_period(case):
    build, delay = CAUTIOUS_CASES[case]
    circuit = Circuit()
    build(circuit)
    assert circuit.estimate().cautious_mhz == pytest.approx(1000 / (delay + 0.13))


def test_an_unknown_cell_is_an_error():
    circuit = Circuit()
    circuit.cell("LDCE", "Q")
    with pytest.raises(QfpgaError, match="LDCE"):
        circuit.period()


def test_area_counts_the_luts_inside_memories():
    cells = ["LUT1", "LUT6", "INV", "MUXF7", "CARRY4", "RAM32M", "RAM64M", "RAM64X1D", "SRLC32E"]
    cells += ["FDRE", "FDSE", "RAMB36E1", "RAMB18E1", "DSP48E1"]
    assert Area.of(cells) == Area(lut=14, lutram=11, ff=2, bram=1.5, dsp=1)


@pytest.mark.parametrize(("dsp", "mhz"), [(168, 400), (169, 300)])
def test_a_large_design_is_rated_at_300_mhz(dsp, mhz):
    result = Estimate(Area(0, 0, 0, 0, dsp), (TimingPath(2.5, ()),), (), {})
    assert result.throughput_mhz == mhz


def test_paths_and_modules_bear_the_designers_names():
    verilog = """
        module inner(input clock, input [7:0] a,
            output reg [7:0] total = 0);
          always @(posedge clock) total <= total + a;
        endmodule
        module outer(input clock, input [7:0] i, output [7:0] o);
          reg [7:0] held = 0;
          always @(posedge clock) held <= i;
          inner adder(clock, held, o);
        endmodule
    """
    result = estimate(verilog, "outer")
    ends = [(path.steps[0].signal, path.steps[-1].signal) for path in result.paths]
    assert ends[0] in [("held", "adder.total"), ("adder.total", "adder.total")]
    assert sorted(ends[1:]) == [("adder.total", "o"), ("i[0]", "held")]
    assert result.modules() == {"": Area(0, 0, 8, 0, 0), "adder": Area(8, 0, 8, 0, 0)}

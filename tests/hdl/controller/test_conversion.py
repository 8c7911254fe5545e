"""Conversions of any width and scale: the circuit against the model, the model against floats."""

from bisect import bisect_right

import numpy as np
import pytest
from amaranth import Cat, Const, Module, Shape, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from qfpga.golden.controller import placed, scaled
from qfpga.hdl.controller.conversion import Converter
from qfpga.sim.icarus import run_icarus
from qfpga.spec.controller.config import MOST_CLOCKS
from qfpga.spec.controller.conversions import placing, scaling
from qfpga.spec.controller.ports import Port
from qfpga.spec.numbers import word_range
from qfpga.spec.units import Binned, Listed, Whole, strides
from qfpga.synth.verilog import to_verilog

SIZES = st.sampled_from([1, 2, 0.5, 2**-9, 0.1]) | st.floats(1e-6, 50)
PORTS = st.builds(
    Port,
    st.just("x"),
    st.integers(1, 32),
    st.booleans(),
    SIZES | SIZES.map(lambda size: -size),
    st.sampled_from([0, -3]) | st.floats(-9, 9),
)
NUMBERS = st.lists(st.integers(-90, 90), min_size=1, max_size=9, unique=True).map(sorted)
PARTS = (
    NUMBERS.map(lambda tenths: Binned(tuple(n / 10 for n in tenths)))
    | st.builds(Whole, st.integers(-9, 9), st.integers(1, 30))
    | NUMBERS.map(lambda numbers: Listed(tuple(100 * n for n in numbers)))
)
LINES = st.tuples(
    PORTS, st.floats(-2, 2) | st.just(0), SIZES.map(lambda size: 64 * size), st.integers(8, 32)
)
QUICK = settings(max_examples=25)


class Block(wiring.Component):
    def elaborate(self, platform):
        return self.module


def counts_near(port, marks):
    least, most = port.limits
    spread = np.random.default_rng(0).integers(least, most, 12, endpoint=True).tolist()
    near = [mark + step for mark in marks[:20] for step in (-2, -1, 0, 1)]
    return [count for count in (least, most, 0, *spread, *near) if least <= count <= most]


def marks_of(conversion):
    if hasattr(conversion, "starts"):
        return conversion.starts
    first, last = conversion.inside.start, conversion.inside.stop
    return [first + (last - first) * eighth // 8 for eighth in range(9)]


def circuit(port, counts, build):
    """The result and the flag for each count, as soon as they are said to be right."""
    m, count = Module(), Signal(Shape(port.bits, port.signed))
    term, flags = build(Converter(m, Const(1)), count)
    clocks = max(each.stage for each in (term, *flags))
    assert clocks <= MOST_CLOCKS
    block = Block({"count": In(count.shape()), "word": Out(len(term.value)), "flag": Out(1)})
    block.module = m
    m.d.comb += [count.eq(block.count), block.word.eq(term.value)]
    m.d.comb += block.flag.eq(Cat(flag.value for flag in flags).any())
    tries = "".join(
        f"count = 'd{each % 2**port.bits}; repeat ({2 * clocks}) #1 clk = !clk;"
        '$display("%0d %0d", word, flag);'
        for each in counts
    )
    bench = f"""module bench;
        reg clk = 0; reg [{port.bits - 1}:0] count; wire [{len(term.value) - 1}:0] word; wire flag;
        block b (.aclk(clk), .aresetn(1'b1), .count(count), .word(word), .flag(flag));
        initial begin {tries} end endmodule"""
    printed = run_icarus({"bench.v": bench, "block.v": to_verilog(block, "block")}, "bench")
    return [tuple(map(int, line.split())) for line in printed.splitlines()]


@settings(max_examples=200)
@given(LINES)
def test_a_scaled_count_is_the_nearest_word_or_the_limit(arguments):
    port, centre, gain, bits = arguments
    line, (least, most) = scaling(*arguments), word_range(bits)
    for count in counts_near(port, marks_of(line)):
        word, held = scaled(line, count)
        exact = (port.value(count) - centre) * gain
        assert least <= word <= most
        assert abs(word - min(max(exact, least), most)) < 0.57
        assert not (held and least <= exact <= most)
        assert held or least - 0.5 < exact < most + 0.5


def test_ties_bring_no_bias_and_nearly_every_word_is_the_nearest():
    halves = scaling(Port("x", 8, True, 0.5), 0, 1, 8)
    assert [scaled(halves, n)[0] for n in (-3, -1, 1, 3, 5)] == [-2, 0, 0, 2, 2]
    fine = scaling(Port("x", 12, True, 1 / 64), 0, 1, 8)
    assert [scaled(fine, n)[0] for n in (-96, -32, -31, 31, 32, 96)] == [-2, -1, 0, 0, 1, 2]
    port = Port("x", 16, True, 0.000123)
    line, counts = scaling(port, 0.1, 8192 / 1.7, 16), range(-32_768, 32_768, 7)
    nearest = [scaled(line, n)[0] == round((port.value(n) - 0.1) * 8192 / 1.7) for n in counts]
    assert np.mean(nearest) > 0.98


@settings(max_examples=200)
@given(PORTS, PARTS, st.integers(1, 7))
def test_a_count_gets_the_place_of_its_value(port, part, stride):
    conversion = placing(port, part, stride)
    for count in counts_near(port, marks_of(conversion)):
        (term, bad), value = placed(conversion, count), port.value(count)
        if isinstance(part, Binned):
            assert (term, bad) == (stride * bisect_right(part.edges, value), False)
            continue
        whole = isinstance(part, Whole)
        members = range(part.low, part.low + part.size) if whole else part.members
        reach = 0.5 if whole else abs(port.scale) / 2
        if bad:
            assert min(abs(value - member) for member in members) > reach * 0.999
        else:
            assert abs(value - members[term // stride]) < reach * 1.001


@QUICK
@given(LINES)
def test_the_circuit_scales_as_the_model_does(arguments):
    line, port, bits = scaling(*arguments), arguments[0], arguments[3]
    assume(line.inside)
    counts = counts_near(port, marks_of(line))
    expected = [(word % 2**bits, held) for word, held in (scaled(line, n) for n in counts)]
    assert circuit(port, counts, lambda convert, x: convert.scaled(line, x, bits)) == expected


@QUICK
@given(PORTS, PARTS, st.integers(1, 7))
def test_the_circuit_places_as_the_model_does(port, part, stride):
    conversion, bits = placing(port, part, stride), (stride * part.size).bit_length()
    assume(conversion.reached)

    def build(convert, count):
        terms, flags = convert.placed(conversion, count, bits)
        return *convert.summed(terms, "state"), flags

    counts = counts_near(port, marks_of(conversion))
    expected = [(term % 2**bits, bad) for term, bad in (placed(conversion, n) for n in counts)]
    assert circuit(port, counts, build) == expected


@pytest.mark.parametrize("sizes", [[3] * 10, [5, 3, 7, 3, 3], [40, 3, 5]])
def test_many_inputs_or_many_bins_still_take_four_clocks(sizes):
    port, parts = Port("x", 10), tuple(Binned(tuple(range(3, 3 * size, 3))) for size in sizes)
    conversions = list(map(placing, [port] * len(parts), parts, strides(parts)))

    def build(convert, count):
        terms = [convert.placed(each, count, 16)[0][0] for each in conversions]
        return *convert.summed(terms, "state"), []

    counts = [0, 3, 7, 14, 50, 116, 117]
    expected = [(sum(placed(each, count)[0] for each in conversions), 0) for count in counts]
    assert circuit(port, counts, build) == expected

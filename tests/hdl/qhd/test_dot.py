"""The dot-product and accumulate unit alone, against complex arithmetic."""

import numpy as np
import pytest
from amaranth import Module, Signal, signed
from amaranth.sim import Simulator
from hypothesis import given, settings
from hypothesis import strategies as st

from qfpga.hdl.qhd.dot import DotAccumulate
from qfpga.hdl.qhd.phasors import phasor, product, product_latency
from qfpga.hdl.qhd.sliced import locate
from qfpga.spec.numbers import word_range
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import phasor_table


def simulate(design, bench):
    simulator = Simulator(design)
    simulator.add_clock(1e-8, if_exists=True)
    simulator.add_testbench(bench)
    simulator.run()


@pytest.mark.parametrize("phase_bits", [3, 5])
def test_passes_back_to_back(phase_bits):
    config = QHDConfig(dim=65, actions=3, lanes=6, bits=12, phase_bits=phase_bits)
    rng, (least, most) = np.random.default_rng(0), word_range(config.bits)
    words = rng.integers(least * 5 // 8, most * 5 // 8, (2, config.dim, config.actions))
    unit, slices, passes = DotAccumulate(config, model=words), config.slices, 14
    phases = rng.integers(1 << phase_bits, size=(passes, 3, slices * config.lanes))
    phases[3:, 0] = phases[2, 0]  # one state again and again, so that words reach their limits
    steps = rng.integers(*word_range(config.step_bits), passes)
    steps[3:] = word_range(config.step_bits)[0]
    shared = steps // rng.integers(1, 4, passes)
    actions = np.where(np.arange(passes)[:, None] < 3, rng.integers(3, size=(passes, 2)), [1, 1])

    model, expected = (words[0] + 1j * words[1]).T, []
    for n in range(passes):
        added, state, reached = (phasor_table(phase_bits) @ [1, 1j])[phases[n, :, : config.dim]]
        own = np.arange(config.actions) == actions[n, 0]
        exact = model + np.outer(np.where(own, steps[n], shared[n]), added)
        model = exact.real.clip(least, most) + 1j * exact.imag.clip(least, most)
        parts = np.array([model.real, model.imag])
        crowded = parts.min() < least * 3 // 4 or parts.max() >= -least * 3 // 4
        flags = [(exact != model).any(), crowded]
        dots = [(model[actions[n, 1]] @ state.conj()).real, *(model @ reached.conj()).real]
        expected.append((flags, dots))
    assert {tuple(flags) for flags, _ in expected} == {(0, 0), (0, 1), (1, 1)}

    async def bench(ctx):
        stages, seen = unit.stages, 0
        for clock in range(passes * slices + stages.dots):

            def at(stage, clock=clock):
                return divmod(int(np.clip(clock - stage, 0, passes * slices - 1)), slices)

            valid, index = clock < passes * slices, clock % slices
            edges = {"first": valid and index == 0, "last": valid and index == slices - 1}
            ctx.set(unit.sweep, {"valid": valid, "index": index, **edges})
            ports = unit.add_phases, unit.state_phases, unit.reached_phases
            for k, stage in enumerate([stages.add_phases, stages.probe, stages.probe]):
                n, index = at(stage)
                for lane, port in enumerate(ports[k]):
                    ctx.set(port, int(phases[n, k, index * config.lanes + lane]))
            ctx.set(unit.add, 1)
            ctx.set(unit.step, int(steps[at(stages.step)[0]]))
            ctx.set(unit.shared_step, int(shared[at(stages.step)[0]]))
            ctx.set(unit.add_action, int(actions[at(stages.step)[0], 0]))
            ctx.set(unit.action, int(actions[at(stages.probe)[0], 1]))
            outputs = [unit.clipped, unit.crowded], [unit.taken, *unit.options]
            for k, stage in enumerate([stages.written, stages.dots]):
                n, index = divmod(clock - stage, slices)
                if 0 <= n < passes and index == slices - 1:
                    assert [ctx.get(port) for port in outputs[k]] == expected[n][k]
                    seen += 1
            await ctx.tick()
        assert seen == 2 * passes

    simulate(unit, bench)


@settings(max_examples=15, deadline=None)
@given(st.integers(-2048, 2047) | st.sampled_from([-2048, 2047]), st.integers(3, 6))
def test_products_with_every_table_entry(value, phase_bits):
    m, word, phase = Module(), Signal(signed(12), init=value), Signal(phase_bits)
    products = [product(m, word, amplitude, "product") for amplitude in phasor(phase)]

    async def bench(ctx):
        for n, point in enumerate(phasor_table(phase_bits)):
            ctx.set(phase, n)
            await ctx.tick().repeat(product_latency(phase_bits))
            assert [ctx.get(each) for each in products] == (value * point).tolist()

    simulate(m, bench)


@settings(max_examples=25, deadline=None)
@given(st.integers(3, 511).filter(lambda lanes: lanes.bit_count() > 1))
def test_dimensions_are_located_where_the_division_is_hardest(lanes):
    m, dimension = Module(), Signal(14)
    index, lane = locate(m, QHDConfig(dim=16_384, lanes=lanes), dimension)

    async def bench(ctx):
        top = 16_383 // lanes * lanes
        for value in 0, lanes - 1, lanes, top - 1, top, 16_383:
            ctx.set(dimension, value)
            await ctx.tick().repeat(4)
            assert (ctx.get(index), ctx.get(lane)) == divmod(value, lanes)

    simulate(m, bench)

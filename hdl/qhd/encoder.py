"""Fractional power encoding of two states at once; `golden.qhd.vectors.encode` in hardware.

A phase is a sum of base phases times inputs. Winograd's identity gets two of those products from
one multiplier, exactly:

    a * x + b * y  =  (a + y) * (b + x)  -  a * b  -  x * y

`x * y` is the same in every lane, and `a * b` the same in every pass, so it waits in a table.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from amaranth import Const, Module, Mux, Signal, Value, signed, unsigned
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from qfpga.hdl.common.staged import Staged, registered
from qfpga.hdl.qhd.sliced import SlicedTable, Sweep, element_port, sweep_layout
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import BIAS_BITS, INPUT_BITS, THETA_BITS, TURN_BITS


def observation_layout(config: QHDConfig) -> data.ArrayLayout:
    return data.ArrayLayout(signed(INPUT_BITS), config.inputs)


def _pairs(config: QHDConfig) -> int:
    return -(-config.inputs // 2)


def encoder_latency(config: QHDConfig) -> int:
    """The table, the factors, a multiplier, an adder for each pair of inputs, and a last one."""
    return SlicedTable.latency + 3 + _pairs(config)


class Encoder(wiring.Component):
    """For each lane and state, a chain of DSPs: one for two inputs, each a clock behind the last.

    Members
    -------
    sweep:
        The slice to encode.
    states:
        Two observations, held for `inputs + 1` clocks from the first slice.
    phases:
        By state and lane, `encoder_latency` clocks after their slice.
    calibrate:
        Held through a pass that only fills the table of `a * b`. Its first state must be 0.
        One must come between a write to `theta` and any other pass.
    theta, bias:
        The tables' words; `theta` has a column for each input.
    """

    sweep: data.View
    states: Any
    phases: Any
    calibrate: Signal
    theta: Any
    bias: Any

    def __init__(
        self, config: QHDConfig, *, theta: NDArray[np.int64], bias: NDArray[np.int64]
    ) -> None:
        self._config, self._theta, self._bias = config, theta, bias
        super().__init__(
            {
                "sweep": In(sweep_layout(config)),
                "states": In(observation_layout(config)).array(2),
                "phases": Out(config.phase_bits).array(2, config.lanes),
                "calibrate": In(1),
                "theta": In(element_port(config, signed(THETA_BITS), config.inputs)),
                "bias": In(element_port(config, unsigned(BIAS_BITS), 1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, sweep = self._config, Sweep(m, self._config, self.sweep)
        theta = SlicedTable(config, signed(THETA_BITS), self._theta, writable=False)
        bias = SlicedTable(config, unsigned(BIAS_BITS), self._bias[:, None], writable=False)
        paired = (self._theta[:, :-1:2] * self._theta[:, 1::2]).sum(axis=1, keepdims=True)
        products = SlicedTable(config, unsigned(TURN_BITS), paired % 2**TURN_BITS, writable=True)
        m.submodules.theta, m.submodules.bias, m.submodules.products = theta, bias, products
        wiring.connect(m, wiring.flipped(self.theta), theta.element)
        wiring.connect(m, wiring.flipped(self.bias), bias.element)
        for k, index in enumerate(theta.read_index):
            m.d.comb += [theta.read[k].eq(sweep.valid[k // 2]), index.eq(sweep.index[k // 2])]
        # These two join the first product, which takes a clock longer than their difference.
        for table in bias, products:
            m.d.comb += [table.read.eq(sweep.valid[1]), table.read_index[0].eq(sweep.index[1])]
        calibrating = Staged(m, self.calibrate, 0, "calibrating")
        from_zero = calibrating[1 + SlicedTable.latency]
        origins = [
            registered(m, Mux(from_zero, 0, word.shift_left(TURN_BITS - BIAS_BITS) - ab), "origin")
            for word, ab in zip(bias.words[0], products.words[0], strict=True)
        ]

        for state, phases in zip(self.states, self.phases, strict=True):
            inputs = [self._input(m, sweep, state, k) for k in range(config.inputs)]
            common = _chain(m, Const(0), [Const(0)] * config.inputs, inputs)
            for lane, phase in enumerate(phases):
                angle = _chain(m, origins[lane], [column[lane] for column in theta.words], inputs)
                top = (angle - common)[TURN_BITS - config.phase_bits : TURN_BITS]
                m.d.comb += phase.eq(registered(m, top, "phase"))
                if state is self.states[0]:
                    m.d.comb += products.write_words[0][lane].eq(angle)

        summed = encoder_latency(config) - 1
        m.d.comb += [
            products.write.eq(sweep.valid[summed - 1] & calibrating[summed - 1]),
            products.write_index.eq(sweep.index[summed - 1]),
        ]
        return m

    def _input(self, m: Module, sweep: Sweep, state: data.View, k: int) -> Value:
        """Input `k`, changing just as its base phases of a new pass leave their table."""
        held = Signal(signed(INPUT_BITS), name=f"input{k}", reset_less=True)
        with m.If(sweep.first[k // 2 + SlicedTable.latency - 2]):
            m.d.sync += held.eq(state[k])
        return registered(m, held, f"number{k}")


def _chain(m: Module, angle: Value, thetas: Sequence[Value], inputs: Sequence[Value]) -> Value:
    """`angle` plus `(a + y) * (b + x)` for each pair, modulo a turn. An odd input pairs with 0."""
    for k in range(0, len(inputs), 2):
        (a, b), (x, y) = ([*numbers, Const(0)][k : k + 2] for numbers in (thetas, inputs))
        left, right = registered(m, a + y, "factor"), registered(m, b + x, "factor")
        turn = registered(m, (left * right)[:TURN_BITS], "turn")
        angle = registered(m, (angle + turn)[:TURN_BITS], "angle")
    return angle

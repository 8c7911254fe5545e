"""Fractional power encoding of two states at once; `golden.qhd.encoding.Encoder` in hardware."""

from typing import Any

import numpy as np
from amaranth import Module, Signal, Value, signed, unsigned
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from qfpga.hdl.common.staged import registered
from qfpga.hdl.qhd.sliced import SlicedTable, Sweep, element_port, sweep_layout
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import BIAS_BITS, INPUT_BITS, THETA_BITS, TURN_BITS


def observation_layout(config: QHDConfig) -> data.ArrayLayout:
    return data.ArrayLayout(signed(INPUT_BITS), config.inputs)


def encoder_latency(config: QHDConfig) -> int:
    """The table, a multiplier, and then an adder for each input."""
    return SlicedTable.latency + 1 + config.inputs


class Encoder(wiring.Component):
    """For each lane and state, a chain of DSPs: one for each input, each a clock behind the last.

    Members
    -------
    sweep:
        The slice to encode.
    states:
        Two observations, held for `inputs + 1` clocks from the first slice.
    phases:
        By state and lane, `encoder_latency` clocks after their slice.
    theta, bias:
        The tables' words; `theta` has a column for each input.
    """

    sweep: data.View
    states: Any
    phases: Any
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
                "theta": In(element_port(config, signed(THETA_BITS), config.inputs)),
                "bias": In(element_port(config, unsigned(BIAS_BITS), 1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, sweep = self._config, Sweep(m, self._config, self.sweep)
        theta = SlicedTable(config, signed(THETA_BITS), self._theta, writable=False)
        bias = SlicedTable(config, unsigned(BIAS_BITS), self._bias[:, None], writable=False)
        m.submodules.theta, m.submodules.bias = theta, bias
        wiring.connect(m, wiring.flipped(self.theta), theta.element)
        wiring.connect(m, wiring.flipped(self.bias), bias.element)
        for k in range(config.inputs):
            m.d.comb += [theta.read[k].eq(sweep.valid[k]), theta.read_index[k].eq(sweep.index[k])]
        # The bias joins the first product, which takes a clock.
        m.d.comb += [bias.read.eq(sweep.valid[1]), bias.read_index[0].eq(sweep.index[1])]

        for state, phases in zip(self.states, self.phases, strict=True):
            inputs = [self._input(m, sweep, state, k) for k in range(config.inputs)]
            for lane, phase in enumerate(phases):
                angle = bias.words[0][lane].shift_left(TURN_BITS - BIAS_BITS)
                for k, value in enumerate(inputs):
                    turn = registered(m, (theta.words[k][lane] * value)[:TURN_BITS], "turn")
                    angle = registered(m, (angle + turn)[:TURN_BITS], "angle")
                m.d.comb += phase.eq(angle[-config.phase_bits :])
        return m

    def _input(self, m: Module, sweep: Sweep, state: data.View, k: int) -> Value:
        """Input `k`, changing just as its base phases of a new pass leave their table."""
        held = Signal(signed(INPUT_BITS), name=f"input{k}", reset_less=True)
        with m.If(sweep.first[k + SlicedTable.latency - 2]):
            m.d.sync += held.eq(state[k])
        return registered(m, held, f"factor{k}")

"""From a pass's dot products to its step or its action; `QHDModel._step` in hardware."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.common.argmax import ArgMax
from qfpga.hdl.common.arithmetic import ScaledSum, saturate
from qfpga.hdl.common.staged import Staged, registered
from qfpga.hdl.qhd.dot import OVERLAP_LEAD, dot_bits
from qfpga.hdl.qhd.history import overlap_bits
from qfpga.hdl.qhd.job import at_limit, order_layout, update_layout
from qfpga.spec.numbers import RATE_BITS
from qfpga.spec.qhd.config import QHDConfig

_DSP_LATENCY = 3


class BellmanStages:
    """When things are ready, in clocks from `start`."""

    def __init__(self, config: QHDConfig) -> None:
        self.values = OVERLAP_LEAD + 3  # corrected, rounded, saturated
        self.best = self.values + config.action_bits
        self.answer = self.best + 1
        self.td_error = self.best + _DSP_LATENCY
        self.update = self.td_error + _DSP_LATENCY + 2


class Bellman(wiring.Component):
    """The scalar half of a job. It takes one job at a time, so its operands simply stand still.

    The pass did not see the job before it, whose step was not yet known. Dot products are linear
    and increments exact, so adding that step times the overlap of the two states puts them right.

    Members
    -------
    start, overlaps:
        A pass is ending. The next may end `stages.update` clocks later.
    order:
        Held from the clock after `start`.
    taken, options:
        Due `OVERLAP_LEAD` clocks after `start`.
    answered, answer:
        The action of a job that acts, at `stages.answer`.
    finishing, next_update:
        The job's update, in the clock before `stages.update`.
    """

    start: Signal
    overlaps: Any
    order: data.View
    gamma: Signal
    taken: Signal
    options: Any
    answered: Signal
    answer: Signal
    finishing: Signal
    next_update: data.View

    def __init__(self, config: QHDConfig) -> None:
        self._config, self.stages = config, BellmanStages(config)
        dot = In(signed(dot_bits(config)))
        super().__init__(
            {
                "start": In(1),
                "overlaps": In(signed(overlap_bits(config))).array(2),
                "order": In(order_layout(config)),
                "gamma": In(RATE_BITS + 1),
                "taken": dot,
                "options": dot.array(config.actions),
                "answered": Out(1),
                "answer": Out(config.action_bits),
                "finishing": Out(1),
                "next_update": Out(update_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, stages, order = self._config, self.stages, self.order
        started = Staged(m, self.start, 0, "started", clear=0)
        previous: Any = Signal(update_layout(config))
        m.d.comb += self.finishing.eq(started[stages.update - 1])
        with m.If(self.finishing):
            m.d.sync += previous.eq(self.next_update)

        own, other = (
            registered(m, registered(m, previous.step * overlap, "product"), "correction")
            for overlap in self.overlaps
        )
        arrived = started[OVERLAP_LEAD]
        value = self._value(m, arrived, self.taken, own, previous.action == order.action)
        m.submodules.best = best = ArgMax(
            actions=config.actions, bits=config.value_bits, masked=config.masks
        )
        m.d.comb += [best.allowed.eq(order.allowed), best.pick.eq(order.action)]
        for action, dot in enumerate(self.options):
            moved = (previous.action == action) & ~order.from_target
            m.d.comb += best.values[action].eq(self._value(m, arrived, dot, other, moved))

        m.d.sync += [
            self.answered.eq(started[stages.best] & order.act),
            self.answer.eq(Mux(order.explore, order.action, best.index)),
        ]

        exact = self._step(m, value, best.value)
        step = registered(m, Mux(order.learn, saturate(exact, config.step_bits), 0), "step")
        held = [
            at_limit(order.reward),
            at_limit(value),
            at_limit(best.value) & ~order.terminated,
        ]
        m.d.comb += [
            self.next_update.learn.eq(order.learn),
            self.next_update.held.eq(registered(m, Cat(held), "held").any()),
            self.next_update.action.eq(order.action),
            self.next_update.step.eq(step),
        ]
        return m

    def _value(
        self, m: Module, arrived: Value, dot: Value, correction: Value, moved: Value
    ) -> Value:
        """A dot product as a Q-value, corrected if the last update moved its vector."""
        shift = self._config.value_shift
        corrected = Signal(dot.shape(), reset_less=True)
        missed = Mux(registered(m, moved, "moved"), correction, 0)
        with m.If(arrived):
            m.d.sync += corrected.eq(dot + missed)
        half = Cat(corrected[-1].replicate(shift - 1), ~corrected[-1])
        rounded = registered(m, (corrected + half).shift_right(shift), "rounded")
        return registered(m, saturate(rounded, self._config.value_bits), "value")

    def _step(self, m: Module, value: Value, future: Value) -> Value:
        """Alpha times the error, rounded by the dither, before it is saturated."""
        config, order, bits = self._config, self.order, self._config.value_bits
        m.submodules.error = error = ScaledSum(x_bits=bits, addend_bits=bits + 1, shift=RATE_BITS)
        assert error.latency == _DSP_LATENCY
        m.d.comb += [
            error.x.eq(future),
            error.rate.eq(Mux(order.terminated, 0, self.gamma)),
            error.addend.eq(registered(m, order.reward - value, "surprise")),
        ]
        td_error = registered(m, error.result[: bits + 2].as_signed(), "td_error")
        gained = registered(m, registered(m, order.alpha, "alpha") * config.gain, "gained")
        rate = registered(m, gained + (1 << RATE_BITS - 1), "exact_rate")[RATE_BITS:]
        rate = registered(m, saturate(Cat(rate, 0).as_signed(), RATE_BITS + 2), "rate")
        scaled = registered(m, td_error * rate, "scaled_error")
        dither = registered(m, Cat(order.dither, 0).as_signed(), "dither")
        return registered(m, scaled + dither, "exact_step").shift_right(len(order.dither))

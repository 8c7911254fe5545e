"""From a pass's dot products to its steps or its action; `golden.qhd.rule.update` in hardware."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.common.argmax import ArgMax
from qfpga.hdl.common.arithmetic import ScaledSum, less, saturate
from qfpga.hdl.common.staged import Staged, registered
from qfpga.hdl.qhd.dot import OVERLAP_LEAD, dot_bits
from qfpga.hdl.qhd.history import overlap_bits
from qfpga.hdl.qhd.job import at_limit, order_layout, update_layout
from qfpga.spec.numbers import RATE_BITS, RATE_SPARE_BITS
from qfpga.spec.qhd.config import QHDConfig

_DSP_LATENCY = 3


class BellmanStages:
    """When things are ready, in clocks from `start`."""

    def __init__(self, config: QHDConfig) -> None:
        self.values = OVERLAP_LEAD + 3  # corrected, rounded, saturated
        self.best = self.values + config.action_bits
        self.answer = self.best + 1
        self.td_error = self.best + _DSP_LATENCY
        self.update = self.td_error + _DSP_LATENCY + 1


class Bellman(wiring.Component):
    """The scalar half of a job. It takes one job at a time, so its operands simply stand still.

    The pass did not see the job before it, whose step was not yet known. Dot products are linear
    and increments exact, so adding that step times the overlap of the two states puts them right.
    It owns `share` and the registers of surprise.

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
    taken: Signal
    options: Any
    answered: Signal
    answer: Signal
    finishing: Signal
    next_update: data.View

    def __init__(self, config: QHDConfig, bank: RegisterBank) -> None:
        self._config, self._bank, self.stages = config, bank, BellmanStages(config)
        dot = In(signed(dot_bits(config)))
        super().__init__(
            {
                "start": In(1),
                "overlaps": In(signed(overlap_bits(config))).array(2),
                "order": In(order_layout(config)),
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

        arrived = started[OVERLAP_LEAD]
        own, other = (
            [
                registered(m, registered(m, step * overlap, "product"), "correction")
                for step in (previous.step, previous.shared_step)
            ]
            for overlap in self.overlaps
        )
        same = registered(m, previous.action == order.action, "same_action")
        value = self._value(m, arrived, self.taken, Mux(same, *own))
        m.submodules.best = best = ArgMax(
            actions=config.actions, bits=config.value_bits, masked=config.masks
        )
        m.d.comb += [best.allowed.eq(order.allowed), best.pick.eq(order.action)]
        unmoved = registered(m, order.from_target, "unmoved") if config.target else 0
        for action, dot in enumerate(self.options):
            moved = registered(m, previous.action == action, "moved")
            missed = Mux(unmoved, 0, Mux(moved, *other))
            m.d.comb += best.values[action].eq(self._value(m, arrived, dot, missed))

        m.d.sync += [
            self.answered.eq(started[stages.best] & order.act),
            self.answer.eq(Mux(order.explore, order.action, best.index)),
        ]

        td_error = self._td_error(m, value, best.value)
        heeded = self._heeded(m, td_error, started[stages.td_error + 2])
        for name, exact in zip(["step", "shared_step"], self._steps(m, td_error), strict=True):
            m.d.comb += self.next_update[name].eq(Mux(heeded, saturate(exact, config.step_bits), 0))
        held = [
            at_limit(order.reward),
            at_limit(value),
            at_limit(best.value) & ~order.terminated,
        ]
        m.d.comb += [
            self.next_update.learn.eq(order.learn),
            self.next_update.held.eq(registered(m, Cat(held), "held").any()),
            self.next_update.action.eq(order.action),
        ]
        return m

    def _value(self, m: Module, arrived: Value, dot: Value, missed: Value) -> Value:
        """A dot product as a Q-value, with what it `missed` of the last update."""
        shift = self._config.value_shift
        corrected = Signal(dot.shape(), reset_less=True)
        with m.If(arrived):
            m.d.sync += corrected.eq(dot + missed)
        half = Cat(corrected[-1].replicate(shift - 1), ~corrected[-1])
        rounded = registered(m, (corrected + half).shift_right(shift), "rounded")
        return registered(m, saturate(rounded, self._config.value_bits), "value")

    def _td_error(self, m: Module, value: Value, future: Value) -> Value:
        """At `stages.td_error`."""
        order, bits = self.order, self._config.value_bits
        m.submodules.error = error = ScaledSum(x_bits=bits, addend_bits=bits + 1, shift=RATE_BITS)
        assert error.latency == _DSP_LATENCY
        m.d.comb += [
            error.x.eq(future),
            error.rate.eq(Mux(order.terminated, 0, order.discount)),
            error.addend.eq(registered(m, order.reward - value, "unexplained")),
        ]
        return error.result[: bits + 2].as_signed()

    def _heeded(self, m: Module, td_error: Value, compared: Value) -> Value:
        """Whether the job changes the model, three clocks after its error: one after `compared`."""
        tolerance, patience, left = (
            self._bank.register(m, name) for name in ("tolerance", "patience", "patience_left")
        )
        error = registered(m, td_error, "compared_error", keep=True)
        within = Cat(less(error, tolerance), less(registered(m, -tolerance, "least"), error))
        within = Cat(within, ~self.order.overdue)
        surprised = ~registered(m, within, "within").all()
        patient = registered(m, left.any(), "patient")
        more = registered(m, left + patience, "more_patience")
        with m.If(compared & self.order.learn):
            m.d.sync += left.eq(Mux(surprised, more | more[-1].as_signed(), left - patient))
        return registered(m, self.order.learn & (surprised | patient), "heeded")

    def _steps(self, m: Module, td_error: Value) -> list[Value]:
        """The error times each rate, three clocks later: rounded by the dither, not saturated."""
        order, share = self.order, self._bank.register(m, "share")[RATE_SPARE_BITS:]
        own = _rate(m, registered(m, order.alpha, "alpha") * self._config.gain, "rate")
        shared = _rate(m, own * Cat(share, 0).as_signed(), "shared_rate")
        td_error = registered(m, td_error, "td_error")
        dither = registered(m, Cat(order.dither, 0).as_signed(), "dither")
        scaled = [registered(m, td_error * rate, "scaled_error") for rate in (own, shared)]
        exact = [registered(m, product + dither, "exact_step") for product in scaled]
        return [step.shift_right(len(order.dither)) for step in exact]


def _rate(m: Module, product: Value, name: str) -> Value:
    """A product of two rates, rounded and saturated, three clocks later."""
    exact = registered(m, registered(m, product, f"{name}_product") + (1 << RATE_BITS - 1), name)
    return registered(m, saturate(Cat(exact[RATE_BITS:], 0).as_signed(), RATE_BITS + 2), name)

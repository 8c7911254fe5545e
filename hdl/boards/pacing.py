"""Timers, state machines and resets for the bridge, which has a fast clock and a slow line."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

from amaranth import (
    Cat,
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    Elaboratable,
    Module,
    ResetSignal,
    Signal,
    Value,
    signed,
)
from amaranth.utils import bits_for

from qfpga.hdl.common.shallow import KEEP

Part = TypeVar("Part", bound=Elaboratable)

STEP_CLOCKS = 5
"""A `Machine` moves once in this many clocks. Its pulses take two of them, which leaves three for
what they change to settle: enough for an address, a block RAM and its output register."""


def add_part(m: Module, name: str, part: Part, *, clear: Value | int = 0) -> Part:
    """Add a submodule with its own copy of the reset: one net to them all would limit the clock.

    `clear` resets it too, a clock later.
    """
    reset = Signal(init=1, reset_less=True, name=f"{name}_reset", attrs=KEEP)
    m.domains += ClockDomain(name)
    m.d.sync += reset.eq(ResetSignal() | clear)
    m.d.comb += [ClockSignal(name).eq(ClockSignal()), ResetSignal(name).eq(reset)]
    m.submodules[name] = DomainRenamer(name)(part)
    return part


def metronome(
    m: Module, period: int, *, name: str, enable: Value | int = 1, restart: Value | int = 0
) -> Signal:
    """A flip-flop that is high for one clock in every `period` for which `enable` is high."""
    # Counting down to -1 makes the sign bit the pulse, with no comparator after the carry chain.
    # From any value it soon gets there, so it needs no reset.
    left = Signal(
        signed(bits_for(period) + 1), init=period - 2, reset_less=True, name=f"{name}_left"
    )
    pulse = Signal(name=name)
    m.d.comb += pulse.eq(left[-1])
    with m.If(pulse | restart):
        m.d.sync += left.eq(left.init)
    with m.Elif(enable):
        m.d.sync += left.eq(left - 1)
    return pulse


class Machine:
    """A one-hot state machine whose every decision and output is a flip-flop.

    On each step, the first rule of the current state whose condition holds is taken. It starts in
    the state of the first rule, and skips its turn while `enable` is low.
    """

    def __init__(self, m: Module, *, enable: Value | int = 1) -> None:
        self._m = m
        turn, self._step = Signal(STEP_CLOCKS, init=1), Signal(name="step")
        m.d.sync += [turn.eq(turn.rotate_left(1)), self._step.eq(turn[0] & enable)]
        self._states: dict[str, Signal] = {}
        self._conditions: dict[str, list[Value | int]] = defaultdict(list)
        self._entries: dict[str, list[Signal]] = defaultdict(list)
        self._exits: dict[str, list[Signal]] = defaultdict(list)
        self._pulses: dict[int, tuple[Value, list[Signal]]] = {}

    def rule(
        self,
        state: str,
        when: Value | int = 1,
        *,
        pulse: Iterable[Value] = (),
        to: str | None = None,
    ) -> None:
        earlier = self._conditions[state]
        if state not in self._states:
            self._states[state] = Signal(name=f"in_{state}", init=not self._states)
        taken = Signal(name=f"{state}_rule{len(earlier)}")
        self._m.d.sync += taken.eq(self._step & self._states[state] & when & ~Cat(earlier).any())
        earlier.append(when)
        for signal in pulse:
            self._pulses.setdefault(id(signal), (signal, []))[1].append(taken)
        if to is not None:
            self._exits[state].append(taken)
            self._entries[to].append(taken)

    def finish(self) -> None:
        """Drive the states and the pulses, once all the rules are given."""
        if unknown := self._entries.keys() - self._states.keys():
            raise ValueError(f"rules lead to states that have none: {sorted(unknown)}")
        for name, state in self._states.items():
            entered, left = Cat(self._entries[name]).any(), Cat(self._exits[name]).any()
            self._m.d.sync += state.eq(entered | state & ~left)
        for signal, rules in self._pulses.values():
            self._m.d.sync += signal.eq(Cat(rules).any())

"""The random half of the epsilon-greedy policy; `golden.policy.draw` in hardware."""

from functools import reduce
from operator import or_

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.golden.policy import PICK_BITS, POLICY_BITS
from qfpga.hdl.common.argmax import nearest
from qfpga.hdl.common.shallow import bits_of, less_in_gates
from qfpga.hdl.common.staged import Staged, computed, registered
from qfpga.spec.numbers import RATE_BITS

_TERMS_A_CLOCK = 4


def explores(word: Value, epsilon: Value) -> Value:
    """Whether this random word explores. Combinational."""
    return word[:RATE_BITS] < epsilon


def safe(safe_action: Value, allowed: Value) -> Value:
    """`golden.policy.safe`, for a mask with a bit set. Combinational."""
    first = nearest(allowed, Const(0, range(len(allowed))))
    return Mux(allowed.bit_select(safe_action, 1), safe_action, first)


class Pick(wiring.Component):
    """An action drawn evenly from the allowed ones, with no DSP.

    Members
    -------
    word:
        The low bits of a random word.
    allowed:
        One bit an action, at least one of them set. Read only if `masked`.
    action:
        Ready `latency` clocks later; at once for a power of two of actions with no mask.
    """

    word: Signal
    allowed: Signal
    action: Signal

    def __init__(self, *, actions: int, masked: bool) -> None:
        self._actions, self._masked = actions, masked
        self.latency = self.latency_of(actions, masked=masked)
        super().__init__(
            {"word": In(POLICY_BITS), "allowed": In(actions), "action": Out(range(actions))}
        )

    @staticmethod
    def latency_of(actions: int, *, masked: bool) -> int:
        if not masked:
            return _clocks(actions.bit_count())
        return _clocks(actions) + _clocks(actions.bit_length()) + 1 + (actions > _TERMS_A_CLOCK)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        fraction = Staged(m, self.word[RATE_BITS:], 0, "fraction")
        if not self._masked:
            places = [n for n in range(self._actions.bit_length()) if self._actions >> n & 1]
            scaled = _total(m, [fraction[0].shift_left(n) for n in places], 0, "scaled")
            m.d.comb += self.action.eq(scaled[self.latency][PICK_BITS:])
            return m

        # Running totals of the mask, over ever longer spans; the last counts the allowed actions.
        totals = bits_of(self.allowed)
        stage = _clocks(self._actions)
        for level in range(stage):
            span = _TERMS_A_CLOCK**level
            totals = [
                _sum(totals[n::-span][:_TERMS_A_CLOCK])[: (n + 1).bit_length()]
                for n in range(self._actions)
            ]
            totals = [registered(m, total, f"up_to{n}") for n, total in enumerate(totals)]
        count = bits_of(totals[-1])
        terms = [Mux(bit, fraction[stage], 0).shift_left(n) for n, bit in enumerate(count)]
        scaled = _total(m, terms, stage, "scaled")
        rank = scaled[scaled.stage][PICK_BITS : PICK_BITS + len(count)]
        reached = []
        for n, total in enumerate(totals):
            total = Staged(m, total, stage, f"up_to{n}")[scaled.stage]
            reached.append(less_in_gates(m, rank, total | Const(0, len(rank)), f"reached{n}"))
        past: Value = Cat(reached)
        if self._actions > _TERMS_A_CLOCK:
            past = registered(m, past, "past")
        first = past & ~(past << 1)
        action = reduce(or_, (Mux(first[n], n, 0) for n in range(self._actions)))
        m.d.comb += self.action.eq(registered(m, action, "picked"))
        return m


def _clocks(terms: int) -> int:
    """How long adding so many terms takes."""
    return 0 if terms == 1 else 1 + _clocks(-(-terms // _TERMS_A_CLOCK))


def _sum(terms: list[Value]) -> Value:
    return sum(terms[1:], terms[0])


def _total(m: Module, terms: list[Value], stage: int, name: str) -> Staged:
    """A tree of adders."""
    if len(terms) == 1:
        return Staged(m, terms[0], stage, name)
    groups = [terms[at : at + _TERMS_A_CLOCK] for at in range(0, len(terms), _TERMS_A_CLOCK)]
    sums = [computed(m, _sum(group), stage, name)[stage + 1] for group in groups]
    return _total(m, sums, stage + 1, name)

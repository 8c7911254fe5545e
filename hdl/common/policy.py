"""The random half of the epsilon-greedy policy; `golden.policy.draw` in hardware."""

from functools import reduce
from operator import or_

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.golden.policy import PICK_BITS, POLICY_BITS
from qfpga.hdl.common.shallow import bits_of
from qfpga.hdl.common.staged import Staged, computed, registered
from qfpga.spec.numbers import RATE_BITS


def explores(word: Value, epsilon: Value) -> Value:
    """Whether this random word explores. Combinational."""
    return word[:RATE_BITS] < epsilon


def safe(safe_action: Value, allowed: Value) -> Value:
    """`golden.policy.safe`, for a mask with a bit set. Combinational."""
    return Mux(allowed.bit_select(safe_action, 1), safe_action, _first(allowed))


def _first(bits: Value) -> Value:
    """The place of the lowest set bit."""
    if len(bits) == 1:
        return Const(0, 0)
    half = 1 << _rounds(len(bits)) - 1
    low, high = bits[:half], bits[half:]
    return Cat(Mux(low.any(), _first(low), _first(high))[: _rounds(half)], ~low.any())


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
        if masked:
            self.latency = _rounds(actions) + _rounds(actions.bit_length()) + 2
        else:
            self.latency = _rounds(actions.bit_count())
        super().__init__(
            {"word": In(POLICY_BITS), "allowed": In(actions), "action": Out(range(actions))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        fraction = Staged(m, self.word[RATE_BITS:], 0, "fraction")
        if not self._masked:
            places = [n for n in range(self._actions.bit_length()) if self._actions >> n & 1]
            scaled = _total(m, [fraction[0].shift_left(n) for n in places], 0, "scaled")
            m.d.comb += self.action.eq(scaled[self.latency][PICK_BITS:])
            return m

        # Running totals of the mask, by doubling; the last is the number of allowed actions.
        totals = bits_of(self.allowed)
        stage = _rounds(self._actions)
        for level in range(stage):
            reach = 1 << level
            totals = [
                registered(m, total + totals[n - reach] if n >= reach else total, f"up_to{n}")
                for n, total in enumerate(totals)
            ]
        count = totals[-1][: self._actions.bit_length()]
        terms = [Mux(bit, fraction[stage], 0).shift_left(n) for n, bit in enumerate(bits_of(count))]
        scaled = _total(m, terms, stage, "scaled")
        rank = scaled[scaled.stage][PICK_BITS : PICK_BITS + len(self.action)]
        reached = [
            rank < Staged(m, total, stage, f"up_to{n}")[scaled.stage]
            for n, total in enumerate(totals)
        ]
        past = registered(m, Cat(reached), "past")
        first = past & ~(past << 1)
        action = reduce(or_, (Mux(first[n], n, 0) for n in range(self._actions)))
        m.d.comb += self.action.eq(registered(m, action, "picked"))
        return m


def _rounds(terms: int) -> int:
    return (terms - 1).bit_length()


def _total(m: Module, terms: list[Value], stage: int, name: str) -> Staged:
    """A tree of adders, one level a clock."""
    if len(terms) == 1:
        return Staged(m, terms[0], stage, name)
    pairs = [terms[at : at + 2] for at in range(0, len(terms), 2)]
    sums = [computed(m, sum(pair[1:], pair[0]), stage, name)[stage + 1] for pair in pairs]
    return _total(m, sums, stage + 1, name)

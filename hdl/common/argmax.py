"""The maximum and the arg-max of a row, together."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.common.arithmetic import less
from qfpga.hdl.common.shallow import any_of, bits_of, gated, kept
from qfpga.hdl.common.staged import Staged, registered


@dataclass
class _Entrant:
    value: Value
    which: Value
    allowed: Value


_Match = Callable[[int, _Entrant, _Entrant | None], tuple[Value, Value]]
"""From a round and its two entrants: whether the higher wins, and the winner's `which`."""

_ROUNDS_AT_ONCE = 2
"""So many rounds of a tie-break fit a clock."""


class _Tree(wiring.Component):
    """A knock-out tree that plays one round a clock."""

    values: data.View
    allowed: Signal
    value: Signal

    def __init__(self, actions: int, bits: int, members: dict[str, wiring.Member]) -> None:
        self.latency = (actions - 1).bit_length()
        shared = {
            "values": In(data.ArrayLayout(signed(bits), actions)),
            "allowed": In(actions),
            "value": Out(signed(bits)),
        }
        super().__init__(shared | members)

    def _play(self, m: Module, entrants: list[_Entrant], match: _Match) -> Value:
        """Drive `value`, and return the winner's `which`."""
        for stage in range(self.latency):
            winners = []
            for at in range(0, len(entrants), 2):
                low, high = entrants[at], entrants[at + 1] if at + 1 < len(entrants) else None
                name = f"round{stage}_{at // 2}"
                high_wins, which = match(stage, low, high)
                value = Mux(high_wins, high.value, low.value) if high else low.value
                allowed = low.allowed | high.allowed if high else low.allowed
                winners.append(
                    _Entrant(
                        # A DSP that follows would take this register for its own, a long net away.
                        registered(m, value, f"{name}_value", keep=True),
                        registered(m, which, f"{name}_which"),
                        registered(m, allowed, f"{name}_allowed"),
                    )
                )
            entrants = winners
        m.d.comb += self.value.eq(entrants[0].value)
        return entrants[0].which


class ArgMax(_Tree):
    """`golden.policy.greedy` in hardware.

    Members
    -------
    values:
        One signed word an action.
    allowed:
        One bit an action, at least one of them set. Read only if `masked`.
    pick:
        Breaks ties: in each round, its bit for that round says which side wins a draw.
    index, value:
        The winner, `latency` clocks later.
    """

    pick: Signal
    index: Signal

    def __init__(self, *, actions: int, bits: int, masked: bool) -> None:
        self._masked = masked
        super().__init__(actions, bits, {"pick": In(range(actions)), "index": Out(range(actions))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        coins = [Staged(m, coin, 0, f"coin{n}")[n] for n, coin in enumerate(bits_of(self.pick))]

        def match(stage: int, low: _Entrant, high: _Entrant | None) -> tuple[Value, Value]:
            if high is None:
                return Const(0), Cat(low.which, 0)
            high_wins = less(Cat(Const(0), _rank(low)), Cat(coins[stage], _rank(high)))
            return high_wins, Cat(Mux(high_wins, high.which, low.which), high_wins)

        entrants = [
            _Entrant(self.values[action], Const(0, 0), allowed if self._masked else Const(0, 0))
            for action, allowed in enumerate(bits_of(self.allowed))
        ]
        m.d.comb += self.index.eq(self._play(m, entrants, match))
        return m


class BestSet(_Tree):
    """Like `ArgMax`, but it leaves ties unbroken: `best` has a bit for each action of `value`."""

    best: Signal

    def __init__(self, *, actions: int, bits: int) -> None:
        super().__init__(actions, bits, {"best": Out(actions)})

    def elaborate(self, platform: object) -> Module:
        m = Module()

        def match(_: int, low: _Entrant, high: _Entrant | None) -> tuple[Value, Value]:
            if high is None:
                return Const(0), low.which
            # Swapping the signs orders the keys as inverting them does, with no inverter.
            low_key, high_key = (
                Cat(one.value[:-1], other.value[-1], one.allowed)
                for one, other in [(low, high), (high, low)]
            )
            high_wins = less(low_key, high_key)
            low_wins = less(high_key, low_key)  # a second carry chain, on the same LUTs
            return high_wins, Cat(gated(low.which, ~high_wins), gated(high.which, ~low_wins))

        allowed = bits_of(self.allowed)
        entrants = [_Entrant(self.values[action], bit, bit) for action, bit in enumerate(allowed)]
        m.d.comb += self.best.eq(self._play(m, entrants, match))
        return m


class TieBreak(wiring.Component):
    """Of the actions in `best`, the one with the least `action ^ pick`, `latency` clocks later."""

    best: Signal
    pick: Signal
    index: Signal

    def __init__(self, *, actions: int) -> None:
        self.latency = self.latency_of(actions)
        index = range(actions)
        super().__init__({"best": In(actions), "pick": In(index), "index": Out(index)})

    @staticmethod
    def latency_of(actions: int) -> int:
        return max((actions - 1).bit_length() - _ROUNDS_AT_ONCE, 0)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        best, coins, found = Cat(self.best), Cat(self.pick), Cat()
        for stage in range(self.latency):
            low, high = best[: 1 << len(coins) - 1], best[1 << len(coins) - 1 :]
            goes_high = _goes_high(any_of(m, low, "lows"), any_of(m, high, "highs"), coins[-1])
            best = Cat(registered(m, Mux(goes_high, high, low), f"best{stage}"))
            found = Cat(registered(m, Cat(goes_high, found), f"found{stage}"))
            coins = Cat(registered(m, coins[:-1], f"coins{stage}"))
        m.d.comb += self.index.eq(Cat(nearest(best, coins, partial(kept, m, name="half")), found))
        return m


def nearest(actions: Value, pick: Value, cut: Callable[[Value], Value] = Value.cast) -> Value:
    """Of the actions whose bits are set, the one with the least `action ^ pick`. Combinational.

    `cut` is applied to the inputs of the last multiplexer.
    """
    if not len(pick):
        return Const(0, 0)
    half = 1 << len(pick) - 1
    low = nearest(actions[:half], pick[:-1])
    if len(actions) <= half:
        return Cat(low, 0)
    goes_high = cut(_goes_high(actions[:half].any(), actions[half:].any(), pick[-1]))
    return Cat(Mux(goes_high, cut(nearest(actions[half:], pick[:-1])), cut(low)), goes_high)


def _goes_high(some_low: Value, some_high: Value, coin: Value) -> Value:
    return ~some_low | (some_high & coin)


def _rank(entrant: _Entrant) -> Value:
    """An unsigned key, so that one carry chain weighs both the mask and the value."""
    return Cat(entrant.value[:-1], ~entrant.value[-1], entrant.allowed)

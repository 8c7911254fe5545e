"""`golden.controller`'s conversions, in stages that are each a few LUTs or one carry chain deep."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from operator import add, or_
from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value

from qfpga.hdl.common.arithmetic import less
from qfpga.hdl.common.shallow import LUT_INPUTS, pieces
from qfpga.hdl.common.staged import registered
from qfpga.spec.controller.config import MOST_CLOCKS
from qfpga.spec.controller.conversions import PIECE_BITS, Line, Steps
from qfpga.spec.controller.ports import Port

_ADDED_AT_ONCE = 3
_JOINED_AT_ONCE = LUT_INPUTS**2


class Term(NamedTuple):
    """A value that is right from `stage` clocks after its sample. It sets only the bits `used`."""

    value: Value
    stage: int
    used: int = -1


def look_up(index: Value, entries: Sequence[int], bits: int) -> Value:
    """The low `bits` of an entry, in logic."""
    columns = (
        sum((entry >> bit & 1) << n for n, entry in enumerate(entries)) for bit in range(bits)
    )
    return Cat(
        Const(column, len(entries)).bit_select(index, 1) if column else Const(0, 1)
        for column in columns
    )


class Converter:
    """Builds conversions in `m`.

    The first stage follows the ports while `open` is high, and then holds. The later ones only
    follow the first, so they need no enable, and early results need no delay to meet late ones.
    """

    def __init__(self, m: Module, open: Value) -> None:
        self._m, self._open = m, open

    def held(self, value: Value, name: str) -> Signal:
        with self._m.If(self._open):
            return registered(self._m, value, name)

    def after(self, terms: Sequence[Term], value: Value, name: str) -> Term:
        """Register `value`, which is made of `terms`."""
        return Term(registered(self._m, value, name), max(term.stage for term in terms) + 1)

    def any(self, flags: Sequence[Term], name: str) -> Term:
        if len(flags) < 2:
            return flags[0] if flags else Term(Const(0, 1), 0)
        return self.after(flags, Cat(flag.value for flag in flags).any(), name)

    def scaled(self, line: Line, count: Value, bits: int) -> tuple[Term, list[Term]]:
        """The word, and flags of which one is set if it is held at a limit."""
        name, guard = line.port.name, line.guard
        terms = self.summed(self._shares(line, count, bits + guard), f"{name}_sum", leave=2)
        word = reduce(add, (term.value for term in terms))[guard : guard + bits]
        if guard:
            left, right, *_ = *(term.value[:guard] for term in terms), Const(0, guard)
            # Whether their sum's bits are all 0, found without waiting for its carries.
            tie = (left ^ right) == ((left | right) << 1)[:guard]
            word = Cat(word[0] & ~tie, word[1:])
        outside = self._outside(line, count)
        for end, flag in outside.items():
            word = Mux(flag.value, Const(line.ends[end] % (1 << bits), bits), word)
        return self.after(terms, word, f"{name}_word"), list(outside.values())

    def placed(
        self, conversion: Line | Steps, count: Value, bits: int
    ) -> tuple[list[Term], list[Term]]:
        """Terms of the state's number, and flags of which one is set if the count is bad."""
        if isinstance(conversion, Line):
            return self._shares(conversion, count, bits), [
                *self._outside(conversion, count).values()
            ]
        results = [1 << bits if result is None else result for result in conversion.results]
        found, used = self._stepped(conversion, count, results, bits + 1), reduce(or_, results)
        bad = [Term(found.value[bits], found.stage)] if used >> bits else []
        return [Term(found.value[:bits], found.stage, used % (1 << bits))], bad

    def summed(self, terms: list[Term], name: str, *, leave: int = 1) -> list[Term]:
        """At most `leave` terms with the same sum, modulo their width."""
        apart: list[Term] = []
        for term in sorted(terms, key=lambda term: term.stage):
            # Terms with no bit in common need no adder.
            if other := next((each for each in apart if not each.used & term.used), None):
                apart = [each for each in apart if each is not other]
                term = Term(term.value | other.value, term.stage, term.used | other.used)
            apart.append(term)
        while len(apart) > leave:
            apart.sort(key=lambda term: term.stage)
            count = min(_ADDED_AT_ONCE, len(apart) - leave + 1)
            if apart[count - 1].stage == MOST_CLOCKS - 1:
                count = len(apart)
            group, apart = apart[:count], apart[count:]
            total = reduce(add, (term.value for term in group))[: len(group[0].value)]
            apart.append(self.after(group, total, name))
        return apart

    def _shares(self, line: Line, count: Value, bits: int) -> list[Term]:
        terms = []
        for k, (piece, table) in enumerate(
            zip(pieces(count, PIECE_BITS), line.tables, strict=True)
        ):
            share = self.held(look_up(piece, table, bits), f"{line.port.name}_share{k}")
            terms.append(Term(share, 1, reduce(or_, table) % (1 << bits)))
        return terms

    def _outside(self, line: Line, count: Value) -> dict[int, Term]:
        """By the index of the end, where the port can pass it."""
        port, inside, flags = line.port, line.inside, {}
        if inside.start > port.limits[0]:
            flags[0] = self.held(~_reaches(port, count, inside.start), f"{port.name}_under")
        if inside.stop <= port.limits[1]:
            flags[1] = self.held(_reaches(port, count, inside.stop), f"{port.name}_over")
        return {end: Term(flag, 1) for end, flag in flags.items()}

    def _stepped(self, steps: Steps, count: Value, results: list[int], bits: int) -> Term:
        port, starts = steps.port, steps.starts
        if port.bits <= LUT_INPUTS or not starts:
            index = count[:LUT_INPUTS].as_unsigned()
            counts = map(port.count, range(1 << len(index)))
            table = [results[sum(each >= start for start in starts)] for each in counts]
            return Term(self.held(look_up(index, table, bits), f"{port.name}_place"), 1)

        passed = self.held(Cat(_reaches(port, count, at) for at in starts), f"{port.name}_passed")
        changes = [before ^ after for before, after in pairwise(results)]
        slow = len(starts) > LUT_INPUTS * _JOINED_AT_ONCE
        result = []
        for bit in range(bits):
            # Each edge that the count has passed flips the bits in which its two sides differ.
            flips: Value = Cat(passed[n] for n, change in enumerate(changes) if change >> bit & 1)
            if slow and len(flips):
                groups = Cat(group.xor() for group in pieces(flips, _JOINED_AT_ONCE))
                flips = registered(self._m, groups, f"{port.name}_flips{bit}")
            result.append(Cat(flips, Const(results[0] >> bit, 1)).xor())
        return Term(registered(self._m, Cat(result), f"{port.name}_place"), 2 + slow)


def _reaches(port: Port, count: Value, start: int) -> Value:
    """`count >= start`, in which the low bits that cannot matter take no part."""
    rise = start - port.limits[0]
    spare = (rise & -rise).bit_length() - 1
    above_least = Cat(count[:-1], count[-1] ^ port.signed)[spare:]
    if len(above_least) <= LUT_INPUTS:
        return look_up(above_least, [n >= rise >> spare for n in range(1 << len(above_least))], 1)
    return ~less(above_least, Const(rise >> spare, len(above_least)))

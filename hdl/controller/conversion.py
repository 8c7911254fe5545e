"""`golden.controller`'s conversions, in stages that are each a few LUTs or one carry chain deep."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from operator import add, or_
from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib.memory import Memory

from qfpga.hdl.common.arithmetic import less
from qfpga.hdl.common.shallow import LUT_INPUTS, kept, pieces
from qfpga.hdl.common.staged import registered
from qfpga.spec.controller.config import MOST_CLOCKS
from qfpga.spec.controller.conversions import PIECE_BITS, Line, Steps
from qfpga.spec.controller.ports import Port

_JOINED_AT_ONCE = 24  # edges, in one clock


class Term(NamedTuple):
    """A value that is right from `stage` clocks after its sample. It sets only the bits `used`."""

    value: Value
    stage: int
    used: int = -1


def look_up(index: Value, entries: Sequence[int], bits: int) -> Value:
    """The low `bits` of an entry.

    In gates: of a multiplexer, Yosys would move a part into the reset of the register that follows.
    """
    chosen = [
        (index ^ Const(~n % (1 << len(index)), len(index))).all() for n in range(len(entries))
    ]
    return Cat(
        Cat(is_it for is_it, entry in zip(chosen, entries, strict=True) if entry >> bit & 1).any()
        for bit in range(bits)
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
        if not flags:
            return Term(Const(0, 1), 0)
        bits: Value = Cat(flag.value for flag in flags)
        while len(bits) > LUT_INPUTS:
            bits = kept(self._m, Cat(piece.any() for piece in pieces(bits)), f"{name}_part")
        return self.after(flags, bits.any(), name)

    def scaled(self, line: Line, count: Value, bits: int) -> tuple[Term, list[Term]]:
        """The word, and flags of which one is set if it is held at a limit."""
        name, guard = line.port.name, line.guard
        terms = self.summed(self._shares(line, count, bits + guard), f"{name}_sum", leave=2)
        word = reduce(add, (term.value for term in terms))[guard : guard + bits]
        outside = self._outside(line, count)
        for end, flag in outside.items():
            word = Mux(flag.value, Const(line.ends[end] % (1 << bits), bits), word)
        return self.after(terms, word, f"{name}_word"), list(outside.values())

    def placed(
        self, conversion: Line | Steps, count: Value, bits: int
    ) -> tuple[list[Term], list[Term]]:
        """Terms of the state's number, and flags of which one is set if the count is bad."""
        if isinstance(conversion, Line):
            outside = self._outside(conversion, count)
            return self._shares(conversion, count, bits), list(outside.values())
        results = [1 << bits if result is None else result for result in conversion.results]
        found, used = self._stepped(conversion, count, results, bits + 1), reduce(or_, results)
        bad = [Term(found.value[bits], found.stage)] if used >> bits else []
        return [Term(found.value[:bits], found.stage, used % (1 << bits))], bad

    def stored(self, index: Term, entries: Sequence[int], bits: int, name: str) -> Term:
        """An entry of a table that may be large, from a memory."""
        rom = Memory(shape=signed(bits), depth=len(entries), init=entries)
        self._m.submodules[name] = rom
        port = rom.read_port()
        self._m.d.comb += port.addr.eq(index.value)
        return Term(port.data, index.stage + 1)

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
            # Two at a time, unless that would take too many clocks.
            hurried = sum(2**term.stage for term in apart) > 2**MOST_CLOCKS
            count = len(apart) if apart[1].stage == MOST_CLOCKS - 1 else 2 + hurried
            group, apart = apart[:count], apart[count:]
            apart.append(self.after(group, self._sum([term.value for term in group], name), name))
        return apart

    def _sum(self, values: list[Value], name: str) -> Value:
        """With one carry chain, however many they are."""
        bits = len(values[0])
        while len(values) > 2:
            a, b, c, *values = values
            carries = ((a & b | c & (a | b)) << 1)[:bits]
            values += [
                kept(self._m, a ^ b ^ c, f"{name}_bit"),
                kept(self._m, carries, f"{name}_carry"),
            ]
        return reduce(add, values)[:bits]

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
            flags[0] = self._below(port, count, inside.start)
        if inside.stop <= port.limits[1]:
            flags[1] = ~self._below(port, count, inside.stop)
        return {end: Term(flag, 1) for end, flag in flags.items()}

    def _stepped(self, steps: Steps, count: Value, results: list[int], bits: int) -> Term:
        m, port, starts, name = self._m, steps.port, steps.starts, f"{steps.port.name}_place"
        if port.bits <= PIECE_BITS or not starts:
            index = count[:PIECE_BITS]
            counts = map(port.count, range(1 << len(index)))
            table = [results[bisect_right(starts, each)] for each in counts]
            return Term(self.held(look_up(index, table, bits), name), 1)

        below = [self._below(port, count, start) for start in starts]
        changes = [before ^ after for before, after in pairwise(results)]
        slow = len(starts) > _JOINED_AT_ONCE
        result = []
        for bit in range(bits):
            # Each edge above the count flips the bits in which its two sides differ.
            flips: Value = Cat(below[n] for n, change in enumerate(changes) if change >> bit & 1)
            if slow and len(flips):
                groups = pieces(flips, math.isqrt(len(flips)) + 1)
                flips = registered(m, Cat(group.xor() for group in groups), f"{name}_flips")
            result.append(Cat(flips, Const(results[-1] >> bit & 1, 1)).xor())
        return Term(registered(m, Cat(result), name), 2 + slow)

    def _below(self, port: Port, count: Value, start: int) -> Value:
        """`count < start`, at the first stage. The low bits that cannot matter take no part."""
        rise, name = start - port.limits[0], f"{port.name}_below"
        spare = (rise & -rise).bit_length() - 1
        bits, limit = Cat(count[:-1], count[-1] ^ port.signed)[spare:], rise >> spare
        if len(bits) <= PIECE_BITS:
            return self.held(look_up(bits, [n < limit for n in range(1 << len(bits))], 1), name)
        return self.held(less(bits, Const(limit, len(bits))), name)

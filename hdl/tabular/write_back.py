"""Saturation, and the write-back filter."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.common.arithmetic import overflows, word_limit
from qfpga.hdl.common.shallow import LUT_INPUTS, equal_pieces, kept, pieces
from qfpga.hdl.common.staged import registered
from qfpga.spec.tabular.registers import WriteFilter


class WriteBack(wiring.Component):
    """The paper's temp register: the new value waits beside the old one, and is compared with it.

    Members
    -------
    mode:
        The `write_filter` setting.
    update, old, exact, falling:
        Whether this is an update at all; the value before it; the one after it, not yet saturated;
        and whether its error was negative.
    new, wanted, saturated:
        One clock later, through some logic: the word, whether to write it, and whether it was held.
    """

    mode: Signal
    update: Signal
    old: Signal
    exact: Signal
    falling: Signal
    new: Signal
    wanted: Signal
    saturated: Signal

    latency = 1

    def __init__(self, *, bits: int, exact_bits: int) -> None:
        super().__init__(
            {
                "mode": In(range(len(WriteFilter))),
                "update": In(1),
                "old": In(signed(bits)),
                "exact": In(signed(exact_bits)),
                "falling": In(1),
                "new": Out(signed(bits)),
                "wanted": Out(1),
                "saturated": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bits, old = len(self.old), self.old.as_unsigned()
        # Saturating and then comparing would be too deep, so both candidates are compared at once.
        wrapped, limit = self.exact[:bits], word_limit(self.falling, bits)
        over = registered(m, overflows(self.exact, bits), "over")
        differs = _any_later(m, ~equal_pieces(m, wrapped, old, "same"), "differs")
        # Every bit of the limit comes from one signal, which leaves a LUT five inputs to compare.
        strays = Cat(piece.any() for piece in pieces(old ^ limit, LUT_INPUTS - 1))
        short_of_limit = _any_later(m, kept(m, strays, "strays"), "short_of_limit")
        changed = Mux(over, short_of_limit, differs)

        barred = self.falling & (self.mode == WriteFilter.INCREASE)
        may = registered(m, self.update & ~barred, "may_write")
        must = registered(m, self.update & (self.mode == WriteFilter.OFF), "must_write")
        m.d.comb += [
            self.new.eq(Mux(over, registered(m, limit, "limit"), registered(m, wrapped, "word"))),
            self.wanted.eq(kept(m, must | (may & changed), "passes")),
            self.saturated.eq(over),
        ]
        return m


def _any_later(m: Module, bits: Value, name: str) -> Value:
    """`bits.any()`, a clock later. Yosys splits a six-input OR, so four go to a register."""
    return registered(m, Cat(part.any() for part in pieces(bits, 4)), name).any()

"""Saturation, the write filter, and the row's new summary."""

from functools import partial

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.common.arithmetic import less, overflows, word_limit
from qfpga.hdl.common.shallow import LUT_INPUTS, all_pieces, equal_pieces, gated, kept, pieces
from qfpga.hdl.common.staged import registered
from qfpga.hdl.tabular.q_table import summary_layout
from qfpga.spec.tabular.config import TabularConfig

_EARLY_BITS = 9


class WriteBack(wiring.Component):
    """The paper's temp register: the new value is compared with the old one before it is written.

    Members
    -------
    old, rivals:
        A clock ahead: the value before the update, and the best of the row's other actions.
    expected, working:
        A clock ahead, and now: these are wanted. Otherwise the registers stay still.
    exact, falling, action:
        The value after it, not yet saturated; whether its error was negative; its action's bit.
    may_write, must_write, wanted:
        Write if the value changed; write in any case; and the verdict, in the same clock.
    new, saturated, summary:
        A clock later: the word, whether it was held at a limit, and the whole row's summary.
    """

    old: Signal
    expected: Signal
    working: Signal
    exact: Signal
    falling: Signal
    rivals: data.View
    may_write: Signal
    must_write: Signal
    wanted: Signal
    action: Signal
    new: Signal
    saturated: Signal
    summary: data.View

    latency = 1

    def __init__(self, config: TabularConfig, *, exact_bits: int) -> None:
        super().__init__(
            {
                "old": In(signed(config.bits)),
                "expected": In(1),
                "working": In(1),
                "exact": In(signed(exact_bits)),
                "falling": In(1),
                "rivals": In(
                    data.StructLayout({"value": signed(config.bits), "best": config.actions})
                ),
                "may_write": In(1),
                "must_write": In(1),
                "wanted": Out(1),
                "action": In(config.actions),
                "new": Out(signed(config.bits)),
                "saturated": Out(1),
                "summary": Out(summary_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bits = len(self.old)
        wrapped, limit = self.exact[:bits], word_limit(self.falling, bits)
        over = kept(m, overflows(self.exact, bits), "over")
        taken, given = (
            partial(registered, m, keep=True, when=when) for when in (self.expected, self.working)
        )
        old = taken(self.old.as_unsigned(), "old")

        # Saturating and then comparing would be too deep, so the limits are weighed a clock ahead.
        same = all_pieces(m, equal_pieces(m, wrapped, old, "same_pieces"), "same")
        stays = registered(m, _at_a_limit(m, self.old, "old"), "at_limit")
        stays &= old[-1] == self.falling
        anyway = kept(m, self.must_write | (self.may_write & over & ~stays), "writes_anyway")
        if_changed = kept(m, self.may_write & ~over, "writes_if_changed")
        rival = taken(self.rivals.value, "rival")
        best = taken(self.rivals.best, "rival_best")
        extreme = _at_a_limit(m, self.rivals.value, "rival")
        greatest = registered(m, extreme & ~self.rivals.value[-1], "rival_greatest")
        least = registered(m, extreme & self.rivals.value[-1], "rival_least")
        # A saturated word may only equal a rival that the exact value passed, or fell short of.
        leads, level = less(rival, self.exact), ~less(self.exact, rival) | least
        best = gated(best, ~leads | greatest) | gated(self.action, level)
        new = kept(m, Mux(over, limit, wrapped), "word")
        value = Mux(leads, new, rival.as_unsigned())
        m.d.comb += [
            self.wanted.eq(anyway | (if_changed & ~same.all())),
            self.new.eq(given(new, "new_word")),
            self.saturated.eq(registered(m, over & self.working, "held")),
            self.summary.value.eq(given(value, "new_value")),
            self.summary.worse.eq(given(~best, "new_worse")),
        ]
        return m


def may_change(m: Module, error: Value, alpha: Value, guard: int, *, anyway: Value) -> Value:
    """A clock later: false only if `error`, with `guard` fraction bits, makes a step of 0."""
    if guard:
        # Half a last place is small enough, or a quarter if alpha may be past 1.
        sign, quarter = error[-1], Cat(0, error)[guard - 1]
        parts = pieces(error[guard - 1 : -1], LUT_INPUTS - 1)
        large = [Mux(sign, ~part.all(), part.any()) for part in parts]
        large.append(anyway | (alpha[-1] & (quarter ^ sign)))
    else:
        large = [part.any() for part in pieces(Cat(error, anyway))]
    return kept(m, registered(m, Cat(large), "large_error").any(), "may_change")


def _at_a_limit(m: Module, word: Value, name: str) -> Value:
    """Whether every other bit of a signed word differs from its sign."""
    parts = pieces(word[:-1], LUT_INPUTS - 2)
    return kept(m, Cat(Mux(word[-1], ~p.any(), p.all()) for p in parts), f"{name}_limit").all()


def early_results(m: Module, exact: Value, rival: Value) -> tuple[Value, Value]:
    """The new word and its row's greatest value, a clock after the DSP's adder gives `exact`.

    That is a clock before `WriteBack` has them. The adder leaves time to compare only pieces.
    """
    bits, leads = len(rival), Const(0)
    for at in range(0, bits, _EARLY_BITS):
        ours, theirs = exact[at:].as_signed(), rival[at:].as_signed()
        if at + _EARLY_BITS < bits:
            ours, theirs = ours[:_EARLY_BITS], theirs[:_EARLY_BITS]
        below = registered(m, less(ours, theirs), "early_below")
        leads = registered(m, less(theirs, ours), "early_above") | (leads & ~below)
    over = registered(m, overflows(exact, bits), "early_over")
    word = registered(m, exact, "early_word", keep=True)
    new = kept(m, Mux(over, word_limit(word[-1], bits), word[:bits]), "early_new")
    rival = registered(m, rival.as_unsigned(), "early_rival", keep=True)
    return new, Mux(kept(m, leads, "early_leads"), new, rival)

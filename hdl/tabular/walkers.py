"""Where each copy of the environment is, and what it will do next."""

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.bus.table import lut_memory, read_back
from qfpga.hdl.common.shallow import counted_up, equal_pieces, less_in_gates
from qfpga.spec.tabular.config import TabularConfig


def walker_layout(config: TabularConfig) -> data.StructLayout:
    return data.StructLayout({"state": config.state_bits, "action": config.action_bits, "fresh": 1})


class Walkers(wiring.Component):
    """The walkers take turns. One that learns must have its new action before its next turn.

    Members
    -------
    take, last, turn, walker:
        Walker `turn`, whose record is `walker`, takes its turn. Walker 0 follows walker `last`.
    place, placed, state, fresh:
        Move a walker, as soon as its step is known.
    asked, is_fresh:
        Whether another walker's episode has yet to begin, counting this clock's move.
    answer, answered, action:
        Give a walker its next action.
    """

    take: Signal
    last: Signal
    turn: Signal
    walker: data.View
    place: Signal
    placed: Signal
    state: Signal
    fresh: Signal
    asked: Signal
    is_fresh: Signal
    answer: Signal
    answered: Signal
    action: Signal

    def __init__(self, config: TabularConfig, bank: RegisterBank) -> None:
        self._bank, self._streams = bank, config.streams
        index = range(config.walkers)
        super().__init__(
            {
                "take": In(1),
                "last": In(bank.regmap["walker"].width),
                "turn": Out(index),
                "walker": Out(walker_layout(config)),
                "place": In(1),
                "placed": In(index),
                "state": In(config.state_bits),
                "fresh": In(1),
                "asked": In(index),
                "is_fresh": Out(1),
                "answer": In(1),
                "answered": In(index),
                "action": In(config.action_bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        turn = self._bank.values["walker"]
        goes_on = less_in_gates(m, turn, self.last, "goes_on")
        with m.If(self.take):
            m.d.sync += turn.eq(counted_up(turn, Const(1)) & goes_on.replicate(len(turn)))
        m.d.comb += self.turn.eq(self._bank.register(m, "walker"))

        (state,) = self._table(m, "state", self.place, self.placed, self.state)
        (action,) = self._table(m, "action", self.answer, self.answered, self.action)
        fresh, was_fresh = self._table(m, "fresh", self.place, self.placed, self.fresh, self.asked)
        m.d.comb += [
            self.walker.state.eq(state),
            self.walker.action.eq(action),
            self.walker.fresh.eq(fresh),
        ]
        if self._streams:
            moves_now = self.place & equal_pieces(m, self.placed, self.asked, "same_walker").all()
            m.d.comb += self.is_fresh.eq(Mux(moves_now, self.fresh, was_fresh))
        return m

    def _table(
        self, m: Module, name: str, write: Value, index: Value, value: Value, *also: Value
    ) -> list[Value]:
        """A field of every walker. Returns it, at once, for `turn` and for those of `also`."""
        bank, window = self._bank, self._bank.windows[f"walker_{name}"]
        for_bus, *words = lut_memory(
            m,
            f"{name}_table",
            Mux(bank.writing, window.wdata, value),
            write | window.write,
            Mux(bank.writing, window.address, index),
            [window.address, self.turn, *also],
            init=window.words(),
        )
        read_back(m, bank, window, for_bus)
        return words

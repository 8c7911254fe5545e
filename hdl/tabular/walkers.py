"""Where each copy of the environment is, and what it will do next."""

from amaranth import Const, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.bus.table import Table
from qfpga.hdl.common.arithmetic import less
from qfpga.hdl.common.shallow import counted_up
from qfpga.spec.tabular.config import TabularConfig


def walker_layout(config: TabularConfig) -> data.StructLayout:
    return data.StructLayout({"state": config.state_bits, "action": config.action_bits, "fresh": 1})


class Walkers(wiring.Component):
    """The walkers take turns. Each must have its new action before its next turn.

    Members
    -------
    take, last, turn:
        Walker `turn` takes its turn. Walker 0 follows walker `last`.
    walker:
        Its record, one clock later.
    place, placed, state, fresh:
        Move a walker, as soon as its step is known.
    answer, answered, action:
        Give a walker its next action, when its update commits.
    """

    take: Signal
    last: Signal
    turn: Signal
    walker: data.View
    place: Signal
    placed: Signal
    state: Signal
    fresh: Signal
    answer: Signal
    answered: Signal
    action: Signal

    def __init__(self, config: TabularConfig, bank: RegisterBank) -> None:
        self._bank = bank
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
                "answer": In(1),
                "answered": In(index),
                "action": In(config.action_bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        turn = self._bank.values["walker"]
        with m.If(self.take):
            m.d.sync += turn.eq(
                counted_up(turn, Const(1)) & less(turn, self.last).replicate(len(turn))
            )
        m.d.comb += self.turn.eq(self._bank.register(m, "walker"))
        for name, write, index, value in (
            ("state", self.place, self.placed, self.state),
            ("fresh", self.place, self.placed, self.fresh),
            ("action", self.answer, self.answered, self.action),
        ):
            table = Table(self._bank, f"walker_{name}", style="distributed", writable=True)
            m.submodules[f"{name}_table"] = table
            m.d.comb += [
                table.read_address.eq(turn),
                self.walker[name].eq(table.read_data),
                table.write.eq(write),
                table.write_address.eq(index),
                table.write_data.eq(value),
            ]
        return m

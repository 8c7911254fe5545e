"""Checks a beat, and pairs it with its walker's last one to make a transition."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.bus.streams import beat_field, has_flag
from qfpga.hdl.bus.table import Table
from qfpga.hdl.common.arithmetic import saturate
from qfpga.hdl.common.staged import Staged, registered
from qfpga.hdl.qhd.encoder import observation_layout
from qfpga.hdl.qhd.job import counted_through
from qfpga.hdl.qhd.replay import element_layout, outcome_layout
from qfpga.hdl.qhd.sliced import choose
from qfpga.spec.beats import BeatFlag
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.registers import EXTRA_STEP_BITS
from qfpga.spec.regmap import Source


class Intake(wiring.Component):
    """Owns `source` and the walkers.

    Members
    -------
    offered, take, tdata:
        A beat may be taken, and is. What follows from it stands from `listing` on.
    live:
        Beats are live ones, and not recorded.
    observation, allowed, bad, ended:
        What the beat says.
    transition, outcome:
        Whether it completes a transition, and that transition.
    listing, element, listed:
        The transition's states, one input a clock; `listed` is high with the last.
    answered, answer:
        The action that a live beat got.
    walker, open:
        Whose turn it is, and how many of its last steps the transition joins.
    retire, next_open:
        A live beat is finished with. The next walker's turn begins.
    """

    offered: Signal
    take: Signal
    tdata: Signal
    live: Signal
    observation: data.View
    allowed: Signal
    bad: Signal
    ended: Signal
    transition: Signal
    outcome: data.View
    listing: Signal
    element: data.View
    listed: Signal
    answered: Signal
    answer: Signal
    walker: Signal
    open: Signal
    retire: Signal
    next_open: Signal

    def __init__(self, config: QHDConfig, bank: RegisterBank) -> None:
        self._config, self._bank = config, bank
        super().__init__(
            {
                "offered": In(1),
                "take": In(1),
                "tdata": In(8 * config.beat.itemsize),
                "live": Out(1),
                "observation": Out(observation_layout(config)),
                "allowed": Out(config.actions),
                "bad": Out(1),
                "ended": Out(1),
                "transition": Out(1),
                "outcome": Out(outcome_layout(config)),
                "listing": Out(1),
                "element": Out(element_layout(config)),
                "listed": Out(1),
                "answered": In(1),
                "answer": In(config.action_bits),
                "walker": Out(range(config.walkers)),
                "open": Out(EXTRA_STEP_BITS),
                "retire": In(1),
                "next_open": In(EXTRA_STEP_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, bank = self._config, self._bank
        with m.If(self.offered):  # simpler than `take`, which matters with so many loads
            tdata = registered(m, self.tdata, "beat")
        reward, mask, flags, action, observation, state = (
            beat_field(tdata, config.beat, name)
            for name in ("reward", "mask", "flags", "action", "observation", "state")
        )
        first, terminated, truncated, applied = (
            has_flag(flags, flag)
            for flag in (BeatFlag.FIRST, BeatFlag.TERMINATED, BeatFlag.TRUNCATED, BeatFlag.APPLIED)
        )
        walker, last_walker = bank.register(m, "walker"), bank.register(m, "last_live_walker")
        m.d.sync += self.live.eq(bank.register(m, "source") == Source.LIVE)

        with m.If(self.answered):
            answer = registered(m, self.answer, "given_answer")
        news = {"action": answer, "fresh": self.bad | self.ended, "open": self.next_open}
        remembered = {}
        for name, new in news.items():
            m.submodules[name] = table = Table(bank, f"walker_{name}", writable=True)
            m.d.comb += [
                table.read_address.eq(walker),
                table.write.eq(self.retire),
                table.write_address.eq(walker),
                table.write_data.eq(new),
            ]
            remembered[name] = registered(m, table.read_data, f"last_{name}")
        m.d.comb += [self.walker.eq(walker), self.open.eq(remembered["open"])]
        with m.If(self.retire):
            m.d.sync += walker.eq(Mux(walker >= last_walker, 0, walker + 1))

        every_action = Const(-1, config.actions)
        mask = mask[: config.actions] if config.masks else every_action
        named = ~self.live | applied
        m.d.sync += [
            self.allowed.eq(Mux(mask.any(), mask, every_action)),
            self.bad.eq((~mask.any() & ~terminated) | (named & (action >= config.actions))),
            self.ended.eq(terminated | truncated),
            self.transition.eq(~self.bad & ~(self.live & (first | remembered["fresh"]))),
            self.outcome.action.eq(Mux(named, action, remembered["action"])),
            self.outcome.reward.eq(saturate(reward, config.value_bits)),
            self.outcome.terminated.eq(terminated),
            self.outcome.forbidden.eq(~self.allowed),
        ]
        m.d.comb += self.observation.eq(observation)
        self._list_states(m, walker, observation_layout(config)(state))
        return m

    def _list_states(self, m: Module, walker: Value, recorded: data.View) -> None:
        """Read the walker's last observation, and write the new one over it two clocks behind."""
        inputs = self._config.inputs
        reading, wanted = counted_through(m, self.take, inputs - 1)
        ending = reading & (wanted == inputs - 1)
        index = Staged(m, wanted, 0, "listed_input")

        m.submodules.state = table = Table(self._bank, "walker_state", writable=True)
        arrived = index[Table.latency]
        m.d.sync += [
            self.element.input.eq(arrived),
            self.element.state.eq(Mux(self.live, table.read_data, choose(arrived, [*recorded]))),
            self.element.reached.eq(choose(arrived, [*self.observation])),
        ]
        m.d.comb += [
            self.listing.eq(Staged(m, reading, 0, "listing", clear=0)[Table.latency + 1]),
            self.listed.eq(Staged(m, ending, 0, "listed", clear=0)[Table.latency + 1]),
            table.read_address.eq(Cat(wanted, walker)),
            table.write.eq(self.listing & self.live),
            table.write_address.eq(Cat(self.element.input, walker)),
            table.write_data.eq(self.element.reached),
        ]

"""Returns over several steps; `golden.qhd.rule.join` in hardware."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.bus.table import Table
from qfpga.hdl.common.arithmetic import ScaledSum, less, saturate
from qfpga.hdl.common.staged import Staged, registered
from qfpga.hdl.qhd.job import counted_through
from qfpga.spec.numbers import RATE_BITS
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.registers import EXTRA_STEP_BITS, SERIAL_BITS

# When things are known of an earlier step, in clocks from asking the trail for it.
_SERIAL = Table.latency + 1
_AGE = _SERIAL + 1
_SLOT = _AGE + 2
_OLD = _SLOT + 1 + Table.latency + 1
_NEW = _OLD + 4


def join_latency(extra_steps: int) -> int:
    """How long `joining` stays high."""
    return extra_steps + _NEW if extra_steps else 0


class Returns(wiring.Component):
    """Adds a walker's newest step to the returns of its last ones, which wait in the replay buffer.

    It owns `extra_steps`, `transitions` and `walker_trail`, and starts on one step each clock.

    Members
    -------
    store:
        A transition is being stored.
    join, joining:
        It is a live one. The work on it lasts from the next clock, for `join_latency`.
    walker, open, reward, head:
        Whose it is, how many earlier steps it joins, its reward and its slot.
    count, last_slot, gamma:
        Those registers.
    slot, old_reward, old_discount:
        A slot to read, and what it holds, three clocks later.
    write, written, new_reward, new_discount:
        A slot to write, and with what.
    joined:
        After `joining`, how many steps the walker's next one joins.
    """

    store: Signal
    join: Signal
    joining: Signal
    walker: Signal
    open: Signal
    reward: Signal
    head: Signal
    count: Signal
    last_slot: Signal
    gamma: Signal
    slot: Signal
    old_reward: Signal
    old_discount: Signal
    write: Signal
    written: Signal
    new_reward: Signal
    new_discount: Signal
    joined: Signal

    def __init__(self, config: QHDConfig, bank: RegisterBank) -> None:
        self._config, self._bank = config, bank
        slot, value, rate = range(config.buffer), signed(config.value_bits), RATE_BITS + 1
        super().__init__(
            {
                "store": In(1),
                "join": In(1),
                "joining": Out(1),
                "walker": In(range(config.walkers)),
                "open": In(EXTRA_STEP_BITS),
                "reward": In(value),
                "head": In(slot),
                "count": In(range(config.buffer + 1)),
                "last_slot": In(slot),
                "gamma": In(rate),
                "slot": Out(slot),
                "old_reward": In(value),
                "old_discount": In(rate),
                "write": Out(1),
                "written": Out(slot),
                "new_reward": Out(value),
                "new_discount": Out(rate),
                "joined": Out(EXTRA_STEP_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        extra = self._bank.register(m, "extra_steps")
        last = registered(m, (extra - 1)[:EXTRA_STEP_BITS], "last_step")
        start = self.join & registered(m, extra.any(), "any_steps")
        asking, step = counted_through(m, start, last)
        valid, steps = Staged(m, asking, 0, "valid", clear=0), Staged(m, step, 0, "step")
        ended = valid[_NEW] & ~valid[_NEW - 1]
        m.d.sync += self.joining.eq(start | (self.joining & ~ended))

        age = self._age(m, valid, steps)
        joins = self._joins(m, age, valid[_AGE], steps[_AGE], extra)
        back = registered(m, self.head - age[: len(self.head)], "back")
        m.d.sync += self.slot.eq(back + Mux(back[-1], self.last_slot, 0) + back[-1])
        m.d.comb += self.write.eq(Staged(m, joins, _AGE + 1, "joins", clear=0)[_NEW])
        m.d.comb += self.written.eq(Staged(m, self.slot, _SLOT, "slot")[_NEW])

        bits = self._config.value_bits
        m.submodules.reward = reward = ScaledSum(x_bits=bits, addend_bits=bits, shift=RATE_BITS)
        m.submodules.discount = discount = ScaledSum(
            x_bits=RATE_BITS + 2, addend_bits=1, shift=RATE_BITS
        )
        assert _OLD + reward.latency + 1 == _NEW
        old_reward = Staged(m, self.old_reward, 0, "old_reward")[reward.addend_delay]
        m.d.comb += [reward.x.eq(self.reward), reward.rate.eq(self.old_discount)]
        m.d.comb += [discount.x.eq(self.gamma), discount.rate.eq(self.old_discount)]
        m.d.comb += reward.addend.eq(old_reward)
        m.d.sync += [
            self.new_reward.eq(saturate(reward.result, bits)),
            self.new_discount.eq(saturate(discount.result, RATE_BITS + 2)),
        ]
        return m

    def _age(self, m: Module, valid: Staged, steps: Staged) -> Value:
        """How many transitions ago each step was stored. Each moves one place down the trail."""
        transitions = self._bank.register(m, "transitions")
        with m.If(self.store):
            m.d.sync += transitions.eq(transitions + 1)
        m.submodules.trail = trail = Table(self._bank, "walker_trail", writable=True)
        serial = registered(m, trail.read_data, "serial")
        m.d.comb += [
            trail.read_address.eq(Cat(steps[0], self.walker)),
            trail.write.eq(valid[_SERIAL]),
            trail.write_address.eq(Cat(steps[_SERIAL], self.walker)),
            trail.write_data.eq(registered(m, Mux(valid[_SERIAL], serial, transitions), "later")),
        ]
        return registered(m, (transitions - serial)[:SERIAL_BITS], "age")

    def _joins(self, m: Module, age: Value, valid: Value, step: Value, extra: Value) -> Value:
        """A clock after `age`: whether this step, and each one since, is still in the buffer."""
        near, far = age[: len(self.count)], age[len(self.count) :]
        youngest = registered(m, Mux(valid, near, 0), "youngest")
        tests = [
            step < self.open,
            less(youngest, near),
            less(near, self.count),
            ~less(self.last_slot, near),
            ~far.any(),
        ]
        checked, passed = Signal(), registered(m, Cat(tests), "tests").all()
        unbroken = Signal()
        joins = checked & unbroken & passed
        m.d.sync += [checked.eq(valid), unbroken.eq(joins | ~checked)]
        with m.If(self.store):
            m.d.sync += self.joined.eq(extra.any())
        with m.Elif(joins & (self.joined != extra)):
            m.d.sync += self.joined.eq(self.joined + 1)
        return joins

"""From a sample of raw counts to a beat."""

from collections.abc import Iterable
from typing import Any

from amaranth import Cat, Const, Module, Shape, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.signatures import axi_stream
from qfpga.hdl.bus.streams import beat_field, has_flag
from qfpga.hdl.common.staged import Staged
from qfpga.hdl.controller.conversion import Converter, Term, look_up
from qfpga.spec.beats import BeatFlag
from qfpga.spec.controller.config import NO_ACTION, ControllerConfig
from qfpga.spec.controller.ports import Port
from qfpga.spec.cores import value_bits
from qfpga.spec.qhd.formats import INPUT_BITS

_FEWEST_CLOCKS = 2  # the learn pin is held in the first, and compared in the second


def layout(fields: Iterable[Port]) -> Any:
    return data.StructLayout({field.name: Shape(field.bits, field.signed) for field in fields})


class Intake(wiring.Component):
    """Scales or bins a sample, and offers it to the core two to four clocks later.

    It holds one sample at a time, and takes it only when the core could take a beat.

    Members
    -------
    learn, wanted, settled:
        The learn pin; its value, held with the sample; and whether the core has that setting.
    o:
        `tlast` says that a word was held at a limit. The core hands it on with the answer.
    """

    i: Any
    learn: Signal
    wanted: Signal
    settled: Signal
    o: Any

    def __init__(self, config: ControllerConfig) -> None:
        self._config = config
        super().__init__(
            {
                "i": In(stream.Signature(layout(config.sample))),
                "learn": In(1),
                "wanted": Out(1),
                "settled": In(1),
                "o": Out(axi_stream(config.core.beat.itemsize)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, sample, i, o = self._config, self.i.payload, self.i, self.o
        empty = Signal(init=1)
        convert = Converter(m, empty)
        take, given = i.valid & i.ready, o.tvalid & o.tready

        terminated, truncated = (convert.held(sample[n], n) for n in ("terminated", "truncated"))
        firsts = Signal(config.core.walkers, init=(1 << config.core.walkers) - 1)
        with m.If(given):
            m.d.sync += firsts.eq(Cat(firsts[1:], terminated | truncated))

        observation, limited, faults = self._observation(convert)
        reward, clipped = convert.scaled(config.reward, sample["reward"], value_bits(config.core))
        fields = {
            "observation": observation,
            "reward": Term(reward.value.as_signed(), reward.stage),
        }
        if config.core.masks:
            fields["mask"] = Term(convert.held(sample["mask"], "mask"), 1)
        applied = Term(Const(0, 1), 0)
        if config.ports.applied_action:
            count, bits = sample["applied_action"], config.core.action_bits
            (applied,), unknown = convert.placed(config.applied, count, bits)
            faults += [Term(flag.value & ~firsts[0], flag.stage) for flag in unknown]
        bad = convert.any(faults, "bad")
        saturated = convert.any(limited + clipped, "saturated")

        def field(name: str) -> Value:
            return beat_field(o.tdata, config.core.beat, name)

        flags = {
            BeatFlag.FIRST: firsts[0],
            BeatFlag.TERMINATED: terminated,
            BeatFlag.TRUNCATED: truncated,
            BeatFlag.APPLIED: bad.value | config.ports.applied_action,
        }
        m.d.comb += [field(name).eq(term.value) for name, term in fields.items()]
        m.d.comb += [has_flag(field("flags"), flag).eq(value) for flag, value in flags.items()]
        m.d.comb += [
            field("action").eq(applied.value),
            has_flag(field("action"), NO_ACTION).eq(bad.value),
            o.tlast.eq(saturated.value),
            self.wanted.eq(convert.held(self.learn, "learn")),
        ]

        stages = [term.stage for term in (*fields.values(), applied, bad, saturated)]
        converted = Staged(m, take, 0, "taken", clear=0)[max(*stages, _FEWEST_CLOCKS) - 1]
        waiting = Signal()
        m.d.sync += [
            empty.eq(given | empty & ~take),
            i.ready.eq(~take & (i.ready | empty & o.tready & self.settled)),
            waiting.eq((converted | waiting) & ~self.settled),
            o.tvalid.eq((converted | waiting) & self.settled | o.tvalid & ~o.tready),
        ]
        return m

    def _observation(self, convert: Converter) -> tuple[Term, list[Term], list[Term]]:
        """The beat's field; the flags of words held at a limit; and those of bad inputs."""
        config, sample = self._config, self.i.payload
        terms: list[Term] = []
        flags: list[Term] = []
        if config.scalings:
            for line in config.scalings:
                word, outside = convert.scaled(line, sample[line.port.name], INPUT_BITS)
                terms, flags = [*terms, word], flags + outside
            return _side_by_side(terms), flags, []

        for each in config.placings:
            shares, bad = convert.placed(each, sample[each.port.name], config.state_bits)
            terms, flags = terms + shares, flags + bad
        (state,) = convert.summed(terms, "state")
        words = []
        for k, digit in enumerate(config.units.digits):
            if digit.size == 2 and digit.step.bit_count() == 1:
                # Each bit of the word is then a constant, or that bit of the state, or its inverse.
                bit = state.value[digit.step.bit_length() - 1]
                word_of_bit = look_up(bit, [digit.word(0), digit.word(digit.step)], INPUT_BITS)
                words.append(Term(word_of_bit, state.stage))
            else:
                table = list(map(digit.word, range(1 << config.state_bits)))
                words.append(convert.stored(state, table, INPUT_BITS, f"input{k}"))
        return _side_by_side(words) if words else state, [], flags


def _side_by_side(words: list[Term]) -> Term:
    return Term(Cat(word.value for word in words), max(word.stage for word in words))

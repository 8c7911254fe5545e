"""The dot-product and accumulate unit, which owns the model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from qfpga.hdl.common.arithmetic import overflows, saturate
from qfpga.hdl.common.shallow import pieces
from qfpga.hdl.common.staged import Staged, registered
from qfpga.hdl.qhd.phasors import (
    octagon_product,
    pass_sum,
    pass_sum_latency,
    phasor,
    product,
    product_latency,
)
from qfpga.hdl.qhd.sliced import SlicedTable, Sweep, choose, element_port, sweep_layout
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import OCTAGON_BITS
from qfpga.spec.qhd.registers import LEAK_SHIFT

CROWDED_BITS = 2
"""A word is crowded within `2**-CROWDED_BITS` of its limit."""

OVERLAP_LEAD = 2
"""`History`'s sums are ready this many clocks before the dot products: time to multiply them."""

_FEW_ACTIONS = 4
"""Up to this many, one clock is enough to saturate a word and to choose among the actions."""


class DotStages:
    """When things happen to a slice, in clocks from its entry on `sweep`."""

    def __init__(self, config: QHDConfig) -> None:
        multiply = product_latency(config.phase_bits)
        self.step = SlicedTable.latency - 1
        self.words = self.step + multiply
        self.add_phases = self.step + 1 - multiply
        self.total = self.words + 2
        self.updated = self.total + (config.actions > _FEW_ACTIONS)
        self.probe = self.updated
        self.written = self.total + 3
        self.terms = self.probe + 1 + multiply
        self.overlap_terms = self.probe + multiply
        self.dots = max(
            self.terms + pass_sum_latency(2 * config.lanes),
            self.overlap_terms + pass_sum_latency(config.lanes) + OVERLAP_LEAD,
        )


def dot_bits(config: QHDConfig) -> int:
    """Bits that hold any dot product of a model vector with an encoded state."""
    return config.bits + config.phase_bits + (config.dim - 1).bit_length()


class DotAccumulate(wiring.Component):
    """One pass over the model: `M[add_action] += step * S`, saturating, then dot products with it.

    Every other action's vector gets `shared_step * S`. The increments are exact, so nothing is
    rounded here. The dot products are `Re(M . conj(S))` in full, and see the increments of their
    own pass. A pass may start `stages.updated` clocks after the last one started, once that has
    given all its slices.

    Parameters
    ----------
    model, target:
        The contents at configuration, by part, dimension and action; `target` if there is one.

    Members
    -------
    sweep:
        The slice. Each member below is due, or ready, at the stage of `stages` that it names.
    add_phases (`add_phases`); add, add_action, step, shared_step (`step`):
        Whether to add, and what. Without `add`, the steps must be 0.
    leak (`step`):
        Take `2**-LEAK_SHIFT` from each word past half its limit. The steps must be 0.
    state_phases, reached_phases, action, from_target (`probe`):
        The two states to probe with. `from_target` probes the target model with the second.
    copy (a clock before `probe`):
        Overwrite the target model with the model.
    clipped, crowded (`written`, from the last slice):
        Whether a word saturated in this pass, and whether any is near its limit.
    taken, options (`dots`, from the last slice):
        The first state's dot product with `action`'s vector, and the second's with each vector.
    model, target:
        Single words, between passes. Column `2 * action + part` holds each vector's parts.
    """

    sweep: data.View
    add_phases: Any
    add: Signal
    add_action: Signal
    step: Signal
    shared_step: Signal
    leak: Signal
    state_phases: Any
    reached_phases: Any
    action: Signal
    from_target: Signal
    copy: Signal
    clipped: Signal
    crowded: Signal
    taken: Signal
    options: Any
    model: Any
    target: Any

    def __init__(
        self,
        config: QHDConfig,
        *,
        model: NDArray[np.int64],
        target: NDArray[np.int64] | None = None,
    ) -> None:
        self._config, self._model, self._target = config, model, target
        self.stages = DotStages(config)
        phases = In(config.phase_bits).array(config.lanes)
        words = In(element_port(config, signed(config.bits), 2 * config.actions))
        super().__init__(
            {
                "sweep": In(sweep_layout(config)),
                "add_phases": phases,
                "add": In(1),
                "add_action": In(config.action_bits),
                "step": In(signed(config.step_bits)),
                "shared_step": In(signed(config.step_bits)),
                "leak": In(1),
                "state_phases": phases,
                "reached_phases": phases,
                "action": In(config.action_bits),
                "from_target": In(1),
                "copy": In(1),
                "clipped": Out(1),
                "crowded": Out(1),
                "taken": Out(signed(dot_bits(config))),
                "options": Out(signed(dot_bits(config))).array(config.actions),
                "model": words,
                "target": words,
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sweep = Sweep(m, self._config, self.sweep)
        updated = self._accumulate(m, sweep)
        probed = updated if self._target is None else self._with_target(m, sweep, updated)
        timing = sweep.first[self.stages.dots - 1], self.stages.dots - self.stages.terms

        by_part = [list(zip(*updated[part::2], strict=True)) for part in range(2)]
        own = [[choose(self.action, words) for words in part] for part in by_part]
        pass_sum(m, _terms(m, own, _phasors(m, self.state_phases)), self.taken, *timing)
        reached = _phasors(m, self.reached_phases)
        for action, total in enumerate(self.options):
            pass_sum(m, _terms(m, probed[2 * action :][:2], reached), total, *timing)
        return m

    def _table(
        self, m: Module, name: str, init: NDArray[np.int64], sweep: Sweep, stage: int
    ) -> SlicedTable:
        """A model's memories, whose words are ready at `stage`."""
        columns = init.transpose(1, 2, 0).reshape(self._config.dim, -1)
        table = SlicedTable(self._config, signed(self._config.bits), columns, writable=True)
        m.submodules[name] = table
        wiring.connect(m, wiring.flipped(getattr(self, name)), table.element)
        for column, index in enumerate(table.read_index):
            m.d.comb += table.read[column].eq(sweep.valid[stage - table.latency])
            m.d.comb += index.eq(sweep.index[stage - table.latency])
        return table

    def _accumulate(self, m: Module, sweep: Sweep) -> list[list[Value]]:
        """Add the increments. Gives every new word, by column and lane."""
        config, stages = self._config, self.stages
        table = self._table(m, "model", self._model, sweep, stages.words)
        changing = sweep.valid[stages.step] & (self.add | self.leak)
        writing = Staged(m, changing, stages.step, "writing")[stages.total - 1]
        leaking = Staged(m, self.leak, stages.step, "leaking")[stages.words]
        m.d.comb += table.write.eq(writing.replicate(len(table.write)))
        m.d.comb += table.write_index.eq(sweep.index[stages.total - 1])

        updated: list[list[Value]] = [[] for _ in table.words]
        clipped, crowded = [], []
        for (column, lane), (increment, carry) in self._increments(m).items():
            word = table.words[column][lane]
            leaks = leaking & (word[-1] ^ word[-2])
            increment = Mux(leaks, ~word.shift_right(LEAK_SHIFT), increment)
            carry |= leaks
            increment, carry = (
                registered(m, sweep.unless_spare(lane, stages.words, value), name)
                for value, name in [(increment, "increment"), (carry, "carry")]
            )
            exact = registered(m, word, "old") + increment + carry
            total = registered(m, exact[: config.bits + 1].as_signed(), "total")
            new = saturate(total, config.bits)
            m.d.comb += table.write_words[column][lane].eq(new)
            updated[column].append(Staged(m, new, stages.total, "word")[stages.updated])
            clipped.append(overflows(total, config.bits))
            crowded.append(clipped[-1] | _crowded(total[:-1]))

        for flag, found in (self.clipped, clipped), (self.crowded, crowded):
            groups = [piece.any() for piece in pieces(registered(m, Cat(found), "found"), 30)]
            anywhere = registered(m, Cat(groups), f"{flag.name}_groups").any()
            m.d.sync += flag.eq(anywhere | (flag & ~sweep.first[stages.written - 1]))
        return updated

    def _increments(self, m: Module) -> dict[tuple[int, int], tuple[Value, Value]]:
        """What each word gains, by column and lane, at `words`: a number and a carry to add."""
        config, stages = self._config, self.stages
        taken = [self.add_action == action for action in range(config.actions)]
        amplitudes = {
            (part, lane): amplitude
            for lane, parts in enumerate(_phasors(m, self.add_phases))
            for part, amplitude in enumerate(parts)
        }
        if config.phase_bits == OCTAGON_BITS:
            steps = [registered(m, Mux(own, self.step, self.shared_step), "step") for own in taken]
            return {
                (2 * action + part, lane): octagon_product(step, amplitude)
                for action, step in enumerate(steps)
                for (part, lane), amplitude in amplitudes.items()
            }
        # These products take DSPs, so the actions share them.
        taken = [Staged(m, own, stages.step, "taken")[stages.words] for own in taken]
        products = {
            place: [product(m, step, amplitude, "gain") for step in (self.step, self.shared_step)]
            for place, amplitude in amplitudes.items()
        }
        return {
            (2 * action + part, lane): (Mux(own, *both), Const(0))
            for action, own in enumerate(taken)
            for (part, lane), both in products.items()
        }

    def _with_target(self, m: Module, sweep: Sweep, words: list[list[Value]]) -> list[list[Value]]:
        """The target model's words if `from_target`, or else these."""
        assert self._target is not None
        stage = self.stages.probe
        table = self._table(m, "target", self._target, sweep, stage)
        m.d.comb += table.write.eq((self.copy & sweep.valid[stage - 1]).replicate(len(words)))
        m.d.comb += table.write_index.eq(sweep.index[stage - 1])
        for column, ports in zip(words, table.write_words, strict=True):
            m.d.comb += [port.eq(word) for port, word in zip(ports, column, strict=True)]
        return [
            [Mux(self.from_target, old, new) for old, new in zip(*columns, strict=True)]
            for columns in zip(table.words, words, strict=True)
        ]


def _crowded(word: Value) -> Value:
    return (word[-1 - CROWDED_BITS : -1] ^ word[-1].replicate(CROWDED_BITS)).all()


def _phasors(m: Module, phases: Sequence[Value]) -> list[list[Value]]:
    """The cosine and sine in each lane, a clock later."""
    return [[registered(m, part, "amplitude") for part in phasor(phase)] for phase in phases]


def _terms(
    m: Module, vector: Sequence[Sequence[Value]], phasors: Sequence[Sequence[Value]]
) -> list[Value]:
    """The products of a vector's slice, by part and lane, with phasors that come a clock later."""
    return [
        product(m, registered(m, vector[part][lane], "operand"), amplitude, "term")
        for lane, amplitudes in enumerate(phasors)
        for part, amplitude in enumerate(amplitudes)
    ]

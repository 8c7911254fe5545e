"""The dot-product and accumulate unit, which owns the model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from qfpga.hdl.common.arithmetic import overflows, saturate
from qfpga.hdl.common.shallow import pieces
from qfpga.hdl.common.staged import Staged, registered
from qfpga.hdl.qhd.phasors import pass_sum, pass_sum_latency, phasor, product, product_latency
from qfpga.hdl.qhd.sliced import SlicedTable, Sweep, choose, element_port, sweep_layout
from qfpga.spec.qhd.config import QHDConfig

CROWDED_BITS = 2
"""A word is crowded within `2**-CROWDED_BITS` of its limit."""

OVERLAP_LEAD = 2
"""`History`'s sums are ready this many clocks before the dot products: time to multiply them."""


class DotStages:
    """When things happen to a slice, in clocks from its entry on `sweep`."""

    def __init__(self, config: QHDConfig) -> None:
        multiply = product_latency(config.phase_bits)
        self.increment = SlicedTable.latency + 1
        self.step = self.increment - multiply
        self.add_phases = self.step - 1
        self.total = self.increment + 1
        self.updated = self.total + 1
        self.probe = self.updated
        self.written = self.updated + 3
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

    The increment is exact, so nothing is rounded here. The dot products are `Re(M . conj(S))` in
    full, and see the increment of their own pass. A pass may start `stages.updated` clocks after
    the last one started, once that has given all its slices.

    Parameters
    ----------
    model, target:
        The contents at configuration, by part, dimension and action; `target` if there is one.

    Members
    -------
    sweep:
        The slice. Each member below is due, or ready, at the stage of `stages` that it names.
    add_phases (`add_phases`); add, add_action, step (`step`):
        Whether to add, and what. Without `add`, the step must be 0.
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
        """Add the increment to one action's vector. Gives every new word, by column and lane."""
        config, stages, read = self._config, self.stages, SlicedTable.latency
        table = self._table(m, "model", self._model, sweep, read)
        action = Staged(m, self.add_action, stages.step, "add_action")
        adding = sweep.valid[stages.step] & self.add
        enabled = Cat(adding & (self.add_action == n) for n in range(config.actions))
        writing = Staged(m, enabled, stages.step, "writing")
        early, chosen = writing[stages.total - 1], writing[stages.total]
        m.d.comb += table.write.eq(Cat(early[column // 2] for column in range(len(table.write))))
        m.d.comb += table.write_index.eq(sweep.index[stages.total - 1])

        updated: list[list[Value]] = [[] for _ in table.words]
        clipped = []
        for lane, amplitudes in enumerate(_phasors(m, self.add_phases)):
            for part, amplitude in enumerate(amplitudes):
                words = [column[lane] for column in table.words[part::2]]
                old = registered(m, choose(action[read], words), "old")
                increment = product(m, self.step, amplitude, "increment")
                exact = old + sweep.unless_spare(lane, stages.increment, increment)
                total = registered(m, exact[: config.bits + 1].as_signed(), "total")
                new = saturate(total, config.bits)
                clipped.append(registered(m, overflows(total, config.bits), "clipped"))
                for n, word in enumerate(words):
                    kept = Staged(m, word, read, "kept")[stages.total]
                    m.d.comb += table.write_words[2 * n + part][lane].eq(new)
                    updated[2 * n + part].append(registered(m, Mux(chosen[n], new, kept), "word"))

        crowded = [
            Cat(_crowded(word) for word in words).any() for words in zip(*updated, strict=True)
        ]
        for flag, found in (self.clipped, clipped), (self.crowded, crowded):
            groups = [piece.any() for piece in pieces(registered(m, Cat(found), "found"), 12)]
            anywhere = registered(m, Cat(groups), f"{flag.name}_groups").any()
            m.d.sync += flag.eq(anywhere | (flag & ~sweep.first[stages.written - 1]))
        return updated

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

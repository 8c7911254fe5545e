"""The encodings of the last two passes, and how far the latest overlaps this one's."""

from typing import Any

from amaranth import Cat, Module, Value, signed
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.common.staged import registered
from qfpga.hdl.qhd.dot import OVERLAP_LEAD, DotStages
from qfpga.hdl.qhd.phasors import look_up, pass_sum, phasor
from qfpga.hdl.qhd.sliced import Sweep, sweep_layout
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import OCTAGON_BITS, phasor_table


def overlap_bits(config: QHDConfig) -> int:
    """The energy's bits, one more as the table's points differ in length, and a sign."""
    return config.energy_bits + 2


class History(wiring.Component):
    """Works beside `DotAccumulate`, on the same `sweep` and at its stages.

    Members
    -------
    state_phases, reached_phases (`probe`):
        This pass's two states.
    add_phases (`add_phases`):
        The first state of the pass before last.
    overlaps (`OVERLAP_LEAD` before `dots`, from the last slice):
        The dot products of this pass's two states with the first state of the last pass.
    """

    sweep: data.View
    state_phases: Any
    reached_phases: Any
    add_phases: Any
    overlaps: Any

    def __init__(self, config: QHDConfig) -> None:
        self._config = config
        phases = In(config.phase_bits).array(config.lanes)
        super().__init__(
            {
                "sweep": In(sweep_layout(config)),
                "state_phases": phases,
                "reached_phases": phases,
                "add_phases": phases.flip(),
                "overlaps": Out(signed(overlap_bits(config))).array(2),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, stages = self._config, DotStages(self._config)
        sweep = Sweep(m, config, self.sweep)
        last = registered(
            m, self._keep(m, "last", sweep, self.state_phases, stages.probe - 1), "last_phases"
        )
        last_phases = [last.word_select(n, config.phase_bits) for n in range(config.lanes)]
        older = self._keep(m, "older", sweep, last_phases, stages.add_phases)
        m.d.comb += Cat(self.add_phases).eq(older)

        due, ready = stages.overlap_terms, stages.dots - OVERLAP_LEAD
        for n, phases in enumerate([self.state_phases, self.reached_phases]):
            terms = []
            for lane, pair in enumerate(zip(phases, last_phases, strict=True)):
                term = sweep.unless_spare(lane, due - 1, _overlap(m, *pair))
                terms.append(registered(m, term, "overlap"))
            pass_sum(m, terms, self.overlaps[n], sweep.first[ready - 1], ready - due)
        return m

    def _keep(self, m: Module, name: str, sweep: Sweep, phases: list[Value], stage: int) -> Value:
        """Store `phases` at `probe`, and give them back at `stage` of the next pass."""
        probe, slices = DotStages(self._config).probe, max(self._config.slices, 2)
        m.submodules[name] = ram = memory.Memory(shape=len(Cat(phases)), depth=slices, init=[])
        read, write = ram.read_port(), ram.write_port()
        m.d.comb += [
            read.addr.eq(sweep.index[stage - 1]),
            write.en.eq(sweep.valid[probe]),
            write.addr.eq(sweep.index[probe]),
            write.data.eq(Cat(phases)),
        ]
        return read.data


def _overlap(m: Module, one: Value, other: Value) -> Value:
    """The dot product of two phasors, in the clock before `product_latency`."""
    if len(one) == OCTAGON_BITS:
        table = phasor_table(OCTAGON_BITS)
        return look_up(Cat(one, other), (table @ table.T).ravel().tolist())
    parts = zip(phasor(one), phasor(other), strict=True)
    real, imaginary = (registered(m, a, "factor") * registered(m, b, "factor") for a, b in parts)
    return real + imaginary

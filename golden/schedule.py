"""A rate that decays geometrically down to a floor.

Each tick adds `NAME_decay` to the phase `NAME_phase`. When the phase overflows, the rate loses
`2**-shift` of itself. That needs no multiplier, and a decay of 0 keeps the rate constant.
"""

from collections.abc import MutableMapping

from qfpga.spec.numbers import RATE_SPARE_BITS
from qfpga.spec.schedule import DECAY_SHIFT, PHASE_BITS


class Schedule:
    """The golden model of one schedule, working on a model's registers."""

    def __init__(
        self, registers: MutableMapping[str, int], name: str, *, shift: int = DECAY_SHIFT
    ) -> None:
        self._registers, self._name, self._shift = registers, name, shift
        self._floor, self._decay, self._phase = f"{name}_floor", f"{name}_decay", f"{name}_phase"

    def rate(self) -> int:
        """The rate in force, with `RATE_BITS` fraction bits."""
        return max(self._registers[self._name], self._registers[self._floor]) >> RATE_SPARE_BITS

    def tick(self) -> None:
        registers = self._registers
        phase = registers[self._phase] + registers[self._decay]
        if phase >> PHASE_BITS:
            phase -= 1 << PHASE_BITS
            registers[self._name] -= registers[self._name] >> self._shift
        registers[self._phase] = phase

"""A rate that decays geometrically down to a floor.

Each tick adds `NAME_decay` to the phase `NAME_phase`. When the phase overflows, the rate loses
`2**-shift` of itself. That needs no multiplier, and a decay of 0 keeps the rate constant.
"""

from collections.abc import MutableMapping

from qfpga.spec.numbers import RATE_SPARE_BITS
from qfpga.spec.schedule import DECAY_SHIFT, PHASE_BITS


def rate_in_force(value: int, floor: int) -> int:
    """The rate that the arithmetic uses, with `RATE_BITS` fraction bits."""
    return (value if value > floor else floor) >> RATE_SPARE_BITS


def ticked(value: int, phase: int, decay: int, shift: int) -> tuple[int, int]:
    """The rate's register and its phase after one tick."""
    phase += decay
    if phase >> PHASE_BITS:
        return value - (value >> shift), phase - (1 << PHASE_BITS)
    return value, phase


class Schedule:
    """The golden model of one schedule, working on a model's registers."""

    def __init__(
        self, registers: MutableMapping[str, int], name: str, *, shift: int = DECAY_SHIFT
    ) -> None:
        self._registers, self._name, self._shift = registers, name, shift
        self._floor, self._decay, self._phase = f"{name}_floor", f"{name}_decay", f"{name}_phase"

    def rate(self) -> int:
        return rate_in_force(self._registers[self._name], self._registers[self._floor])

    def tick(self) -> None:
        registers = self._registers
        if decay := registers[self._decay]:
            registers[self._name], registers[self._phase] = ticked(
                registers[self._name], registers[self._phase], decay, self._shift
            )

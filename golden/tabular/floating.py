"""The tabular learner in floating point, which shows what fixed point costs."""

from typing import Any

import numpy as np

from qfpga.golden.tabular.model import TabularModel
from qfpga.spec.numbers import RATE_BITS, rate_value, word_range
from qfpga.spec.regmap import Image
from qfpga.spec.tabular.registers import WriteFilter


class FloatTabularModel(TabularModel):
    """The same walkers, schedules and random draws, with no rounding in an update.

    The table is in the units of the widest words, and is rounded to them only when it is read.
    """

    def write(self, image: Image) -> None:
        super().write(image)
        self.tables["q"] = self.tables["q"].astype(float)

    def read(self, *names: str) -> dict[str, Any]:
        values = super().read(*names)
        if "q" in values:
            values["q"] = np.rint(values["q"]).clip(*word_range(self.config.bits)).astype(np.int64)
        return values

    def _update(self, state: int, action: int, reward: int, future: float) -> None:
        registers, q = self.registers, self.tables["q"]
        old = q.item(state, action)
        target = reward + rate_value(registers["gamma"]) * future
        new = old + self._alpha.rate() / (1 << RATE_BITS) * (target - old)
        mode = registers["write_filter"]
        if new > old or mode == WriteFilter.OFF or (new < old and mode == WriteFilter.CHANGED):
            q[state, action] = new
            registers["writes"] += 1
        registers["updates"] += 1
        # Too large to read back as a word, so the host must move the binary point.
        registers["saturations"] += abs(new) >= 1 << self.config.bits - 1
        self._alpha.tick()
        self._epsilon.tick()

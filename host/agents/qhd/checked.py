"""QHD's default backend: the simulated circuit, and on a long run its model after a first stretch.

The two give the same bits, and the model is over a hundred times as fast.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from qfpga.golden.device import Device
from qfpga.golden.qhd.model import QHDModel
from qfpga.spec.errors import QfpgaError
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.regmap import Image

_WHOLE_SECONDS, _STRETCH_SECONDS = 60, 3
_SECONDS_A_TERM = 1.2e-8  # roughly, on a desktop; a fixed figure, so that runs can be repeated


def _passes_in(seconds: float, config: QHDConfig) -> float:
    return seconds / (_SECONDS_A_TERM * config.dim * (config.inputs + 4 * config.actions))


class Allowance:
    """What the simulator is still to do for one agent.

    Attributes:
        updates: Those that it has made beside the model.
        handed_over: Whether the model has done any of the work alone.
    """

    def __init__(self) -> None:
        self.updates, self.handed_over = 0, False
        self._whole, self._seconds, self._spent = False, _STRETCH_SECONDS, 0.0

    def plan(self, config: QHDConfig, updates: float, batch: int) -> None:
        """Get ready for a run of so many updates, or of a length that its episodes will decide."""
        self._whole = updates * (1 + 1 / batch) <= _passes_in(_WHOLE_SECONDS, config)
        self._seconds = _WHOLE_SECONDS if updates == math.inf else _STRETCH_SECONDS

    def device(self, config: QHDConfig, simulated: Callable[[QHDConfig], Device]) -> Device:
        whole, self._whole = self._whole, False
        if whole:
            return simulated(config)
        return QHDModel(config) if self.handed_over else _Checked(simulated(config), self)

    def beats(self, config: QHDConfig, batch: int, wanted: int) -> int:
        """How many of these beats the simulator takes."""
        left = math.ceil((_passes_in(self._seconds, config) - self._spent) / (batch + 1))
        taken = min(max(left, 0), wanted)
        self._spent += taken * (batch + 1)
        return taken


class _Checked(Device):
    """The model, and while the allowance lasts the circuit too, which must agree with it."""

    config: QHDConfig

    def __init__(self, circuit: Any, allowance: Allowance) -> None:
        self.config, self.regmap = circuit.config, circuit.regmap
        self._circuit: Device | None = circuit
        self._model, self._allowance, self._cycles = QHDModel(self.config), allowance, 0

    def write(self, image: Image) -> None:
        self._model.write(image)
        if self._circuit:
            self._circuit.write(image)

    def read(self, *names: str) -> dict[str, Any]:
        return self._model.read(*names)

    def run(self, updates: int) -> None:
        self._model.run(updates)

    def feed(self, beats: bytes) -> bytes:
        if self._circuit is None:
            return self._model.feed(beats)
        batch, count = max(self._model.registers["batch"], 1), self._count_beats(beats)
        split = self._allowance.beats(self.config, batch, count) * self.config.beat.itemsize
        answers = self._model.feed(beats[:split])
        if self._circuit.feed(beats[:split]) != answers:
            raise _disagreement("an action")
        if split == len(beats):
            return answers
        self.close()
        self._allowance.handed_over = True
        return answers + self._model.feed(beats[split:])

    def counters(self) -> dict[str, int]:
        if self._circuit:
            self._cycles = self._circuit.counters()["cycles"]
        return self._model.counters() | {"cycles": self._cycles}

    def close(self) -> None:
        if circuit := self._circuit:
            expected = self.counters()
            self._circuit = None
            try:
                found = circuit.counters() | circuit.read("model", "random")
            finally:
                circuit.close()
            for name, value in (expected | self._model.read("model", "random")).items():
                if not np.array_equal(found[name], value):
                    raise _disagreement(f"`{name}`")
            self._allowance.updates += expected["updates"]


def _disagreement(what: str) -> QfpgaError:
    return QfpgaError(
        f"the simulated circuit and its model disagree on {what}, which is a fault in qfpga; "
        "--backend sim or --backend golden runs either alone"
    )

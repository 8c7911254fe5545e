"""The golden model of the QHD core: its registers and tables, on which `rule` works."""

import struct
from functools import cache
from types import ModuleType
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qfpga.golden.device import Model
from qfpga.golden.qhd.encoding import with_bases
from qfpga.golden.qhd.rule import Tables
from qfpga.golden.qhd.vectors import Bases
from qfpga.spec.errors import QfpgaError
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.registers import FORBIDDEN
from qfpga.spec.regmap import Image, Source

_MODELS = ("model", "target_model")
_STATES = ("replay_state", "replay_reached", "walker_state")
_DERIVED = ("value_bits", "value_shift", "step_bits", "step_shift", "gain")


@cache
def _compiled() -> ModuleType:
    """Imported at its first use, so that nothing else waits for Numba."""
    from qfpga.golden.qhd import compiled

    return compiled


class QHDModel(Model):
    """Every action and every stored word of the circuit."""

    config: QHDConfig
    tables: dict[str, NDArray[Any]]

    _word: ClassVar[type] = np.int32
    _value: ClassVar[type] = np.int64

    def __init__(self, config: QHDConfig, image: Image | None = None) -> None:
        self._encoded: NDArray[Any] = np.zeros((2, config.dim), self._word)
        super().__init__(config, with_bases(config, image))
        constants = {name: getattr(config, name) for name in _DERIVED} | {
            "every_action": np.int64(np.uint64((1 << config.actions) - 1)),
            "head_words": config.beat.fields["observation"][1] // 2,  # type: ignore[index]
            "word_limit": self._word_limit(),
        }
        kinds = {name: "Q" if name == "random" else "q" for name in self.registers}
        fields = [*kinds.items(), *((name, "q") for name in constants)]
        row = (*self.registers.values(), *constants.values())
        self._record: Any = np.array([row], np.dtype((np.record, fields)))
        # NumPy takes ten times as long to copy the registers in and out.
        self._packing = "".join(kinds.values())

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy's tables are no longer views."""
        vars(self).update(state)
        self.write({})

    def write(self, image: Image) -> None:
        super().write(image)
        config, tables = self.config, self.tables
        if image.keys() & {"theta", "bias"}:
            self._bases = tuple(Bases.of(tables["theta"], tables["bias"], config.phase_bits))
        # The rule's arrays are laid out for speed, and `tables` become views of them.
        own = {"values": np.zeros(config.actions, self._value), "encoded": self._encoded}
        own["allowed"] = np.zeros(config.actions, np.int64)
        for name in tables.keys() & Tables._fields:
            kind = self._word if name in _MODELS else np.int16 if name in _STATES else np.int64
            own[name] = np.ascontiguousarray(np.moveaxis(tables[name], -1, 0), kind)
            tables[name] = np.moveaxis(own[name], 0, -1)
        own.setdefault("target_model", own["model"])
        for name in FORBIDDEN:
            own.setdefault(name, np.zeros(config.buffer, np.int64))
        self._tables, self._model = tuple(Tables(**own)), own["model"]

    def read(self, *names: str) -> dict[str, Any]:
        values = super().read(*names)
        return values | {n: np.rint(values[n]).astype(np.int64) for n in names if n in self.tables}

    def feed(self, beats: bytes) -> bytes:
        registers = self.registers
        self._check_source(registers["source"], stream=True)
        count = self._count_beats(beats)
        words = np.frombuffer(beats, "<i2").reshape(count, self.config.beat.itemsize // 2)
        answers = np.empty((count if registers["source"] == Source.LIVE else 0, 2), np.uint8)
        struct.pack_into(self._packing, self._record, 0, *registers.values())
        try:
            _compiled().feed(self._record, self._tables, self._bases, words, answers)
        finally:
            registers.update(
                zip(registers, struct.unpack_from(self._packing, self._record), strict=True)
            )
        return answers.tobytes()

    def values(self, observation: ArrayLike) -> NDArray[Any]:
        """Q for the words of one observation or of a batch, with the actions last."""
        config, words = self.config, np.array(observation, np.int16, order="C")
        if words.shape[-1:] != (config.inputs,):
            raise QfpgaError(f"an observation is {config.inputs} words, not {words.shape}")
        states = words.reshape(-1, config.inputs)
        out: NDArray[Any] = np.empty((len(states), config.actions), self._value)
        _compiled().values(self._record, self._model, self._bases, states, self._encoded, out)
        return out.reshape(*words.shape[:-1], config.actions)

    def encode(self, observation: ArrayLike) -> NDArray[np.float64]:
        """The hypervector of one observation or of a batch: pairs of a cosine and a sine."""
        words = np.asarray(observation)
        pairs = np.empty((*words.shape[:-1], self.config.dim, 2))
        for index in np.ndindex(words.shape[:-1]):
            self.values(words[index])
            pairs[index] = self._encoded.T
        return pairs.reshape(*words.shape[:-1], -1)

    def _word_limit(self) -> int:
        return 1 << self.config.bits - 1

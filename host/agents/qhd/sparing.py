"""A driver that does not carry a replay buffer's empty slots over the bus."""

from typing import Any

import numpy as np

from qfpga.device.driver import Driver
from qfpga.device.transport import Transport
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.regmap import Image
from qfpga.spec.words import from_words, to_words, word_offsets


class SparingDriver(Driver):
    """The buffer fills from its first slot, and is most of a QHD core's words.

    The slots past those that have been used are known to hold 0, if the core is `fresh` from
    configuration or once they have all been written.
    """

    config: QHDConfig

    def __init__(self, transport: Transport, *, fresh: bool = False) -> None:
        super().__init__(transport)
        self._tables = [name for name in self.regmap.windows if name.startswith("replay_")]
        self._used = dict.fromkeys(self._tables, 0 if fresh else self.config.buffer)

    def write(self, image: Image) -> None:
        values = self.regmap.checked(image)
        self._note_full_slots()
        super().write({name: value for name, value in values.items() if name not in self._used})
        for name in filter(values.__contains__, self._tables):
            filled = np.flatnonzero(values[name].reshape(-1, self.config.buffer).any(axis=0))
            used = int(filled.max(initial=-1)) + 1
            offsets = self._offsets(name, max(used, self._used[name]))
            if offsets.size:
                self.transport.write(
                    offsets, to_words(self.regmap[name], values[name])[: offsets.size]
                )
            self._used[name] = used

    def read(self, *names: str) -> dict[str, Any]:
        values = super().read(*(name for name in names if name not in self._used))
        if tables := [name for name in names if name in self._used]:
            self._note_full_slots()
        for name in tables:
            words = np.zeros_like(word_offsets(self.regmap, name))
            if (offsets := self._offsets(name, self._used[name])).size:
                words[: offsets.size] = self.transport.read(offsets)
            values[name] = from_words(self.regmap[name], words)
        return {name: values[name] for name in names}

    def _note_full_slots(self) -> None:
        full = max(super().read("replay_count", "replay_head").values())
        self._used = {name: max(used, full) for name, used in self._used.items()}

    def _offsets(self, name: str, slots: int) -> Any:
        offsets = word_offsets(self.regmap, name)
        return offsets[: offsets.size // self.config.buffer * slots]

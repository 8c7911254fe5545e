"""Registers and tables as words on the bus."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.spec.regmap import WORD_BYTES, Register, RegisterMap, Window


def word_offsets(regmap: RegisterMap, name: str) -> NDArray[np.uint32]:
    """The byte offset of each word, in rising order."""
    item = regmap[name]
    words = np.arange(item.words) if isinstance(item, Register) else item.addresses().ravel("F")
    return (regmap.offsets[name] + WORD_BYTES * words).astype(np.uint32)


def to_words(item: Register | Window, value: Any) -> NDArray[np.uint32]:
    """A value as the words at `word_offsets`."""
    if isinstance(item, Register):
        size = item.words * WORD_BYTES
        return np.frombuffer(int(value).to_bytes(size, "little", signed=item.signed), "<u4")
    return value.ravel("F").astype(np.uint32)


def from_words(item: Register | Window, words: NDArray[np.uint32]) -> Any:
    """The value that the words at `word_offsets` hold."""
    if isinstance(item, Register):
        return int.from_bytes(words.astype("<u4").tobytes(), "little", signed=item.signed)
    values = words.astype(np.int32) if item.signed else words
    return np.ascontiguousarray(values.reshape(item.shape, order="F"), np.int64)

"""How the driver reaches a core. A simulator and a board differ in nothing else."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class Transport(Protocol):
    """A core's bus and streams. A bus error, or a core that does not answer, is a `QfpgaError`."""

    def read(self, offsets: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """The words at these byte offsets, read in order. Most come in long consecutive runs."""

    def write(self, offsets: NDArray[np.uint32], words: NDArray[np.uint32]) -> None:
        """Write the words to these byte offsets, in order."""

    def exchange(self, beats: bytes, beat_bytes: int, answer_bytes: int) -> bytes:
        """Send the beats, `tlast` on the last; return their answers, if those have a size."""

    def wait(self) -> None:
        """Let the core work for a short while, or until its interrupt."""

    def close(self) -> None:
        """Release the simulator or the port."""

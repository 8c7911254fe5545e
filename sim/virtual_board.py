"""A simulated board behind a pseudo-terminal, which programs open like a USB serial port."""

import os
import select
import threading
from typing import Self

from qfpga.sim.board import SimulatedBoard
from qfpga.spec.errors import QfpgaError

_READ_BYTES = 1 << 16
_NAP_SECONDS = 0.05
_IDLE_CLOCKS = 1_000_000
"""With its line silent for this long, the board's clock stops, so that it takes no CPU.
A driver polls all through a run, which keeps it going."""


class VirtualBoard:
    """Serves `board` on the terminal named `port`, from a thread, while it is entered."""

    def __init__(self, board: SimulatedBoard) -> None:
        if os.name != "posix":
            raise QfpgaError("a virtual board needs pseudo-terminals, which this system lacks")
        import tty

        self._board = board
        # Keeping the far end open too lets hosts come and go.
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.port = os.ttyname(self._far)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def _serve(self) -> None:
        board, unsent = self._board, b""
        while not self._stop.is_set():
            idle = board.quiet_clocks > _IDLE_CLOCKS
            readable, writable, _ = select.select(
                [self._near], [self._near] if unsent else [], [], _NAP_SECONDS if idle else 0
            )
            if readable:
                board.send(os.read(self._near, _READ_BYTES))
            if writable:
                unsent = unsent[os.write(self._near, unsent) :]
            if readable or not idle:
                unsent += board.run()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._thread.join()
        os.close(self._near)
        os.close(self._far)

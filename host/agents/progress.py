"""What a long run owes whoever is watching: a progress bar, and a clean stop at Ctrl-C."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

ENDING_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def progress_bar(total: int, label: str, unit: str = "updates", *, show: bool = True) -> Any:
    """A tqdm bar, with the time left, on standard error; silent but in a terminal or a notebook."""
    return tqdm(
        total=total,
        desc=label,
        unit=f" {unit}",
        unit_scale=total >= 10_000,
        leave=False,
        dynamic_ncols=True,
        disable=True if not show else False if "ipykernel" in sys.modules else None,
    )


@contextmanager
def deferred_interrupt() -> Iterator[Callable[[], bool]]:
    """Hold Ctrl-C back until the block ends, so that it never lands in the middle of a transfer.

    Yields a function that says whether to wind up. A second Ctrl-C is not held back.
    """
    pressed = False

    def note(*_: object) -> None:
        nonlocal pressed
        if pressed:
            raise KeyboardInterrupt
        pressed = True

    # Only the main thread may set handlers, and a program's own handler is its own business.
    ours = [
        number
        for number in ENDING_SIGNALS
        if threading.current_thread() is threading.main_thread()
        and signal.getsignal(number) is signal.default_int_handler
    ]
    for number in ours:
        signal.signal(number, note)
    try:
        yield lambda: pressed
    finally:
        for number in ours:
            signal.signal(number, signal.default_int_handler)
    if pressed:
        raise KeyboardInterrupt

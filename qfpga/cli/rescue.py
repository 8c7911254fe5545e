"""Keeping the work of a command that is cut short."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from qfpga.spec.errors import QfpgaError
from qfpga.synth.files import uninterrupted


def rescue(save: Callable[[Path], None], out: Path | None, *, out_is_free: bool) -> Path:
    """Save in `out` if it is free, else beside it, else in a temporary folder. Says where."""
    with uninterrupted():
        if out is not None:
            with suppress(OSError, QfpgaError):
                folder = (
                    out
                    if out_is_free
                    else Path(
                        tempfile.mkdtemp(
                            prefix=f"{out.resolve().name}-partial-", dir=out.resolve().parent
                        )
                    )
                )
                save(folder)
                return folder
        save(folder := Path(tempfile.mkdtemp(prefix="qfpga-")))
        return folder

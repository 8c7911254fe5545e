"""The rule's own source, compiled by Numba and cached. Importing this takes half a second.

Where Numba has no build, as on 32-bit ARM, the same functions run as plain Python.
"""

import hashlib
import inspect
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from qfpga.golden import fixed, policy, rng, schedule
from qfpga.golden.qhd import rule, vectors
from qfpga.golden.qhd.vectors import Array, Bases
from qfpga.spec import beats, numbers
from qfpga.spec.qhd import formats, registers

_FUNCTIONS = fixed, policy, rng, schedule, vectors, rule
_CONSTANTS = beats, numbers, formats, registers

Entries = list[Callable[..., None]]


def _entries() -> Entries:
    # Numba's cache watches only this file, and whatever a function closes over.
    texts = [Path(inspect.getfile(module)).read_bytes() for module in _FUNCTIONS + _CONSTANTS]
    sources = hashlib.sha256(b"".join(texts)).hexdigest()

    # Numba tells the type of a plain tuple much sooner than that of a named one.
    def feed(record: Array, tables: Any, bases: Any, words: Array, out: Array) -> None:
        _ = sources
        rule.feed(record[0], rule.Tables(*tables), Bases(*bases), words, out)

    def values(
        record: Array, model: Array, bases: Any, states: Array, encoded: Array, out: Array
    ) -> None:
        _ = sources
        for n in range(len(states)):
            rule.values(record[0], model, Bases(*bases), states[n], encoded, out[n])

    return [feed, values]


def plain() -> Entries:
    """`feed` and `values`, some thousand times slower. A phase is meant to wrap."""
    return [np.errstate(over="ignore")(function) for function in _entries()]


def _compiled() -> Entries:
    from numba import njit
    from numba.extending import register_jitable

    for module in _FUNCTIONS:
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__:
                # Nothing allocates, so nothing need count its references to the many arrays.
                register_jitable(_nrt=False, fastmath={"reassoc"})(function)
    return [njit(cache=True)(function) for function in _entries()]


feed, values = _compiled() if find_spec("numba") else plain()

"""Compiling, timing and checking a CPU baseline."""

import ctypes
import os
import platform
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.store import Figures
from qfpga.golden.problem import Problem
from qfpga.host.studies.throughput import PAPER_SETTINGS
from qfpga.spec.errors import QfpgaError
from qfpga.synth.cache import cached, run_tool

GAMMA = PAPER_SETTINGS["gamma"]

# Sums of floats vectorise only if they may be reordered. That would halve the tabular rate.
_IN_ORDER = "-O3", "-ffp-contract=fast"
_FLAGS = {"tabular": _IN_ORDER, "noisy": _IN_ORDER, "qhd": ("-O3", "-ffast-math")}
# x86 compilers take the first and the last; those for Arm take either of the first two, or both.
_NATIVE_FLAGS = ("-march=native", "-mcpu=native", "-mprefer-vector-width=512")

Table = NDArray[np.floating[Any]]
Learner = Callable[[int], Table]
"""Makes that many updates from nothing, and gives the Q-values, states x actions."""


def measure(
    make: Callable[..., Learner],
    *,
    problem: Problem,
    updates: int,
    tolerance: float,
    quick: bool,
    source: str | None = None,
    early: int = 0,
    **options: Any,
) -> Figures:
    """Time what `make` gives, which is built from the C file `source`, or else on NumPy."""
    learn = make(problem, **options)
    figures, q = timed(learn, updates, quick=quick, source=source)
    figures["error"] = float(f"{checked_error(q, problem, tolerance):.2g}")
    if early:
        at_first, _ = timed(learn, early, quick=quick, source=source)
        figures["early_updates_per_second"] = at_first["updates_per_second"]
    return figures


def timed(
    learn: Learner, updates: int, *, quick: bool, source: str | None
) -> tuple[Figures, Table]:
    """The best of several runs, and the table that they learn."""
    seconds = []
    for _ in range(1 if quick else 7):
        began = time.process_time()
        q = learn(updates)
        seconds.append(time.process_time() - began)
    return {
        "updates_per_second": round(updates / min(seconds)),
        "updates": updates,
        "cpu": cpu_name(),
        "tools": _c_tools(source) if source else f"NumPy {np.__version__}",
    }, q


def checked_error(q: Table, problem: Problem, tolerance: float) -> float:
    """The largest distance of a Q-value from value iteration's, which must be in tolerance."""
    error = float(np.abs(q - problem.optimal_q(GAMMA))[problem.live].max())
    if not error <= tolerance:
        raise QfpgaError(f"a CPU baseline did not learn: a Q-value is off by {error:.2g}")
    return error


def compiled(name: str, **sizes: int) -> Callable[..., int]:
    """The `learn` function of a C file, taking arrays, ints and floats."""
    source = Path(__file__).absolute().parent / "c" / f"{name}.c"
    macros = [f"-D{macro}={value}" for macro, value in sizes.items()]

    def build(folder: Path) -> None:
        compiler, native = _compiler()
        flags = *_FLAGS[name], *native, *macros, "-fPIC"
        run_tool("cc", [*compiler, *flags, "-c", source, "-o", "learn.o"], folder)
        # Linked with -ffast-math, a library would flush the whole process's denormals to zero.
        run_tool("cc", [*compiler, "-shared", "learn.o", "-lm", "-o", "learn.so"], folder)

    folder = cached("baselines", [source.read_bytes(), cpu_name(), _c_tools(name), *macros], build)
    learn = ctypes.CDLL(str(folder / "learn.so")).learn
    convert = {np.ndarray: lambda array: array.ctypes, float: ctypes.c_float, int: ctypes.c_int}
    return lambda *arguments: learn(*(convert[type(value)](value) for value in arguments))


@cache
def _compiler() -> tuple[list[str], list[str]]:
    """The C compiler, `CC` if that is set, and the flags for native tuning that it takes."""
    compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    if not shutil.which(compiler[0]):
        raise QfpgaError(f"the CPU baselines need a C compiler: install {compiler[0]} or set CC")
    flags: list[str] = []
    for flag in _NATIVE_FLAGS:
        trial = [*compiler, *flags, flag, "-Werror", "-fsyntax-only", "-xc", os.devnull]
        result = subprocess.run(trial, capture_output=True, check=False)
        if not result.returncode and not result.stderr:
            flags.append(flag)
    return compiler, flags


def _c_tools(name: str) -> str:
    compiler, native = _compiler()
    banner = subprocess.check_output([*compiler, "--version"], text=True).splitlines()[0]
    return f"{banner} with `{' '.join([*_FLAGS[name], *native])}`"


def cpu_name() -> str:
    if platform.system() == "Darwin":
        command = ["sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.check_output(command, text=True).strip()
    # Unlike /proc/cpuinfo, lscpu names Arm cores too.
    facts = subprocess.check_output(["lscpu"], text=True, env=os.environ | {"LC_ALL": "C"})
    found = re.findall(r"^\s*(Model name|CPU family|Model):\s*(.+)", facts, re.MULTILINE)
    return ", ".join(text if key == "Model name" else f"{key} {text}" for key, text in found)

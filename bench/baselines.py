"""What one CPU core does with the same algorithms: tuned C, and plain NumPy."""

import ctypes
import os
import platform
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.markdown import millions, table
from bench.store import Figures, Jobs
from qfpga.golden.problem import Problem
from qfpga.golden.qhd import encoding
from qfpga.host.studies.throughput import PAPER_SETTINGS, TABULAR_UPDATES, benchmark_grid
from qfpga.spec.errors import QfpgaError
from qfpga.spec.qhd import formats
from qfpga.synth.cache import cached, run_tool

ALPHA, GAMMA, EPSILON = (PAPER_SETTINGS[name] for name in ("alpha", "gamma", "epsilon"))
DIM, INPUTS, ACTIONS, BUFFER = 2048, 4, 2, 1024
QHD_ALPHA = 0.25
QHD_UPDATES = 50_000
EARLY_UPDATES = 200_000
TABULAR_TOLERANCE, QHD_TOLERANCE = 1e-5, 5e-3

# Sums of floats vectorise only if they may be reordered. That would halve the tabular rate.
_FLAGS = {"tabular": ("-O3", "-ffp-contract=fast"), "qhd": ("-O3", "-ffast-math")}
# x86 compilers take the first and the last; those for Arm take either of the first two, or both.
_NATIVE_FLAGS = ("-march=native", "-mcpu=native", "-mprefer-vector-width=512")
# What an observation's word loses so that a phase fits 16 bits.
_DROPPED_BITS = formats.TURN_BITS - 16
_WORD_SCALE = 1024  # a Q-value of 1; any more could overflow a 16-bit word

Table = NDArray[np.floating[Any]]
Learner = Callable[[int], Table]
"""Makes that many updates from nothing, and gives the Q-values, states x actions."""


def jobs(quick: bool) -> Jobs:
    _, large = benchmark_grid(1024, 4)
    _, small = benchmark_grid(16, ACTIONS)
    measure = partial(_measure, repeats=1 if quick else 7)
    tabular = partial(measure, problem=large, updates=TABULAR_UPDATES, tolerance=TABULAR_TOLERANCE)
    qhd = partial(measure, problem=small, updates=QHD_UPDATES, tolerance=QHD_TOLERANCE)
    in_c = partial(tabular, early=EARLY_UPDATES)
    return {
        "tabular C, 1 walker": partial(in_c, tabular_c, walkers=1),
        "tabular C, 8 walkers": partial(in_c, tabular_c, walkers=8),
        "tabular NumPy, 4096 walkers": partial(tabular, tabular_numpy, walkers=4096),
        "qhd C, 16-bit words": partial(qhd, qhd_c, word=np.int16),
        "qhd C, float words": partial(qhd, qhd_c, word=np.float32),
        "qhd NumPy": partial(qhd, qhd_numpy, updates=QHD_UPDATES // 5),
    }


def _measure(
    make: Callable[..., Learner],
    *,
    problem: Problem,
    updates: int,
    tolerance: float,
    repeats: int,
    early: int = 0,
    **options: Any,
) -> Figures:
    learn = make(problem, **options)

    def best_rate(count: int) -> tuple[int, Table]:
        seconds = []
        for _ in range(repeats):
            began = time.process_time()
            q = learn(count)
            seconds.append(time.process_time() - began)
        return round(count / min(seconds)), q

    rate, q = best_rate(updates)
    source = {tabular_c: "tabular", qhd_c: "qhd"}.get(make)
    figures = {
        "updates_per_second": rate,
        "updates": updates,
        "error": float(f"{checked_error(q, problem, tolerance):.2g}"),
        "cpu": cpu_name(),
        "tools": _c_tools(source) if source else f"NumPy {np.__version__}",
    }
    return figures | ({"early_updates_per_second": best_rate(early)[0]} if early else {})


def checked_error(q: Table, problem: Problem, tolerance: float) -> float:
    """The largest distance of a Q-value from value iteration's, which must be in tolerance."""
    error = float(np.abs(q - problem.optimal_q(GAMMA))[problem.live].max())
    if not error <= tolerance:
        raise QfpgaError(f"a CPU baseline did not learn: a Q-value is off by {error:.2g}")
    return error


def tabular_c(problem: Problem, walkers: int) -> Learner:
    run = _compile("tabular", STATES=problem.states, ACTIONS=problem.actions, WALKERS=walkers)
    reached, reward, starts = _tables(problem)
    tables = reached.astype(np.uint16), reward, starts.astype(np.uint32)

    def learn(updates: int) -> Table:
        q = np.zeros((problem.states, problem.actions), np.float32)
        run(q, *tables, len(starts), problem.time_limit, ALPHA, GAMMA, EPSILON, updates)
        return q

    return learn


def tabular_numpy(problem: Problem, walkers: int) -> Learner:
    """All walkers step at once. Two on one pair make the same update, and both count."""
    next_state, reward, starts = _tables(problem)
    actions = problem.actions

    def learn(updates: int) -> Table:
        generator = np.random.default_rng(0)
        q = np.zeros((problem.states + 1, actions), np.float32)
        words, first = q.ravel(), (starts[:, None] * actions + np.arange(actions)).ravel()
        pair, age = generator.choice(first, walkers), np.zeros(walkers, np.int32)
        rows = np.arange(0, q.size, actions)
        for _ in range(0, updates, walkers):
            greedy = rows + q.argmax(axis=1)
            reached, old = next_state[pair], words[pair]
            following = greedy[reached]
            words[pair] = old + ALPHA * (reward[pair] + GAMMA * words[following] - old)
            pair = following
            exploring = np.flatnonzero(generator.random(walkers, np.float32) < EPSILON)
            pair[exploring] ^= generator.integers(actions, size=len(exploring))
            age += 1
            ended = np.flatnonzero((reached == problem.states) | (age == problem.time_limit))
            pair[ended], age[ended] = first[generator.integers(len(first), size=len(ended))], 0
        return q[:-1]

    return learn


def _tables(problem: Problem) -> tuple[NDArray[np.intp], Table, NDArray[np.intp]]:
    """By pair, the state reached (one past the last, at the end) and the reward; the starts."""
    reached = np.where(problem.terminated, problem.states, problem.next_state).astype(np.intp)
    return reached.ravel(), problem.reward.astype(np.float32).ravel(), np.flatnonzero(problem.live)


def qhd_c(problem: Problem, word: type[np.int16 | np.float32]) -> Learner:
    run = _compile("qhd", DIM=DIM, INPUTS=INPUTS, ACTIONS=ACTIONS, FLOAT=int(word is np.float32))
    bases, places, buffer, slots = _replay(problem)
    for field in "state", "reached":
        buffer[field] >>= _DROPPED_BITS
    buffer["reward"] *= _WORD_SCALE
    phases = np.vstack([bases["theta"].T, bases["bias"] << 16 - formats.BIAS_BITS])
    phases = np.ascontiguousarray(phases.astype(np.uint16))
    # The golden encoder reads the model out, so the check also covers the C code's encoding.
    encoded = encoding.Encoder(bases["theta"], bases["bias"], phase_bits=3)(places)
    readout = encoded / (_WORD_SCALE * np.square(encoded).sum(axis=1, keepdims=True))

    def learn(updates: int) -> Table:
        model = np.zeros((ACTIONS, 2, DIM), word)
        run(model, phases, buffer, np.resize(slots, updates), QHD_ALPHA, GAMMA, updates)
        return np.einsum("sdp,apd->sa", readout.reshape(-1, DIM, 2), model)

    return learn


def qhd_numpy(problem: Problem) -> Learner:
    """True cosines and sines in float32, which NumPy finds faster than entries of a table."""
    bases, places, buffer, slots = _replay(problem)
    radians = 2 * np.pi / (1 << formats.TURN_BITS)
    theta = np.ascontiguousarray(bases["theta"].T * radians, np.float32)
    bias = (bases["bias"] * (2 * np.pi / (1 << formats.BIAS_BITS))).astype(np.float32)
    both = np.stack([buffer["state"], buffer["reached"]], axis=1).astype(np.float32)
    outcomes = buffer[["action", "terminated", "reward"]].tolist()

    def encode(observations: Table) -> Table:
        angles = observations @ theta + bias
        return np.concatenate([np.cos(angles), np.sin(angles)], axis=1)

    def learn(updates: int) -> Table:
        model = np.zeros((ACTIONS, 2 * DIM), np.float32)
        for slot in np.resize(slots, updates).tolist():
            action, terminated, reward = outcomes[slot]
            state, reached = encode(both[slot])
            future = 0 if terminated else max((model @ reached).tolist())
            error = reward + GAMMA * future - float(model[action] @ state)
            model[action] += QHD_ALPHA * error / DIM * state
        return encode(places.astype(np.float32)) @ model.T

    return learn


def _replay(problem: Problem) -> tuple[dict[str, Any], NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Base phases, each state's observation, a buffer of transitions, and the slots to replay.

    A state is seen as its binary digits, so that value iteration knows the right answer.
    """
    digits = np.arange(problem.states)[:, None] >> np.arange(INPUTS) & 1
    generator = np.random.default_rng(0)
    # Off the corners, so that no product of the encoding is a special case.
    spots = digits - 0.5 + generator.uniform(-0.1, 0.1, digits.shape)
    places = (spots * (1 << formats.INPUT_FRACTION_BITS)).astype(np.int16) & -1 << _DROPPED_BITS
    state = generator.choice(np.flatnonzero(problem.live), BUFFER)
    action = generator.integers(ACTIONS, size=BUFFER)
    columns = {
        "state": places[state],
        "reached": places[problem.next_state[state, action, 0]],
        "action": action.astype(np.int32),
        "terminated": problem.terminated[state, action, 0].astype(np.int32),
        "reward": problem.reward[state, action, 0].astype(np.float32),
    }
    layout = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    buffer = np.array(list(zip(*columns.values(), strict=True)), layout)
    slots = generator.integers(BUFFER, size=QHD_UPDATES, dtype=np.uint16)
    return encoding.base_image(DIM, INPUTS, seed=0), places, buffer, slots


def _compile(name: str, **sizes: int) -> Callable[..., int]:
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


def page(figures: Figures, folder: Path) -> str:
    rows = [
        (
            name,
            millions(found["updates_per_second"]),
            millions(early) if (early := found.get("early_updates_per_second")) else "",
            f"{found['updates']:,}",
            f"{found['error']:.0e}",
        )
        for name, found in figures.items()
    ]
    head = "Baseline", "Updates a second", f"In the first {EARLY_UPDATES:,}", "Updates", "Error"
    cpus = sorted({found["cpu"] for found in figures.values()})
    tools = {(name.partition(",")[0], found["tools"]) for name, found in figures.items()}
    return f"""## CPU baselines

Timed on one core of {" and ".join(cpus)}: process CPU time, the best of several
runs, each from an empty table. The C is portable, with no intrinsics.
The error is the largest distance of a learned Q-value from
value iteration's; a baseline that does not learn fails the benchmark.

{table(head, rows)}

{table(("Baseline", "Built with"), sorted(tools))}

- **Tabular**: the circuit's workload, `grid32x32` with the paper's settings, in float32. The C
  keeps each row's maximum and works it out again only when the row changes, so it is slower while
  the table is still changing, as in the first updates. NumPy steps all its walkers at once, so they
  do not see each other's updates within a step.
- **QHD**: D = {DIM:,}, {INPUTS} inputs and {ACTIONS} actions, replaying {BUFFER:,} transitions of a
  16-state grid. Every update encodes both states, takes Q(s, a) and the maximum over the next
  state's actions, and adds the increment. The C uses the circuit's 3-bit phasors, but inputs of 9
  fraction bits (the circuit has 13) and no saturation; the circuit's words have 20 bits by default.
"""

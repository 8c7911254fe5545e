"""QHD on one CPU core: tuned C, and plain NumPy."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.cpu import GAMMA, Learner, Table, compiled, measure
from bench.store import Jobs
from qfpga.golden.problem import Problem
from qfpga.golden.qhd import encoding
from qfpga.golden.qhd.model import QHDModel
from qfpga.host.studies.throughput import benchmark_grid
from qfpga.spec.qhd import formats
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.registers import SHARE

DIM, INPUTS, ACTIONS, BUFFER = 2048, 4, 2, 1024
QHD_ALPHA = 0.25
QHD_UPDATES = 50_000
TOLERANCE = 5e-3

# What an observation's word loses so that a phase fits 16 bits.
_DROPPED_BITS = formats.TURN_BITS - 16
_WORD_SCALE = 1024  # a Q-value of 1; any more could overflow a 16-bit word

METHOD = f"""\
- **QHD**: D = {DIM:,}, {INPUTS} inputs and {ACTIONS} actions, replaying {BUFFER:,} transitions of a
  16-state grid. Every update encodes both states, takes Q(s, a) and the maximum over the next
  state's actions, and adds its step to one action's vector and {SHARE} of it to the other's. Each
  slot has a discount of its own, as a return over several steps needs; the returns here have one
  step, which costs an update the same. The C uses the circuit's 3-bit phasors, but inputs of 9
  fraction bits (the circuit has 13) and no saturation; the circuit's words have 20 bits by default.
"""


def jobs(quick: bool) -> Jobs:
    _, small = benchmark_grid(16, ACTIONS)
    timed = partial(measure, problem=small, updates=QHD_UPDATES, tolerance=TOLERANCE, quick=quick)
    return {
        "qhd C, 16-bit words": partial(timed, qhd_c, source="qhd", word=np.int16),
        "qhd C, float words": partial(timed, qhd_c, source="qhd", word=np.float32),
        "qhd NumPy": partial(timed, qhd_numpy, updates=QHD_UPDATES // 2),
    }


def qhd_c(problem: Problem, word: type[np.int16 | np.float32]) -> Learner:
    run = compiled("qhd", DIM=DIM, INPUTS=INPUTS, ACTIONS=ACTIONS, FLOAT=int(word is np.float32))
    bases, places, buffer, slots = _replay(problem)
    for field in "state", "reached":
        buffer[field] >>= _DROPPED_BITS
    buffer["reward"] *= _WORD_SCALE
    phases = np.vstack([bases["theta"].T, bases["bias"] << 16 - formats.BIAS_BITS])
    phases = np.ascontiguousarray(phases.astype(np.uint16))
    # The golden encoder reads the model out, so the check also covers the C code's encoding.
    encoded = QHDModel(QHDConfig(dim=DIM, inputs=INPUTS), bases).encode(places)
    readout = encoded / (_WORD_SCALE * np.square(encoded).sum(axis=1, keepdims=True))

    def learn(updates: int) -> Table:
        model = np.zeros((ACTIONS, 2, DIM), word)
        run(model, phases, buffer, np.resize(slots, updates), QHD_ALPHA, SHARE, updates)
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
    rates = np.float32(QHD_ALPHA / DIM * np.where(np.eye(ACTIONS), 1, SHARE)[..., None])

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
            model += rates[action] * error * state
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
        "discount": np.full(BUFFER, GAMMA, np.float32),
    }
    layout = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
    buffer = np.array(list(zip(*columns.values(), strict=True)), layout)
    slots = generator.integers(BUFFER, size=QHD_UPDATES, dtype=np.uint16)
    return encoding.base_image(DIM, INPUTS, seed=0), places, buffer, slots

"""An exported QHD core that goes on learning with no host, beside its frozen policy.

Ten million steps would take minutes in Python, so the two plants are compiled with the model.
"""

import itertools
import math
from functools import cache, partial
from typing import Any

import numpy as np

from bench.markdown import share, table
from bench.store import Figures, Jobs
from qfpga.golden.qhd import rule
from qfpga.golden.qhd.model import QHDModel
from qfpga.golden.qhd.vectors import Bases
from qfpga.host.agents.qhd.agent import QHD
from qfpga.spec.beats import BeatFlag
from qfpga.spec.qhd.formats import INPUT_FRACTION_BITS

STEPS, RELEARNING_STEPS, JUDGED_STEPS = 10_000_000, 500_000, 50_000
SEEDS = 2
BUILDS = {"CartPole-v1": 256, "MountainCar-v0": 1024}
_FIRST, _TERMINATED, _TRUNCATED = map(int, [*BeatFlag][:3])


def _cartpole(s: Any, action: int, age: int) -> tuple[float, int, bool]:
    """Each gives the reward, the flags, and whether the episode has failed."""
    x, speed, angle, spin = s[0], s[1], s[2], s[3]
    cos, sin = math.cos(angle), math.sin(angle)
    push = (20 * action - 10 + 0.05 * spin**2 * sin) / 1.1
    turn = (9.8 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
    s[0], s[1] = x + 0.02 * speed, speed + 0.02 * (push - 0.05 * turn * cos / 1.1)
    s[2], s[3] = angle + 0.02 * spin, spin + 0.02 * turn
    fell = abs(s[0]) > 2.4 or abs(s[2]) > math.radians(12)
    return 1.0, _TERMINATED if fell else _TRUNCATED * (age == 500), fell


def _mountain_car(s: Any, action: int, age: int) -> tuple[float, int, bool]:
    s[1] = min(max(s[1] + (action - 1) * 0.001 - 0.0025 * math.cos(3 * s[0]), -0.07), 0.07)
    s[0] = max(s[0] + s[1], -1.2)
    if s[0] == -1.2:
        s[1] = max(s[1], 0)
    if s[0] >= 0.5:
        return -1.0, _TERMINATED, False
    return -1.0, _TRUNCATED * (age == 200), age == 200


@cache
def _loop() -> Any:
    from numba import njit

    cartpole, mountain_car = njit(_cartpole), njit(_mountain_car)

    @njit
    def loop(record: Any, tables: Any, bases: Any, scaling: Any, steps: int, swap: bool) -> Any:
        r, t, b = record[0], rule.Tables(*tables), Bases(*bases)
        centre, gain, reward_gain = scaling
        beat, answer = np.zeros((1, 4 + 2 * r.inputs), np.int16), np.zeros((1, 2), np.uint8)
        np.random.seed(0)
        s, total, episodes, failures, taken = np.zeros(r.inputs), 0.0, 0, 0, 0
        while taken < steps:
            if r.inputs == 4:
                s[:] = np.random.uniform(-0.05, 0.05, 4)
            else:
                s[0], s[1] = np.random.uniform(-0.6, -0.4), 0
            reward, flags, failed, age = 0.0, _FIRST, False, 0
            while True:
                word = round(reward * reward_gain)
                beat[0, 0], beat[0, 1], beat[0, 3] = word & 0xFFFF, word >> 16, flags
                for k in range(r.inputs):
                    beat[0, 4 + k] = min(max(round((s[k] - centre[k]) * gain[k]), -32768), 32767)
                rule.feed(r, t, b, beat, answer)
                if flags > _FIRST:
                    break
                action, age = r.actions - 1 - answer[0, 0] if swap else answer[0, 0] + 0, age + 1
                if r.inputs == 4:
                    reward, flags, failed = cartpole(s, action, age)
                else:
                    reward, flags, failed = mountain_car(s, action, age)
                total += reward
            episodes, failures, taken = episodes + 1, failures + failed, taken + age
        return {"mean_return": total / episodes, "episodes": episodes, "failures": failures}

    return loop


class _Unattended(QHDModel):
    def play(self, scaling: Any, steps: int, *, swap: bool = False) -> dict[str, float]:
        found = _loop()(self._record, self._tables, self._bases, scaling, steps, swap)
        counted = {name: self._record[name].item() for name in ("updates", "writes", "saturations")}
        word = abs(self._model).max() / self._word_limit()
        return (
            {name: round(value, 1) for name, value in found.items()}
            | counted
            | {"word": round(word, 2)}
        )


def unattended(problem: str, seed: int, steps: int = STEPS) -> dict[str, Any]:
    agent = QHD(problem, dim=BUILDS[problem], seed=seed, backend="golden", progress=False).learn()
    config, image, fraction_bits = agent.deployment()
    scaling = agent.state.scaling
    gains = (1 << INPUT_FRACTION_BITS) / np.array(scaling.scale)
    units = np.array(scaling.centre), gains, 2.0**fraction_bits
    # The frozen policy explores as often, and moves no word.
    frozen = _Unattended(config, image | {"learn": 1, "alpha": 0, "batch": 0, "leak_period": 0})
    core = _Unattended(config, image | {"learn": 1})
    figures = {"frozen": frozen.play(units, steps), "learning": core.play(units, steps)}
    core.play(units, RELEARNING_STEPS, swap=True)
    return figures | {"swapped": core.play(units, JUDGED_STEPS, swap=True)}


def jobs() -> Jobs:
    runs = itertools.product(BUILDS, range(SEEDS))
    return {f"unattended/{name}/{seed}": partial(unattended, name, seed) for name, seed in runs}


def section(figures: Figures) -> str:
    rows = []
    for name, run in figures.items():
        if name.startswith("unattended/"):
            (_, problem, seed), frozen, core = name.split("/"), run["frozen"], run["learning"]
            rows.append(
                [
                    f"`{problem} --dim {BUILDS[problem]} --seed {seed}`",
                    *(
                        f"{each['failures']:,.0f} in {each['episodes']:,.0f}"
                        for each in (frozen, core)
                    ),
                    share(core["writes"], core["updates"]),
                    core["saturations"],
                    core["word"],
                    f"{core['mean_return']:.0f}, {run['swapped']['mean_return']:.0f}",
                ]
            )
    head = ["Trained with", "Failed episodes, frozen", "Learning", "Wrote", "Saturations"]
    head += ["Largest word, of its limit", "Return before and after a swap"]
    return f"""\
With no host: {STEPS:,} steps on the golden model, from the registers and tables that `generate
--from` bakes, with `learn` set. The frozen policy explores as often. An episode fails if the pole
falls or the car runs out of time. The actions are then reversed, and the return is taken after
{RELEARNING_STEPS:,} more steps.

{table(head, rows)}
"""

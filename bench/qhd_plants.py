"""QHD's defaults on three plants that played no part in choosing them, beside tuned controllers."""

import itertools
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from bench.markdown import table
from bench.store import Figures, Jobs
from qfpga.host.agents.qhd.agent import QHD

SEEDS, EPISODES = 3, 50


class Plant(gymnasium.Env[Any, Any]):
    """Observations are in raw units, with no limits given. The reward is minus the cost.

    `control` is a conventional controller, and `gains` the values of its gains to search.
    """

    title: str
    inputs: int
    levels: tuple[float, ...]
    steps: int
    gains: tuple[tuple[float, ...], ...]

    def __init__(self) -> None:
        self.observation_space = spaces.Box(-np.inf, np.inf, (self.inputs,), float)
        self.action_space = spaces.Discrete(len(self.levels))

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.age, self.state = 0, self.start(self.np_random.uniform)
        return np.array(self.state), {}

    def step(self, action: int) -> Any:
        self.age += 1
        self.state, cost = self.move(self.levels[action], *self.state)
        return np.array(self.state), -cost, False, self.age == self.steps, {}

    def nearest(self, wanted: float) -> int:
        return min(range(len(self.levels)), key=lambda n: abs(self.levels[n] - wanted))

    start: Callable[..., Any]
    move: Callable[..., Any]
    control: Callable[..., float]


class Buck(Plant):
    """12 V to 5 V through 47 uH and 100 uF, switched each 5 us, into a load that jumps."""

    title, inputs, levels, steps = "Buck converter: volts off 5 V", 3, (0, 12), 400
    gains = (1, 2, 4, 8, 16), (-0.2, -0.1, 0, 0.1, 0.2)

    def start(self, uniform: Any) -> Any:
        return uniform(0, 2), uniform(4, 6), uniform(0.5, 2.5)

    def move(self, volts: float, coil: float, out: float, load: float) -> Any:
        after = max(coil + (volts - out - 0.1 * coil) * 5 / 47, 0)
        out = max(out + ((coil + after) / 2 - load) * 5 / 100, 0)
        if self.np_random.random() < 0.01:
            load = self.np_random.uniform(0.5, 2.5)
        return (after, out, load), abs(out - 5)

    def control(self, seen: Any, gain: float, offset: float) -> float:
        """Sliding mode, with the load fed forward."""
        coil, out, load = seen
        return 12 * (gain * (5 - out) + load - coil > offset)


class Motor(Plant):
    """A position servo, sampled each 10 ms, with a 4,096-count encoder and a noisy load."""

    title, inputs, steps = "Motor: turns off target, and effort", 2, 200
    levels = -12, -4, 0, 4, 12
    gains = (0.01, 0.02, 0.04, 0.08, 0.16), (0.02, 0.04, 0.08, 0.16, 0.32)

    def start(self, uniform: Any) -> Any:
        return uniform(-4096, 4096), 0.0

    def move(self, volts: float, counts: float, rpm: float) -> Any:
        rpm += (25 * volts - rpm) / 10 + self.np_random.normal(0, 2)
        counts += rpm * 4096 / 6000
        return (counts, rpm), abs(counts) / 4096 + 0.02 * (volts / 12) ** 2

    def control(self, seen: Any, proportional: float, derivative: float) -> float:
        return -proportional * seen[0] - derivative * seen[1]


class Thermal(Plant):
    """A 60 W heater warms a plate through a lag, sampled each 2 s, in a draught."""

    title, inputs, levels, steps = "Hot plate: degrees off its set point", 3, (0, 30, 60), 300
    gains = (5, 10, 20, 40, 80), (0, 1, 2, 4, 8, 16)

    def start(self, uniform: Any) -> Any:
        plate = uniform(30, 60)
        return plate, plate, uniform(40, 60)

    def move(self, watts: float, plate: float, heater: float, wanted: float) -> Any:
        flow = 3 * (heater - plate)
        heater += 2 * (watts - flow) / 30
        plate += 2 * (flow - (plate - 22) + self.np_random.normal(0, 3)) / 100
        return (plate, heater, wanted), abs(plate - wanted)

    def control(self, seen: Any, proportional: float, derivative: float) -> float:
        """PD, with the loss to the room fed forward."""
        plate, heater, wanted = seen
        rising = heater - plate - (wanted - 22) / 3
        return wanted - 22 + proportional * (wanted - plate) - derivative * rising


PLANTS = {"buck": Buck, "motor": Motor, "thermal": Thermal}


def cost(plant: Plant, act: Callable[[Any], int], episodes: range) -> float:
    total = 0.0
    for seed in episodes:
        seen, _ = plant.reset(seed=seed)
        for _ in range(plant.steps):
            seen, reward, *_ = plant.step(act(seen))
            total -= reward
    return round(total / len(episodes), 2)


def tuned(name: str) -> dict[str, Any]:
    plant = PLANTS[name]()

    def with_gains(gains: tuple[float, ...], episodes: range = range(1000, 1008)) -> float:
        return cost(plant, lambda seen: plant.nearest(plant.control(seen, *gains)), episodes)

    best = min(itertools.product(*plant.gains), key=with_gains)
    rng = np.random.default_rng(0)
    random = cost(plant, lambda _: rng.integers(len(plant.levels)), range(EPISODES))
    return {"gains": best, "cost": with_gains(best, range(EPISODES)), "random_cost": random}


def learned(name: str, seed: int) -> dict[str, Any]:
    started = time.process_time()
    agent = QHD(PLANTS[name](), seed=seed, backend="golden", progress=False).learn()
    seconds = round(time.process_time() - started, 1)
    found = cost(PLANTS[name](), lambda seen: agent.predict(seen)[0], range(EPISODES))
    return {"cost": found, "notes": agent.report()["notes"], "processor_seconds": seconds}


def jobs() -> Jobs:
    found: dict[str, Any] = {f"{name}/tuned": partial(tuned, name) for name in PLANTS}
    runs = itertools.product(PLANTS, range(SEEDS))
    return found | {f"{name}/{seed}": partial(learned, name, seed) for name, seed in runs}


def section(figures: Figures) -> str:
    rows = []
    for name, plant in PLANTS.items():
        costs = [figures[key]["cost"] for n in range(SEEDS) if (key := f"{name}/{n}") in figures]
        if costs and (rival := figures.get(f"{name}/tuned")):
            each = ", ".join(f"{cost:.3g}" for cost in costs)
            ratio = f"{median(costs) / rival['cost']:.2f}"
            rows.append(
                [plant.title, f"{rival['random_cost']:.0f}", f"{rival['cost']:.3g}", each, ratio]
            )
    head = ["Plant and its cost", "Random", "Tuned controller", "QHD, by seed", "Median ratio"]
    return f"""\
The plants of `bench/qhd_plants.py` had no part in choosing the defaults. Each is a user's own
class, so QHD gets no probe and no evaluation, and its final policy counts. The controller is PD or
sliding mode with the same actions, and its two gains come from a grid search on other episodes.
Costs are means over the same {EPISODES} episodes.

{table(head, rows)}
"""

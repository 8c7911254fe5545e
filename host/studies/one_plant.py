"""What the tabular core does for a single plant, counted on the simulated circuit.

The plant is noisy, so nearly every update writes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.device.driver import Driver
from qfpga.golden.problem import Problem
from qfpga.host.studies.throughput import benchmark_grid, paper_image
from qfpga.sim.compiled import Simulator
from qfpga.spec.numbers import rate_word
from qfpga.spec.regmap import Command, Source
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.tabular.registers import WriteFilter

ALPHA, GAMMA = 0.5, 0.875


@contextmanager
def _core(config: TabularConfig, **image: Any) -> Iterator[tuple[Driver, Simulator]]:
    with Simulator.of(config) as simulator:
        driver = Driver(simulator)
        driver.write({"alpha": rate_word(ALPHA), "gamma": rate_word(GAMMA)} | image)
        yield driver, simulator


def _counted(driver: Driver) -> dict[str, Any]:
    counters = driver.counters()
    return {name: counters[name] for name in ("updates", "writes", "cycles")}


def _noisy_beats(config: TabularConfig, states: NDArray[np.int64]) -> NDArray[np.void]:
    beats, reach = np.zeros(len(states), config.beat), 1 << config.bits - 5
    beats["observation"], beats["mask"] = states, (1 << config.actions) - 1
    beats["reward"] = np.random.default_rng(1).integers(-reach, reach, len(beats))
    return beats


def latencies(driver: Driver, simulator: Simulator, beats: NDArray[np.void]) -> list[int]:
    """Send each beat in the clock after the last answer. Returns each wait but the first."""
    ends = []
    for beat in beats:
        driver.feed(beat.tobytes())
        ends.append(simulator.clocks)
    return (np.diff(ends) - 1).tolist()


def live_plant(config: TabularConfig, decisions: int, **image: Any) -> dict[str, Any]:
    """A plant that replies in the next clock, and goes round all the states."""
    beats = _noisy_beats(config, np.arange(decisions + 1) % config.states)
    with _core(config, source=Source.LIVE, write_filter=WriteFilter.OFF, **image) as core:
        waits = latencies(*core, beats)
        timed = {"latencies": sorted(set(waits)), "cycles": sum(waits) + len(waits)}
        return _counted(core[0]) | timed


def inferring(config: TabularConfig, decisions: int) -> dict[str, Any]:
    """Beats on offer in every clock, from the first handshake to the last answer."""
    beats = _noisy_beats(config, np.arange(decisions) % 2).tobytes()
    with _core(config, source=Source.LIVE, learn=0) as (driver, simulator):
        driver.feed(beats)  # the first ones also wait for the core to start
        before = simulator.clocks
        driver.feed(beats)
        return {"decisions": decisions, "cycles": simulator.clocks - before}


def lone_walker(config: TabularConfig, updates: int) -> dict[str, Any]:
    """One on-chip walker that goes round all the states."""
    pairs = np.ones((config.states, config.actions, 1))
    onward = np.roll(np.arange(config.states), -1)[:, None, None] * pairs.astype(np.int64)
    ring = Problem.from_outcomes(pairs, onward, pairs / 16, pairs < 0, pairs[:, 0, 0] / len(pairs))
    image = paper_image(config, ring) | {"last_walker": 0, "write_filter": WriteFilter.OFF}
    with _core(config, **image) as (driver, _):
        driver.run(updates)
        return _counted(driver)


def random_walk(config: TabularConfig, steps: int) -> NDArray[np.void]:
    """Recorded transitions: random moves on the benchmark's grid, with noisy rewards."""
    _, grid = benchmark_grid(config.states, config.actions)
    actions = np.random.default_rng(0).integers(config.actions, size=steps)
    moves, states = np.where(grid.terminated, 0, grid.next_state)[..., 0].tolist(), [0]
    for action in actions.tolist():
        states.append(moves[states[-1]][action])
    beats = _noisy_beats(config, np.array(states[1:]))
    beats["state"], beats["action"] = states[:-1], actions
    return beats


def recorded_walk(config: TabularConfig, updates: int) -> dict[str, Any]:
    with _core(config, source=Source.RECORDED) as (driver, _):
        driver.feed(random_walk(config, updates).tobytes())
        return _counted(driver)


def cost_of_reading(config: TabularConfig, words: int) -> float:
    """The share of its rate that a run on the grid loses while the bus reads `q` without rest."""
    _, grid = benchmark_grid(config.states, config.actions)
    image = paper_image(config, grid) | {"alpha": 0}  # so that the rate does not drift
    with _core(config, **image) as (driver, simulator):
        driver.command(Command.START)

        def rate(offset: int) -> float:
            start, clocks = driver.read("updates")["updates"], simulator.clocks
            simulator.read(np.full(words, offset, np.uint32))
            return float(driver.read("updates")["updates"] - start) / (simulator.clocks - clocks)

        return 1 - rate(driver.regmap.offsets["q"]) / rate(driver.regmap.offsets["identity"])

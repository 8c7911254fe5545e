"""Updates per clock, counted on the simulated circuit under a standard workload."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from qfpga.device.driver import Driver
from qfpga.golden.grid import grid
from qfpga.golden.problem import Problem
from qfpga.golden.tabular.environment import environment_image
from qfpga.host.agents.tabular.number_format import NumberFormat
from qfpga.sim.compiled import Simulator
from qfpga.spec.beats import BeatFlag
from qfpga.spec.config import CoreConfig
from qfpga.spec.numbers import rate_word
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import INPUT_FRACTION_BITS
from qfpga.spec.regmap import Command, Source
from qfpga.spec.tabular.config import TabularConfig

PAPER_SETTINGS = {"alpha": 0.875, "gamma": 0.875, "epsilon": 0.01}
NOISY_SETTINGS, SLIP = {"alpha": 0.125, "gamma": 0.99, "epsilon": 0.125}, 0.2
TABULAR_UPDATES = 10_000_000
QHD_UPDATES = 2_000
_LOG_BEATS = 1 << 20
_QHD_BATCH = 128
# Down and right come first, so that even two actions reach the goal.
_MOVE_ORDER = (1, 3, 0, 2, 7, 4, 5, 6)


@dataclass(frozen=True)
class Throughput:
    """`updates` and `writes` add up all lanes; `cycles` is that of the slowest.

    `latency` is the clocks from an observation to its action when the core only infers.
    """

    workload: str
    updates: int
    writes: int
    cycles: int
    latency: int | None

    @property
    def updates_per_clock(self) -> float:
        return self.updates / self.cycles


def count_throughput(
    config: CoreConfig, updates: int | None = None, *, noisy: bool = False
) -> Throughput:
    """Run about `updates` updates in each lane of the Verilog that `generate` writes.

    `noisy` takes the slippery grid, for a tabular core with 3 outcomes.
    """
    with Simulator.of(config) as simulator:
        driver = Driver(simulator)
        if isinstance(config, TabularConfig):
            workload = _run_tabular(driver, config, updates or TABULAR_UPDATES, noisy)
        else:
            assert isinstance(config, QHDConfig)
            workload = _run_qhd(driver, config, updates or QHD_UPDATES)
        driver.command(Command.STOP)
        lanes = []
        for lane in reversed(range(config.agents)):
            driver.select(lane)
            lanes.append(driver.counters())
        return Throughput(
            workload,
            updates=sum(lane["updates"] for lane in lanes),
            writes=sum(lane["writes"] for lane in lanes),
            cycles=max(lane["cycles"] for lane in lanes),
            latency=_latency(driver, simulator),
        )


def benchmark_grid(states: int, actions: int, slip: float = 0) -> tuple[str, Problem]:
    """The squarest open grid of that many states; 4 and 8 actions give `gridRxC` itself."""
    rows = max(n for n in range(1, math.isqrt(states) + 1) if states % n == 0)
    name = f"grid{rows}x{states // rows}"
    problem = grid(rows, states // rows, moves=4 if actions <= 4 else 8, slip=slip)
    if actions != problem.actions:
        moves = np.resize(_MOVE_ORDER, actions)
        tables = problem.probability, problem.next_state, problem.reward, problem.terminated
        chance, target, reward, ends = (table[:, moves] for table in tables)
        problem = Problem.from_outcomes(
            chance, target, reward, ends, problem.start, time_limit=problem.time_limit
        )
    return name, problem


def paper_image(config: TabularConfig, problem: Problem, seed: int = 0) -> dict[str, Any]:
    """A grid with the paper's settings, its episodes starting anywhere, as in the paper."""
    image = environment_image(
        config, problem, scale=_scale(config), seed=seed, start=problem.live.astype(float)
    )
    return image | _paper_rates()


def _paper_rates() -> dict[str, int]:
    return {name: rate_word(rate) for name, rate in PAPER_SETTINGS.items()}


def _scale(config: TabularConfig) -> float:
    return NumberFormat.reaching(config.bits, 1.0).scale  # no value of a grid passes the goal's


def _run_tabular(driver: Driver, config: TabularConfig, updates: int, noisy: bool) -> str:
    name, problem = benchmark_grid(config.states, config.actions, SLIP * noisy)
    rates = {key: rate_word(rate) for key, rate in NOISY_SETTINGS.items()} if noisy else {}
    if config.outcomes:
        for lane in range(config.lanes):
            driver.select(lane)
            driver.write(paper_image(config, problem, seed=lane) | rates)
        driver.run_lanes(updates)
        return f"{name} on chip" + (", slippery" if noisy else " with the paper's settings")
    generator = np.random.default_rng(0)
    driver.write({"source": Source.RECORDED} | _paper_rates())
    for done in range(0, updates, _LOG_BEATS):
        beats = np.zeros(min(_LOG_BEATS, updates - done), config.beat)
        beats["state"] = generator.choice(np.flatnonzero(problem.live), len(beats))
        beats["action"] = generator.integers(config.actions, size=len(beats))
        pair = beats["state"], beats["action"], 0
        beats["observation"], beats["mask"] = problem.next_state[pair], _every_action(config)
        beats["reward"] = np.rint(problem.reward[pair] * _scale(config))
        beats["flags"] = problem.terminated[pair] * int(BeatFlag.TERMINATED)
        driver.feed(beats.tobytes())
    return f"random transitions of {name}, streamed, with the paper's settings"


def _run_qhd(driver: Driver, config: QHDConfig, updates: int) -> str:
    batch = min(_QHD_BATCH, config.buffer)
    generator = np.random.default_rng(0)
    beats = np.zeros(batch - 1 + math.ceil(updates / batch), config.beat)
    for field in "state", "observation":
        limit = 1 << INPUT_FRACTION_BITS
        beats[field] = generator.integers(-limit, limit, beats[field].shape)
    limit = 1 << config.value_bits - 8
    beats["reward"] = generator.integers(-limit, limit, len(beats))
    beats["action"], beats["mask"] = (
        generator.integers(config.actions, size=len(beats)),
        _every_action(config),
    )
    driver.write({"source": Source.RECORDED, "batch": batch})
    driver.feed(beats[: batch - 1].tobytes())  # learning starts once the buffer holds a batch
    driver.command(Command.STOP)
    driver.command(Command.CLEAR_COUNTERS)
    driver.feed(beats[batch - 1 :].tobytes())
    return f"random transitions, streamed, with a replayed batch of {batch} for each"


def _every_action(config: CoreConfig) -> int:
    return int(np.iinfo(config.beat["mask"]).max)


def _latency(driver: Driver, simulator: Simulator) -> int | None:
    if Source.LIVE not in driver.regmap.sources:
        return None
    beat = np.zeros(1, driver.config.beat)
    beat["mask"] = _every_action(driver.config)
    driver.write({"source": Source.LIVE, "learn": 0})
    driver.feed(beat.tobytes())  # the first one also waits for the core to start
    before = simulator.clocks
    driver.feed(beat.tobytes())
    return simulator.clocks - before - 1

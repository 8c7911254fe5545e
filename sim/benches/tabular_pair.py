"""A tabular device beside its golden model, and random things to give them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.golden.device import Device
from qfpga.sim.benches.pair import Pair
from qfpga.spec.beats import BeatFlag
from qfpga.spec.numbers import rate_word, word_range
from qfpga.spec.schedule import schedule_image
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.tabular.registers import Rule, WriteFilter

_POOL = 12


class TabularPair(Pair):
    """The cases play among a few states, `pool`, so that hazards are common at any size.

    On a `fresh` device only the pool's rows cross the bus: a large table would take a slow
    simulator hours.
    """

    config: TabularConfig

    def __init__(self, device: Device, rng: np.random.Generator, *, fresh: bool = False) -> None:
        super().__init__(device, rng, fresh=fresh)
        states = self.config.states
        inner = rng.permutation(np.arange(1, states - 1))[: _POOL - 2]
        self.pool = np.array([0, states - 1, *inner])
        self._compared = self.pool if fresh else np.arange(states)

    @property
    def rules(self) -> list[Rule]:
        return list(Rule) if self.config.sarsa else [Rule.Q_LEARNING]

    @property
    def every_action(self) -> int:
        """The mask that forbids nothing."""
        return (1 << self.config.actions) - 1

    def write(self, **image: Any) -> None:
        """Set registers, and the rows of tables that this changes."""
        for name, value in self.model.regmap.checked(image).items():
            if name not in self.model.tables:
                self.device.write({name: value})
                continue
            differs = (value != self.model.tables[name]).reshape(len(value), -1)
            rows = np.flatnonzero(differs.any(axis=1))
            self.device.write_rows(name, rows, value[rows])
        self.model.write(image)

    def in_pool(self, name: str, values: Any) -> NDArray[np.int64]:
        """The table `name`, with these values in the pool's rows."""
        table = self.model.tables[name].copy()
        table[self.pool] = values
        return table

    def run(self, updates: int) -> None:
        self.device.run(updates)
        self.model.run(updates)

    def changing_tables(self) -> list[str]:
        return [name for name in self.model.tables if name.startswith("walker")]

    def compare(self) -> dict[str, int]:
        """Returns what was counted since the last comparison."""
        counted, rows = super().compare(), self._compared
        expected = self.model.read_rows("q", rows)
        np.testing.assert_array_equal(self.device.read_rows("q", rows), expected, "q")
        self.count_afresh()
        return counted

    @property
    def pool_pairs(self) -> tuple[int, int]:
        return len(self.pool), self.config.actions

    def words(self, shape: int | tuple[int, ...], *, spare_bits: int = 2) -> NDArray[np.int64]:
        least, most = word_range(self.config.bits - spare_bits)
        return self.rng.integers(least, most, shape, endpoint=True)

    def settle(self, **image: Any) -> None:
        """Start afresh with a random table and busy settings, then apply `image`."""
        config, rng = self.config, self.rng
        settings = {
            "q": self.in_pool("q", self.words(self.pool_pairs)),
            "gamma": rate_word(rng.uniform(0.3, 1)),
            "random": int(rng.integers(1 << 64, dtype=np.uint64)),
            "learn": 1,
            "rule": Rule.Q_LEARNING,
            "write_filter": WriteFilter.CHANGED,
            "walker": 0,
            "walker_fresh": 1,
        }
        for name in "alpha", "epsilon":
            start = rng.uniform(0.3, 0.9)
            floor = start * rng.uniform(0.5, 1) if config.decay else start
            settings |= schedule_image(name, start, floor, 10 ** rng.uniform(1, 3))
        self.write(**settings | image)

    def beats(self, count: int, states: int = _POOL) -> NDArray[np.void]:
        """Good beats among this many states."""
        config, rng = self.config, self.rng
        pool = rng.permutation(self.pool)[:states]
        beats = np.zeros(count, config.beat)
        for name in "observation", "state":
            beats[name] = rng.choice(pool, count)
        for name in "action", "next_action":
            beats[name] = rng.integers(config.actions, size=count)
        beats["reward"] = self.words(count, spare_bits=4)
        beats["mask"] = rng.integers(1, self.every_action, count, np.uint64, endpoint=True)
        beats["flags"] = BeatFlag.NEXT_ACTION
        for flag in BeatFlag.FIRST, BeatFlag.TERMINATED, BeatFlag.TRUNCATED, BeatFlag.APPLIED:
            beats["flags"][rng.random(count) < 0.07] |= np.uint8(flag)
        beats["flags"][rng.random(count) < 0.3] |= np.uint8(BeatFlag.RECORDED)
        return beats

    def load_random_problem(self) -> None:
        """Load an on-chip environment whose outcomes and starts stay within the pool."""
        config, rng, pairs = self.config, self.rng, self.pool_pairs
        tables = {}
        for k in range(config.outcomes):
            tables[f"outcome_{k}"] = 2 * rng.choice(self.pool, pairs) + (rng.random(pairs) < 0.1)
            if config.palette:
                tables[f"outcome_{k}"] <<= config.palette_bits
                tables[f"outcome_{k}"] += rng.integers(config.palette, size=pairs)
            else:
                tables[f"reward_{k}"] = self.words(pairs, spare_bits=4)
            if k:
                tables[f"threshold_{k}"] = rng.integers(1 << 16, size=pairs)
        if config.palette:
            self.write(rewards=self.words(1 << config.palette_bits, spare_bits=4))
        if config.start_table:
            self.write(start_threshold=0)
            tables["start_threshold"] = rng.integers(1 << 16, size=len(self.pool))
            tables["start_alias"] = rng.choice(self.pool, len(self.pool))
        self.write(
            **{name: self.in_pool(name, values) for name, values in tables.items()},
            walker_state=rng.choice(self.pool, config.walkers),
            walker_action=rng.integers(config.actions, size=config.walkers),
            walker_age=rng.choice([0, 1, (1 << config.age_bits) - 2], config.walkers),
        )

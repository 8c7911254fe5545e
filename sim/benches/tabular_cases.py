"""Runs that the tabular circuit must share with its golden model, bit for bit.

Each case takes any device and a seeded generator, so cocotb and the compiled simulator both use
them. `count` scales the work to the simulator's speed.
"""

from collections.abc import Callable

import numpy as np

from qfpga.sim.benches.tabular_pair import TabularPair
from qfpga.spec.beats import BeatFlag
from qfpga.spec.numbers import rate_word, word_range
from qfpga.spec.regmap import Source
from qfpga.spec.schedule import schedule_image
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.tabular.registers import WriteFilter

LONGEST_DISTANCE = 24
"""Further apart than this, no two updates are in the pipeline together, at any size."""


def reuse_at_every_distance(pair: TabularPair, count: int) -> None:
    """A lone write, and an update that reads it 1, 2, 3... places later, as a row and as a cell.

    The updates between them change nothing. Given enough states they share no row or cell either,
    so the pipeline runs ahead at its full rate.
    """
    target, idle, *others = np.roll(pair.pool, -1)
    actions, zeros = pair.config.actions, pair.in_pool("q", 0)
    pair.settle(source=Source.RECORDED, q=zeros, **schedule_image("alpha", 0.5, 0.5, 1))
    runs = []
    for distance in range(1, LONGEST_DISTANCE + 1):
        for by_row in True, False:
            run = np.zeros(distance + 9, pair.config.beat)
            run["observation"], run["flags"] = idle, BeatFlag.TERMINATED
            run["mask"] = pair.every_action
            writer, reader = run[8], run[-1]
            writer["state"], writer["reward"] = target, 8 + distance % 2 * 50 + by_row * 25
            reader["state"], reader["action"], reader["reward"] = target, by_row, 3
            if by_row:
                reader["observation"], reader["flags"] = target, 0
            runs.append(run)
    beats = np.concatenate(runs)
    quiet = beats["reward"] == 0
    turn = np.arange(quiet.sum())
    beats["state"][quiet] = np.take(others or [idle], turn // actions, mode="wrap")
    beats["action"][quiet] = turn % actions
    pair.feed(beats)
    assert pair.compare()["writes"] >= 3 * LONGEST_DISTANCE


def same_pair_and_self_loops(pair: TabularPair, count: int) -> None:
    for rule in pair.rules:
        pair.settle(source=Source.RECORDED, rule=rule)
        beats = pair.beats(count // 4, states=1)
        beats["action"][: count // 8] = 1
        pair.feed(beats)
        pair.compare()


def recorded_filters_and_rules(pair: TabularPair, count: int) -> None:
    for mode in WriteFilter:
        for rule in pair.rules:
            pair.settle(source=Source.RECORDED, write_filter=mode, rule=rule)
            pair.feed(pair.beats(count // 3))
            pair.compare()


def errors_about_a_last_place(pair: TabularPair, count: int) -> None:
    """The circuit lets the smallest go unworked. The register can hold an alpha of nearly 2."""
    for alpha in rate_word(0.875), rate_word(1), 2 * rate_word(1) - 1:
        q = pair.in_pool("q", pair.rng.integers(-2, 3, pair.pool_pairs))
        pair.settle(source=Source.RECORDED, write_filter=WriteFilter.CHANGED, q=q)
        pair.write(alpha=alpha, alpha_decay=0, gamma=rate_word(0.3))
        beats = pair.beats(count // 3)
        beats["reward"] = pair.rng.integers(-1, 2, len(beats))
        pair.feed(beats)
        pair.compare()


def both_saturation_limits(pair: TabularPair, count: int) -> None:
    least, most = word_range(pair.config.bits)
    for limit, beyond in zip((least, most), word_range(32), strict=True):
        pair.settle(source=Source.RECORDED, gamma=rate_word(1), **schedule_image("alpha", 1, 1, 1))
        beats = pair.beats(count // 2, states=2)
        beats["reward"] = pair.rng.choice([limit, limit // 2, beyond], len(beats))
        pair.feed(beats)
        assert pair.compare()["saturations"] > 0
        assert limit in pair.model.tables["q"][pair.pool]

        # Words that were held at a limit tie with each other.
        pair.write(source=Source.LIVE, q=pair.in_pool("q", limit), last_live_walker=0)
        beats = pair.beats(count // 8, states=2)
        beats["reward"] = limit
        pair.feed(beats)
        pair.compare()


def ties_from_seed_zero(pair: TabularPair, count: int) -> None:
    pair.settle(
        source=Source.LIVE,
        last_live_walker=pair.config.walkers - 1,
        random=0,
        q=pair.in_pool("q", 0),
        **schedule_image("epsilon", 0, 0, 1),
    )
    beats = pair.beats(max(count // 2, 12 * pair.config.actions))
    beats["mask"], beats["flags"] = pair.every_action, BeatFlag.FIRST
    assert set(pair.feed(beats)["action"]) == set(range(pair.config.actions))
    pair.write(learn=0, epsilon=rate_word(1))
    assert set(pair.feed(beats)["action"]) == {0}
    pair.write(q=pair.in_pool("q", pair.rng.integers(-1, 1, pair.pool_pairs)))
    for last in 0, 1, pair.config.walkers - 1:
        pair.write(last_live_walker=min(last, pair.config.walkers - 1))
        pair.feed(pair.beats(count // 4))
    assert pair.compare()["updates"] == 0


def live_loop(pair: TabularPair, count: int) -> None:
    most = pair.config.walkers
    for n, walkers in enumerate([1, most, -(-most // 3), most]):
        pair.settle(
            source=Source.LIVE,
            last_live_walker=walkers - 1,
            rule=pair.rules[n % len(pair.rules)],
            write_filter=n % len(WriteFilter),
        )
        pair.feed(pair.beats(count // (8 if walkers == 1 else 2), states=8))
        pair.compare()


def epsilon_falls_at_every_beat(pair: TabularPair, count: int) -> None:
    """So that a beat which is answered with an epsilon one tick old can show."""
    if not pair.config.decay:
        return
    pair.settle(
        source=Source.LIVE, last_live_walker=pair.config.walkers - 1, alpha=0, alpha_floor=0
    )
    for _ in range(max(count // 50, 1)):
        pair.write(**schedule_image("epsilon", 1, 0.01, 1))
        pair.feed(pair.beats(min(count // 4, 100)))
    pair.compare()


def bad_beats(pair: TabularPair, count: int) -> None:
    config, rng = pair.config, pair.rng
    faults = {
        "observation": [config.states, 0xFFFF, config.states | 1 << config.state_bits],
        "state": [config.states, 0xFFFF],
        "action": [config.actions, 0xFF, 1 << config.action_bits],
        "next_action": [config.actions, 0xFF],
        "mask": [0, (1 << config.actions) % (1 << 8 * config.beat["mask"].itemsize)],
        "flags": [0, BeatFlag.APPLIED],
    }
    for source in Source.LIVE, Source.RECORDED:
        pair.settle(source=source, last_live_walker=config.walkers // 2, rule=pair.rules[-1])
        pair.write(safe_action=int(rng.integers(config.actions)))
        beats = pair.beats(count, states=8)
        for name, values in faults.items():
            spoiled = rng.random(count) < 0.08
            beats[name][spoiled] = rng.choice(np.array(values, np.uint64), spoiled.sum())
        pair.feed(beats)
        assert pair.compare()["bad_beats"] > 0


def on_chip(pair: TabularPair, count: int) -> None:
    """A random problem, under every filter and rule, with runs cut into uneven pieces."""
    config = pair.config
    pair.load_random_problem()
    for n, mode in enumerate([*WriteFilter, WriteFilter.CHANGED]):
        pair.settle(
            source=Source.CHIP,
            write_filter=mode,
            rule=pair.rules[n % len(pair.rules)],
            time_limit=[0, 5, 1, 3][n] % (1 << config.age_bits),
            last_walker=config.walkers // 2 if n == 2 else config.walkers - 1,
            learn=n < len(WriteFilter),
            random_first=n != 1,
        )
        for updates in 1, count // 2 - 3, 2:
            pair.run(updates)
        pair.compare()


def few_walkers_on_chip(pair: TabularPair, count: int) -> None:
    """They take their answers before their updates commit, and a lone one as they are chosen."""
    config = pair.config
    pair.load_random_problem()
    for n, walkers in enumerate([1, 1, 1, 2, 8]):
        pair.settle(
            source=Source.CHIP,
            rule=pair.rules[-(n % 3 == 2)],
            time_limit=min(4, (1 << config.age_bits) - 1),
            last_walker=min(walkers, config.walkers) - 1,
            walker=min(n // 2, config.walkers - 1),
            random_first=n % 2,
        )
        for updates in count // 8, 2:
            pair.run(updates)
        pair.compare()


def sampler(pair: TabularPair, count: int) -> None:
    """A little of every source that the build has, with few words across the bus."""
    config = pair.config
    pair.settle()
    if config.outcomes:
        pair.load_random_problem()
        pair.write(source=Source.CHIP, time_limit=min(5, (1 << config.age_bits) - 1))
        pair.run(2 * count)
    if config.streams:
        pair.write(source=Source.RECORDED, write_filter=WriteFilter.INCREASE)
        pair.feed(pair.beats(count))
        pair.write(source=Source.LIVE, write_filter=WriteFilter.OFF, rule=pair.rules[-1])
        pair.write(walker=0, last_live_walker=config.walkers - 1)
        pair.feed(pair.beats(count))
    assert pair.compare()["writes"] > 0


Case = Callable[[TabularPair, int], None]
STREAMED: list[Case] = [
    reuse_at_every_distance,
    same_pair_and_self_loops,
    recorded_filters_and_rules,
    errors_about_a_last_place,
    both_saturation_limits,
    ties_from_seed_zero,
    live_loop,
    epsilon_falls_at_every_beat,
    bad_beats,
]
ON_CHIP: list[Case] = [on_chip, few_walkers_on_chip]


def cases(config: TabularConfig) -> list[Case]:
    """The cases that apply to this build."""
    return [*(STREAMED if config.streams else []), *(ON_CHIP if config.outcomes else [])]

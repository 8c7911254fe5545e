"""The compiled circuit against the golden model, at lengths that cocotb is too slow for."""

from functools import cache

import numpy as np
import pytest
from amaranth import Fragment
from hypothesis import given, settings
from hypothesis import strategies as st

from qfpga.device.driver import Driver
from qfpga.hdl.tabular.q_table import QTable
from qfpga.host.studies.throughput import benchmark_grid, paper_image
from qfpga.sim.benches.tabular_cases import cases
from qfpga.sim.benches.tabular_pair import TabularPair
from qfpga.sim.compiled import Simulator
from qfpga.spec.beats import BeatFlag
from qfpga.spec.numbers import rate_word
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.tabular.registers import WriteFilter

LEAN = {"streams": False, "sarsa": False, "decay": False, "start_table": False, "age_bits": 8}
OPTIONS = {"best_value": True, "mixed": True}
BUILDS = {
    "default": TabularConfig(),
    "lean": TabularConfig(states=128, lut_ram=64, palette=3, **LEAN),
    "small": TabularConfig(states=13, actions=4, bits=9, walkers=12, **OPTIONS),
    "least": TabularConfig(
        states=2, actions=2, bits=8, outcomes=0, walkers=1, sarsa=False, **OPTIONS
    ),
    "most": TabularConfig(
        states=9, actions=17, bits=32, outcomes=4, walkers=40, masks=True, **OPTIONS
    ),
    "short": TabularConfig(states=5, actions=6, bits=24, outcomes=3),
}


@cache
def device(build):
    return Driver(Simulator.of(BUILDS[build]))


@pytest.mark.parametrize("build", BUILDS)
def test_every_case(build):
    pair = TabularPair(device(build), np.random.default_rng(1))
    for case in cases(pair.config):
        case(pair, 2_000)


@pytest.mark.slow
def test_every_case_with_the_most_actions_and_masks():
    config = TabularConfig(states=3, actions=64, bits=8, outcomes=0, walkers=2, masks=True)
    pair = TabularPair(Driver(Simulator.of(config)), np.random.default_rng(1))
    for case in cases(config):
        case(pair, 1_000)


# Mostly updates that write nothing, so that the pipeline both runs ahead and waits.
transitions = st.tuples(
    st.integers(0, 2), st.integers(0, 1), st.sampled_from([0, 0, 0, 40, -40]), st.integers(0, 2)
)
bursts = st.lists(st.tuples(st.integers(0, 20), st.lists(transitions, max_size=12)), max_size=8)


@pytest.mark.parametrize("build", ["most", "short"])
@settings(max_examples=60, deadline=None)
@given(bursts, st.sampled_from(WriteFilter))
def test_any_pattern_of_hazards(build, bursts, mode):
    pair = TabularPair(device(build), np.random.default_rng(0))
    pair.settle(source=Source.RECORDED, q=0, write_filter=mode, gamma=rate_word(0.5))
    rows = [row for quiet, burst in bursts for row in [(4, 0, 0, 3)] * quiet + burst]
    beats = np.zeros(len(rows), pair.config.beat)
    for n, name in enumerate(["state", "action", "reward", "observation"]):
        beats[name] = [row[n] for row in rows]
    beats["mask"] = 0xFFFF
    pair.feed(beats)
    assert pair.compare()["updates"] == len(rows)


def test_running_ahead_sees_a_write_from_every_distance():
    """On a grid this large, the oldest update in flight is often the only one that matches."""
    pair = TabularPair(device("lean"), np.random.default_rng(0))
    _, grid = benchmark_grid(pair.config.states, pair.config.actions)
    pair.settle(**paper_image(pair.config, grid) | {"q": 0, "last_walker": 31})
    pair.run(10_000)
    assert pair.compare()["writes"] > 2_000


def test_a_masked_action_is_neither_chosen_nor_counted_in_the_maximum():
    pair = TabularPair(device("most"), np.random.default_rng(0))
    q = np.zeros((9, 17), int)
    q[1, 3], q[1, 5] = 1000, 10
    rates = {name: rate_word(1) for name in ("alpha", "alpha_floor", "gamma")}
    pair.settle(source=Source.LIVE, last_live_walker=0, q=q, **rates)
    beats = np.zeros(400, pair.config.beat)
    beats["observation"], beats["mask"] = np.arange(400) % 2, 0b1010_0000
    beats["flags"][::2] = BeatFlag.FIRST
    assert set(pair.feed(beats)["action"]) == {5, 7}
    assert pair.device.read("q")["q"][0].max() == 10


def test_a_baked_table_is_answered_greedily():
    """Unseen actions are baked as the least word, and the lowest of the best actions wins."""
    config, least = (
        TabularConfig(states=3, actions=3, bits=8, outcomes=0, walkers=1, **OPTIONS),
        -128,
    )
    q = [[least, -5, -5], [least, least, least + 1], [7, 9, 8]]
    beats = np.zeros(3, config.beat)
    beats["observation"] = range(3)
    with Simulator.of(config, {"q": q, "learn": 0}) as simulator:
        answers = np.frombuffer(Driver(simulator).feed(beats.tobytes()), config.answer)
    assert answers[["action", "value"]].tolist() == [(1, -5), (2, least + 1), (1, 9)]


def test_a_table_of_64_actions_has_its_summary():
    q = np.zeros((2, 64), np.int64)
    q[1, 62] = 5
    fragment = Fragment.get(QTable(TabularConfig(states=2, actions=64), q), None)
    (summaries,) = (part for part, name, _ in fragment.subfragments if name == "summaries")
    assert list(summaries._data.init) == [0, (2**64 - 1 - 2**62) << 16 | 5]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_random_sizes(seed):
    rng = np.random.default_rng(seed)
    switches = "masks", "sarsa", "decay", "deep_pipeline", *OPTIONS
    config = TabularConfig(
        states=rng.choice([2, 3, 16, 500, 2_000]),
        actions=rng.choice([*range(2, 17), 33, 50, 64]),
        bits=rng.integers(8, 33),
        outcomes=(outcomes := rng.integers(5)),
        palette=rng.choice([0, 0, 1, 5]) * bool(outcomes),
        lut_ram=rng.choice([0, 64]),
        walkers=rng.choice([1, 2, 7, 32, 33, 256]),
        age_bits=rng.choice([1, 3, 16]),
        **{name: rng.random() < 0.5 for name in switches},
    )
    with Simulator.of(config) as simulator:
        pair = TabularPair(Driver(simulator), rng)
        for case in cases(config):
            case(pair, 2_000)

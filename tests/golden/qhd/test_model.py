import copy
import dataclasses
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qfpga.golden.qhd import compiled
from qfpga.golden.qhd.floating import FloatQHDModel
from qfpga.golden.qhd.model import QHDModel
from qfpga.sim.benches.qhd_cases import QHDPair
from qfpga.spec.beats import AnswerFlag, BeatFlag
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_word
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.regmap import Source

CONFIG = QHDConfig(dim=64, inputs=2, actions=3, buffer=8, masks=True, target=True)
DIRECT = {"source": Source.RECORDED, "batch": 0, "share": 0}


def beats(config, count, **fields):
    made = np.zeros(count, config.beat)
    made["mask"] = 0xFFFF
    for name, value in fields.items():
        made[name] = value
    return made


def textbook(theta, bias, transitions, alpha, gamma, share, actions):
    """The algorithm in complex floats, sharing nothing with the model. Gives Q."""
    model = np.zeros((actions, len(bias)), complex)

    def encode(words):
        return np.exp(2j * np.pi * (theta / 128 @ (words / 8192) + bias / 256))

    def q(words):
        return (model @ encode(words).conj()).real / len(bias)

    for t in transitions:
        future = 0 if t["flags"] & BeatFlag.TERMINATED else q(t["observation"]).max()
        error = t["reward"] + gamma * future - q(t["state"])[t["action"]]
        shares = np.where(np.arange(actions) == t["action"], 1, share)
        model[...] += alpha * error * np.outer(shares, encode(t["state"]))
    return q


@pytest.mark.parametrize(
    ("kind", "phase_bits", "tolerance"),
    [(FloatQHDModel, 3, 1e-4), (QHDModel, 6, 0.01), (QHDModel, 3, 0.06)],
)
@pytest.mark.parametrize("share", [0, 0.75])
def test_it_follows_the_float_algorithm(kind, phase_bits, tolerance, share):
    config = QHDConfig(dim=2000, inputs=2, actions=3, phase_bits=phase_bits, bits=24)
    rng = np.random.default_rng(0)
    states = rng.integers(-4000, 4000, (12, 2))
    log = beats(
        config,
        1500,
        state=rng.choice(states, 1500),
        observation=rng.choice(states, 1500),
        action=rng.integers(3, size=1500),
        reward=rng.integers(0, 30_000, 1500),
        flags=rng.choice([0, 0, 0, BeatFlag.TERMINATED, BeatFlag.TRUNCATED], 1500),
    )
    rates = {"alpha": 0.125, "gamma": 0.875, "share": share}
    model = kind(config, DIRECT | {name: rate_word(rate) for name, rate in rates.items()})
    model.feed(log.tobytes())
    q = textbook(*model.read("theta", "bias").values(), log, **rates, actions=3)
    expected = np.array([q(state) for state in states])
    error = model.values(states) - expected
    assert np.sqrt(np.mean(error**2)) < tolerance * expected.mean()
    assert model.counters()["saturations"] == 0


@pytest.mark.parametrize("dim", [64, 819, 820, 2000, 6000, 8192, 16_384])
@pytest.mark.parametrize("bits", [12, 20, 24])
def test_an_update_moves_q_by_alpha_times_the_error_at_every_size(dim, bits):
    config = QHDConfig(dim=dim, bits=bits, buffer=2)
    model, reward = (
        QHDModel(config, DIRECT | {"alpha": rate_word(0.25)}),
        2 ** (config.value_bits - 4),
    )
    model.feed(beats(config, 1, reward=reward, flags=BeatFlag.TERMINATED).tobytes())
    assert model.values(np.zeros(4)) == pytest.approx([reward / 4, 0], abs=2**config.step_shift + 1)


@pytest.mark.parametrize("reward", [5, -5])
def test_steps_far_below_one_are_rounded_without_bias(reward):
    model, moved = QHDModel(CONFIG, DIRECT | {"alpha": rate_word(0.5)}), 0
    for _ in range(20_000):
        model.feed(beats(CONFIG, 1, reward=reward, flags=BeatFlag.TERMINATED).tobytes())
        moved += model.values(np.zeros(2))[0]
        model.tables["model"][...] = 0
    assert model.counters()["writes"] < 3000
    assert moved / 20_000 == pytest.approx(reward / 2, rel=0.06)


def test_replay_draws_evenly_from_the_full_slots():
    """Each slot has an action of its own, whose value then counts the draws."""
    config = QHDConfig(dim=64, actions=5, buffer=8)
    image = {"batch": 5, "last_slot": 4, "alpha": rate_word(5 * 2**-16)}
    model, reward = FloatQHDModel(config, DIRECT | image), 2**20
    log = beats(config, 1204, action=np.arange(1204) % 5, reward=reward, flags=BeatFlag.TERMINATED)
    model.feed(log[:4].tobytes())
    assert model.counters()["updates"] == 0
    model.feed(log[4:].tobytes())
    drawn = np.log1p(-model.values(np.zeros(4)) / reward) / np.log1p(-5 * 2**-16)
    assert drawn == pytest.approx([1200] * 5, rel=0.08)
    assert drawn.sum() == pytest.approx(6000, rel=1e-3)


def stored_returns(model):
    """Each full slot's reward, its discount, and the first input of the state that it reached."""
    t, full = model.snapshot(), np.arange(model.registers["replay_count"])
    joined = t["replay_joined"][full] == 1
    discount = np.where(joined, t["replay_discount"][full], t["gamma"] >> 8) / 2**16
    reached = t["replay_reached"][0, np.where(joined, t["replay_end"][full], full)]
    rows = zip(t["replay_reward"][full], discount, reached, strict=True)
    return dict(zip(t["replay_state"][0, full].tolist(), rows, strict=True))


@settings(deadline=None, max_examples=60)
@given(st.integers(1, 5), st.integers(2, 40), st.integers(0, 6), st.integers(0, 2**32))
def test_a_return_joins_just_the_steps_that_follow_one_another(walkers, buffer, extra, seed):
    config, rng = QHDConfig(dim=64, inputs=1, buffer=buffer, walkers=5), np.random.default_rng(seed)
    image = {"last_live_walker": walkers - 1, "extra_steps": extra, "gamma": rate_word(0.5)}
    model, count = QHDModel(config, image), 60
    flags = rng.choice([0] * 12 + [*map(int, BeatFlag)][:3], count)
    live = beats(config, count, flags=flags, reward=rng.integers(-99, 99, count) * 64)
    live["observation"][:, 0] = np.arange(count)
    model.feed(live.tobytes())

    for start, found in stored_returns(model).items():
        reward, discount, at = 0, 1, start
        for later in range(start + walkers, count, walkers)[: extra + 1]:
            if flags[later] == BeatFlag.FIRST:
                break
            reward, discount, at = reward + discount * live["reward"][later], discount / 2, later
            if flags[later]:
                break
        assert found == (reward, discount, at)


def test_recorded_beats_are_never_joined():
    model = QHDModel(CONFIG, DIRECT | {"gamma": rate_word(0.5), "extra_steps": 4})
    path = np.arange(7).repeat(2).reshape(-1, 2)
    model.feed(beats(CONFIG, 6, state=path[:-1], observation=path[1:], reward=8).tobytes())
    assert stored_returns(model) == {n: (8, 0.5, n + 1) for n in range(6)}


def test_a_beat_is_answered_before_it_is_learned_from():
    image = {"batch": 0, "share": 0, "epsilon": 0, "alpha": rate_word(1), "gamma": 0}
    model = trained(image | {"source": Source.LIVE})
    live = beats(CONFIG, 3, flags=[BeatFlag.FIRST, 0, 0], reward=[0, -9000, 2000])
    assert np.frombuffer(model.feed(live.tobytes()), CONFIG.answer)["action"].tolist() == [2, 2, 1]


def test_a_leak_draws_in_only_the_words_past_half_their_limit():
    half = 1 << CONFIG.bits - 2
    words = np.resize([half - 1, -half, half, -half - 32, 5], (2, CONFIG.dim, CONFIG.actions))
    model = QHDModel(CONFIG, DIRECT | {"model": words, "alpha": 0, "leak_period": 3})
    model.feed(beats(CONFIG, 5).tobytes())
    after = model.read("model")["model"].ravel()[:5].tolist()
    assert after == [half - 1, -half, half * 31 // 32, -(half + 32) * 31 // 32, 5]


def test_only_a_surprise_and_the_updates_after_it_change_the_model():
    model = QHDModel(CONFIG, DIRECT | {"tolerance": 50_000, "patience": 2, "alpha": 2**18})
    wrote = []
    for reward in 49_999, -49_999, -50_000, 9000, 9000, 9000:
        model.feed(beats(CONFIG, 1, reward=reward, flags=BeatFlag.TERMINATED).tobytes())
        wrote.append(model.counters()["writes"])
    assert wrote == [0, 0, 1, 2, 3, 3]


@pytest.mark.parametrize("must_finish", [0, 1])
def test_running_out_of_time_twice_is_a_surprise_only_if_it_must_finish(must_finish):
    image = {"tolerance": 50_000, "patience": 1, "alpha": 2**22, "must_finish": must_finish}
    model, wrote = QHDModel(CONFIG, DIRECT | image), []
    late, done = BeatFlag.TRUNCATED, BeatFlag.TERMINATED | BeatFlag.TRUNCATED
    for flags in late, done, late, 0, late, 0, 0:
        model.feed(beats(CONFIG, 1, reward=9000, flags=flags).tobytes())
        wrote.append(model.counters()["writes"])
    assert wrote == ([0, 0, 0, 0, 1, 2, 2] if must_finish else [0] * 7)


@pytest.mark.parametrize(("actions", "phase_bits"), [(3, 3), (64, 5)])
def test_the_source_gives_the_same_bits_without_numba(actions, phase_bits, monkeypatch):
    config = dataclasses.replace(CONFIG, actions=actions, phase_bits=phase_bits, bits=24)
    results = []
    for feed, values in (compiled.feed, compiled.values), compiled.plain():
        monkeypatch.setattr(compiled, "feed", feed)
        monkeypatch.setattr(compiled, "values", values)
        pair = QHDPair(QHDModel(config), np.random.default_rng(0))
        pair.settle(model=pair.vectors(1), target_period=3, leak_period=5)
        live = pair.beats(12)
        answers = pair.model.feed(live.tobytes())
        results.append((answers, pair.model.snapshot(), pair.model.values(live["observation"])))
    np.testing.assert_equal(*results)


def test_a_copy_goes_on_like_the_original():
    model, log = trained(), beats(CONFIG, 3, reward=500).tobytes()
    twin = copy.deepcopy(model)
    for each in model, twin:
        each.feed(log)
    np.testing.assert_equal(twin.snapshot(), model.snapshot())


def test_numba_waits_for_the_first_beat():
    code = "import sys, qfpga.golden.cores as c; c.QHDModel(c.QHDConfig()); print(*sys.modules)"
    assert "numba" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def trained(image=None):
    """A model whose best action at the origin is 2, and then 1."""
    model = QHDModel(CONFIG, DIRECT | {"alpha": rate_word(1), "gamma": rate_word(1)})
    log = beats(CONFIG, 2, action=[1, 2], reward=[2000, 8000], flags=BeatFlag.TERMINATED)
    model.feed(log.tobytes())
    model.write(image or {})
    return model


@pytest.mark.parametrize(
    ("image", "fields", "future"),
    [
        ({}, {}, 8000),
        ({}, {"flags": BeatFlag.TRUNCATED}, 8000),
        ({}, {"flags": BeatFlag.TERMINATED}, 0),
        ({}, {"mask": 0b011}, 2000),
        ({"target_period": 2}, {}, 0),
        ({"target_period": 1}, {}, 8000),
    ],
)
def test_what_an_update_bootstraps_from(image, fields, future):
    model = trained(image)
    model.feed(beats(CONFIG, 1, action=0, reward=100, **fields).tobytes())
    assert model.values(np.zeros(2))[0] == pytest.approx(100 + future, abs=64)


def test_inference_is_greedy_within_the_mask_and_changes_no_table():
    model = trained({"source": Source.LIVE, "learn": 0, "epsilon": rate_word(1), "safe_action": 1})
    before = model.read("model", "replay_reward", "random")
    live = beats(CONFIG, 4, mask=[7, 3, 1, 0], reward=999)
    answers = np.frombuffer(model.feed(live.tobytes()), CONFIG.answer)
    assert answers["action"].tolist() == [2, 1, 0, 1]
    assert answers["flags"].tolist() == [0, 0, 0, AnswerFlag.BAD]
    np.testing.assert_equal(model.read(*before), before)


@pytest.mark.parametrize(
    "sizes",
    [
        {"dim": 63},
        {"inputs": 65},
        {"actions": 1},
        {"actions": 65},
        {"dim": 64, "lanes": 65},
        {"actions": 64, "lanes": 32},
    ],
)
def test_bad_sizes_are_refused(sizes):
    with pytest.raises(QfpgaError, match=list(sizes)[-1]):
        QHDConfig(**sizes)


def test_released_addresses_and_beats_have_not_moved():
    offsets = register_map(QHDConfig()).offsets
    released = {"walker": 0x14C, "bias": 0x1000, "model": 0x8000, "replay_reached": 0x14000}
    assert {name: offsets[name] for name in released} == released
    assert QHDConfig(inputs=16, actions=16).beat.itemsize == 8 + 4 * 16

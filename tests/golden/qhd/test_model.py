import numpy as np
import pytest

from qfpga.golden.qhd.floating import FloatQHDModel
from qfpga.golden.qhd.model import QHDModel
from qfpga.spec.beats import AnswerFlag, BeatFlag
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_word
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.regmap import Source

CONFIG = QHDConfig(dim=64, inputs=2, actions=3, buffer=8, masks=True, target=True)
DIRECT = {"source": Source.RECORDED, "batch": 0}


def beats(config, count, **fields):
    made = np.zeros(count, config.beat)
    made["mask"] = 0xFFFF
    for name, value in fields.items():
        made[name] = value
    return made


def textbook(theta, bias, transitions, alpha, gamma, actions):
    """The tutorial's algorithm in complex floats, sharing nothing with the model. Gives Q."""
    model = np.zeros((actions, len(bias)), complex)

    def encode(words):
        return np.exp(2j * np.pi * (theta / 128 @ (words / 8192) + bias / 256))

    def q(words):
        return (model @ encode(words).conj()).real / len(bias)

    for t in transitions:
        future = 0 if t["flags"] & BeatFlag.TERMINATED else q(t["observation"]).max()
        error = t["reward"] + gamma * future - q(t["state"])[t["action"]]
        model[t["action"]] += alpha * error * encode(t["state"])
    return q


@pytest.mark.parametrize(
    ("kind", "phase_bits", "tolerance"),
    [(FloatQHDModel, 3, 1e-4), (QHDModel, 6, 0.01), (QHDModel, 3, 0.06)],
)
def test_it_follows_the_float_algorithm(kind, phase_bits, tolerance):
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
    model = kind(config, DIRECT | {"alpha": rate_word(0.125), "gamma": rate_word(0.875)})
    model.feed(log.tobytes())
    q = textbook(*model.read("theta", "bias").values(), log, 0.125, 0.875, 3)
    expected = np.array([q(state) for state in states])
    error = np.array([model.values(state) for state in states]) - expected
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
    drawn = []

    class Watched(QHDModel):
        def _update(self, slot, dither):
            drawn.append(slot)

    model = Watched(CONFIG, {"source": Source.RECORDED, "batch": 3, "last_slot": 4})
    model.feed(beats(CONFIG, 2).tobytes())
    assert not drawn
    model.feed(beats(CONFIG, 2000, reward=np.arange(2000)).tobytes())
    assert max(drawn[:3]) <= 2
    assert np.bincount(drawn) == pytest.approx([1200] * 5, rel=0.08)
    assert sorted(model.tables["replay_reward"][:5]) == [1995, 1996, 1997, 1998, 1999]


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
    model = trained({"source": Source.LIVE, "learn": 0, "epsilon": rate_word(1)})
    before = model.read("model", "replay_reward")
    live = beats(CONFIG, 4, mask=[7, 3, 1, 0], reward=999)
    answers = np.frombuffer(model.feed(live.tobytes()), CONFIG.answer)
    assert answers["action"][:3].tolist() == [2, 1, 0]
    assert answers["flags"].tolist() == [0, 0, 0, AnswerFlag.BAD]
    np.testing.assert_equal(model.read(*before), before)


@pytest.mark.parametrize(
    "sizes", [{"dim": 63}, {"inputs": 17}, {"actions": 1}, {"dim": 64, "lanes": 65}]
)
def test_bad_sizes_are_refused(sizes):
    with pytest.raises(QfpgaError, match=list(sizes)[-1]):
        QHDConfig(**sizes)

"""Runs that the QHD circuit must share with its golden model, bit for bit.

Each case takes any device and a seeded generator, so cocotb and the compiled simulator both use
them. `count` scales the work to the simulator's speed.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.sim.benches.pair import Pair
from qfpga.spec.beats import BeatFlag
from qfpga.spec.numbers import rate_word, word_range
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.registers import DECAY_SHIFT, MOST_EXTRA_STEPS, PATIENCE_BITS, Tick
from qfpga.spec.regmap import Source
from qfpga.spec.schedule import schedule_image


class QHDPair(Pair):
    config: QHDConfig

    def changing_tables(self) -> Iterable[str]:
        return [name for name in self.model.regmap.windows if name not in ("theta", "bias")]

    def words(self, bits: int, shape: int | tuple[int, ...]) -> NDArray[np.int64]:
        return self.rng.integers(*word_range(bits), shape, endpoint=True)

    def vectors(self, spare_bits: int) -> NDArray[np.int64]:
        return self.words(self.config.bits - spare_bits, (2, self.config.dim, self.config.actions))

    def settle(self, **image: Any) -> None:
        """Start afresh with an empty buffer and busy settings, then apply `image`."""
        rng = self.rng
        settings = {
            "gamma": rate_word(rng.uniform(0.3, 1)),
            "random": int(rng.integers(1 << 64, dtype=np.uint64)),
            "learn": 1,
            "tick": Tick.TRANSITION,
            "batch": 2,
            "last_slot": self.config.buffer - 1,
            "replay_head": 0,
            "replay_count": 0,
            "share": rate_word(rng.uniform(0.3, 1)),
            "extra_steps": 3,
            "leak_period": 0,
            "tolerance": 0,
            "must_finish": 0,
            "target_period": 0,
            "last_live_walker": 0,
            "walker": 0,
            "walker_fresh": 1,
        }
        for name in "alpha", "epsilon":
            settings |= schedule_image(name, rng.uniform(0.4, 0.9), 0.2, 40, shift=DECAY_SHIFT)
        self.write(**settings | image)

    def beats(self, count: int, states: int = 6) -> NDArray[np.void]:
        """Good beats among a few states, so that an update often moves the next one's values."""
        config, rng = self.config, self.rng
        pool = self.words(16, (states, config.inputs)) >> rng.integers(6, size=(states, 1))
        beats = np.zeros(count, config.beat)
        for name in "observation", "state":
            beats[name] = rng.choice(pool, count)
        beats["action"] = rng.integers(config.actions, size=count)
        beats["reward"] = self.words(config.value_bits - 6, count)
        beats["mask"] = rng.integers(1, 1 << config.actions, count, np.uint64)
        for flag in BeatFlag.FIRST, BeatFlag.TERMINATED, BeatFlag.TRUNCATED, BeatFlag.APPLIED:
            beats["flags"][rng.random(count) < 0.1] |= np.uint8(flag)
        return beats


def load_and_read_back(pair: QHDPair, count: int) -> None:
    """Every table gets random contents over its whole range, and the core then learns with them."""
    tables = {
        name: pair.rng.integers(*window.limits, window.shape, endpoint=True)
        for name, window in pair.model.regmap.windows.items()
    }
    pair.write(**tables)
    for name, words in pair.device.read(*tables).items():
        np.testing.assert_array_equal(words, tables[name], name)
    pair.settle(source=Source.LIVE, replay_count=pair.config.buffer, walker_fresh=0)
    pair.feed(pair.beats(count // 4))
    pair.compare()


def back_to_back(pair: QHDPair, count: int) -> None:
    """Updates at the full rate, each needing the one before: first of one state, then of a few."""
    pair.settle(source=Source.RECORDED, batch=0, model=pair.vectors(6))
    pair.feed(np.concatenate([pair.beats(count // 2, states=1), pair.beats(count)]))
    assert pair.compare()["writes"] > count


def part_filled_buffer_and_wrap_around(pair: QHDPair, count: int) -> None:
    depth = pair.config.buffer
    batch = min(3, depth)
    pair.settle(source=Source.RECORDED, batch=batch, model=pair.vectors(6))
    pair.feed(pair.beats(batch - 1))
    assert pair.model.counters()["updates"] == 0
    pair.feed(pair.beats(depth + 2))
    assert pair.compare()["updates"] == batch * (depth + 2)
    pair.settle(last_slot=depth // 2, batch=1, tick=Tick.EPISODE)
    pair.feed(pair.beats(max(count, depth)))
    pair.compare()
    assert pair.model.registers["replay_count"] == depth // 2 + 1


def both_saturation_limits(pair: QHDPair, count: int) -> None:
    """Words start just short of crowded and take the largest steps, so they saturate soonest."""
    config = pair.config
    least, most = word_range(config.bits)
    edge = most - (most >> 2) - 1
    for beyond in word_range(32):
        model = pair.rng.choice([-edge, edge], (2, config.dim, config.actions))
        alpha = schedule_image("alpha", 1, 1, 1)
        pair.settle(source=Source.RECORDED, batch=0, model=model, gamma=rate_word(1), **alpha)
        # Updates that change nothing come first, so that the core has seen there is room.
        pair.write(alpha=0)
        pair.feed(pair.beats(4))
        pair.write(**alpha)
        beats = pair.beats(10 + count // 4, states=1)
        beats["reward"], beats["action"], beats["flags"] = beyond, 1, 0
        beats["flags"][:10] = BeatFlag.TERMINATED
        pair.feed(beats[:10])
        assert least in pair.model.tables["model"]
        assert most in pair.model.tables["model"]
        pair.feed(beats[10:])
        assert pair.compare()["saturations"] > 0


def only_words_saturate(pair: QHDPair, count: int) -> None:
    """A loaded model that is already at its limits, and updates too small to hold any scalar."""
    least, most = word_range(pair.config.bits)
    model = pair.vectors(6)
    model[:, -2:] = np.reshape([least, most], (2, 1))
    pair.settle(source=Source.LIVE, model=model, **schedule_image("alpha", 0.1, 0.1, 1))
    pair.feed(pair.beats(count))
    counted = pair.compare()
    assert 0 < counted["saturations"] < counted["updates"]


def live_loop(pair: QHDPair, count: int) -> None:
    pair.write(model=pair.vectors(6))
    for n, walkers in enumerate([1, pair.config.walkers]):
        pair.settle(source=Source.LIVE, last_live_walker=walkers - 1, batch=2 * n, tick=n)
        pair.feed(pair.beats(count))
    assert pair.compare()["updates"] > 0


def ties_are_drawn_only_while_learning(pair: QHDPair, count: int) -> None:
    actions, still = pair.config.actions, schedule_image("epsilon", 0, 0, 1)
    pair.settle(source=Source.LIVE, random=0, model=0, **still)
    beats = pair.beats(max(count // 2, 8))
    beats["mask"], beats["flags"] = (1 << actions) - 1, BeatFlag.FIRST
    assert len(set(pair.feed(beats)["action"])) >= min(actions, 3)
    pair.settle(learn=0)
    assert set(pair.feed(beats)["action"]) == {0}
    pair.write(model=pair.vectors(3))
    pair.feed(pair.beats(count // 2, states=count))
    assert pair.compare()["updates"] == 0


def bad_beats(pair: QHDPair, count: int) -> None:
    config, rng = pair.config, pair.rng
    for source in Source.LIVE, Source.RECORDED:
        pair.settle(source=source, last_live_walker=config.walkers // 2, batch=1)
        pair.write(safe_action=config.actions - 1)
        beats = pair.beats(count)
        beats["flags"][::5] |= np.uint8(BeatFlag.APPLIED)
        beats["action"][::5] = rng.choice([config.actions, 0xFF], len(beats[::5]))
        beats["mask"][2::4] = 0
        beats["mask"][6::8] = 1 << config.actions & np.iinfo(beats["mask"].dtype).max
        beats["flags"][2] = BeatFlag.TERMINATED
        pair.feed(beats)
    assert pair.compare()["bad_beats"] >= 2 * (count // 5)


def target_model(pair: QHDPair, count: int) -> None:
    pair.write(model=pair.vectors(6), target_model=pair.vectors(6))
    for source, period in (Source.LIVE, 5), (Source.RECORDED, 3), (Source.RECORDED, 1):
        pair.settle(source=source, target_period=period, target_age=0)
        pair.feed(pair.beats(count // 2))
    pair.compare()


def long_returns(pair: QHDPair, count: int) -> None:
    """The longest returns: in a buffer that overtakes them, past recorded beats, and saturating."""
    config = pair.config
    image = {"source": Source.LIVE, "extra_steps": MOST_EXTRA_STEPS, "batch": 1}
    for walkers, louder in (1, 6), (config.walkers, 0):
        pair.settle(last_live_walker=walkers - 1, transitions=2**32 - 9, **image)
        beats = pair.beats(count + 2 * walkers)
        beats["reward"] <<= louder
        beats["flags"][: 3 * count // 4] = 0
        pair.feed(beats[: count // 2])
        assert pair.model.tables["replay_joined"].any() or walkers >= config.buffer
        pair.write(source=Source.RECORDED)
        # So many that an age wraps round in a slot's bits, if the buffer is small.
        pair.feed(pair.beats(min(1 << config.buffer.bit_length(), 16) if louder else 2))
        pair.write(source=Source.LIVE)
        pair.feed(beats[count // 2 :])
        pair.compare()


def leaks(pair: QHDPair, count: int) -> None:
    """Straight after updates, with a copy to the target and without."""
    copies = {"target_period": 2 * pair.config.target, "leak_age": 0}
    for source, period in (Source.LIVE, 1), (Source.RECORDED, 3):
        pair.settle(source=source, model=pair.vectors(0) * 5 // 8, leak_period=period, **copies)
        pair.feed(pair.beats(count // 2))
        pair.compare()


def learns_only_after_surprises(pair: QHDPair, count: int) -> None:
    """Errors on either side of the tolerance, and exactly on it."""
    tolerance = 1 << pair.config.value_bits - 7
    image = {"source": Source.RECORDED, "batch": 0, "tolerance": tolerance, "patience_left": 0}
    edges = pair.beats(6)
    edges["flags"] = BeatFlag.TERMINATED
    edges["reward"] = np.array([1 - tolerance, tolerance - 1, 0, 0, 0, 0])
    for sign in 1, -1:
        pair.settle(model=0, patience=2, **image)
        edges["reward"][2] = sign * tolerance
        pair.feed(edges[:2])
        assert not pair.model.tables["model"].any()
        pair.feed(edges[2:])
        assert pair.model.tables["model"].any()
        pair.compare()
    pair.write(patience=0)
    pair.feed(pair.beats(count))
    pair.write(patience=1 << PATIENCE_BITS - 1)
    pair.feed(pair.beats(12))
    counted = pair.compare()
    assert 0 < counted["writes"] < counted["updates"]


def running_out_of_time_surprises(pair: QHDPair, count: int) -> None:
    """With a tolerance that no error reaches, only a second late episode is learned from."""
    tolerance = (1 << pair.config.value_bits) - 1
    late, done = BeatFlag.TRUNCATED, BeatFlag.TERMINATED | BeatFlag.TRUNCATED
    for source in Source.LIVE, Source.RECORDED:
        pair.settle(model=0, source=source, tolerance=tolerance, patience=1, patience_left=0)
        for must_finish, *ends in (0, late, late), (1, done, late), (1, done, late), (1, late, 0):
            assert not pair.model.tables["model"].any()
            beats = pair.beats(8)
            beats["flags"], beats["mask"] = [0, 0, 0, ends[0], 0, 0, 0, ends[1]], 1
            pair.write(must_finish=must_finish, batch=2, alpha=rate_word(0.5))
            pair.feed(beats)
        assert pair.model.tables["model"].any()
        pair.feed(pair.beats(count // 2))
        pair.compare()


def cases(config: QHDConfig) -> list[Callable[[QHDPair, int], None]]:
    """The cases that apply to this build."""
    return [
        load_and_read_back,
        back_to_back,
        part_filled_buffer_and_wrap_around,
        both_saturation_limits,
        only_words_saturate,
        live_loop,
        ties_are_drawn_only_while_learning,
        bad_beats,
        long_returns,
        leaks,
        learns_only_after_surprises,
        running_out_of_time_surprises,
        *([target_model] if config.target else []),
    ]

"""What the QHD core does with each beat, in order, with no clock.

This is plain Python, of the kind that Numba compiles. `r` is a record of the core's registers and
of the constants of its configuration, and `t` holds its tables. If the model's words are floats,
values and steps are neither rounded nor saturated.
"""

from typing import Any, NamedTuple

import numpy as np

from qfpga.golden.fixed import round_shift, saturate
from qfpga.golden.policy import draw, greedy, safe
from qfpga.golden.qhd.vectors import Array, Bases, add, dot, encode, leak
from qfpga.golden.rng import next_random
from qfpga.golden.schedule import rate_in_force, ticked
from qfpga.spec.beats import AnswerFlag, BeatFlag
from qfpga.spec.numbers import RATE_BITS, RATE_SPARE_BITS
from qfpga.spec.qhd.registers import DECAY_SHIFT, PATIENCE_BITS, SAMPLE_BITS, SERIAL_BITS, Tick
from qfpga.spec.regmap import WORD_BITS, Source

_WORD, _SERIAL = (1 << WORD_BITS) - 1, (1 << SERIAL_BITS) - 1
_FIRST, _APPLIED = int(BeatFlag.FIRST), int(BeatFlag.APPLIED)
_TERMINATED, _ENDED = int(BeatFlag.TERMINATED), int(BeatFlag.TERMINATED | BeatFlag.TRUNCATED)
_BAD, _LIVE, _EACH_TRANSITION = int(AnswerFlag.BAD), int(Source.LIVE), int(Tick.TRANSITION)


class Tables(NamedTuple):
    """The windows of the same names, with the action, the slot or the walker as the first index."""

    model: Array
    target_model: Array
    replay_state: Array
    replay_reached: Array
    replay_action: Array
    replay_reward: Array
    replay_terminated: Array
    replay_forbidden: Array
    replay_forbidden_high: Array
    replay_joined: Array
    replay_end: Array
    replay_discount: Array
    walker_state: Array
    walker_action: Array
    walker_fresh: Array
    walker_trail: Array
    walker_open: Array
    # Room to work in.
    encoded: Array
    values: Array
    allowed: Array


class Beat(NamedTuple):
    """The fields of `QHDConfig.beat`."""

    reward: int
    mask: int
    flags: int
    action: int
    observation: Array
    state: Array


def feed(r: Any, t: Tables, bases: Bases, beats: Array, answers: Array) -> None:
    """Take rows of 16-bit words, and give an action and its flags for each live one."""
    for n in range(len(beats)):
        beat = unpack(r, beats[n])
        bad = beat.mask == 0 and not beat.flags & _TERMINATED
        bad |= (r.source != _LIVE or beat.flags & _APPLIED != 0) and beat.action >= r.actions
        r.bad_beats += bad
        if r.source == _LIVE:
            answers[n, 0], answers[n, 1] = live(r, t, bases, beat, bad), _BAD if bad else 0
        elif not bad and count(r, beat):
            learn(r, t, bases, beat, store(r, t, beat.state, beat.action, beat))


def unpack(r: Any, words: Array) -> Beat:
    """Numba would compile the rule anew for each record type, and so for each size of core."""
    head, mask = r.head_words, np.int64(0)
    for n in range(2, head - 1):
        mask |= (np.int64(words[n]) & 0xFFFF) << 16 * (n - 2)
    last = np.int64(words[head - 1])
    return Beat(
        int(np.int64(words[1]) << 16 | np.int64(words[0]) & 0xFFFF),
        mask & r.every_action if r.masks else r.every_action,
        int(last & 0xFF),
        int(last >> 8 & 0xFF),
        words[head : head + r.inputs],
        words[head + r.inputs : head + 2 * r.inputs],
    )


def live(r: Any, t: Tables, bases: Bases, beat: Beat, bad: bool) -> int:
    """Answer a beat, and only then learn from it."""
    walker, joined = r.walker, 0
    r.walker = 0 if walker >= r.last_live_walker else walker + 1
    answer = choose(r, t, bases, beat, bad)

    if not (bad or beat.flags & _FIRST or t.walker_fresh[walker]) and count(r, beat):
        action = beat.action if beat.flags & _APPLIED else t.walker_action[walker]
        head = store(r, t, t.walker_state[walker], action, beat)
        joined = join(r, t, walker, head) + 1
        learn(r, t, bases, beat, head)

    for k in range(r.inputs):
        t.walker_state[walker, k] = beat.observation[k]
    t.walker_action[walker] = answer
    t.walker_fresh[walker] = bad or beat.flags & _ENDED != 0
    t.walker_open[walker] = min(joined, r.extra_steps)
    return answer


def choose(r: Any, t: Tables, bases: Bases, beat: Beat, bad: bool) -> int:
    """Epsilon-greedy while learning. Otherwise nothing is drawn, and ties go to the lowest."""
    allowed: Any = t.allowed[: list_actions(r, beat.mask, t.allowed)]
    explore, pick = False, 0
    if r.learn:
        explore, pick = draw(take_random(r), rate_in_force(r.epsilon, r.epsilon_floor), allowed)
    if bad:
        return safe(r.safe_action, allowed)
    if explore:
        return pick
    return best(r, t, t.model, bases, beat.observation, allowed, pick)


def count(r: Any, beat: Beat) -> bool:
    """Count a transition, and say whether to learn from it."""
    r.total_return += saturate(beat.reward, r.value_bits)
    r.episodes += beat.flags & _ENDED != 0
    return r.learn != 0


def store(r: Any, t: Tables, state: Array, action: int, beat: Beat) -> int:
    """Put a transition in the replay buffer. Gives its slot."""
    head, forbidden = r.replay_head, r.every_action & ~beat.mask if beat.mask else 0
    for k in range(r.inputs):
        t.replay_state[head, k], t.replay_reached[head, k] = state[k], beat.observation[k]
    t.replay_action[head] = action
    t.replay_reward[head] = saturate(beat.reward, r.value_bits)
    t.replay_terminated[head] = beat.flags & _TERMINATED != 0
    t.replay_forbidden[head] = forbidden & _WORD
    t.replay_forbidden_high[head] = forbidden >> WORD_BITS & _WORD
    t.replay_joined[head] = 0
    r.replay_head = 0 if head >= r.last_slot else head + 1
    r.replay_count += r.replay_count <= r.last_slot
    r.transitions = r.transitions + 1 & _SERIAL
    return head


def join(r: Any, t: Tables, walker: int, head: int) -> int:
    """Lengthen the returns of a walker's last steps by the one at `head`. Gives how many."""
    gamma, trail = r.gamma >> RATE_SPARE_BITS, t.walker_trail[walker]
    later, joined, youngest, full = r.transitions, 0, 0, min(r.replay_count, r.last_slot + 1)
    for k in range(r.extra_steps):
        age = r.transitions - trail[k] & _SERIAL
        later, trail[k] = trail[k], later
        # Other walkers, or recorded beats, may have overwritten the step's slot since.
        if joined == k < t.walker_open[walker] and youngest < age < full:
            slot = head - age + (r.last_slot + 1 if age > head else 0)
            discount = t.replay_discount[slot] if t.replay_joined[slot] else gamma
            gained = round_shift(discount * t.replay_reward[head], RATE_BITS)
            t.replay_reward[slot] = saturate(t.replay_reward[slot] + gained, r.value_bits)
            t.replay_discount[slot] = scaled_rate(discount, gamma)
            t.replay_joined[slot], t.replay_end[slot] = 1, head
            joined, youngest = joined + 1, age
    return joined


def learn(r: Any, t: Tables, bases: Bases, beat: Beat, head: int) -> None:
    """All that follows the storing of a transition at `head`."""
    if r.leak_period:
        r.leak_age = r.leak_age + 1 if r.leak_age + 1 < r.leak_period else 0
        if r.leak_age == 0:
            for action in range(r.actions):
                leak(t.model[action], r.word_limit)
    if r.target_period:
        r.target_age = r.target_age + 1 if r.target_age + 1 < r.target_period else 0
        if r.target_age == 0:
            for word in np.ndindex(t.model.shape):
                t.target_model[word] = t.model[word]

    overdue = False
    if beat.flags & _ENDED:
        timed_out = beat.flags & _TERMINATED == 0
        overdue, r.timed_out = r.must_finish != 0 and r.timed_out != 0 and timed_out, timed_out
    for _ in range(max(r.batch, 1) if r.replay_count >= r.batch else 0):
        drawn = take_random(r)
        slot = (drawn & (1 << SAMPLE_BITS) - 1) * r.replay_count >> SAMPLE_BITS if r.batch else head
        dither = drawn >> SAMPLE_BITS & (1 << RATE_BITS + r.step_shift) - 1
        update(r, t, bases, slot, dither, overdue)

    if beat.flags & _ENDED or r.tick == _EACH_TRANSITION:
        r.alpha, r.alpha_phase = ticked(r.alpha, r.alpha_phase, r.alpha_decay, DECAY_SHIFT)
        r.epsilon, r.epsilon_phase = ticked(
            r.epsilon, r.epsilon_phase, r.epsilon_decay, DECAY_SHIFT
        )


def update(r: Any, t: Tables, bases: Bases, slot: int, dither: int, overdue: bool) -> None:
    """Learn from the return that starts in one slot."""
    end, discount = slot, r.gamma >> RATE_SPARE_BITS
    if t.replay_joined[slot]:
        end, discount = t.replay_end[slot], t.replay_discount[slot]
    future = t.values.dtype.type(0)
    if not t.replay_terminated[end]:
        mask = ~(t.replay_forbidden_high[end] << WORD_BITS | t.replay_forbidden[end])
        allowed = t.allowed[: list_actions(r, mask, t.allowed)]
        source = t.target_model if r.target_period else t.model
        future = t.values[best(r, t, source, bases, t.replay_reached[end], allowed, 0)]
    taken, reward = t.replay_action[slot], t.replay_reward[slot]
    encode(bases, t.replay_state[slot], t.encoded)
    value = q_value(r, dot(t.model[taken], t.encoded))
    td_error = reward - value + scaled_down(discount * future, RATE_BITS)

    surprised = overdue or abs(td_error) >= r.tolerance
    alpha = rate_in_force(r.alpha, r.alpha_floor) if surprised or r.patience_left else 0
    left = r.patience_left + (r.patience if surprised else -1)
    r.patience_left = min(max(left, 0), (1 << PATIENCE_BITS) - 1)

    rate = scaled_rate(alpha, r.gain)
    own = step(r, rate * td_error, dither)
    shared = step(r, scaled_rate(rate, r.share >> RATE_SPARE_BITS) * td_error, dither)
    held = at_limit(own, r.step_bits) or at_limit(reward, r.value_bits)
    held = held or at_limit(value, r.value_bits) or at_limit(future, r.value_bits)
    for action in range(r.actions):
        if size := own if action == taken else shared:
            held |= add(t.model[action], size, t.encoded, r.word_limit)
    r.updates += 1
    r.writes += own != 0 or shared != 0
    r.saturations += held


def best(
    r: Any, t: Tables, model: Array, bases: Bases, state: Array, allowed: Any, pick: int
) -> int:
    """The greedy action. It leaves every action's value in `t.values`."""
    row: Any = t.values
    values(r, model, bases, state, t.encoded, row)
    return greedy(row, allowed, pick)


def values(r: Any, model: Array, bases: Bases, state: Array, encoded: Array, out: Array) -> None:
    """Q for each action."""
    encode(bases, state, encoded)
    for action in range(r.actions):
        out[action] = q_value(r, dot(model[action], encoded))


def list_actions(r: Any, mask: int, out: Array) -> int:
    """The actions whose bits are set, or all if none is. Gives how many."""
    listed = 0
    for action in range(r.actions):
        if mask >> action & 1 or not mask & r.every_action:
            out[listed] = action
            listed += 1
    return listed


def q_value(r: Any, total: Any) -> Any:
    value = scaled_down(total, r.value_shift)
    if isinstance(value, float):
        return value
    return saturate(value, r.value_bits)


def step(r: Any, scaled_error: Any, dither: int) -> Any:
    """A rate times the error. It rounds up with the chance of its fraction, so without bias."""
    if isinstance(scaled_error, float):
        return scaled_error / (1 << RATE_BITS + r.step_shift)
    return saturate(scaled_error + dither >> RATE_BITS + r.step_shift, r.step_bits)


def scaled_rate(rate: int, factor: int) -> int:
    return saturate(round_shift(rate * factor, RATE_BITS), RATE_BITS + 2)


def scaled_down(value: Any, shift: int) -> Any:
    if isinstance(value, float):
        return value / (1 << shift)
    return round_shift(value, shift)


def at_limit(value: Any, bits: int) -> bool:
    return value == -(1 << bits - 1) or value == (1 << bits - 1) - 1


def take_random(r: Any) -> Any:
    """The next random word, less its top bit, which no field reaches."""
    word = r.random
    r.random = next_random(int(word))
    return np.int64(word & np.uint64((1 << 63) - 1))

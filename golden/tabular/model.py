"""The golden model of one tabular lane: every action and every stored word, with no clock."""

import struct
from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from qfpga.golden.device import Model
from qfpga.golden.fixed import round_shift, saturate
from qfpga.golden.policy import POLICY_BITS, allowed_actions, draw, greedy, safe
from qfpga.golden.schedule import Schedule
from qfpga.spec.beats import AnswerFlag, BeatFlag
from qfpga.spec.numbers import RATE_BITS, RATE_SPARE_BITS
from qfpga.spec.regmap import Image, Source
from qfpga.spec.tabular.config import TabularConfig, guard_bits
from qfpga.spec.tabular.registers import THRESHOLD_BITS, Rule, WriteFilter

# Where the environment finds its random numbers, above the policy's. A start's trial reuses
# epsilon's, on which the first action of an episode does not depend.
OUTCOME_TRIAL_AT = POLICY_BITS
START_INDEX_AT = OUTCOME_TRIAL_AT + THRESHOLD_BITS
START_TRIAL_AT = 0

_TRIAL = (1 << THRESHOLD_BITS) - 1
_FIRST, _TERMINATED, _TRUNCATED, _APPLIED, _NEXT_ACTION, _RECORDED = map(int, BeatFlag)
_FIELDS = ["observation", "mask", "reward", "flags", "action", "state", "next_action"]


def new_value(old: int, reward: int, future: int, alpha: int, gamma: int, bits: int) -> int:
    """`old + alpha * (reward + gamma * future - old)`, rounded as a circuit of `bits` rounds it."""
    guard = guard_bits(bits)
    td_error = (reward - old << guard) + round_shift(gamma * future, RATE_BITS - guard)
    # Ties stay put: at an alpha of 1, a target between two words would else flip them for ever.
    return old + round_shift(alpha * td_error, RATE_BITS + guard, ties_to_zero=True)


def _packing(layout: np.dtype[np.void], wanted: Sequence[str]) -> tuple[struct.Struct, list[str]]:
    """A record's wanted fields as a `Struct`, which is far quicker than NumPy on one record."""
    codes, names = "<", []
    for name in layout.names or ():
        kind = layout[name]
        if name in wanted:
            code = " bh i   q"[kind.itemsize]
            codes += code if kind.kind == "i" else code.upper()
            names.append(name)
        else:
            codes += f"{kind.itemsize}x"
    return struct.Struct(codes), names


class TabularModel(Model):
    config: TabularConfig

    def __init__(self, config: TabularConfig, image: Image | None = None) -> None:
        super().__init__(config, image)
        self._alpha = Schedule(self.registers, "alpha")
        self._epsilon = Schedule(self.registers, "epsilon")
        self._every_action = tuple(range(config.actions))
        self._beat, names = _packing(config.beat, _FIELDS)
        self._in_order = itemgetter(*map(names.index, _FIELDS))
        self._answer, _ = _packing(config.answer, ["action", "flags", "value"])

    def run(self, updates: int) -> None:
        self._check_source(self.registers["source"], stream=False)
        while updates > 0:
            moved = self._walk(self.take_random(), self._take_turn("last_walker"))
            updates -= moved or not self.registers["learn"]

    def feed(self, beats: bytes) -> bytes:
        self._check_source(self.registers["source"], stream=True)
        self._count_beats(beats)
        answers = []
        for fields in self._beat.iter_unpack(beats):
            word, beat = self.take_random(), self._in_order(fields)
            if self.registers["source"] == Source.RECORDED:
                self._recorded(word, *beat)
                continue
            mixed_in = self.config.mixed and beat[3] & _RECORDED
            answer = self._receipt(word, beat) if mixed_in else self._live(word, *beat[:5])
            answers.append(self._answer.pack(*answer[: 2 + self.config.best_value]))
        return b"".join(answers)

    def _update(self, state: int, action: int, reward: int, future: int) -> None:
        """Learn from one transition. `future` is the value of where it led."""
        registers, q, bits = self.registers, self.tables["q"], self.config.bits
        held_reward = saturate(reward, bits)
        registers["total_return"] += held_reward
        if not registers["learn"]:
            return
        old = q.item(state, action)
        gamma = registers["gamma"] >> RATE_SPARE_BITS
        exact = new_value(old, held_reward, future, self._alpha.rate(), gamma, bits)
        new = saturate(exact, bits)
        mode = registers["write_filter"]
        if new > old or mode == WriteFilter.OFF or (new < old and mode == WriteFilter.CHANGED):
            q[state, action] = new
            registers["writes"] += 1
        registers["updates"] += 1
        registers["saturations"] += new != exact or held_reward != reward
        self._alpha.tick()
        self._epsilon.tick()

    def _choose(self, word: int, state: int, allowed: Sequence[int]) -> tuple[int, ...]:
        """In `state`: the policy's action, a random one, the value by the rule, and the best."""
        row = self.tables["q"][state].tolist()
        learn = self.registers["learn"]
        explore, pick = draw(word, self._epsilon.rate(), allowed) if learn else (False, 0)
        best = greedy(row, allowed, pick)
        action = pick if explore else best
        return (
            action,
            pick,
            row[action if self.registers["rule"] == Rule.SARSA else best],
            row[best],
        )

    def _take_turn(self, last: str) -> int:
        walker = self.registers["walker"]
        self.registers["walker"] = 0 if walker >= self.registers[last] else walker + 1
        return walker

    def _place(self, walker: int, state: int, action: int, fresh: bool) -> None:
        self.tables["walker_state"][walker] = state
        self.tables["walker_action"][walker] = action
        self.tables["walker_fresh"][walker] = fresh

    def _walk(self, word: int, walker: int) -> bool:
        """One walker's turn in the on-chip environment, and whether that was a step."""
        registers, tables = self.registers, self.tables
        state, action = tables["walker_state"].item(walker), tables["walker_action"].item(walker)
        if tables["walker_fresh"][walker] and not (
            registers["learn"] and registers["random_first"]
        ):
            # With no random first action, a turn goes on looking up the policy's.
            self._place(walker, state, self._choose(word, state, self._every_action)[0], False)
            return False

        trial, outcome = word >> OUTCOME_TRIAL_AT & _TRIAL, self.config.outcomes - 1
        while outcome and trial >= tables[f"threshold_{outcome}"].item(state, action):
            outcome -= 1
        entry = tables[f"outcome_{outcome}"].item(state, action)
        if self.config.palette:
            entry, colour = divmod(entry, len(tables["rewards"]))
            reward = tables["rewards"].item(colour)
        else:
            reward = tables[f"reward_{outcome}"].item(state, action)
        reached, terminated = divmod(entry, 2)

        next_action, pick, future, _ = self._choose(word, reached, self._every_action)
        self._update(state, action, reward, 0 if terminated else future)

        age = tables["walker_age"].item(walker) + 1
        if terminated or age == registers["time_limit"]:
            registers["episodes"] += 1
            tables["walker_age"][walker] = 0
            self._place(walker, self._start_state(word), pick, True)
        else:
            tables["walker_age"][walker] = age % (1 << self.config.age_bits)
            self._place(walker, reached, next_action, False)
        return True

    def _start_state(self, word: int) -> int:
        index = word >> START_INDEX_AT & (1 << self.config.state_bits) - 1
        if not self.config.start_table:
            return index
        keep = word >> START_TRIAL_AT & _TRIAL < self.tables["start_threshold"].item(index)
        return index if keep else self.tables["start_alias"].item(index)

    def _check(self, observation: int, mask: int, flags: int) -> tuple[Sequence[int], bool]:
        """The actions that a beat allows, and whether its observation or its mask is bad."""
        allowed: Sequence[int] = self._every_action
        if self.config.masks:
            allowed = allowed_actions(mask & (1 << self.config.actions) - 1)
        stuck = not allowed and not flags & _TERMINATED
        return allowed or self._every_action, stuck or observation >= self.config.states

    def _live(
        self, word: int, observation: int, mask: int, reward: int, flags: int, applied: int
    ) -> tuple[int, int, int]:
        """One beat of the live loop, and its answer: the action, its flags and the best value."""
        registers, tables = self.registers, self.tables
        walker = self._take_turn("last_live_walker")
        allowed, bad = self._check(observation, mask, flags)
        if bad or (flags & _APPLIED and applied >= self.config.actions):
            registers["bad_beats"] += 1
            answer = safe(registers["safe_action"], allowed)
            self._place(walker, 0, answer, True)
            return answer, AnswerFlag.BAD, 0

        ended = bool(flags & (_TERMINATED | _TRUNCATED))
        answer, _, future, best = self._choose(word, observation, allowed)
        if not flags & _FIRST and not tables["walker_fresh"][walker]:
            state = tables["walker_state"].item(walker)
            action = applied if flags & _APPLIED else tables["walker_action"].item(walker)
            self._update(state, action, reward, 0 if flags & _TERMINATED else future)
            registers["episodes"] += ended
        self._place(walker, observation, answer, ended)
        return answer, 0, best

    def _recorded(
        self,
        word: int,
        observation: int,
        mask: int,
        reward: int,
        flags: int,
        action: int,
        state: int,
        next_action: int,
    ) -> bool:
        """One recorded transition, and whether it was bad."""
        config, registers = self.config, self.registers
        allowed, bad = self._check(observation, mask, flags)
        if registers["rule"] == Rule.SARSA and not flags & _TERMINATED:
            bad |= not flags & _NEXT_ACTION or next_action >= config.actions
            allowed = [next_action]
        if bad or state >= config.states or action >= config.actions:
            registers["bad_beats"] += 1
            return True
        future = 0 if flags & _TERMINATED else self._choose(word, observation, allowed)[2]
        self._update(state, action, reward, future)
        registers["episodes"] += bool(flags & (_TERMINATED | _TRUNCATED))
        return False

    def _receipt(self, word: int, beat: Sequence[int]) -> tuple[int, int, int]:
        """A recorded transition among live beats, and its answer."""
        flags = AnswerFlag.RECORDED | self._recorded(word, *beat)
        allowed, _ = self._check(beat[0], beat[1], beat[3])
        return safe(self.registers["safe_action"], allowed), flags, 0

"""The golden model of the QHD core: every action and every stored word, with no clock."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.golden.device import Model
from qfpga.golden.fixed import round_shift, saturate
from qfpga.golden.policy import allowed_actions, draw, greedy
from qfpga.golden.qhd.encoding import Encoder, with_bases
from qfpga.golden.schedule import Schedule
from qfpga.spec.beats import AnswerFlag, BeatFlag
from qfpga.spec.numbers import RATE_BITS, RATE_SPARE_BITS, word_range
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.registers import DECAY_SHIFT, Tick
from qfpga.spec.regmap import Image, Source

SAMPLE_BITS = 24
"""An update's random word: these low bits draw its slot, and the next ones round its step."""

Vector = NDArray[np.float64]

_FIRST, _TERMINATED, _TRUNCATED, _APPLIED, _ = map(int, BeatFlag)
_MODELS = ("model", "target_model")


class QHDModel(Model):
    """Like the encoder, it holds the models' whole numbers as floats, for speed."""

    config: QHDConfig
    tables: dict[str, NDArray[Any]]

    def __init__(self, config: QHDConfig, image: Image | None = None) -> None:
        super().__init__(config, with_bases(config, image))
        self._alpha = Schedule(self.registers, "alpha", shift=DECAY_SHIFT)
        self._epsilon = Schedule(self.registers, "epsilon", shift=DECAY_SHIFT)
        self._every_action = (1 << config.actions) - 1
        self._value_shift, self._value_bits = config.value_shift, config.value_bits
        self._gain, self._step_bits = config.gain, config.step_bits
        self._dither_bits = RATE_BITS + config.step_shift
        self._value_limits = word_range(config.value_bits)
        self._step_limits = word_range(config.step_bits)
        self._word_limits = word_range(config.bits)

    def write(self, image: Image) -> None:
        super().write(image)
        tables = self.tables
        self.encode = self._encoder()
        self._vectors: dict[str, Vector] = {}
        for name in tables.keys() & _MODELS:
            tables[name] = np.asfortranarray(tables[name], float)
            # A view: one row for each action, laid out like an encoded state.
            self._vectors[name] = tables[name].T.reshape(self.config.actions, -1)

    def read(self, *names: str) -> dict[str, Any]:
        values = super().read(*names)
        return values | {n: np.rint(values[n]).astype(np.int64) for n in _MODELS if n in values}

    def feed(self, beats: bytes) -> bytes:
        self._check_source(self.registers["source"], stream=True)
        answers = bytearray()
        records = np.frombuffer(beats, self.config.beat, self._count_beats(beats))
        for reward, mask, flags, action, reached, state in records.tolist():
            mask = mask & self._every_action if self.config.masks else self._every_action
            bad = not mask and not flags & _TERMINATED
            mask = mask or self._every_action
            if self.registers["source"] == Source.LIVE:
                answers.extend(self._live(reached, mask, reward, flags, action, bad))
            elif bad or action >= self.config.actions:
                self.registers["bad_beats"] += 1
            else:
                self._experience(state, action, reward, reached, mask, flags)
        return bytes(answers)

    def values(self, observation: NDArray[Any], model: str = "model") -> list[Any]:
        """Q for each action: `Re(M . conj(S))`, scaled."""
        totals = np.dot(self._vectors[model], self.encode(observation))
        return [self._value(total) for total in totals.tolist()]

    def _update(self, slot: int, dither: int) -> None:
        """Learn from the transition in one slot."""
        registers, tables = self.registers, self.tables
        future = 0
        if not tables["replay_terminated"].item(slot):
            source = "target_model" if registers["target_period"] else "model"
            values = self.values(tables["replay_reached"][:, slot], source)
            forbidden = tables["replay_forbidden"].item(slot) if self.config.masks else 0
            future = max(values[a] for a in allowed_actions(self._every_action & ~forbidden))
        vector = self._vectors["model"][tables["replay_action"].item(slot)]
        state = self.encode(tables["replay_state"][:, slot])
        reward, value = tables["replay_reward"].item(slot), self._value(np.dot(vector, state))

        step = self._step(reward, value, future, dither)
        vector += step * state
        clipped = self._clip(vector)

        limits = self._value_limits
        held = reward in limits or value in limits or future in limits or step in self._step_limits
        registers["updates"] += 1
        registers["writes"] += step != 0
        registers["saturations"] += held or clipped

    def _encoder(self) -> Encoder:
        return Encoder(self.tables["theta"], self.tables["bias"], self.config.phase_bits)

    def _value(self, total: float) -> Any:
        return saturate(round_shift(int(total), self._value_shift), self._value_bits)

    def _step(self, reward: int, value: Any, future: Any, dither: int) -> Any:
        """Alpha times the error. It rounds up with the chance of its fraction, so without bias."""
        gamma = self.registers["gamma"] >> RATE_SPARE_BITS
        td_error = reward - value + round_shift(gamma * future, RATE_BITS)
        rate = saturate(round_shift(self._alpha.rate() * self._gain, RATE_BITS), RATE_BITS + 2)
        return saturate(rate * td_error + dither >> self._dither_bits, self._step_bits)

    def _clip(self, vector: Vector) -> bool:
        least, most = self._word_limits
        if least <= vector[vector.argmin()] and vector[vector.argmax()] <= most:
            return False
        vector.clip(least, most, out=vector)
        return True

    def _experience(
        self,
        state: NDArray[Any],
        action: int,
        reward: int,
        reached: NDArray[Any],
        mask: int,
        flags: int,
    ) -> None:
        """Store a transition, and learn a batch."""
        registers, tables = self.registers, self.tables
        reward = saturate(reward, self._value_bits)
        ended = bool(flags & (_TERMINATED | _TRUNCATED))
        registers["total_return"] += reward
        registers["episodes"] += ended
        if not registers["learn"]:
            return

        head = registers["replay_head"]
        tables["replay_state"][:, head] = state
        tables["replay_reached"][:, head] = reached
        tables["replay_action"][head] = action
        tables["replay_reward"][head] = reward
        tables["replay_terminated"][head] = bool(flags & _TERMINATED)
        if self.config.masks:
            tables["replay_forbidden"][head] = self._every_action & ~mask
        registers["replay_head"] = 0 if head >= registers["last_slot"] else head + 1
        registers["replay_count"] += registers["replay_count"] <= registers["last_slot"]

        if registers["target_period"]:
            registers["target_age"] += 1
            if registers["target_age"] >= registers["target_period"]:
                registers["target_age"] = 0
                tables["target_model"][...] = tables["model"]

        batch, count = registers["batch"], registers["replay_count"]
        for _ in range(max(batch, 1) if count >= batch else 0):
            dither, fraction = divmod(self.take_random(), 1 << SAMPLE_BITS)
            slot = fraction * count >> SAMPLE_BITS if batch else head
            self._update(slot, dither % (1 << self._dither_bits))

        if ended or registers["tick"] == Tick.TRANSITION:
            self._alpha.tick()
            self._epsilon.tick()

    def _live(
        self, reached: NDArray[Any], mask: int, reward: int, flags: int, applied: int, bad: bool
    ) -> tuple[int, int]:
        """One beat of the live loop, and its answer."""
        registers, tables = self.registers, self.tables
        walker = registers["walker"]
        registers["walker"] = 0 if walker >= registers["last_live_walker"] else walker + 1
        bad |= bool(flags & _APPLIED) and applied >= self.config.actions
        if bad:
            registers["bad_beats"] += 1
        elif not flags & _FIRST and not tables["walker_fresh"].item(walker):
            action = applied if flags & _APPLIED else tables["walker_action"].item(walker)
            self._experience(
                tables["walker_state"][:, walker], action, reward, reached, mask, flags
            )

        allowed = allowed_actions(mask)
        epsilon = self._epsilon.rate() if registers["learn"] else 0
        explore, answer = draw(self.take_random(), epsilon, allowed)
        if not explore and not bad:
            answer = greedy(self.values(reached), allowed, answer)
        tables["walker_state"][:, walker] = reached
        tables["walker_action"][walker] = answer
        tables["walker_fresh"][walker] = bad or bool(flags & (_TERMINATED | _TRUNCATED))
        return answer, AnswerFlag.BAD if bad else 0

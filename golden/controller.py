"""The golden model of a controller: the answer to each sample, with no clock."""

from bisect import bisect_right
from collections.abc import Mapping

import numpy as np

from qfpga.golden.cores import golden_model
from qfpga.spec.beats import AnswerFlag, BeatFlag
from qfpga.spec.controller.config import NO_ACTION, ControllerConfig
from qfpga.spec.controller.conversions import PIECE_BITS, Line, Steps
from qfpga.spec.regmap import Image


def total(line: Line, count: int) -> int:
    shares = (table[(count >> PIECE_BITS * k) % len(table)] for k, table in enumerate(line.tables))
    return sum(shares) >> line.guard


def scaled(line: Line, count: int) -> tuple[int, bool]:
    """A count's word, and whether that is held at a limit."""
    if count in line.inside:
        return total(line, count), False
    return line.ends[count >= line.inside.stop], True


def placed(conversion: Line | Steps, count: int) -> tuple[int, bool]:
    """A count's term of the state's number, and whether the count is bad."""
    if isinstance(conversion, Line):
        return total(conversion, count), count not in conversion.inside
    result = conversion.results[bisect_right(conversion.starts, count)]
    return result or 0, result is None


class ControllerModel:
    """`core` is the golden model behind it."""

    def __init__(self, config: ControllerConfig, image: Image) -> None:
        self.config, self.core = config, golden_model(config.core, image)
        regmap = self.core.regmap
        self._baked = self.core.read(*(n for n in regmap.stored if n not in regmap.windows))
        self.reset()

    def reset(self) -> None:
        """The settings go back to their baked values, and the tables stay."""
        self.core.write(self._baked)
        self._first = [True] * self.config.core.walkers

    def answer(self, sample: Mapping[str, int], *, learn: bool) -> dict[str, int]:
        """Both hold a count for each field, by name."""
        config, beat = self.config, np.zeros((), self.config.core.beat)
        first = self._first.pop(0)
        self._first.append(bool(sample["terminated"] or sample["truncated"]))

        beat["observation"], held, bad = self._observation(sample)
        beat["reward"], reward_held = scaled(config.reward, sample["reward"])
        beat["mask"] = sample.get("mask", 0)
        applied, unknown = 0, False
        if config.ports.applied_action:
            applied, unknown = placed(config.applied, sample["applied_action"])
        bad |= unknown and not first
        beat["action"] = applied | NO_ACTION * bad
        beat["flags"] = (
            BeatFlag.FIRST * first
            | BeatFlag.TERMINATED * sample["terminated"]
            | BeatFlag.TRUNCATED * sample["truncated"]
            | BeatFlag.APPLIED * (bad or config.ports.applied_action)
        )

        if self.core.registers["learn"] != learn:
            self.core.write({"learn": int(learn)})
        (answer,) = np.frombuffer(self.core.feed(beat.tobytes()), config.core.answer)
        outputs = {name: shown[answer["action"]] for name, shown in config.actions.items()}
        outputs |= {
            "saturated": int(held or reward_held),
            "bad_input": int(answer["flags"] == AnswerFlag.BAD),
        }
        if "value" in (answer.dtype.names or ()):
            outputs["best_value"] = int(answer["value"])
        return outputs

    def _observation(self, sample: Mapping[str, int]) -> tuple[int | list[int], bool, bool]:
        """What the core is given; whether a word is held at a limit; whether an input is bad."""
        config = self.config
        if config.scalings:
            words = [scaled(line, sample[line.port.name]) for line in config.scalings]
            return [word for word, _ in words], any(held for _, held in words), False
        terms = [placed(each, sample[each.port.name]) for each in config.placings]
        state = sum(term for term, _ in terms) % (1 << config.state_bits)
        inputs = [digit.word(state) for digit in config.units.digits]
        return inputs or state, False, any(bad for _, bad in terms)

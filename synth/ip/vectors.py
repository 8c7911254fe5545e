"""The steps of the self-checking Verilog bench, with the golden model's answers.

They touch only a few table words, so the bench stays small whatever the core's size.
"""

from typing import Any

import numpy as np

from qfpga.golden.cores import golden_model
from qfpga.golden.problem import Problem
from qfpga.golden.tabular.environment import environment_image
from qfpga.spec.beats import BeatFlag
from qfpga.spec.config import CoreConfig
from qfpga.spec.numbers import rate_word
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import INPUT_FRACTION_BITS
from qfpga.spec.regmap import Access, Command, Image, Source
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.words import to_words, word_offsets

_FEW_STATES = 6  # so few that updates keep meeting in the pipeline
_CHECKED_WORDS = 48  # of each table
_CHIP_UPDATES = 400
_FLAGS = [0] * 9 + [BeatFlag.FIRST, BeatFlag.TERMINATED, BeatFlag.TRUNCATED, BeatFlag.APPLIED]


def bench_vectors(config: CoreConfig, image: Image, *, autostart: bool) -> list[str]:
    """Calls of the tasks in templates/bench.v, and comments."""
    script = _Script(config, image)
    sources = script.regmap.sources
    script.note("The core is what it was generated to be.")
    script.check([r.name for r in script.regmap.registers.values() if r.access is Access.CONSTANT])
    script.check(script.stored_registers)
    if Source.LIVE in sources:
        script.note("Beats on its reset values and initial memory.")
        if not autostart:
            script.write({"source": Source.LIVE})
        script.stream(start=not autostart, few_states=False)
    rates = {"alpha": rate_word(0.4), "epsilon": rate_word(0.3), "gamma": rate_word(0.9)}
    script.write({"learn": 1, "random": 2027, **rates})
    for source in sources:
        script.note(f"Learning from source {source.name}.")
        script.write({"source": source})
        if source is Source.CHIP:
            script.run_on_chip()
        else:
            script.stream()
    script.note("What it has learned.")
    script.check([*script.stored_registers, *script.model.counters()])
    script.check_tables()
    return script.steps


class _Script:
    """Does each step to the golden model, and writes down how to do it to the circuit."""

    def __init__(self, config: CoreConfig, image: Image) -> None:
        self.config, self.model = config, golden_model(config, image)
        self.regmap = self.model.regmap
        self.stored_registers = [n for n in self.regmap.stored if n not in self.regmap.windows]
        self.steps: list[str] = []
        self._initial = self.model.read(*self.regmap.windows)
        # NumPy promises never to change this generator's stream, so the bench stays the same bytes.
        self._random = np.random.RandomState(0)

    def note(self, text: str) -> None:
        self.steps.append(f"// {text}")

    def write(self, image: Image) -> None:
        for name, value in image.items():
            before = self.model.read(name)[name]
            self.model.write({name: value})
            self._transfer("write", name, value, before)

    def check(self, names: list[str]) -> None:
        for name in names:
            self._transfer("check", name, self.model.read(name)[name])

    def check_tables(self) -> None:
        for name, before in self._initial.items():
            self._transfer("check", name, self.model.read(name)[name], before, most=_CHECKED_WORDS)

    def stream(self, *, start: bool = True, few_states: bool = True) -> None:
        if start:
            self._transfer("write", "command", Command.START)
        beats = self._beats(few_states)
        answers = np.frombuffer(self.model.feed(beats.tobytes()), self.config.answer)
        for at, beat in enumerate(beats):
            answer = f"1, {_literal(answers[at])}" if len(answers) else "0, 0"
            self.steps.append(f"send({_literal(beat)}, {answer});")
        self.steps.append("drain;")
        self._transfer("write", "command", Command.STOP)

    def run_on_chip(self) -> None:
        config = self.config
        assert isinstance(config, TabularConfig)
        few, random = min(config.states, _FEW_STATES), self._random
        shape = few, config.actions, config.outcomes
        reached = random.randint(few, size=shape, dtype=np.int64)
        rewards = random.randint(-32, 32, shape, np.int64)
        if config.palette:
            # The states that the problem leaves out take one place in it, for a reward of 0.
            rewards %= config.palette
        problem = Problem.from_outcomes(1 / config.outcomes, reached, rewards, reached == few - 1)
        image = environment_image(config, problem, scale=1 << config.bits - 8, seed=0)
        # The start tables stay as they are, since loading them takes a word for every state.
        pairs = {
            name: table for name, table in image.items() if np.ndim(table) == 2 or name == "rewards"
        }
        self.write(pairs | {"time_limit": 5})
        self._transfer("write", "budget", _CHIP_UPDATES)
        self._transfer("write", "command", Command.START)
        self.steps.append("await_interrupt;")
        self._transfer("write", "command", Command.ACKNOWLEDGE)
        self._transfer("write", "budget", 0)
        self.model.run(_CHIP_UPDATES)

    def _beats(self, few_states: bool) -> Any:
        config, random = self.config, self._random
        if isinstance(config, QHDConfig):
            count, reward = 12, 1 << config.value_bits - 5
            observations = -1 << INPUT_FRACTION_BITS, 1 << INPUT_FRACTION_BITS
        else:
            assert isinstance(config, TabularConfig)
            count, reward = 48, 1 << config.bits - 3
            observations = 0, min(config.states, _FEW_STATES) if few_states else config.states
        beats = np.zeros(count, config.beat)
        limits = {"observation": observations, "state": observations, "reward": (-reward, reward)}
        limits |= {"action": (0, config.actions)}
        for field, (low, high) in limits.items():
            beats[field] = random.randint(low, high, beats[field].shape, np.int64)
        beats["mask"] = random.randint(1, 1 << config.actions, count, np.uint64)
        beats["flags"] = random.choice(_FLAGS, count) | BeatFlag.NEXT_ACTION
        if getattr(config, "mixed", False):
            beats["flags"][::5] |= np.uint8(BeatFlag.RECORDED)
        return beats

    def _transfer(
        self, task: str, name: str, value: Any, before: Any = None, *, most: int | None = None
    ) -> None:
        """All of a register, or up to `most` of the words in which a table is not as `before`."""
        offsets, words = word_offsets(self.regmap, name), to_words(self.regmap[name], value)
        chosen = np.arange(len(words))
        if name in self.regmap.windows:
            chosen = np.flatnonzero(words != to_words(self.regmap[name], before))
            chosen = chosen[:: len(chosen) // most + 1] if most else chosen
        self.steps += [f"{task}('h{offsets[n]:x}, 'h{words[n]:08x});  // {name}" for n in chosen]


def _literal(record: np.void) -> str:
    return f"{8 * record.itemsize}'h{record.tobytes()[::-1].hex()}"

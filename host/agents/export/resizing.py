"""An agent on a core of other sizes and options, if it survives them, and what that changes."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from qfpga.golden.fixed import round_shift
from qfpga.golden.problem import Integers
from qfpga.golden.qhd.model import QHDModel
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import word_range
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import INPUT_FRACTION_BITS
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.units import Units

_FIXED = "actions", "inputs", "dim", "phase_bits"
_TRIALS = 2_000
_LEAST_AGREEMENT = 0.9
_SPARE_BITS = 2  # above a QHD model's largest word, for learning to go on


class Resizing:
    """`config`, `image` and `units` are the new ones, and `notes` say what differs.

    `unmasked` is the table of a tabular agent for a core that has no masks.
    """

    def __init__(
        self,
        config: Any,
        image: Mapping[str, Any],
        units: Units,
        sizes: Mapping[str, Any],
        unmasked: Integers | None,
    ) -> None:
        for name in _FIXED:
            if name in sizes and sizes[name] != getattr(config, name):
                raise QfpgaError(
                    f"what the agent learned holds only for its own {name}, "
                    f"{getattr(config, name):,}; train again to have {sizes[name]:,}"
                )
        self.config: Any = dataclasses.replace(config, **sizes)
        self.image, self.units = dict(image), units
        self.notes = list(self._options(config))
        if self.config.kind == "qhd":
            self.notes += self._model(config)
        else:
            self.notes += self._table(config, unmasked)
        # A block that is left out takes its settings with it.
        kept = register_map(self.config).stored
        self.image = {name: value for name, value in self.image.items() if name in kept}

    def _options(self, old: Any) -> Iterator[str]:
        new = self.config
        if new.masks and not old.masks:
            yield "With masks it takes the best allowed action, as predict(action_masks=) does."
        if old.masks and not new.masks:
            yield "Without masks it may take an action that a mask would have forbidden."
        if new.walkers != old.walkers:
            self.image["last_live_walker"] = new.walkers - 1
            yield f"{new.walkers} plants take turns, a sample each, and share what is learned."

    def _table(self, old: TabularConfig, unmasked: Integers | None) -> Iterator[str]:
        new, image, states = self.config, self.image, self.units.states
        if old.masks and not new.masks and unmasked is not None:
            image["q"] = np.concatenate([unmasked, image["q"][states:]])
        if new.states < states:
            raise QfpgaError(f"the agent has {states:,} states, so {new.states:,} are too few")
        if new.states != old.states:
            image["q"] = np.pad(image["q"][:states], [(0, new.states - states), (0, 0)])
            yield f"The rows from {states:,} on are spare, and hold 0."
        if image.get("rule") and not new.sarsa:
            yield "If it learns on, it does so by Q-learning, not by SARSA."
        if new.bits == old.bits:
            return

        words, least = image["q"], word_range(new.bits)[0]
        barred = words == word_range(old.bits)[0]
        shift = old.bits - new.bits
        if shift > 0:
            # As many as can go from the top, before any from the bottom.
            shift = min(
                max(int(abs(words[~barred]).max(initial=0)).bit_length() + 2 - new.bits, 0), shift
            )
        rounded = np.where(barred, least, _shifted(words, shift).clip(least + 1, ~least))
        image["q"] = kept = _in_order(rounded, words, least)
        self._move_point(-shift)
        if changed := int(np.count_nonzero(kept.argmax(axis=1) != words.argmax(axis=1))):
            raise QfpgaError(f"at {new.bits} bits the action changes in {changed:,} states")
        yield (
            f"At {new.bits} bits, values go in steps of {2.0**-self.units.fraction_bits:.3g} up to "
            f"{2.0 ** (new.bits - 1 - self.units.fraction_bits):.3g}, and every state keeps its "
            "action."
        )
        if nudged := int(np.count_nonzero(kept != rounded)):
            yield (
                f"{nudged:,} values that would have tied were lowered to keep their order. "
                "Learning on in steps so coarse may lose it."
            )

    def _model(self, old: QHDConfig) -> Iterator[str]:
        new, image = self.config, self.image
        if new.buffer != old.buffer:
            image["last_slot"] = new.buffer - 1
            image["batch"] = min(image.get("batch", 0), new.buffer)
            yield f"If it learns on, it replays from its last {new.buffer:,} steps."
        if old.target and not new.target:
            yield "If it learns on, it does so with no target model."
        if new.bits != old.bits:
            words, shift = image["model"], old.bits - new.bits
            if shift > 0:
                needed = int(abs(words).max()).bit_length() + 1 + _SPARE_BITS - new.bits
                shift = min(max(needed, 0), shift)
            image["model"] = _shifted(words, shift).clip(*word_range(new.bits))
            moved = old.value_shift - new.value_shift - shift
            self._move_point(moved)
            if tolerance := image.get("tolerance"):
                image["tolerance"] = min(
                    max(round(tolerance * 2.0**moved), 1), 2**new.value_bits - 1
                )
            tried = self._trials()
            before, after = (
                self._actions(old, words, tried),
                self._actions(new, image["model"], tried),
            )
            same = float(np.mean(before == after))
            said = f"the action is the same on {same:.1%} of {len(tried):,} random observations"
            if same < _LEAST_AGREEMENT:
                raise QfpgaError(f"at {new.bits} bits {said}; take more bits, or train with these")
            yield f"At {new.bits} bits {said}."
        if new.target:
            image["target_model"] = image["model"]

    def _move_point(self, bits: int) -> None:
        self.units = dataclasses.replace(self.units, fraction_bits=self.units.fraction_bits + bits)

    def _trials(self) -> Integers:
        units, random, one = self.units, np.random.RandomState(0), 1 << INPUT_FRACTION_BITS
        if units.scaled:
            return random.randint(-one, one, (_TRIALS, len(units.scaled)), np.int64)
        states = random.randint(units.states, size=_TRIALS, dtype=np.int64).tolist()
        return np.array([[digit.word(state) for digit in units.digits] for state in states])

    def _actions(self, config: QHDConfig, words: Integers, observations: Integers) -> Integers:
        image = {"model": words, "theta": self.image["theta"], "bias": self.image["bias"]}
        model = QHDModel(dataclasses.replace(config, buffer=2, target=False), image)
        return np.asarray(model.values(observations).argmax(axis=1))


def _shifted(words: Integers, shift: int) -> Integers:
    return np.asarray(round_shift(words, shift) if shift > 0 else words << -shift)


def _in_order(rounded: Integers, exact: Integers, least: int) -> Integers:
    """Lower each word that rounding would let win a tie against a better action."""
    order = np.argsort(-exact, axis=1, kind="stable")
    ranked = np.take_along_axis(rounded, order, axis=1)
    for rank in range(1, order.shape[1]):
        wins_ties = order[:, rank] < order[:, rank - 1]
        ranked[:, rank] = np.minimum(ranked[:, rank], ranked[:, rank - 1] - wins_ties)
    kept = np.empty_like(rounded)
    np.put_along_axis(kept, order, ranked.clip(least), axis=1)
    return kept

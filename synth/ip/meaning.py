"""What a core's words and a controller's ports mean, in sentences for headers and manual pages."""

import json
from collections.abc import Iterator

from qfpga.spec.config import CoreConfig
from qfpga.spec.controller.config import ControllerConfig
from qfpga.spec.controller.conversions import Line
from qfpga.spec.cores import value_bits
from qfpga.spec.numbers import word_range
from qfpga.spec.qhd.formats import INPUT_BITS, INPUT_FRACTION_BITS
from qfpga.spec.units import Binned, Countable, Scaled, Units, Whole, strides


def words_meaning(config: CoreConfig, units: Units | None) -> Iterator[str]:
    word = f"A reward or a Q-value is a signed word of {value_bits(config)} bits"
    if units is None:
        yield f"{word}. Its binary point is wherever you put it in the rewards."
    else:
        most = 2.0 ** (value_bits(config) - 1 - units.fraction_bits)
        yield f"{word}, worth word * 2^{-units.fraction_bits}, so from {-most:g} to {most:g}."
    if units is None or not (units.scaled or units.counted):
        if config.kind == "qhd":
            yield (
                f"An input is a signed word of {INPUT_BITS} bits in which 1.0 is "
                f"2^{INPUT_FRACTION_BITS}. Scale its usual range to -1 to 1."
            )
        return

    held = "rounded, and held within {} to {}".format(*word_range(INPUT_BITS))
    if units.scaled:
        yield f"With x[0], x[1]... for the observation's numbers, send these words, {held}:"
        for k, part in enumerate(units.scaled):
            yield f"  observation[{k}] = {_scaling(f'x[{k}]', part)}"
    else:
        yield from _numbering("state" if units.digits else "observation", units.counted, units.keys)
    if units.digits:
        yield f"Send these words, {held}:"
        for k, digit in enumerate(units.digits):
            number = f"floor(state / {digit.step}) % {digit.size}"
            yield f"  observation[{k}] = {_scaling(number, digit.scaled)}"
    yield from _numbering("action", units.actions, ())


def ports_meaning(config: ControllerConfig) -> Iterator[tuple[str, str, int, str]]:
    """Each port that carries a number: its name, its direction, its bits and its meaning."""
    said = {
        "terminated": "The episode ends with this sample, and nothing more can be earned.",
        "truncated": "The episode is cut short at this sample.",
        "mask": "A bit for each action that is allowed now, the first action lowest.",
        "applied_action": "The action really taken since the last sample, as `action` shows one.",
        "best_value": "The greatest Q-value for this sample, as a word of the core.",
        "saturated": "An input or the reward was past the agent's range, and held at its limit.",
        "bad_input": "The sample means nothing to the agent. The action is the safe one.",
    }
    conversions = [*config.scalings, *config.placings]
    for k, conversion in [*enumerate(conversions), (None, config.reward)]:
        port = conversion.port
        role = "What the last action earned" if k is None else f"Number {k} of the observation"
        said[port.name] = f"{role}: count * {port.scale:.15g} + {port.offset:.15g}."
        if isinstance(conversion, Line) and conversion.reached < 1 << port.bits:
            inside = conversion.inside
            fate = "saturate" if k is None or config.scalings else "are bad"
            said[port.name] += f" Counts outside {inside[0]} to {inside[-1]} {fate}."
    for name, shown in config.actions.items():
        listed = shown == list(range(len(shown)))
        said[name] = f"0 to {shown[-1]}." if listed else f"For each action in turn: {shown}."
    for direction, ports in ("in", config.sample), ("out", config.answer):
        for port in ports:
            yield port.name, direction, port.bits, "Signed. " * port.signed + said[port.name]


def _scaling(number: str, part: Scaled) -> str:
    return f"({number} - {part.centre!r}) * ({1 << INPUT_FRACTION_BITS} / {part.scale!r})"


def _numbering(name: str, parts: tuple[Countable, ...], keys: tuple[str, ...]) -> Iterator[str]:
    if len(parts) == 1:
        yield f"The {name} is {_place(parts[0], 'its value')}."
        return
    terms = " + ".join(f"{stride} * p[{k}]" for k, stride in enumerate(strides(parts)))
    yield f"The {name} is {terms}, where:"
    for k, part in enumerate(parts):
        yield f"  p[{k}] is {_place(part, json.dumps(keys[k]) if keys else f'number {k}')}."


def _place(part: Countable, subject: str) -> str:
    if isinstance(part, Binned):
        return f"how many of these edges are at or below {subject}: {list(part.edges)}"
    if isinstance(part, Whole):
        less = f", {'less' if part.low > 0 else 'plus'} {abs(part.low)}" if part.low else ""
        return f"{subject} ({part.low} to {part.low + part.size - 1}){less}"
    return f"the place of {subject}, from 0, in {json.dumps(part.members)}"

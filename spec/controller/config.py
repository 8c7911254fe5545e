"""A controller: a core, a plant's ports, and the conversions between the two."""

from dataclasses import dataclass
from functools import cached_property

from qfpga.spec.config import CoreConfig
from qfpga.spec.controller.conversions import Line, Steps, matching, placing, scaling
from qfpga.spec.controller.ports import MOST_BITS, Port, Ports
from qfpga.spec.cores import register_map, value_bits
from qfpga.spec.errors import QfpgaError
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import INPUT_BITS
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.units import Binned, Listed, Units, Whole, strides

MOST_CLOCKS = 4
"""That a controller adds to its core's answer."""

NO_ACTION = 0x80
"""A beat that says it applied this action is bad, which is how a core learns of a bad input."""

FLAGS = "saturated", "bad_input"


@dataclass(frozen=True)
class ControllerConfig:
    """The plant gives a sample, and gets an answer: `sample` and `answer` list their fields."""

    core: TabularConfig | QHDConfig
    ports: Ports
    units: Units

    @classmethod
    def of(cls, core: CoreConfig, ports: Ports, units: Units) -> "ControllerConfig":
        """Refuses ports that could not serve this core."""
        assert isinstance(core, TabularConfig | QHDConfig)
        if Source.LIVE not in register_map(core).sources or core.agents > 1 or core.beat_registers:
            raise QfpgaError(
                "a controller is one agent that takes its samples from the ports: drop "
                "--no-streams, --beat-registers, or a table's --lanes"
            )
        config = cls(core, ports, units)
        config._check()
        return config

    @cached_property
    def sensors(self) -> tuple[Port, ...]:
        """In the order of the observation. Gymnasium sorts a dictionary, so there names decide."""
        named = {port.name: port for port in self.ports.inputs}
        by_name = named.keys() == set(self.units.keys)
        return tuple(map(named.__getitem__, self.units.keys)) if by_name else self.ports.inputs

    @cached_property
    def scalings(self) -> list[Line]:
        """To the inputs of a QHD core, if its observations are continuous."""
        pairs = zip(self.sensors, self.units.scaled, strict=False)
        return [scaling(port, part.centre, part.gain, INPUT_BITS) for port, part in pairs]

    @cached_property
    def placings(self) -> list[Line | Steps]:
        """Else to the terms whose sum is the state's number."""
        parts = self.units.counted
        return list(map(placing, self.sensors, parts, strides(parts)))

    @property
    def state_bits(self) -> int:
        return max((self.units.states - 1).bit_length(), 1)

    @cached_property
    def reward(self) -> Line:
        return scaling(self.ports.reward, 0, 2.0**self.units.fraction_bits, value_bits(self.core))

    @cached_property
    def actions(self) -> dict[str, list[int]]:
        """What each action port shows for each of the core's actions.

        That is what `predict` returns, if it is a whole number, and else the action's place. An
        action of several parts has a port for each as well.
        """
        parts, places = self.units.actions, range(self.core.actions)
        shown = [
            [_labels(part)[place // stride % part.size] for place in places]
            for part, stride in zip(parts, strides(parts), strict=True)
        ]
        if len(shown) == 1:
            return {"action": shown[0]}
        return {"action": list(places)} | {f"action_{k}": each for k, each in enumerate(shown)}

    @cached_property
    def applied(self) -> Steps:
        """From what `action` would show, back to the core's action."""
        shown = self.actions["action"]
        return matching(Port.holding("applied_action", shown), shown)

    @cached_property
    def sample(self) -> list[Port]:
        fields = [
            *self.ports.inputs,
            self.ports.reward,
            Port("terminated", 1),
            Port("truncated", 1),
        ]
        fields += [Port("mask", self.core.actions)] if self.core.masks else []
        return fields + ([self.applied.port] if self.ports.applied_action else [])

    @cached_property
    def answer(self) -> list[Port]:
        actions = [Port.holding(name, shown) for name, shown in self.actions.items()]
        valued = "value" in (self.core.answer.names or ())
        value = [Port("best_value", value_bits(self.core), signed=True)] if valued else []
        return actions + value + [Port(flag, 1) for flag in FLAGS]

    def _check(self) -> None:
        parts = self.units.scaled or self.units.counted
        if len(parts) != len(self.sensors):
            raise QfpgaError(
                f"the agent's observation has {len(parts)} number{'s' * (len(parts) > 1)}, and "
                f"needs an [inputs.NAME] table for each; there are {len(self.sensors)}"
            )
        for port, part in [*zip(self.sensors, parts, strict=True), (self.ports.reward, None)]:
            if port.unstated and not isinstance(part, Whole | Listed):
                raise QfpgaError(f"{port.name} must say its {' and '.join(port.unstated)}")
        for conversion, part in zip([*self.scalings, *self.placings], parts, strict=True):
            if conversion.reached < (min(part.size, 2) if isinstance(part, Binned) else 1):
                least, most = conversion.port.reach
                raise QfpgaError(
                    f"{conversion.port.name} gives {least:g} to {most:g}, all of which is the same "
                    "to the agent or out of its range; check its scale and offset"
                )
        if not self.reward.inside:
            raise QfpgaError("every reward is past the agent's range; check its scale and offset")


def _labels(part: Whole | Listed) -> list[int]:
    numbers = range(part.low, part.low + part.size) if isinstance(part, Whole) else part.numbers
    fits = numbers and all(n % 1 == 0 and abs(n) < 2 ** (MOST_BITS - 1) for n in numbers)
    return list(map(int, numbers) if fits else range(part.size))

"""An agent's state on a device, and keeping the two in step."""

from collections.abc import Callable

from qfpga.golden.device import Device
from qfpga.host.agents.state import State
from qfpga.spec.regmap import Image


class Session:
    """Reading a table takes many clocks a word, so `count` reads only the counters.

    Attributes:
        cycles: The clocks counted so far, on a device that has a clock.
        behind: Whether the device may have learned what `state.image` lacks.
    """

    def __init__(self, device: Device, state: State, extra: Callable[[], Image] = dict) -> None:
        """`extra` gives tables that follow from the problem and the binary point."""
        self.device, self.state, self._extra = device, state, extra
        self.cycles: int | None = None
        self.load()

    def load(self) -> None:
        """Give the device the state, in place of whatever it held."""
        state = self.state
        state.image = state.image | self.device.regmap.checked(self._extra())
        self.device.write(state.image)
        self._seen, self.behind = self.device.counters(), False
        self._kept = state.counters.copy(), state.total_return

    def count(self) -> None:
        now, state = self.device.counters(), self.state
        gained, self._seen = {name: now[name] - self._seen[name] for name in now}, now
        if "cycles" in gained:
            self.cycles = (self.cycles or 0) + gained.pop("cycles")
        state.total_return += gained.pop("total_return") / state.scale
        state.counters.update(gained)

    def keep(self) -> None:
        """Bring the state up to date with the device."""
        if self.behind:
            self.count()
            state, regmap = self.state, self.device.regmap
            names = [n for n in regmap.stored if n not in regmap.windows or state.changes(n)]
            state.image = state.image | self.device.read(*names)
            self._kept, self.behind = (state.counters.copy(), state.total_return), False

    def undo(self) -> None:
        """Go back to the last `keep`."""
        self.state.counters, self.state.total_return = self._kept
        self.load()

    def rescale(self, fraction_bits: int) -> None:
        self.keep()
        self.state.rescale(fraction_bits)
        self.load()

    def make_room(self, reward: float) -> float:
        """Move the binary point if a reward of this size needs it. Returns `State.room`."""
        state, name = self.state, self.state.values_table
        peak = state.peak((self.device.read(name) if self.behind else state.image)[name])
        if (point := state.fitted_point(peak, reward)) != state.fraction_bits:
            self.rescale(point)
            peak = state.peak(state.image[name])
        state.largest_reward = max(state.largest_reward, reward)
        return state.room(peak)

    def repeatably(self, make: Callable[[int], None], steps: int) -> None:
        """Take steps that can be taken again, so that an update that saturates is taken back.

        That update is found by halving, and the table rescaled just before it. So where the table
        is rescaled does not depend on how a run is split into calls.
        """
        state = self.state
        start, saturations = state.counters["steps"], state.counters["saturations"]
        self._make(make, steps)
        if state.counters["saturations"] == saturations or not state.may_halve:
            return
        self.undo()
        self._make(make, start - state.counters["steps"])
        self.keep()
        if steps == 1:
            self.rescale(state.fraction_bits - 1)
        for part in filter(None, (steps // 2, steps - steps // 2)):
            self.repeatably(make, part)

    def _make(self, make: Callable[[int], None], steps: int) -> None:
        if steps:
            self.behind = True
            make(steps)
            self.state.counters["steps"] += steps
            self.count()

"""Which updates in flight write what an entry reads, and handing it their results."""

from collections.abc import Mapping, Sequence

from amaranth import Module, Mux, Value

from qfpga.hdl.common.shallow import equal_pieces, kept
from qfpga.hdl.common.staged import Staged, registered


def key_of(address: Value) -> Value:
    """The bits that a pipeline compares if it forwards nothing: a false match just costs time.

    A LUT compares three, so a last bit is not worth one of its own.
    """
    return address[: min(max((len(address) + 1) // 3, 1), 3) * 3]


def same_state(m: Module, address: Value, states: Staged, distance: int, name: str) -> Value:
    """Whether the entry `distance` clocks ahead of stage 0 is in the row at `address`."""
    return equal_pieces(m, address, states[distance][: len(address)], f"{name}{distance}_").all()


class Forwarding:
    """Keeps what an entry read at stage 0 up to date, with the writes that it came too soon for.

    Parameters
    ----------
    states, writers:
        For each stage: its entry's row, and whether that entry may write it.
    window:
        The greatest distance at which a read of the RAM misses a write.
    reach:
        The least distance that forwarding makes good. Nearer entries must wait or be repeated.

    Attributes
    ----------
    misses:
        At stage 1, for each distance under `reach`: the entry there may write what was read.
    """

    def __init__(
        self,
        m: Module,
        address: Value,
        states: Staged,
        writers: Sequence[Value],
        name: str,
        *,
        window: int,
        reach: int,
        unless: Value,
    ) -> None:
        self._m, self._window, self._reach = m, window, reach
        self._hits: dict[int, Value] = {}
        self._writers, self._unless = writers, unless
        for distance in range(1, window + 1):
            hit = same_state(m, address, states, distance, name) & writers[distance]
            self._hits[distance] = registered(m, hit, f"{name}_hit{distance}")
        self.misses = [self._hits[distance] for distance in range(1, reach)]

    def carry(
        self,
        value: Value,
        results: Mapping[int, Value],
        name: str,
        *,
        only: Staged | None = None,
        instead: tuple[Value, Value] | None = None,
    ) -> Staged:
        """`value`, which is the RAM's at stage 1, from the first stage that has every write in it.

        `results` has, for some stages, what the update there writes, and `only` says whether that
        is for this word. `instead` is a condition and a value, which replaces this one at stage 2.
        """
        distance, stage = self._window, 1
        while True:
            while distance >= self._reach and (source := distance + stage) in results:
                if stage == 1 and source < self._window:
                    break  # a block RAM's output leaves time for two of them
                value = Mux(self._hit(distance, stage, name, only), results[source], value)
                distance -= 1
            if distance < self._reach and (stage > 1 or instead is None):
                return Staged(self._m, value, stage, name)
            stage += 1
            value = registered(self._m, value, f"{name}_at{stage}", keep=True)
            if instead and stage == 2:
                value = Mux(*instead, value)

    def _hit(self, distance: int, stage: int, name: str, only: Staged | None) -> Value:
        """Each use has selects of its own, since they steer whole words."""
        hit = self._hits[distance]
        if only is not None:
            hit &= only[distance + 1]
        if stage == 1:
            return kept(self._m, hit, f"{name}_hit{distance}")
        hit &= ~self._unless
        for at in range(1, stage):
            # The update ahead may have been barred from writing since they were compared.
            hit &= self._writers[distance + at]
            hit = registered(self._m, hit, f"{name}_hit{distance}_at{at + 1}", keep=True)
        return hit

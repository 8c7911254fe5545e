"""Which recent updates an update depends on."""

from functools import reduce
from operator import xor

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.common.shallow import bits_of, equal_pieces, kept, pieces
from qfpga.hdl.common.staged import registered
from qfpga.spec.tabular.config import TabularConfig


class HazardDetector(wiring.Component):
    """Compares what each transition reads with what the ones before it may write.

    The order of updates is fixed, so this is done once for each, ahead of the pipeline and outside
    every loop.

    Parameters
    ----------
    row_window, cell_window:
        How many updates back a write can still miss the read of the row, and of the old value.

    Members
    -------
    matches:
        One clock after `valid`. Bit `n` is for the transition `n + 1` places earlier.
    """

    valid: Signal
    state: Signal
    action: Signal
    observation: Signal
    matches: Signal

    def __init__(self, config: TabularConfig, *, row_window: int, cell_window: int) -> None:
        self._cell_window = cell_window
        # Stochastic problems write at nearly every update, so there every match costs a wait.
        self._key_bits = 12 if config.outcomes > 1 else 9
        super().__init__(
            {
                "valid": In(1),
                "state": In(config.state_bits),
                "action": In(config.action_bits),
                "observation": In(config.state_bits),
                "matches": Out(row_window),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        row = self._key(m, self.observation, "row_key")
        cell = self._key(m, Cat(self.state, self.action), "cell_key")
        rows = self._history(m, self._key(m, self.state, "state_key"), len(self.matches), "row")
        cells = self._history(m, cell, self._cell_window, "cell")
        for n, match in enumerate(bits_of(self.matches)):
            same = equal_pieces(m, rows[n], row, f"same_row{n + 1}_").all()
            if n < len(cells):
                same |= equal_pieces(m, cells[n], cell, f"same_cell{n + 1}_").all()
            m.d.comb += match.eq(registered(m, same, f"match{n + 1}"))
        return m

    def _key(self, m: Module, address: Value, name: str) -> Value:
        """An address, folded to a few bits. A false match costs time, and changes no result."""
        if len(address) <= self._key_bits:
            return address
        return kept(m, reduce(xor, pieces(address, self._key_bits)), name)

    def _history(self, m: Module, key: Value, length: int, name: str) -> list[Value]:
        keys = [key]
        with m.If(self.valid):
            for n in range(length):
                keys.append(registered(m, keys[-1], f"{name}_back{n + 1}"))
        return keys[1:]

"""Values that know their pipeline stage, so that delays are computed and never counted."""

from __future__ import annotations

from contextlib import nullcontext

from amaranth import Const, Module, Signal, Value

from qfpga.hdl.common.shallow import KEEP

# A shift register in a LUT takes 1 ns to its output and costs a LUT a bit; flip-flops take 0.2 ns,
# and a slice has two to each LUT. The first attribute is for Yosys, the second for Vivado.
_FLIP_FLOPS = KEEP | {"shreg_extract": "no"}


class Staged:
    """A value that belongs to an item while that item is in `stage`.

    `staged[n]` is the same item's value when it has moved on to stage `n`. The delay line grows
    as it is needed, and is shared by all who tap it. Tap it outside `m.If`, which would stall it.

    Parameters
    ----------
    clear:
        Given for a valid bit: the delay line is then emptied by this bit, and by a reset.
    only:
        From this bit's stage on, the value moves on only with it, and is otherwise rubbish. The
        registers then stay still, which saves power.
    """

    def __init__(
        self,
        m: Module,
        value: Value | int,
        stage: int,
        name: str,
        *,
        clear: Value | int | None = None,
        only: Staged | None = None,
    ) -> None:
        self._m, self._name, self._clear, self._only = m, name, clear, only
        self._line = [Value.cast(value)]
        self.stage = stage

    def extend(self, register: Value) -> None:
        """Let a register that the caller has built be the next stage of the line."""
        self._line.append(register)

    def __getitem__(self, stage: int) -> Value:
        if stage < self.stage:
            raise ValueError(f"{self._name} is known from stage {self.stage}, not at {stage}")
        if isinstance(self._line[0], Const) and self._clear is None:
            return self._line[0]
        while len(self._line) <= stage - self.stage:
            last, at = self._line[-1], self.stage + len(self._line) - 1
            name = f"{self._name}_at{at + 1}"
            if self._clear is None:
                moves = self._only[at] if self._only and self._only.stage <= at else None
                delayed = registered(self._m, last, name, keep=True, when=moves)
            else:
                delayed = Signal(last.shape(), name=name)
                # As a gate, so that it is not merged with the reset and its long net.
                self._m.d.sync += delayed.eq(last & ~Value.cast(self._clear))
            self._line.append(delayed)
        return self._line[stage - self.stage]


def registered(
    m: Module, value: Value | int, name: str, *, keep: bool = False, when: Value | None = None
) -> Signal:
    """`value` one clock later, in a register with no reset. `when` is its enable.

    What follows it, a DSP or a shift register, may absorb it, unless we `keep` it.
    """
    attrs = _FLIP_FLOPS if keep else {}
    signal = Signal(Value.cast(value).shape(), name=name, reset_less=True, attrs=attrs)
    with nullcontext() if when is None else m.If(when):
        m.d.sync += signal.eq(value)
    return signal


def computed(m: Module, value: Value | int, stage: int, name: str, *, keep: bool = False) -> Staged:
    """Register `value`, which is made of values at `stage`. It is known from the next stage."""
    return Staged(m, registered(m, value, name, keep=keep), stage + 1, name)


def latest(*values: Staged) -> int:
    """The first stage at which all of these are known."""
    return max(value.stage for value in values)

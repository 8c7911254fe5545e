"""Signals from another clock, or from none."""

from amaranth import Module, Signal, Value


def synchronised(m: Module, value: Value, name: str, domain: str = "sync") -> Signal:
    """An asynchronous `value`, two clocks later. Its bits may arrive a clock apart."""
    for stage in "metastable", "settled":
        taken = Signal(
            len(value), name=f"{name}_{stage}", reset_less=True, attrs={"ASYNC_REG": "TRUE"}
        )
        m.d[domain] += taken.eq(value)
        value = taken
    return taken

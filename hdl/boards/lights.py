"""Signals slowed down for the eye."""

from amaranth import Module, Signal, Value

from qfpga.hdl.boards.pacing import metronome

BLINKS_A_SECOND = 16


def lights(m: Module, clock_hz: int, **events: Value) -> list[Value]:
    """A heartbeat of one second, then for each event a bit that stays high for a whole blink."""
    blink = metronome(m, clock_hz // BLINKS_A_SECOND, name="blink")
    blinks = Signal(range(BLINKS_A_SECOND))
    with m.If(blink):
        m.d.sync += blinks.eq(blinks + 1)
    shown: list[Value] = [blinks[-1]]
    for name, event in events.items():
        seen = Signal(name=f"{name}_seen")
        shown.append(Signal(name=f"{name}_shown"))
        m.d.sync += seen.eq(event | seen & ~blink)
        with m.If(blink):
            m.d.sync += shown[-1].eq(seen)
    return shown

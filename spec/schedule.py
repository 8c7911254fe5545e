"""The registers of a rate that decays; `golden.schedule` says how they work."""

import math

from qfpga.spec.numbers import RATE_REGISTER_BITS, RATE_SPARE_BITS, rate_word
from qfpga.spec.regmap import Access, Register

PHASE_BITS = 32
DECAY_SHIFT = 8


def rate_register(
    name: str, doc: str, reset: float, *, access: Access = Access.SETTING, present: bool = True
) -> Register:
    """A register that holds a number in [0, 1]."""
    doc = f"{doc} 1.0 is 2^{RATE_REGISTER_BITS}."
    return Register(name, RATE_REGISTER_BITS + 1, access, doc, rate_word(reset), present=present)


def schedule_registers(
    name: str, doc: str, reset: float, *, shift: int = DECAY_SHIFT, decays: bool = True
) -> list[Register]:
    """The four registers of a schedule. Without `decays`, only the rate itself is present."""
    return [
        rate_register(name, doc, reset, access=Access.STATE),
        rate_register(f"{name}_floor", f"The least {name} that is used.", 0, present=decays),
        Register(
            f"{name}_decay",
            PHASE_BITS,
            Access.SETTING,
            f"Added to `{name}_phase` at each tick; on overflow, `{name}` loses 1/{1 << shift} "
            "of itself. 0 keeps it constant.",
            present=decays,
        ),
        Register(f"{name}_phase", PHASE_BITS, Access.STATE, f"See `{name}_decay`.", present=decays),
    ]


def schedule_image(
    name: str, start: float, floor: float, ticks: float, *, shift: int = DECAY_SHIFT
) -> dict[str, int]:
    """Register values for a rate that falls from `start` to `floor` in `ticks` ticks.

    It cannot fall faster than one step a tick. With `floor >= start` it stays at `start`.
    """
    first, last = rate_word(start, name), rate_word(min(floor, start), f"{name}'s floor")
    decay = 0
    if last < first:
        steps = math.log(max(last, 1 << RATE_SPARE_BITS) / first) / math.log1p(-(2.0**-shift))
        decay = min(math.ceil(steps / max(ticks, 1) * 2**PHASE_BITS), 2**PHASE_BITS - 1)
    return {
        name: first,
        f"{name}_floor": last if decay else 0,
        f"{name}_decay": decay,
        f"{name}_phase": 0,
    }

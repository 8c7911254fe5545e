"""The registers through which a processor sends beats, in a core built with `beat_registers`."""

import copy
from enum import IntFlag

from qfpga.spec.config import CoreConfig
from qfpga.spec.regmap import Access, Register, RegisterMap

BLOCK = range(0x200, 0x400)
"""The byte offsets that they take: all that lie between the settings and the tables."""

OFFSETS = {"beat_command": 0x200, "beat_status": 0x204, "beat_answer": 0x208, "beat": 0x20C}


class BeatCommand(IntFlag):
    SEND = 1
    ASK = 2
    LAST = 4


class BeatStatus(IntFlag):
    BUSY = 1


def with_beat_registers(regmap: RegisterMap, config: CoreConfig) -> RegisterMap:
    """The map as software sees it. These registers belong to the core, and not to a lane."""
    if not config.beat_registers:
        return regmap
    added = [
        Register(
            "beat_command",
            len(BeatCommand),
            Access.COMMAND,
            "Offer `beat` to the core; wait for its answer too; set `tlast`. 0 withdraws a beat.",
            values=BeatCommand,
        ),
        Register(
            "beat_status",
            len(BeatStatus),
            Access.STATUS,
            "`BUSY` until the beat is taken and, after `ASK`, answered.",
            values=BeatStatus,
        ),
        Register(
            "beat_answer",
            8 * config.answer.itemsize,
            Access.STATUS,
            "The answer to the last `ASK`.",
        ),
        Register(
            "beat",
            8 * config.beat.itemsize,
            Access.COMMAND,
            "The next beat, as on `s_axis_tdata`. It keeps its words, so write those that change, "
            "whole, and not while `BUSY`.",
        ),
    ]
    whole = copy.copy(regmap)
    whole.declared = regmap.declared + added
    whole.registers = regmap.registers | {register.name: register for register in added}
    whole.offsets = regmap.offsets | OFFSETS
    return whole

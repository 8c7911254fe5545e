"""Faults in the QHD core; `mutants.Mutant` names the columns."""

QHD = "tests/hdl/qhd/test_agent.py::test_every_case[odd]"

# fmt: off
FAULTS = [
    ("hazard window", "QHD misses the last update's effect", "qhd/bellman.py",
     "dot + missed", "dot", QHD),
    ("rounding", "QHD values are floored", "qhd/bellman.py",
     "(corrected + half)", "corrected", QHD),
    ("rounding", "QHD steps have no dither", "qhd/bellman.py", "scaled + dither", "scaled", QHD),
    ("sign", "QHD subtracts its increment", "qhd/dot.py",
     "old + sweep.unless_spare", "old - sweep.unless_spare", QHD),
    ("saturation", "a QHD word wraps", "qhd/dot.py",
     "saturate(total, config.bits)", "total[: config.bits].as_signed()", QHD),
    ("tie-break", "QHD's ties ignore the random pick", "qhd/bellman.py",
     "best.pick.eq(order.action)", "best.pick.eq(0)", QHD),
    ("terminal flag", "a QHD ending bootstraps", "qhd/bellman.py",
     "Mux(order.terminated, 0, self.gamma)", "self.gamma", QHD),
    ("replay pointer", "the head wraps a slot late", "qhd/replay.py",
     "head >= last_slot", "head > last_slot", QHD),
    ("replay pointer", "the count stops a slot short", "qhd/replay.py",
     "count <= last_slot", "count < last_slot", QHD),
    ("replay pointer", "samples come from empty slots", "qhd/replay.py",
     "Cat(count, 0)", "Cat(last_slot + 1, 0)", QHD),
]
# fmt: on

"""Faults in the controller; `mutants.Mutant` names the columns."""

BENCH = "tests/hdl/controller/test_controller.py::test_it_answers_as_the_golden_model_does[bins]"
TWO_CLOCKS = BENCH.replace("bins", "parts")
SCALING = "tests/hdl/controller/test_conversion.py::test_the_circuit_scales_as_the_model_does"

# fmt: off
FAULTS = [
    ("rounding", "a controller drops a guard bit too few", "controller/conversion.py",
     "[guard : guard + bits]", "[max(guard - 1, 0) :][:bits]", SCALING),
    ("saturation", "a controller holds a word at the wrong limit", "controller/conversion.py",
     "line.ends[end]", "line.ends[1 - end]", SCALING),
    ("sign", "a controller compares signed counts as unsigned", "controller/conversion.py",
     "count[-1] ^ port.signed", "count[-1]", BENCH),
    ("terminal flag", "a controller learns across a reset", "controller/intake.py",
     "BeatFlag.FIRST: firsts[0]", "BeatFlag.FIRST: 0", BENCH),
    ("handshake", "a sample does not wait for the learn pin", "controller/learn_switch.py",
     "~differs & ~switching)", "1)", BENCH),
    ("handshake", "the plant's clock does not hold a sample", "controller/crossing.py",
     "m.If(empty)", "m.If(1)", TWO_CLOCKS),
]
# fmt: on

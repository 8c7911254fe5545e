"""The faults that `make mutate` plants, each with the test of the suite that must catch it."""

from typing import NamedTuple

TABULAR = "tests/hdl/tabular/test_circuit.py::test_every_case[default]"
WINDOW = "tests/hdl/tabular/test_hazard_window.py"
STOCHASTIC = "tests/hdl/tabular/test_circuit.py::test_every_case[short]"
QHD = "tests/hdl/qhd/test_agent.py::test_every_case[odd]"
BUS = "tests/sim/test_bus_bench.py::test_the_bus_survives[verilator-tabular]"
BRIDGE = "tests/hdl/boards/test_bridge.py::"


class Mutant(NamedTuple):
    """In the file `path` under hdl/, `right`, which stands there once, becomes `wrong`."""

    kind: str
    fault: str
    path: str
    right: str
    wrong: str
    test: str


# fmt: off
MUTANTS = [Mutant(*row) for row in [
    ("hazard window", "the row's window is one short", "tabular/learner.py",
     "row_window=self._window(self._fetched)", "row_window=self._window(self._fetched) - 1",
     WINDOW),
    ("hazard window", "the old value's window is one short", "tabular/learner.py",
     "cell_window=self._window(cell_read)", "cell_window=self._window(cell_read) - 1", WINDOW),
    ("hazard window", "a waiting update leaves a clock early", "tabular/sequencer.py",
     "valid[window - 1]", "valid[window - 2]", WINDOW),
    ("hazard window", "a replay skips the stale update", "tabular/sequencer.py",
     "slot[commit_stage + 1]", "slot[commit_stage]", TABULAR),
    ("hazard window", "a write is not forwarded", "tabular/q_table.py",
     "Mux(missed[n], last_value,", "Mux(0, last_value,", STOCHASTIC),
    ("hazard window", "QHD misses the last update's effect", "qhd/bellman.py",
     "dot + missed", "dot", QHD),
    ("rounding", "products are floored", "common/arithmetic.py",
     "tie_falls.replicate(self._shift - 1), ~tie_falls,", "Const(0, self._shift),", TABULAR),
    ("rounding", "every tie rounds up", "common/arithmetic.py",
     "negative ^ self._ties_to_zero", "negative & 0", TABULAR),
    ("rounding", "QHD values are floored", "qhd/bellman.py",
     "(corrected + half)", "corrected", QHD),
    ("rounding", "QHD steps have no dither", "qhd/bellman.py", "scaled + dither", "scaled", QHD),
    ("sign", "the error adds the old value", "tabular/learner.py",
     "] - old[self._old]", "] + old[self._old]", TABULAR),
    ("sign", "the arg-max compares without sign", "common/argmax.py",
     "~entrant.value[-1]", "entrant.value[-1]", TABULAR),
    ("sign", "QHD subtracts its increment", "qhd/dot.py",
     "old + sweep.unless_spare", "old - sweep.unless_spare", QHD),
    ("sign", "the bus does not extend signs", "bus/decoder.py",
     "value[-1] if value.shape().signed else Const(0)", "Const(0)", TABULAR),
    ("saturation", "a table word wraps", "tabular/write_back.py",
     "self.new.eq(Mux(over,", "self.new.eq(Mux(0,", TABULAR),
    ("saturation", "the limits are swapped", "tabular/write_back.py",
     "word_limit(self.falling, bits)", "word_limit(~self.falling, bits)", TABULAR),
    ("saturation", "a large reward wraps", "tabular/intake.py",
     "Mux(clipped, word_limit", "Mux(0, word_limit", TABULAR),
    ("saturation", "a QHD word wraps", "qhd/dot.py",
     "saturate(total, config.bits)", "total[: config.bits].as_signed()", QHD),
    ("tie-break", "the lowest action wins a tie", "common/argmax.py",
     "_rank(b, coins[-1])", "_rank(b, Const(0))", TABULAR),
    ("tie-break", "QHD's ties ignore the random pick", "qhd/bellman.py",
     "best.pick.eq(order.action)", "best.pick.eq(0)", QHD),
    ("filter", "`increase` lets a fall through", "tabular/write_back.py",
     "self.update & ~barred", "self.update", TABULAR),
    ("filter", "`changed` writes what has not changed", "tabular/write_back.py",
     "(may & changed)", "may", TABULAR),
    ("filter", "`off` still filters", "tabular/write_back.py",
     "must | (may & changed)", "may & changed", TABULAR),
    ("terminal flag", "an ending bootstraps", "tabular/learner.py",
     'field["terminated"][self._best - 1]', "0", TABULAR),
    ("terminal flag", "a truncated beat counts as terminated", "tabular/intake.py",
     '"terminated": terminated,',
     '"terminated": terminated | has_flag(flags[1], BeatFlag.TRUNCATED),', TABULAR),
    ("terminal flag", "the on-chip time limit counts as an ending", "tabular/environment.py",
     "self.step.terminated.eq(terminated)", "self.step.terminated.eq(ended)", TABULAR),
    ("terminal flag", "a QHD ending bootstraps", "qhd/bellman.py",
     "Mux(order.terminated, 0, self.gamma)", "self.gamma", QHD),
    ("replay pointer", "the head wraps a slot late", "qhd/replay.py",
     "head >= last_slot", "head > last_slot", QHD),
    ("replay pointer", "the count stops a slot short", "qhd/replay.py",
     "count <= last_slot", "count < last_slot", QHD),
    ("replay pointer", "samples come from empty slots", "qhd/replay.py",
     "Cat(count, 0)", "Cat(last_slot + 1, 0)", QHD),
    ("policy", "the maximum ignores the mask", "common/argmax.py",
     ", entrant.allowed)", ")", QHD),
    ("policy", "a rate decays below its floor", "bus/schedule.py",
     "Mux(less(rate, floor), floor, rate)", "rate", TABULAR),
    ("bad beats", "the first state out of range gets in", "tabular/intake.py",
     "index[:bits] >= count", "index[:bits] > count", STOCHASTIC),
    ("handshake", "a write starts without its data", "bus/axi_lite.py",
     " & axi.wvalid", "", BUS),
    ("handshake", "a response does not wait for its reader", "bus/axi_lite.py",
     " | (axi.rvalid & ~axi.rready)", "", BUS),
    ("handshake", "an answer does not wait for its reader", "bus/streams.py",
     "ring.queued | ~ring.ready", "ring.queued", BUS),
    ("handshake", "byte strobes are ignored", "bus/decoder.py",
     "strobes.all()", "write", BUS),
    ("handshake", "the bus does not wait for the pipeline to drain", "bus/decoder.py",
     "waiting & bank.parked", "waiting", BUS),
    ("serial link", "a repeated request runs again", "boards/sequencer.py",
     '"check_tag", repeated,', '"check_tag", repeated & 0,',
     BRIDGE + "test_a_repeated_tag_gets_the_old_reply_and_runs_nothing"),
    ("serial link", "the checksum is not checked", "boards/frames.py",
     "sound & holding[-1]", "holding[-1]", BRIDGE + "test_no_part_of_a_damaged_frame_runs"),
]]
# fmt: on

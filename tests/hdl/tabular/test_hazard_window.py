"""The far edge of the hazard window, which only a pipeline at its full rate can reach."""

import itertools

import numpy as np
import pytest

from qfpga.device.driver import Driver
from qfpga.sim.benches.tabular_cases import LONGEST_DISTANCE
from qfpga.sim.benches.tabular_pair import TabularPair
from qfpga.sim.compiled import Simulator
from qfpga.spec.numbers import rate_word
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import BEAT, TabularConfig

LEAD_IN = 80
TARGET, UNUSED = 500, 501


@pytest.mark.parametrize("others_write", [False, True], ids=["running ahead", "waiting"])
def test_a_write_is_seen_from_every_distance(others_write):
    """The updates round the writer and the reader share no state, so none of them holds it up."""
    pair = TabularPair(Driver(Simulator.of(TabularConfig())), np.random.default_rng(0))
    pair.write(source=Source.RECORDED, alpha=rate_word(0.5), gamma=rate_word(0.5))
    trials = itertools.product(range(1, LONGEST_DISTANCE + 1), ["state", "observation"])
    for trial, (distance, field) in enumerate(trials, 1):
        beats = np.zeros(LEAD_IN + distance + 1, BEAT)
        beats["state"], beats["observation"] = np.arange(len(beats)), UNUSED
        beats["reward"] = 100 * trial * others_write
        writer, reader = beats[LEAD_IN], beats[-1]
        writer["state"], writer["reward"], reader[field] = TARGET, 500 * trial, TARGET
        reader["state"] = TARGET if field == "state" else TARGET - 1
        pair.feed(beats)
        pair.compare()

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import TabularConfig

configs = st.builds(
    TabularConfig,
    states=st.integers(2, 65_536),
    actions=st.integers(2, 16),
    bits=st.integers(8, 32),
    outcomes=st.integers(0, 4),
    walkers=st.integers(1, 256),
    sarsa=st.booleans(),
    decay=st.booleans(),
)


@given(configs)
def test_nothing_overlaps_and_registers_never_move(config):
    regmap, default = register_map(config), register_map(TabularConfig())
    items = [*regmap.declared, *regmap.windows.values()]
    spans = [(regmap.offsets[i.name], regmap.offsets[i.name] + 4 * i.words) for i in items]
    assert all(end <= start for (_, end), (start, _) in pairwise(spans))
    assert spans[-1][1] <= 1 << regmap.address_width
    assert all(regmap.offsets[r.name] == default.offsets[r.name] for r in regmap.declared)


def test_published_offsets_hold():
    offsets = register_map(TabularConfig()).offsets
    published = {"command": 0x08, "total_return": 0x50, "states": 0x80, "random_first": 0x144}
    assert {name: offsets[name] for name in published} == published


@pytest.mark.parametrize(
    ("image", "message"),
    [
        ({"gama": 1}, "no register or table named 'gama'"),
        ({"cycles": 0}, "cycles is not a setting"),
        ({"q": np.zeros((3, 3), int)}, r"shape \(5, 4\)"),
        ({"q": 0.5}, "whole numbers"),
        ({"q": 1 << 15}, "from -32768 to 32767"),
        ({"walker_state": 5}, "from 0 to 4"),
        ({"write_filter": 3}, "from 0 to 2"),
        ({"source": Source.LIVE}, "without source LIVE"),
        ({"rule": 1}, "'rule'"),
    ],
)
def test_what_does_not_fit_is_named(image, message):
    with pytest.raises(QfpgaError, match=message):
        register_map(TabularConfig(states=5, streams=False, sarsa=False)).checked(image)


@pytest.mark.parametrize(
    "sizes", [{"states": 1}, {"states": 65_537}, {"actions": 65}, {"bits": 7}, {"bits": 16.5}]
)
def test_a_bad_size_is_named(sizes):
    with pytest.raises(QfpgaError, match=f"{next(iter(sizes))} must be a whole number from"):
        TabularConfig(**sizes)


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"lanes": 96, "actions": 64, "states": 2}, "at most 36 lanes"),
        ({"lanes": 96, "states": 65_536}, "past the limit"),
        ({"mixed": True, "streams": False}, "mixed needs the streams"),
        ({"palette": 4, "outcomes": 0}, "a palette holds on-chip rewards"),
        ({"best_value": True, "beat_registers": True, "bits": 17}, "16 bits or fewer"),
    ],
)
def test_sizes_that_cannot_go_together_are_refused(sizes, message):
    with pytest.raises(QfpgaError, match=message):
        TabularConfig(**sizes)

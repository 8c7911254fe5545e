import math

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from qfpga.hdl.boards.clocking import Mmcm
from qfpga.spec.errors import QfpgaError


@settings(derandomize=True, deadline=None)
@given(st.sampled_from([156_250_000, 200_000_000]), st.floats(5, 710))
@example(156_250_000, 5)
@example(200_000_000, 710)
def test_every_clock_is_within_the_data_sheet_and_close_below_the_wish(input_hz, mhz):
    mmcm = Mmcm.nearest(input_hz, mhz)
    assert 10e6 <= input_hz / mmcm.input_divider <= 500e6
    vco = input_hz * mmcm.multiplier / mmcm.input_divider
    assert 600e6 <= vco <= 1440e6
    assert 2 <= mmcm.multiplier <= 64
    assert 1 <= mmcm.output_divider <= 128
    assert 0.98 * mhz <= vco / mmcm.output_divider / 1e6 <= mhz + 1e-6


def test_round_clocks_are_exact_with_the_least_division():
    assert Mmcm.nearest(200_000_000, 300) == Mmcm(200_000_000, 1, 6, 4)
    assert Mmcm.nearest(156_250_000, 250) == Mmcm(156_250_000, 1, 8, 5)


@pytest.mark.parametrize("mhz", [4, 711, -1, math.nan, math.inf])
def test_other_clocks_are_refused(mhz):
    with pytest.raises(QfpgaError, match="from 5 to 710 MHz"):
        Mmcm.nearest(200_000_000, mhz)

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qfpga.hdl.boards.pll import Pll
from qfpga.spec.errors import QfpgaError
from qfpga.spec.parts import find_part

KINTEX = find_part("xc7k325tffg900-2")
# A part, an oscillator, and the range of the part's VCO in MHz.
BOARDS = [
    (KINTEX, 156_250_000, (600, 1440)),
    (KINTEX, 200_000_000, (600, 1440)),
    (find_part("xc7a35ticsg324-1L"), 100_000_000, (600, 1200)),
    (find_part("xc7a35tcpg236-1"), 12_000_000, (600, 1200)),
    (find_part("LFE5U-85F-6BG381C"), 25_000_000, (400, 800)),
]


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(BOARDS), st.floats(5, 300), st.sampled_from([0, 0.02, 0.07]))
def test_every_clock_is_within_the_data_sheet_and_close_below_the_wish(board, mhz, slack):
    part, input_hz, (slowest, fastest) = board
    pll = Pll.below(part, input_hz, mhz, slack=slack)
    assert input_hz / pll.input_divider >= 10e6
    vco = input_hz * pll.multiplier / pll.input_divider / 1e6
    assert slowest <= vco <= fastest
    assert 2 <= pll.multiplier <= 64
    assert 1 <= pll.output_divider <= 128
    assert (0.97 - slack) * mhz <= vco / pll.output_divider <= mhz + 1e-6


def test_round_clocks_are_exact_with_the_least_division():
    assert Pll.below(KINTEX, 200_000_000, 300, slack=0.02) == Pll(200_000_000, 1, 6, 4)
    assert Pll.below(KINTEX, 156_250_000, 250, slack=0.02) == Pll(156_250_000, 1, 8, 5)


def test_a_low_input_divider_is_worth_a_slightly_slower_clock():
    assert Pll.below(KINTEX, 156_250_000, 280).input_divider > 4
    assert Pll.below(KINTEX, 156_250_000, 280, slack=0.03) == Pll(156_250_000, 1, 7, 4)


@pytest.mark.parametrize("mhz", [4, 711, -1, math.nan, math.inf])
def test_other_clocks_are_refused(mhz):
    with pytest.raises(QfpgaError, match="from 5 to 710 MHz"):
        Pll.below(KINTEX, 200_000_000, mhz)

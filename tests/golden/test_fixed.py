from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qfpga.golden.fixed import round_shift, saturate
from qfpga.spec.errors import QfpgaError
from qfpga.spec.numbers import rate_value, rate_word, word_range


@given(st.integers(-(2**60), 2**60), st.integers(1, 30), st.booleans())
def test_rounding_is_to_nearest_and_odd(value, shift, ties_to_zero):
    rounded = round_shift(value, shift, ties_to_zero=ties_to_zero)
    assert abs(rounded - Fraction(value, 2**shift)) <= Fraction(1, 2)
    assert round_shift(-value, shift, ties_to_zero=ties_to_zero) == -rounded


@given(st.integers(-(2**40), 2**40), st.integers(8, 32))
def test_saturation_is_a_clip(value, bits):
    least, most = word_range(bits)
    assert saturate(value, bits) == min(max(value, least), most)


@given(st.floats(0, 1))
def test_a_rate_keeps_sixteen_fraction_bits(rate):
    assert abs(rate_value(rate_word(rate)) - rate) <= 2**-17


@pytest.mark.parametrize("rate", [-0.01, 1.01, float("nan")])
def test_a_rate_out_of_range_is_named(rate):
    with pytest.raises(QfpgaError, match="gamma must be between 0 and 1"):
        rate_word(rate, "gamma")

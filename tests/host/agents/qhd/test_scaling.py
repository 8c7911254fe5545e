import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qfpga.host.agents.qhd.scaling import Features, Scaling, fit_scaling
from qfpga.spec.errors import QfpgaError

SCALING = Scaling(Features({"shape": [2]}), (1.0, 0.0), (2.0, 1e-3))
FLOAT32 = float(np.finfo(np.float32).max)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0, 10, (5, 5)),
        (-7, 7, (3, 2)),
        (-1e4, 1e4, (3, 2)),
        (-FLOAT32, FLOAT32, (3, 2)),
        (-np.inf, np.inf, (3, 2)),
        (0, np.inf, (3, 2)),
    ],
)
def test_limits_count_only_as_far_as_they_are_plausible(low, high, expected):
    seen = np.array([[2.0], [4.0], [np.inf]])
    assert np.ravel(fit_scaling(np.array([low]), np.array([high]), seen)).tolist() == list(expected)


@pytest.mark.parametrize(
    ("low", "high", "expected"), [(0, 8, (4, 4)), (-np.inf, np.inf, (0.1, 1)), (0.1, 0.1, (0.1, 1))]
)
def test_an_input_that_the_probe_never_moved(low, high, expected):
    fitted = fit_scaling(np.array([low]), np.array([high]), np.full((7, 1), 0.1))
    assert np.ravel(fitted) == pytest.approx(expected)


@given(st.floats(allow_nan=False), st.floats(allow_nan=False))
def test_words_saturate_and_never_wrap(one, other):
    low, high = SCALING.words([[min(one, other)] * 2, [max(one, other)] * 2])
    assert (low <= high).all()


def test_a_spike_does_not_set_the_scale():
    seen = np.append(np.linspace(-1, 1, 10_000), 1e9)[:, None]
    assert fit_scaling(np.array([-np.inf]), np.array([np.inf]), seen)[1] == pytest.approx(2, 0.01)


def test_words():
    assert SCALING.words([3, -np.inf]).tolist() == [8192, -32768]
    assert SCALING.words([[1e9, 5e-4]]).tolist() == [[32767, 4096]]


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        ([0, np.nan], "input 1 .* NaN"),
        ([1, 2, 3], r"shape \(2,\)"),
        (1.0, "shape"),
        ("up", "numbers"),
    ],
)
def test_bad_observations(observation, message):
    with pytest.raises(QfpgaError, match=message):
        SCALING.words(observation)


def test_discrete_observations():
    assert Features({"grid": [3, 5]})([7, 14]).tolist() == [[1, 2], [2, 4]]
    assert Features({"numbering": {"low": 10, "size": 6}})(13).tolist() == [1, 1, 0]

"""The QHD baselines learn what they claim to."""

import numpy as np
import pytest

from bench import qhd_baselines as baselines
from qfpga.host.studies.throughput import benchmark_grid

_, SQUARE = benchmark_grid(16, baselines.ACTIONS)


def distance(q, problem):
    return np.abs(q - problem.optimal_q(baselines.GAMMA))[problem.live].max()


@pytest.mark.parametrize("word", [np.int16, np.float32])
def test_qhd_c_reaches_value_iteration(word):
    assert distance(baselines.qhd_c(SQUARE, word)(30_000), SQUARE) < baselines.TOLERANCE


def test_qhd_numpy_reaches_value_iteration():
    assert distance(baselines.qhd_numpy(SQUARE)(20_000), SQUARE) < baselines.TOLERANCE


@pytest.mark.parametrize("word", [np.int16, np.float32])
def test_qhd_c_follows_numpy_while_it_learns(word):
    expected = baselines.qhd_numpy(SQUARE)(200)
    assert distance(expected, SQUARE) > 0.2
    np.testing.assert_allclose(baselines.qhd_c(SQUARE, word)(200), expected, atol=0.02)

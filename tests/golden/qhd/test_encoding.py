import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qfpga.golden.qhd.encoding import Encoder, base_image
from qfpga.golden.qhd.floating import FloatEncoder
from qfpga.spec.errors import QfpgaError
from qfpga.spec.qhd.formats import phasor_table

DIM, ONE = 16_384, 8192
NOISE = 0.02  # between three and four standard deviations at this D


def similarity(encoder, one, other):
    a, b = (encoder(np.rint(np.multiply(x, ONE))) for x in (one, other))
    return a @ b / np.sqrt((a @ a) * (b @ b))


def gauss(bandwidth, gap):
    return np.exp(-np.sum((bandwidth * gap) ** 2) / 2)


def sinc(bandwidth, gap):
    return np.prod(np.sinc(bandwidth * gap / np.pi))


@pytest.mark.parametrize("kernel", [gauss, sinc])
@pytest.mark.parametrize(("encoder", "phase_bits"), [(FloatEncoder, 3), (Encoder, 6), (Encoder, 3)])
def test_similarity_is_the_closed_form_kernel(kernel, encoder, phase_bits):
    bandwidth, rng = np.array([2.0, 0.7, 4.0]), np.random.default_rng(0)
    encode = encoder(
        **base_image(DIM, 3, 1, bandwidth, kernel=kernel.__name__), phase_bits=phase_bits
    )
    # A table of phasors is a Fourier series in the phase. Harmonic n has the kernel at n times
    # the distance, and its share of the power.
    wave = np.repeat(phasor_table(phase_bits) @ [1, 1j], 64)
    power = abs(np.fft.fft(wave)) ** 2 if encoder is Encoder else np.eye(len(wave))[1]
    harmonics = np.fft.fftfreq(len(wave), 1 / len(wave))
    for _ in range(10):
        origin, gap = rng.uniform(-3, 3, 3), rng.uniform(-0.4, 0.4, 3)
        expected = np.average([kernel(bandwidth, n * gap) for n in harmonics], weights=power)
        assert similarity(encode, origin, origin + gap) == pytest.approx(expected, abs=NOISE)
        assert expected == pytest.approx(kernel(bandwidth, gap), abs=0.06)


def test_the_tutorials_first_pair_is_not_orthogonal():
    encode = FloatEncoder(**base_image(DIM, 2, 0, np.pi / 2, kernel="sinc"), phase_bits=3)
    assert similarity(encode, [-1, -1], [-1 / 3, -1 / 3]) == pytest.approx(0.684, abs=NOISE)


@given(st.lists(st.integers(-32768, 32767), min_size=16, max_size=16), st.integers(3, 6))
def test_floats_hold_the_whole_numbers_exactly(words, phase_bits):
    theta, bias = np.array([[-2048] * 16, [2047, -1] * 8]), np.array([255, 1])
    phases = (theta @ words + (bias << 12)) % 2**20 >> 20 - phase_bits
    encoded = Encoder(theta, bias, phase_bits)(np.array(words, np.int16))
    assert encoded.tolist() == phasor_table(phase_bits)[phases].ravel().tolist()


def test_the_octagon_needs_no_multiplier_and_has_one_length():
    assert {tuple(sorted(point)) for point in abs(phasor_table(3)).tolist()} == {(1, 2)}


def test_the_widest_bandwidth_fits_its_word():
    assert 2000 < abs(base_image(DIM, 16, 0, 25)["theta"]).max() < 2048


@pytest.mark.parametrize("bandwidth", [-1, 25.1, np.nan, [1, 2, 3]])
def test_bad_bandwidths_are_refused(bandwidth):
    with pytest.raises(QfpgaError, match="bandwidth must be"):
        base_image(64, 2, 0, bandwidth)

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qfpga.golden.qhd.encoding import MIXED_FACTORS, base_image
from qfpga.golden.qhd.floating import FloatQHDModel
from qfpga.golden.qhd.model import QHDModel
from qfpga.spec.errors import QfpgaError
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import phasor_table

DIM, ONE = 16_384, 8192
NOISE = 0.02  # between three and four standard deviations at this D


def encoder_of(kind, bases, phase_bits):
    dim, inputs = bases["theta"].shape
    return kind(QHDConfig(dim=dim, inputs=inputs, phase_bits=phase_bits, buffer=2), bases).encode


def similarity(encoder, one, other):
    a, b = (encoder(np.rint(np.multiply(x, ONE))) for x in (one, other))
    return a @ b / np.sqrt((a @ a) * (b @ b))


def gauss(bandwidth, gap):
    return np.exp(-np.sum((bandwidth * gap) ** 2) / 2)


def sinc(bandwidth, gap):
    return np.prod(np.sinc(bandwidth * gap / np.pi))


def mixed(bandwidth, gap):
    return np.mean([gauss(factor * bandwidth, gap) for factor in np.geomspace(*MIXED_FACTORS, 20)])


@pytest.mark.parametrize("kernel", [gauss, sinc, mixed])
@pytest.mark.parametrize(("kind", "phase_bits"), [(FloatQHDModel, 3), (QHDModel, 6), (QHDModel, 3)])
def test_similarity_is_the_closed_form_kernel(kernel, kind, phase_bits):
    bandwidth, rng = np.array([2.0, 0.7, 4.0]), np.random.default_rng(0)
    encode = encoder_of(kind, base_image(DIM, 3, 1, bandwidth, kernel=kernel.__name__), phase_bits)
    # A table of phasors is a Fourier series in the phase. Harmonic n has the kernel at n times
    # the distance, and its share of the power.
    wave = np.repeat(phasor_table(phase_bits) @ [1, 1j], 64)
    power = abs(np.fft.fft(wave)) ** 2 if kind is QHDModel else np.eye(len(wave))[1]
    harmonics = np.fft.fftfreq(len(wave), 1 / len(wave))
    for _ in range(10):
        origin, gap = rng.uniform(-3, 3, 3), rng.uniform(-0.4, 0.4, 3)
        each = [kernel(bandwidth, n * gap) for n in harmonics[power > 1e-9]]
        expected = np.average(each, weights=power[power > 1e-9])
        assert similarity(encode, origin, origin + gap) == pytest.approx(expected, abs=NOISE)
        assert expected == pytest.approx(kernel(bandwidth, gap), abs=0.06)


def test_the_tutorials_first_pair_is_not_orthogonal():
    encode = encoder_of(FloatQHDModel, base_image(DIM, 2, 0, np.pi / 2, kernel="sinc"), 3)
    assert similarity(encode, [-1, -1], [-1 / 3, -1 / 3]) == pytest.approx(0.684, abs=NOISE)


@settings(deadline=None, max_examples=40)
@given(st.lists(st.integers(-32768, 32767), min_size=64, max_size=64), st.integers(3, 6))
def test_phases_are_exact_though_their_sums_pass_32_bits(words, phase_bits):
    theta, bias = np.array([[-2048] * 64, [2047, -1] * 32] * 32), np.array([255, 1] * 32)
    phases = (theta @ words + (bias << 12)) % 2**20 >> 20 - phase_bits
    encoded = encoder_of(QHDModel, {"theta": theta, "bias": bias}, phase_bits)(words)
    assert encoded.tolist() == phasor_table(phase_bits)[phases].ravel().tolist()


def test_the_octagon_needs_no_multiplier_and_has_one_length():
    assert {tuple(sorted(point)) for point in abs(phasor_table(3)).tolist()} == {(1, 2)}


def test_the_widest_bandwidth_fits_its_word():
    assert 2000 < abs(base_image(DIM, 16, 0, 25, kernel="gauss")["theta"]).max() < 2048
    assert base_image(DIM, 16, 0, 25)["theta"].max() == 2047


@pytest.mark.parametrize("bandwidth", [-1, 25.1, np.nan, [1, 2, 3]])
def test_bad_bandwidths_are_refused(bandwidth):
    with pytest.raises(QfpgaError, match="bandwidth must be"):
        base_image(64, 2, 0, bandwidth)

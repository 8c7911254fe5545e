import pytest

from qfpga.spec.errors import QfpgaError
from qfpga.spec.parts import find_7_series, find_part


@pytest.mark.parametrize(
    ("given", "name", "dsps", "speed"),
    [
        ("xc7k325tffg900-2", "xc7k325tffg900-2", 840, 1.0),
        ("XC7K325T-2FFG900C", "xc7k325tffg900-2", 840, 1.0),
        ("xc7k160tlffg676-2L", "xc7k160tlffg676-2L", 600, 0.8),
        ("xc7z010", "xc7z010", 80, 0.6),
        ("xc7z100ffg900-2", "xc7z100ffg900-2", 2020, 1.0),
        ("xc7z007sclg400-1", "xc7z007sclg400-1", 66, 0.6),
        ("xc7z030sbg485-1", "xc7z030sbg485-1", 400, 0.8),
        ("xc7a35ticsg324-1l", "xc7a35ticsg324-1L", 90, 0.6),
        ("xa7a100t-csg324-2I", "xa7a100tcsg324-2I", 240, 0.7),
        ("xc7s6ftgb196-1", "xc7s6ftgb196-1", 10, 0.6),
        ("xc7vx690tffg1761-3", "xc7vx690tffg1761-3", 3600, 1.0),
    ],
)
def test_a_part_is_found_however_it_is_spelled(given, name, dsps, speed):
    part = find_7_series(given)
    assert (part.name, part.resources["dsp"], part.speed) == (name, dsps, speed)


@pytest.mark.parametrize(
    "name",
    ["", "xc7", "xc7z011", "xc7s60", "xc7a35tcsg324-4", "xc6slx9", "xc7z010; exec", "lfe5u-12f"],
)
def test_an_unknown_part_is_refused(name):
    with pytest.raises(QfpgaError, match="not the name of a part"):
        find_part(name)


def test_an_ecp5_is_for_boards_alone():
    part = find_part("lfe5um5g-45f-8bg381c")
    assert (part.device, part.grade, part.resources["bram"]) == ("LFE5UM5G-45F", 8, 108)
    with pytest.raises(QfpgaError, match="qfpga build"):
        find_7_series(part.name)

import pytest

from qfpga.hdl.boards.board_file import find_board
from qfpga.hdl.boards.catalogue import Pin
from qfpga.spec.errors import QfpgaError

CMOD = """\
# Jürgen's module
part = "xc7a35tcpg236-1"
clock_mhz = 12

[pins]
clock = "L17"
uart_rx = "j17"
uart_tx = "J18 LVCMOS18"
leds = ["A17", "C16"]
"""


@pytest.fixture
def board(tmp_path):
    def read(text, encoding="utf-8", newline="\n"):
        (tmp_path / "my board.toml").write_text(text, encoding=encoding, newline=newline)
        return find_board(str(tmp_path / "my board.toml"))

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_a_short_file_is_a_board(board, encoding):
    found = board(CMOD, encoding, "\r\n")
    assert (found.name, found.part.device, found.oscillator_hz) == ("my_board", "XC7A35T", 12e6)
    assert found.pins == {
        "clock": (Pin("L17", "LVCMOS33"),),
        "uart_rx": (Pin("J17", "LVCMOS33"),),
        "uart_tx": (Pin("J18", "LVCMOS18"),),
        "leds": (Pin("A17", "LVCMOS33"), Pin("C16", "LVCMOS33")),
    }


def test_a_file_can_change_a_board_of_the_catalogue(board):
    found = board('base = "ulx3s"\npart = "LFE5U-45F-7BG381C"\n[pins]\nbutton_n = "D6"')
    assert (found.part.grade, found.oscillator_hz, found.programmer) == (7, 25e6, "ulx3s")
    assert found.pins.keys() == {"clock", "uart_rx", "uart_tx", "leds", "button_n"}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("clock_mhz = 12", "", "must give clock_mhz"),
        ("clock_mhz", "clock_hz", "'clock_hz' is not a key"),
        ("= 12", '= "12"', "clock_mhz must be a number"),
        ("= 12", "= true", "clock_mhz must be a number"),
        ("= 12", "= 12e6", "from 10 to 400"),
        ("= 12", "= nan", "from 10 to 400"),
        ("= 12", "12", "line 3"),
        ("cpg236-1", "", "its package and speed grade"),
        ("xc7a35t", "xc7a36t", "not the name of a part"),
        ('clock = "L17"', 'clock_p = "L17"', "clock, or clock_p and clock_n"),
        ('"L17"', '["L17", "L18"]', "clock must be one pin"),
        ('"L17"', '"L17}; exec rm {"', "clock must be a pin such as"),
        ("leds", '"a]b"', "cannot name a port"),
        ("= 12", '= 12\nstandard = "x; exit"', "not an I/O standard"),
        ("= 12", '= 12\nprogrammer = "x; exit"', "openFPGALoader"),
        ("= 12", '= 12\nbase = "arty"', "base must be one of"),
        ("leds", 'button = "A1"\nbutton_n = "A2"\nleds', "not both"),
    ],
)
def test_a_bad_file_is_one_line_that_names_it(board, old, new, cause):
    with pytest.raises(QfpgaError, match=rf"^\S+/my board\.toml: .*{cause}"):
        board(CMOD.replace(old, new))

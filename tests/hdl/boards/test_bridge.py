"""The bridge, given frames that no host of ours would send, and run at its limits."""

import numpy as np
import pytest

from qfpga.hdl.boards.board_file import find_board
from qfpga.hdl.boards.top import Rates
from qfpga.sim.board import BoardPort, SimulatedBoard
from qfpga.spec import link
from qfpga.spec.cores import register_map
from qfpga.spec.link import Command, Identity, Status
from qfpga.spec.tabular.config import TabularConfig

CONFIG = TabularConfig(states=1024, actions=4, bits=24)
OFFSETS = register_map(CONFIG).offsets
TAG = b"\x7e\x7d\x00\xff"
REJECTION = bytes([link.ESCAPE])


def word(value):
    return value.to_bytes(4, "little")


def seek(offset):
    return Command.SEEK.encode() + word(offset)


def talk(board, data):
    """What comes back between flags, until the line is quiet."""
    port, received = BoardPort(board), b""
    port.write(data)
    while more := port.read(link.FRAME_BYTES):
        received += more
    return [part for part in received.split(link.FLAG_BYTE) if part]


def ask(board, commands, tag=TAG):
    (reply,) = map(link.unframe, talk(board, link.frame(tag + commands)))
    assert reply.startswith(tag)
    return reply[4:-1], reply[-1]


@pytest.fixture
def board():
    board = SimulatedBoard.quickest(CONFIG)
    assert ask(board, b"", b"\0\0\0\0") == (b"", link.FIRST_SINCE_RESET)
    return board


def test_it_identifies_itself(board):
    identity = Identity(register_map(CONFIG).address_width, 16, 2, 8_000_000)
    assert ask(board, Command.IDENTIFY.encode(2)) == (2 * identity.encode(), Status.DONE)


def test_a_repeated_tag_gets_the_old_reply_and_runs_nothing(board):
    read = seek(OFFSETS["q"]) + Command.READ.encode()
    assert ask(board, read) == (word(0), Status.DONE)
    assert ask(board, seek(OFFSETS["q"]) + Command.WRITE.encode() + word(7))[0] == word(0)
    for place in range(link.TAG_BYTES):
        tag = bytes(byte ^ (n <= place) for n, byte in enumerate(TAG))
        assert ask(board, read + Command.READ.encode(place + 1), tag)[0] == bytes(8 + 4 * place)


def test_no_part_of_a_damaged_frame_runs(board):
    framed = link.frame(b"tag!" + seek(OFFSETS["q"]) + Command.WRITE.encode(2) + word(7) + word(9))
    assert talk(board, framed.replace(word(9), word(8))) == [REJECTION]
    assert ask(board, seek(OFFSETS["q"]) + Command.READ.encode(2))[0] == bytes(8)


def test_nothing_runs_after_a_bus_error(board):
    write = seek(OFFSETS["q"]) + Command.WRITE.encode() + word(7)
    for tag, access in (
        (b"read", Command.READ.encode()),
        (b"writ", Command.WRITE.encode() + word(1)),
    ):
        assert ask(board, seek(0x3FC) + access + write, tag) == (word(0x3FC), Status.BUS_ERROR)
    assert ask(board, seek(OFFSETS["q"]) + Command.READ.encode()) == (word(0), Status.DONE)


def test_half_an_operand_is_not_stored(board):
    commands = seek(OFFSETS["q"]) + Command.WRITE.encode(2) + word(7) + b"\x01\x02"
    assert ask(board, commands, b"half") == (word(OFFSETS["q"] + 4), Status.CUT_SHORT)
    assert ask(board, seek(OFFSETS["q"]) + Command.READ.encode(2))[0] == word(7) + word(0)


@pytest.mark.parametrize("content", [b"", b"tag", bytes(link.FRAME_BYTES + 1)], ids=len)
def test_a_frame_of_the_wrong_size_is_rejected(board, content):
    assert talk(board, link.frame(content)) == [REJECTION]
    assert ask(board, b"") == (b"", Status.DONE)


def test_the_longest_frame_is_taken(board):
    skips = Command.SKIP.encode() * (link.FRAME_BYTES - link.TAG_BYTES - 6)
    assert ask(board, skips + seek(0) + Command.READ.encode())[0] == word(CONFIG.identity)


def test_a_core_that_takes_no_beat_does_not_hang_the_link(board):
    start = board.clocks
    assert ask(board, Command.ASK.encode() + bytes(16), b"beat")[1] == Status.STALLED
    assert (board.clocks - start) / board.rates.clock_hz == pytest.approx(link.STALL_SECONDS, 0.01)
    assert ask(board, seek(0) + Command.READ.encode()) == (word(CONFIG.identity), Status.DONE)


def test_the_leds_show_traffic_damage_and_the_end_of_a_run(board):
    def leds_during(clocks):
        shown = 0
        for _ in range(8):
            board.run(clocks // 8)
            shown |= board.leds
        return shown

    blink = board.rates.clock_hz // 16
    assert leds_during(blink) == 0b0010
    run = seek(OFFSETS["budget"]) + Command.WRITE.encode() + word(1)
    ask(board, run + seek(OFFSETS["command"]) + Command.WRITE.encode() + word(1))
    talk(board, b"~noise~")
    assert leds_during(blink) == 0b1110


@pytest.mark.parametrize("baud_error", [-0.03, 0.03])
def test_a_real_project_copes_with_a_usb_chip_that_is_off(baud_error):
    kc705 = find_board("kc705")
    board = SimulatedBoard(CONFIG, kc705, Rates.choose(kc705, 250, 921_600), baud_error=baud_error)
    words = np.random.default_rng(0).integers(1 << 23, size=8, dtype="<u4").tobytes()
    commands = seek(OFFSETS["q"]) + Command.WRITE.encode(8) + words
    assert ask(board, commands + seek(OFFSETS["q"]) + Command.READ.encode(8))[0] == words

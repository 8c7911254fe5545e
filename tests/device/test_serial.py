"""The serial transport, through pyserial and a pseudo-terminal, against the simulated board."""

import errno
import os
import signal
import subprocess
import sys
import threading
from contextlib import closing

import gymnasium
import numpy as np
import pytest

import qfpga
from qfpga.cli import main
from qfpga.device.driver import Driver
from qfpga.device.serial import SerialTransport
from qfpga.device.serial_link import Link, Traffic
from qfpga.sim.board import BoardPort, SimulatedBoard
from qfpga.sim.virtual_board import VirtualBoard
from qfpga.spec import link
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.tabular.config import TabularConfig

CONFIG = TabularConfig(states=1024, actions=4, bits=24)
USB_ROUND_TRIP_SECONDS = 0.001

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs pseudo-terminals")


@pytest.fixture(scope="module")
def port():
    with VirtualBoard(SimulatedBoard.quickest(CONFIG)) as board:
        yield board.port


@pytest.fixture
def terminal():
    near, far = os.openpty()
    yield near, os.ttyname(far)
    os.close(near)
    os.close(far)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("qfpga.device.serial.SILENCE_SECONDS", 0.02)
    monkeypatch.setattr("qfpga.device.serial.GREETING_SECONDS", 0.3)


def connect(board):
    return SerialTransport(BoardPort(board), name="the test's port", baud=board.rates.baud)


def test_the_tabular_core_learns_what_the_golden_model_does():
    golden = qfpga.QLearning("FrozenLake-v1", seed=3, backend="golden", updates=20_000).learn()
    with VirtualBoard(SimulatedBoard.quickest(golden.config)) as board:
        agent = qfpga.QLearning("FrozenLake-v1", seed=3, backend=board.port, updates=20_000).learn()
    assert agent.q_table.max() > 0.3
    np.testing.assert_equal(agent.image, golden.image)


def test_the_qhd_core_learns_what_the_golden_model_does():
    options = {"seed": 3, "dim": 64, "lanes": 4, "buffer": 32, "updates": 600}
    golden = qfpga.QHD("CartPole-v1", backend="golden", **options).learn()
    assert isinstance(golden.config, QHDConfig)
    with VirtualBoard(SimulatedBoard.quickest(golden.config)) as board:
        agent = qfpga.QHD("CartPole-v1", backend=board.port, **options).learn()
    assert agent.image["model"].any()
    np.testing.assert_equal(agent.image, golden.image)


@pytest.mark.slow
def test_an_on_chip_run_moves_its_tables_once_and_little_else(monkeypatch):
    config = qfpga.QLearning("Taxi-v4", backend="golden").config
    traffic = Traffic()
    monkeypatch.setattr("qfpga.device.serial_link.Traffic", lambda: traffic)
    with VirtualBoard(SimulatedBoard.quickest(config)) as board:
        qfpga.QLearning("Taxi-v4", backend=board.port).learn()
    sizes = {name: 4 * np.prod(w.shape) for name, w in register_map(config).windows.items()}
    assert sum(sizes.values()) < traffic.sent <= 1.25 * sum(sizes.values())
    assert sizes["q"] < traffic.received <= sizes["q"] + 0.25 * sum(sizes.values())


def test_a_table_moves_at_80_percent_of_the_line_rate():
    """The time is counted in the board's clocks, of which this board has the fewest to a bit."""
    board = SimulatedBoard.quickest(CONFIG)
    driver = Driver(connect(board))
    table = np.random.default_rng(0).integers(-(1 << 23), 1 << 23, (CONFIG.states, CONFIG.actions))
    line_seconds = 4 * table.size * link.BITS_PER_BYTE / board.rates.baud
    for transfer in lambda: driver.write({"q": table}), lambda: driver.read("q"):
        clocks, trips = board.clocks, driver.transport.traffic.round_trips
        result = transfer()
        trips = driver.transport.traffic.round_trips - trips
        seconds = (board.clocks - clocks) / board.rates.clock_hz + trips * USB_ROUND_TRIP_SECONDS
        assert trips == 2
        assert 0.8 <= line_seconds / seconds < 1
    np.testing.assert_array_equal(result["q"], table)


def test_a_step_of_a_vector_environment_is_one_round_trip(port, monkeypatch):
    requests, seen = [], []
    request = Link.request
    monkeypatch.setattr(Link, "request", lambda *a, **k: requests.append(1) or request(*a, **k))

    class Watched(gymnasium.vector.VectorWrapper):
        def step(self, actions):
            seen.append(len(requests))
            return super().step(actions)

    environments = Watched(gymnasium.make_vec("CliffWalking-v1", 16, vectorization_mode="sync"))
    agent = qfpga.QLearning(environments, backend=port, updates=16 * 50)
    seen.clear()
    agent.learn()
    gaps = np.diff(seen)
    # A new kind of reward, and each point of the learning curve, cost a look at the table.
    assert np.count_nonzero(gaps == 1) >= 45
    assert np.median(gaps[gaps > 0]) == 1


def test_scattered_words_come_back_in_order(port):
    transport = SerialTransport.open(port)
    rng = np.random.default_rng(0)
    indices = np.concatenate([np.cumsum(rng.integers(1, 40, 60)), 2500 + rng.permutation(60)])
    offsets = (register_map(CONFIG).offsets["q"] + 4 * indices).astype(np.uint32)
    words = rng.integers(1 << 23, size=len(offsets), dtype=np.uint32)
    transport.write(offsets, words)
    np.testing.assert_array_equal(transport.read(offsets[::-1]), words[::-1])
    assert transport.read(offsets[:0]).size == 0
    for offset in 0x3FC, 2, 1 << 24:
        with pytest.raises(QfpgaError, match=f"refused the bus access at offset {offset:#x}$"):
            transport.read(np.array([0, offset], np.uint32))
    with pytest.raises(QfpgaError, match="takes beats of 16 bytes"):
        transport.exchange(bytes(8), 8, 2)
    transport.close()


def test_a_port_is_not_shared(port):
    first = SerialTransport.open(port)
    with pytest.raises(QfpgaError, match="another program is using it"):
        SerialTransport.open(port)
    first.close()


def test_a_host_that_died_mid_frame_does_not_stop_the_next(port):
    far = os.open(port, os.O_WRONLY | os.O_NOCTTY)
    os.write(far, link.frame(bytes(500))[:300])
    os.close(far)
    driver = Driver(SerialTransport.open(port))
    assert driver.config == CONFIG
    driver.close()


def test_a_bitstream_that_does_not_fit_is_refused_with_the_command(port, capsys):
    with pytest.raises(SystemExit):
        main(["train", "Taxi-v4", "--backend", port])
    assert "qfpga generate tabular --states 500 --actions 6" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["/dev/no-such-port", __file__])
def test_what_is_no_port_is_named(name):
    with pytest.raises(QfpgaError, match="cannot open the serial port"):
        SerialTransport.open(name)


@pytest.mark.parametrize("device", ["dead", "loopback", "talkative", "flags"])
def test_another_device_is_not_taken_for_a_board(terminal, impatient, device):
    near, name = terminal
    os.set_blocking(near, False)
    stop = threading.Event()

    def behave():
        while not stop.wait(0.005):
            try:
                heard = os.read(near, 4096)
            except BlockingIOError:
                heard = b""
            os.write(
                near, {"loopback": heard, "talkative": b"$GPGGA", "flags": b"~"}.get(device, b"")
            )

    thread = threading.Thread(target=behave)
    thread.start()
    try:
        with pytest.raises(QfpgaError, match=f"no qfpga board answers on {name} at 921600 baud"):
            SerialTransport.open(name)
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize(("number", "opens"), [(errno.ENOTTY, True), (errno.EINVAL, False)])
def test_a_pseudo_terminal_may_refuse_the_rate_as_on_macos(port, monkeypatch, number, opens):
    def refuse(device, baud):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("serial.Serial._set_special_baudrate", refuse)
    monkeypatch.setattr("serial.Serial.BAUDRATE_CONSTANTS", {})
    monkeypatch.delattr("termios.B921600", raising=False)
    if opens:
        with closing(Driver(SerialTransport.open(port))) as driver:
            assert driver.config == CONFIG
    else:
        with pytest.raises(QfpgaError, match="at 921600 baud: Invalid argument"):
            SerialTransport.open(port)


def test_an_unplugged_board_is_one_error():
    with VirtualBoard(SimulatedBoard.quickest(CONFIG)) as board:
        driver = Driver(SerialTransport.open(board.port))
    with pytest.raises(QfpgaError, match="lost the serial port"):
        driver.read("q")
    driver.close()


def test_users_can_start_a_virtual_board():
    command = [sys.executable, "-m", "qfpga", "virtual-board", "tabular", "--bits", "24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            driver = Driver(SerialTransport.open(process.stdout.readline().strip()))
            assert driver.config == CONFIG
            driver.close()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()

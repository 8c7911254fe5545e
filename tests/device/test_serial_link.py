"""The real host code against the simulated board, over a line that goes wrong."""

import random
from collections import Counter

import numpy as np
import pytest

from qfpga.device.driver import Driver
from qfpga.device.serial import SerialTransport
from qfpga.device.serial_link import ATTEMPTS
from qfpga.golden.tabular.model import TabularModel
from qfpga.sim.board import BoardPort, SimulatedBoard
from qfpga.spec import link
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import TabularConfig

CONFIG = TabularConfig(states=1024, actions=4, bits=24)
DAMAGE = ["dropped", "flipped", "extra"]
FAULTS = [
    *(f"{damage} byte {way}" for damage in DAMAGE for way in ("to the board", "to the host")),
    "lost request",
    "lost reply",
    "late reply",
    "killed mid-frame",
    "killed before the reply",
]


class Killed(BaseException):
    """`whole` if all but perhaps the closing flag was sent, so that the command may run, once."""

    def __init__(self, whole):
        self.whole = whole


class FaultyPort(BoardPort):
    """Spoils one attempt for each fault in `planned`, and counts what it did."""

    def __init__(self, board, rng):
        super().__init__(board)
        self.rng, self.planned, self.done = rng, [], Counter()
        self._reply_fault = None
        self._withheld = b""

    def write(self, data):
        fault = self.planned.pop(0) if self.planned else ""
        self._reply_fault = fault if fault.endswith(("host", "lost reply", "late reply")) else None
        if fault == "killed mid-frame":
            cut = self.place(len(data))
            super().write(data[:cut])
            self.done[fault] += 1
            # The next host's opening flag closes a frame that lacks nothing else.
            raise Killed(whole=cut == len(data) - 1)
        if fault.endswith("board"):
            data = self.damaged(data, fault)
        if fault != "lost request":
            super().write(data)
        if fault and not self._reply_fault:
            self.done[fault] += 1
        if fault == "killed before the reply":
            raise Killed(whole=True)

    def place(self, length):
        """Anywhere, but often at the ends, where the flags are."""
        return self.rng.choice(
            [0, 1, length - 2, length - 1, *self.rng.choices(range(length), k=8)]
        )

    def damaged(self, data, fault):
        at = self.place(len(data))
        if fault.startswith("dropped"):
            return data[:at] + data[at + 1 :]
        special = self.rng.choice([link.FLAG, link.ESCAPE])
        if fault.startswith("extra"):
            extra = self.rng.choice([special, self.rng.randrange(256)])
            return data[:at] + bytes([extra]) + data[at:]
        flips = self.rng.choice([1 << self.rng.randrange(8), data[at] ^ special or 1])
        return data[:at] + bytes([data[at] ^ flips]) + data[at + 1 :]

    def _receive(self):
        fault, self._reply_fault = self._reply_fault, None
        late, self._withheld = self._withheld, b""
        if fault is None:
            return late + super()._receive()
        reply = b""
        while self.board.quiet_clocks < 20 * self.board.byte_clocks or not reply:
            reply += self.board.run()
            if self.board.quiet_clocks > 2 * link.KEEPALIVE_BYTES * self.board.byte_clocks:
                return late + reply  # the board was busy, and there is no reply to spoil
        self.done[fault] += 1
        if fault.endswith("host"):
            return late + self.damaged(reply, fault)
        self.board.run(2 * link.KEEPALIVE_BYTES * self.board.byte_clocks)
        self._withheld = reply if fault == "late reply" else b""
        return late


def connect(port):
    return SerialTransport(port, name="the test's port", baud=port.board.rates.baud)


def test_a_thousand_faults_change_nothing(monkeypatch):
    """Each live beat moves the random state on, so one that ran twice or never shows at once."""
    rng = random.Random(0)
    monkeypatch.setattr("secrets.randbits", rng.getrandbits)
    port = FaultyPort(SimulatedBoard.quickest(CONFIG), rng)
    driver, model = Driver(connect(port)), TabularModel(CONFIG)
    for device in driver, model:
        device.write({"source": Source.LIVE, "random": 1})
        device.feed(b"")
    transport, table = driver.transport, register_map(CONFIG).offsets["q"]

    def step():
        beats = np.zeros(rng.randint(1, 4), CONFIG.beat)
        beats["observation"] = rng.choices(range(8), k=len(beats))
        beats["reward"] = rng.choices([0x7E7D, -0x8283, 12_345], k=len(beats))
        arguments = beats.tobytes(), CONFIG.beat.itemsize, CONFIG.answer.itemsize
        return lambda: transport.exchange(*arguments), lambda: model.feed(beats.tobytes())

    def store():
        words = np.array([rng.choice([0x7E7E7E, rng.getrandbits(23)]) for _ in range(8)], "u4")
        offsets = table + 4 * np.arange(8, dtype=np.uint32)
        return lambda: transport.write(offsets, words), lambda: np.copyto(column(0), words)

    def fetch():
        offsets = table + 4 * np.arange(8, dtype=np.uint32) + 4 * CONFIG.states
        return lambda: transport.read(offsets).astype("i4").tolist(), lambda: column(1).tolist()

    def column(action):
        return model.tables["q"][:8, action]

    def glance():
        offsets = [driver.regmap.offsets["random"], *range(table, table + 32, 4)]
        return transport.read(np.array(offsets, np.uint32)).tolist()

    def glance_at_model():
        return [word % 2**32 for word in [model.registers["random"], *column(0).tolist()]]

    while min(port.done[fault] for fault in FAULTS) < 100:
        first = rng.choice(FAULTS)
        more = rng.choices(FAULTS[:-2], k=rng.choice([0, 0, 1, 2]) * ("killed" not in first))
        port.planned = [first, *more]
        on_board, on_model = rng.choice([step, step, store, fetch])()
        try:
            assert on_board() == on_model()
        except Killed as killed:
            transport = connect(port)
            if killed.whole and glance() != glance_at_model():
                on_model()
        port.planned = []
        if "killed" in first or rng.random() < 0.2:
            assert glance() == glance_at_model()

    assert port.done.total() >= 1_100
    driver = Driver(transport)
    counters = driver.counters()
    assert counters["updates"] > 1_000
    assert counters.items() >= model.counters().items()
    np.testing.assert_equal(driver.read("q", "random"), model.read("q", "random"))


def test_a_line_that_stays_bad_is_given_up_and_then_recovers():
    port = FaultyPort(SimulatedBoard.quickest(CONFIG), random.Random(0))
    driver = Driver(connect(port))
    port.planned = ["lost request"] * ATTEMPTS
    with pytest.raises(QfpgaError, match="has stopped answering"):
        driver.write({"random": 5})
    assert driver.read("random") == {"random": 0}


def test_a_reset_is_noticed():
    board = SimulatedBoard.quickest(CONFIG)
    driver = Driver(connect(BoardPort(board)))
    board.press_reset()
    with pytest.raises(QfpgaError, match="was reset"):
        driver.read("random")

"""What is proved of the QHD core."""

from qfpga.hdl.qhd.timing import answer_latency
from qfpga.spec.qhd.config import QHDConfig
from tests.formal import handshakes, live_loop

QHD = QHDConfig(dim=64, inputs=1, actions=2, lanes=16, bits=12, buffer=2)

PROOFS = {
    "AXI4-Lite, QHD core": lambda: handshakes.axi_lite(QHD),
    "streams, QHD core": lambda: handshakes.streams(QHD, clocks=90),
    "latency, QHD core, inferring": lambda: live_loop.answers_in_time(
        QHD, answer_latency(QHD), clocks=120, learn=0
    ),
    # Long enough for a first beat, one that learns, and one that follows its update.
    "latency, QHD core, learning": lambda: live_loop.answers_in_time(
        QHD, answer_latency(QHD), clocks=120, batch=0, extra_steps=0
    ),
}

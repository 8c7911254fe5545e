"""What every cocotb bench of a core needs: clock, reset, AXI masters, and a transport over them.

@cocotb.test()
async def learns(dut):
    harness = await Harness.start(dut, stalls=0.3)
    await harness.drive(case)  # calls case(device), which is ordinary blocking code
"""

import json
import logging
import os
import random
from collections.abc import Callable, Coroutine, Iterator
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
from cocotb.clock import Clock
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles, First, RisingEdge, Timer, with_timeout
from cocotbext import axi
from numpy.typing import NDArray

from qfpga.device.driver import Driver
from qfpga.sim.runner import PARAMETERS
from qfpga.spec.errors import QfpgaError

T = TypeVar("T")

PERIOD_NS = 10
_WAIT_CLOCKS = 500


def parameters() -> dict[str, Any]:
    """What was given to `run_cocotb`."""
    return json.loads(os.environ[PARAMETERS])


class Harness:
    """`bus`, `source` and `sink` are cocotbext-axi's; `transport` serves blocking code.

    A transfer that takes over `patience` clocks a word, or a beat, fails the test.
    """

    def __init__(self, dut: Any, patience: int = 100_000) -> None:
        self.dut, self.patience = dut, patience
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        timing = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
        self.bus = axi.AxiLiteMaster(axi.AxiLiteBus.from_prefix(dut, "s_axi"), **timing)
        self.source = axi.AxiStreamSource(axi.AxiStreamBus.from_prefix(dut, "s_axis"), **timing)
        # Without tlast, the sink hands over each answer as it comes.
        self.sink = axi.AxiStreamSink(_Answers.from_prefix(dut, "m_axis"), **timing)
        self.transport = _Transport(self)

    @classmethod
    async def start(cls, dut: Any, *, stalls: float = 0.0, seed: int = 0, **options: int) -> Self:
        """Start the clock and reset the core. Its tables keep what an earlier test left."""
        dut.aresetn.value = 0
        Clock(dut.aclk, PERIOD_NS, "ns").start(start_high=False)
        await ClockCycles(dut.aclk, 2)
        harness = cls(dut, **options)
        harness.stall(stalls, seed)
        await harness.reset()
        return harness

    async def reset(self, clocks: int = 16) -> None:
        self.dut.aresetn.value = 0
        await ClockCycles(self.dut.aclk, clocks)
        self.dut.aresetn.value = 1
        await RisingEdge(self.dut.aclk)

    def stall(self, chance: float, seed: int = 0) -> None:
        """Make each of the seven channels idle, or hold back, on this share of clocks."""
        write, read = self.bus.write_if, self.bus.read_if
        assert write and read
        channels = [write.aw_channel, write.w_channel, write.b_channel]
        channels += [read.ar_channel, read.r_channel, self.source, self.sink]
        for number, channel in enumerate(channels):
            generator = random.Random(f"{seed}/{number}")
            channel.set_pause_generator(_pauses(chance, generator) if chance else None)
            channel.pause = False

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Run blocking code, which may use `transport`, while the simulation goes on."""
        return await bridge(function)(*arguments)

    async def drive(self, case: Callable[..., T], *arguments: Any) -> T:
        """Call `case(device, *arguments)`, with the real driver."""
        return await self.call(lambda: case(Driver(self.transport), *arguments))

    async def read(self, offsets: NDArray[np.uint32]) -> NDArray[np.uint32]:
        words = []
        for start, end in _runs(offsets):
            offset = int(offsets[start])
            reply = await self._bounded(self.bus.read(offset, 4 * (end - start)), end - start)
            words.append(_accepted(reply).data)
        return np.frombuffer(b"".join(words), "<u4")

    async def write(self, offsets: NDArray[np.uint32], words: NDArray[np.uint32]) -> None:
        for start, end in _runs(offsets):
            data = np.asarray(words[start:end], "<u4").tobytes()
            _accepted(await self._bounded(self.bus.write(int(offsets[start]), data), end - start))

    async def exchange(self, beats: bytes, beat_bytes: int, answer_bytes: int) -> bytes:
        count = len(beats) // beat_bytes
        assert self.sink.empty(), "the core gave an answer that no beat asked for"
        await self.source.send(beats)
        answers = bytearray()
        for _ in range(count if answer_bytes else 0):
            answers += (await self._bounded(self.sink.recv(), 1)).tdata
        await self._bounded(self.source.wait(), count)
        return bytes(answers)

    async def wait(self) -> None:
        await First(Timer(_WAIT_CLOCKS * PERIOD_NS, "ns"), RisingEdge(self.dut.irq))

    async def _bounded(self, transfer: Coroutine[Any, Any, T], items: int) -> T:
        return await with_timeout(transfer, self.patience * items * PERIOD_NS, "ns")


class _Answers(axi.AxiStreamBus):
    _optional_signals = ["tvalid", "tready"]  # noqa: RUF012 (the base class's form)


class _Transport:
    def __init__(self, harness: Harness) -> None:
        self.read, self.write = resume(harness.read), resume(harness.write)
        self.exchange, self.wait = resume(harness.exchange), resume(harness.wait)

    def close(self) -> None:
        """The simulation ends with the test."""


def _pauses(chance: float, generator: random.Random) -> Iterator[bool]:
    while True:
        # Now and then a long one, which fills queues and drains pipelines.
        length = generator.randrange(1, 40) if generator.random() < 0.03 else 1
        yield from [generator.random() < chance] * length


def _runs(offsets: NDArray[np.uint32]) -> Iterator[tuple[int, int]]:
    """The start and end of each stretch of consecutive words."""
    breaks = (np.flatnonzero(np.diff(np.asarray(offsets, np.int64)) != 4) + 1).tolist()
    return pairwise([0, *breaks, len(offsets)] if len(offsets) else [])


def _accepted(reply: Any) -> Any:
    if reply.resp != axi.AxiResp.OKAY:
        raise QfpgaError(f"the core refused a transfer from offset {reply.address:#x}")
    return reply

"""A controller's Verilog against its golden model, with a plant that keeps any pace."""

import pickle
import random
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge
from cocotbext import axi

from qfpga.golden.controller import ControllerModel
from qfpga.sim.harness import PERIOD_NS, parameters
from qfpga.sim.runner import run_cocotb
from qfpga.spec.controller.config import ControllerConfig
from qfpga.spec.regmap import Image
from qfpga.spec.words import from_words, word_offsets
from qfpga.synth.ip.controller import controller_verilog
from qfpga.synth.ip.controller_vectors import Exchange, exchanges, sample_count

_PATIENCE = 200_000
_RESET_CLOCKS = 16
_LARGEST_TABLE = 512  # that is read back


def check_controller(
    config: ControllerConfig,
    image: Image,
    simulator: str,
    *,
    plant_period_ns: float = 23,
    **options: Any,
) -> list[str]:
    """Run this bench on the controller that `generate` writes; `options` are `run_cocotb`'s."""
    top = f"qfpga_{config.core.kind}_controller"
    sources = {f"{top}.v": controller_verilog(config, image, top)}
    with TemporaryDirectory() as folder:
        design = Path(folder, "design")
        design.write_bytes(pickle.dumps((config, image)))
        given = {"design": str(design), "plant_period_ns": plant_period_ns}
        return run_cocotb(__name__, sources, top, simulator, parameters=given, **options)


@cocotb.test()
async def answers_as_the_model_does(dut: Any) -> None:
    config, image = pickle.loads(Path(parameters()["design"]).read_bytes())
    model, plant = ControllerModel(config, image), _Plant(dut, config)
    bus = None
    if config.ports.bus:
        wires = axi.AxiLiteBus.from_prefix(dut, "s_axi")
        bus = axi.AxiLiteMaster(wires, dut.clk, dut.rst_n, reset_active_level=False)
    await plant.reset()
    meddling = None
    for number, exchange in enumerate(exchanges(model, sample_count(config), seed=1)):
        if exchange.reset:
            if meddling:
                await meddling
            await plant.reset()
        if bus and (meddling is None or meddling.done()) and number % 3 == 0:
            meddling = cocotb.start_soon(_meddle(bus, model))
        await plant.offer(exchange)
    await plant.drain()
    if bus and meddling:
        await meddling
        for name in model.core.regmap.stored:
            if model.core.regmap[name].words <= _LARGEST_TABLE:
                found = await _read(bus, model, name)
                assert np.array_equal(found, model.core.read(name)[name]), name


async def _read(bus: axi.AxiLiteMaster, model: ControllerModel, name: str) -> Any:
    regmap = model.core.regmap
    words = [await bus.read_dword(int(offset)) for offset in word_offsets(regmap, name)]
    return from_words(regmap[name], np.array(words, np.uint32))


async def _meddle(bus: axi.AxiLiteMaster, model: ControllerModel) -> None:
    """Use the bus while samples come and the learn pin moves, to no lasting effect."""
    offset, gamma = model.core.regmap.offsets["gamma"], model.core.registers["gamma"]
    await bus.write_dword(offset, gamma)
    assert await _read(bus, model, "gamma") == gamma


class _Plant:
    """Offers samples without waiting for the answers, and puts junk on the ports between them."""

    def __init__(self, dut: Any, config: ControllerConfig) -> None:
        self._dut, self._config, self._random = dut, config, random.Random(0)
        self._clock = dut.plant_clk if config.ports.plant_clock else dut.clk
        self._due: deque[dict[str, int]] = deque()
        self._held: dict[str, int] | None = None
        dut.rst_n.value = dut.in_valid.value = dut.learn.value = 0
        Clock(dut.clk, PERIOD_NS, "ns").start(start_high=False)
        if config.ports.plant_clock:
            Clock(dut.plant_clk, parameters()["plant_period_ns"], "ns").start(start_high=False)

    async def reset(self) -> None:
        await self.drain()
        self._dut.rst_n.value, self._held = 0, None
        await ClockCycles(self._dut.clk, _RESET_CLOCKS)
        self._dut.rst_n.value = 1
        if self._config.ports.plant_clock:
            await ClockCycles(self._clock, 3)
        await FallingEdge(self._clock)

    async def offer(self, exchange: Exchange) -> None:
        dut, chance = self._dut, self._random
        for _ in range(chance.choice([0, 0, 0, 1, 2, 7, 30])):
            self._set({port.name: chance.getrandbits(port.bits) for port in self._config.sample})
            dut.learn.value = int(exchange.learn ^ (chance.random() < 0.05))
            await self._tick()
        self._set(exchange.sample)
        dut.learn.value, dut.in_valid.value = int(exchange.learn), 1
        for _ in range(_PATIENCE):
            if await self._tick():
                dut.in_valid.value = 0
                self._due.append(exchange.answer)
                return
        raise AssertionError("the controller took no sample")

    async def drain(self) -> None:
        for _ in range(_PATIENCE):
            if not self._due:
                return
            await self._tick()
        raise AssertionError("a sample got no answer")

    def _set(self, sample: dict[str, int]) -> None:
        for port in self._config.sample:
            self._dut[port.name].value = sample[port.name] % 2**port.bits

    async def _tick(self) -> bool:
        """Check the outputs at the next rising edge, and say whether it took a sample."""
        dut = self._dut
        await RisingEdge(self._clock)
        shown = {port.name: port.count(int(dut[port.name].value)) for port in self._config.answer}
        if dut.out_valid.value:
            assert self._due, "an answer to no sample"
            self._held = self._due.popleft()
        assert self._held in (None, shown), f"{shown}, not {self._held}"
        taken = bool(dut.in_valid.value and dut.in_ready.value)
        await FallingEdge(self._clock)
        return taken

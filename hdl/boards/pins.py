"""A controller on a board's pins, for a plant that does not share its clock."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from amaranth import Cat, ClockSignal, Instance, Module, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.boards.catalogue import LEDS
from qfpga.hdl.boards.lights import lights
from qfpga.hdl.common.synchroniser import synchronised


@dataclass(frozen=True)
class Controller:
    """A module that takes a sample on `in_valid` and `in_ready`, and answers with `out_valid`.

    `inputs` and `outputs` are the widths of its other ports, but for `clocks` and the active-low
    `resets`. `sources` is its Verilog, by path.
    """

    module: str
    sources: Mapping[str, str]
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]
    clocks: tuple[str, ...] = ("clk",)
    resets: tuple[str, ...] = ("rst_n",)


class PinSystem(wiring.Component):
    """A controller whose handshake is made safe for any speed of the plant.

    The plant sets the inputs and raises `in_valid`. When `out_valid` rises, the outputs hold the
    answer, and go on holding it until the next one. The plant then lowers `in_valid`, and
    `out_valid` falls.

    The LEDs, from 0: a heartbeat; samples are coming.
    """

    in_valid: Signal
    out_valid: Signal
    i: Any
    o: Any
    leds: Signal

    def __init__(self, controller: Controller, clock_hz: int) -> None:
        self._controller, self._clock_hz = controller, clock_hz
        # Grouped, since a sensor may have the name of an attribute of ours.
        sample = wiring.Signature({name: Out(bits) for name, bits in controller.inputs.items()})
        answer = wiring.Signature({name: Out(bits) for name, bits in controller.outputs.items()})
        handshake = {"in_valid": In(1), "out_valid": Out(1)}
        super().__init__({**handshake, "i": In(sample), "o": Out(answer), "leds": Out(LEDS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        controller = self._controller
        sample = {name: synchronised(m, getattr(self.i, name), name) for name in controller.inputs}
        answer = {
            name: Signal(bits, name=f"{name}_now") for name, bits in controller.outputs.items()
        }
        # A clock later than the inputs, which may have changed at the same instant.
        asked = Signal()
        m.d.sync += asked.eq(synchronised(m, self.in_valid, "in_valid"))

        offered, ready, answered = Signal(), Signal(), Signal()
        served, latched = Signal(), Signal()
        m.d.sync += [
            served.eq(asked),
            offered.eq(asked & ~served | offered & ~ready),
            latched.eq(asked & (answered | latched)),
            self.out_valid.eq(latched),
        ]
        with m.If(answered):
            m.d.sync += [getattr(self.o, name).eq(value) for name, value in answer.items()]
        m.submodules.controller = Instance(
            controller.module,
            *(("i", name, ClockSignal()) for name in controller.clocks),
            *(("i", name, ~ResetSignal()) for name in controller.resets),
            *(("i", name, value) for name, value in sample.items()),
            *(("o", name, value) for name, value in answer.items()),
            i_in_valid=offered,
            o_in_ready=ready,
            o_out_valid=answered,
        )
        m.d.sync += self.leds.eq(Cat(lights(m, self._clock_hz, answered=answered)))
        return m

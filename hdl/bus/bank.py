"""The wires between an agent and its side of the bus, made from the register map."""

import numpy as np
from amaranth import Const, Module, Shape, Signal, Value
from numpy.typing import NDArray

from qfpga.hdl.common.shallow import bits_of
from qfpga.spec.regmap import WORD_BITS, Access, Image, RegisterMap, Status, Window

WINDOW_LATENCY = 4
"""Clocks that a window has, from `reading`, to put its element on `rdata`."""


class WindowPort:
    """The bus's side of one table. Unless it is `self_timed`, it is used only while parked.

    Attributes
    ----------
    address, index:
        The element: its indices side by side, and one by one. Both are held through an access.
    depth:
        How many addresses a memory needs, to reach the last element.
    rdata:
        Driven by the table with that element, while the bank's `reading` is high.
    wdata, write:
        The new element, and a strobe of one clock, given while the bank's `writing` is high.
    init:
        The contents at configuration, in the window's shape.
    self_timed, read, ready:
        An agent that sets the first is asked for a read by a strobe, without a pause. It ends that
        access, and a write, by raising `ready` for a clock, in which `rdata` is the element.
    """

    def __init__(self, window: Window, address: Value, wdata: Value, init: NDArray[np.int64]):
        self.window, self.init = window, init
        self.shape = Shape(window.width, window.signed)
        self.depth = window.strides[-1] * window.shape[-1]
        self.address = address[: sum(window.index_bits)]
        self.index = [
            self.address[sum(window.index_bits[:axis]) :][:bits]
            for axis, bits in enumerate(window.index_bits)
        ]
        self.wdata = wdata[: window.width]
        self.write = Signal(name=f"{window.name}_write")
        self.rdata = Signal(self.shape, name=f"{window.name}_rdata", reset_less=True)
        self.self_timed = False
        self.read, self.ready = (
            Signal(name=f"{window.name}_read"),
            Signal(name=f"{window.name}_ready"),
        )

    def words(self) -> NDArray[np.int64]:
        """The contents at configuration by `address`."""
        words = np.zeros(self.depth, np.int64)
        words[self.window.addresses()] = self.init
        return words


class RegisterBank:
    """One agent's registers, counters and windows. `Decoder` puts them on the bus.

    The bus writes, and reads state, only while the agent is parked: it raises `hold` and waits for
    `parked`. So no register has two writers at once, and no update sees half of a change.
    """

    def __init__(self, regmap: RegisterMap, image: Image | None = None) -> None:
        self.regmap = regmap
        resets = regmap.reset_image(image)
        self.address = Signal(regmap.address_width - 2, name="bus_address", reset_less=True)
        self.wdata = Signal(WORD_BITS, name="bus_data", reset_less=True)
        self.reading, self.writing = Signal(name="bus_reading"), Signal(name="bus_writing")
        self.hold, self.parked = Signal(name="hold"), Signal(name="parked")
        # The reset, a clock late: a synthesizer can copy a register to shorten a net, but no port.
        self.resetting = Signal(name="resetting", init=1)
        self.status = Signal(len(Status), name="status")
        self.values: dict[str, Signal] = {}
        self.strobes: dict[str, Signal] = {}
        self.amounts: dict[str, Signal] = {}
        self.counting: dict[str, Signal] = {}
        for name, register in regmap.registers.items():
            if register.access is Access.COUNTER:
                amount = Shape(WORD_BITS, signed=True) if register.signed else Shape(1)
                self.amounts[name] = Signal(amount, name=f"{name}_amount")
                self.counting[name] = Signal(name=f"{name}_counting")
            elif register.access.writable and name != "lane":
                self.strobes[name] = Signal(register.words, name=f"{name}_write")
                if register.access is not Access.COMMAND:
                    shape, init = Shape(register.width, register.signed), resets.get(name, 0)
                    self.values[name] = Signal(shape, name=name, init=init, reset_less=True)
        self.windows = {
            name: WindowPort(window, self.address, self.wdata, resets[name])
            for name, window in regmap.windows.items()
        }

    def register(self, m: Module, name: str) -> Value:
        """The register `name`, built in `m`. Call this once for each.

        One that this build leaves out is a constant. Where `m` changes it too, take it from
        `values` and call this afterwards: the choice of its next value then hangs on the bus's
        strobe, which is early, and not on the agent's enable.
        """
        if name not in self.values:
            (absent,) = (r for r in self.regmap.declared if r.name == name)
            return Const(absent.reset, Shape(absent.width, absent.signed))
        value = self.values[name]
        for word, strobe in enumerate(bits_of(self.strobes[name])):
            with m.If(strobe):
                m.d.sync += value[word * WORD_BITS : (word + 1) * WORD_BITS].eq(self.wdata)
        with m.If(self.resetting):
            m.d.sync += value.eq(value.init)
        return value

    def commanded(self, flag: int) -> Value:
        """High for a clock when this bit of `command` is written."""
        return self.strobes["command"] & self.wdata[flag.bit_length() - 1]

    def count(self, m: Module, name: str, amount: Value | int, *, when: Value | int = 1) -> None:
        """Add `amount` to a counter each clock: a bit, or a signed word for a signed counter."""
        m.d.comb += [self.amounts[name].eq(amount), self.counting[name].eq(when)]

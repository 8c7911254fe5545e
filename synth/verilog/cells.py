"""A design as the writer sees it: numbered cells, joined by one-bit nets."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

Nets = tuple[int, ...]
"""Least significant first. 0 and 1 are the constants; any other is `cell << 16 | bit`."""

Attributes = Mapping[str, object]


@dataclass(eq=False, slots=True)
class Cell:
    module: int

    @property
    def reads(self) -> Iterable[Nets]:
        return ()


@dataclass(eq=False, slots=True)
class Inputs(Cell):
    """Cell 0: the first bit and the width of each of the design's inputs."""

    ports: Mapping[str, tuple[int, int]]


@dataclass(eq=False, slots=True)
class Operator(Cell):
    """`operator` is spelled as in Amaranth's netlist, such as `+`, `s<` or `m` for a choice."""

    operator: str
    inputs: tuple[Nets, ...]


@dataclass(eq=False, slots=True)
class Part(Cell):
    """The bits of `value` from `offset * stride` on."""

    value: Nets
    signed: bool
    offset: Nets
    stride: int

    @property
    def reads(self) -> Iterable[Nets]:
        return self.value, self.offset


@dataclass(eq=False, slots=True)
class Match(Cell):
    """Bit n is high if `enable` is, and arm n is the first whose patterns match `test`."""

    enable: int
    test: Nets
    arms: tuple[tuple[str, ...] | None, ...]  # None matches everything

    @property
    def reads(self) -> Iterable[Nets]:
        return ((self.enable, *self.test),)


class Assignment(NamedTuple):
    condition: int  # 1, or a bit of a `Match`
    start: int
    value: Nets


@dataclass(eq=False, slots=True)
class Choice(Cell):
    """`default`, overwritten in order by each assignment whose condition holds."""

    default: Nets
    assignments: tuple[Assignment, ...]

    @property
    def reads(self) -> Iterable[Nets]:
        return self.default, *(each.value for each in self.assignments)


class Clock(NamedTuple):
    net: int
    edge: str  # "pos" or "neg"


@dataclass(eq=False, slots=True)
class Register(Cell):
    """A synchronous reset is part of `data`; `reset` is the asynchronous one."""

    data: Nets
    init: int
    clock: Clock
    reset: int

    @property
    def reads(self) -> Iterable[Nets]:
        return self.data, (self.clock.net, self.reset)


@dataclass(eq=False, slots=True)
class Memory(Cell):
    name: str
    width: int
    init: tuple[int, ...]
    attributes: Attributes


@dataclass(eq=False, slots=True)
class WritePort(Cell):
    memory: int
    address: Nets
    data: Nets
    enables: Nets  # one for each bit of data
    clock: Clock

    @property
    def reads(self) -> Iterable[Nets]:
        return self.address, self.data, self.enables, (self.clock.net,)


@dataclass(eq=False, slots=True)
class ReadPort(Cell):
    """With no `clock`, it reads at once."""

    memory: int
    address: Nets
    width: int
    enable: int = 1
    clock: Clock | None = None

    @property
    def reads(self) -> Iterable[Nets]:
        return self.address, (self.enable, self.clock.net if self.clock else 0)


@dataclass(eq=False, slots=True)
class Instance(Cell):
    """A module that is defined elsewhere. `outputs` are the first bit and width of each."""

    kind: str
    name: str
    parameters: Attributes
    attributes: Attributes
    inputs: Mapping[str, Nets]
    outputs: Mapping[str, tuple[int, int]]

    @property
    def reads(self) -> Iterable[Nets]:
        return self.inputs.values()


@dataclass(eq=False, slots=True)
class Named:
    """A signal of the designer's. `layout` has its nets under `()`, then those of each field."""

    name: str
    attributes: Attributes
    layout: Mapping[tuple[str | int, ...], Nets]

    @property
    def fields(self) -> Iterator[tuple[str, Nets]]:
        name = "" if self.name.startswith("$") else self.name
        return (("_".join([name, *map(str, path)]), nets) for path, nets in self.layout.items())


@dataclass(eq=False, slots=True)
class Module:
    name: str
    doc: str
    parent: int | None
    children: list[int]
    signals: list[Named]


@dataclass(eq=False, slots=True)
class Netlist:
    """Module 0 is the top. `driven` has the signal that each cell's net was assigned to."""

    cells: list[Cell]
    modules: list[Module]
    outputs: Mapping[str, Nets]
    signals: list[Named]
    driven: Mapping[int, Named]

"""Hypervectors spread over the lanes: dimension d is in lane `d % lanes`, at `d // lanes`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from amaranth import Cat, Module, Mux, Shape, Signal, Value
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from qfpga.hdl.bus.decoder import select_word
from qfpga.hdl.common.shallow import kept
from qfpga.hdl.common.staged import Staged, registered
from qfpga.spec.qhd.config import QHDConfig


def index_bits(config: QHDConfig) -> int:
    return max((config.slices - 1).bit_length(), 1)


def sweep_layout(config: QHDConfig) -> data.StructLayout:
    """Where a pass over the slices has got to. `first` and `last` are high only with `valid`."""
    return data.StructLayout({"valid": 1, "first": 1, "last": 1, "index": index_bits(config)})


class Sweep:
    """A pass as later stages see it: `sweep.valid[n]` is `valid`, `n` clocks later."""

    def __init__(self, m: Module, config: QHDConfig, sweep: data.View) -> None:
        self._config = config
        self.valid = Staged(m, sweep.valid, 0, "valid", clear=0)
        self.first = Staged(m, sweep.first, 0, "first", clear=0)
        self.last = Staged(m, sweep.last, 0, "last", clear=0)
        self.index = Staged(m, sweep.index, 0, "index")

    def at(self, stage: int) -> Value:
        return Cat(self.valid[stage], self.first[stage], self.last[stage], self.index[stage])

    def unless_spare(self, lane: int, stage: int, value: Value) -> Value:
        """`value`, or 0 where the last slice has no dimension left for this lane."""
        config = self._config
        spare = (config.slices - 1) * config.lanes + lane >= config.dim
        return Mux(self.last[stage], 0, value) if spare else value


def element_port(config: QHDConfig, shape: Shape, columns: int) -> wiring.Signature:
    """One element of a `SlicedTable`, as whoever loads and reads it between passes sees it.

    `rdata` follows `index` by `SlicedTable.element_latency` clocks and `lane` by two.
    `reading` must be high from four clocks before that, and a write finds `lane` a clock old.
    """
    return wiring.Signature(
        {
            "index": Out(index_bits(config)),
            "lane": Out(range(config.lanes)),
            "column": Out(range(columns)),
            "write": Out(1),
            "wdata": Out(shape),
            "reading": Out(1),
            "rdata": In(shape),
        }
    )


def locate(m: Module, config: QHDConfig, dimension: Value) -> tuple[Value, Value]:
    """A dimension's index, within two clocks, and its lane, within four."""
    lanes = config.lanes
    if lanes.bit_count() == 1:
        return dimension[lanes.bit_length() - 1 :], dimension[: lanes.bit_length() - 1]
    # With this many bits, multiplying by the reciprocal is an exact division.
    shift = len(dimension) + lanes.bit_length()
    scaled = registered(m, dimension * -(-(1 << shift) // lanes), "scaled_dimension")
    index = registered(m, scaled, "quotient")[shift:]
    whole = registered(m, (index * lanes)[: lanes.bit_length()], "whole_slices")
    return index, registered(m, (dimension - whole)[: len(whole)], "lane")


class SlicedTable(wiring.Component):
    """Hypervectors side by side, one to a column, with a memory for each lane of each.

    Parameters
    ----------
    init:
        The contents at configuration, by dimension and column.
    writable:
        Whether passes write to it too.

    Members
    -------
    read, read_index:
        For each column, a slice to read.
    words:
        That slice, by column and lane, `latency` clocks later.
    write, write_index:
        For each column, whether to write it; and where.
    write_words:
        What to write, by column and lane. Due a clock later.
    element:
        Access to single words, while no pass is under way.
    """

    read: Signal
    read_index: Any
    words: Any
    write: Signal
    write_index: Signal
    write_words: Any
    element: Any

    latency = 3
    element_latency = latency + 3

    def __init__(
        self, config: QHDConfig, shape: Shape, init: NDArray[np.int64], *, writable: bool
    ) -> None:
        self._config, self._shape, self._init, self._writable = config, shape, init, writable
        columns = init.shape[1]
        super().__init__(
            {
                "read": In(columns),
                "read_index": In(index_bits(config)).array(columns),
                "words": Out(shape).array(columns, config.lanes),
                "write": In(columns),
                "write_index": In(index_bits(config)),
                "write_words": In(shape).array(columns, config.lanes),
                "element": In(element_port(config, shape, columns)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, element = self._config, self.element
        padded = np.pad(self._init, [(0, config.slices * config.lanes - config.dim), (0, 0)])
        # The load is registered, since it fans out to every memory.
        load = registered(m, element.write, "load")
        load_word = registered(m, element.wdata, "load_word")
        named = [kept(m, element.lane == n, "names_lane") for n in range(config.lanes)]
        in_lane = [registered(m, bit, "in_lane") for bit in named]
        write_index = Mux(element.write, element.index, self.write_index)
        write_index = registered(m, write_index, "written_index")
        asked = registered(m, element.column, "asked_column")

        for column, words in enumerate(self.words):
            wanted = Mux(self.read[column], self.read_index[column], element.index)
            read_index = registered(m, wanted, f"read_index{column}")
            in_column = registered(m, element.column == column, "in_column")
            for lane, word in enumerate(words):
                init = padded[lane :: config.lanes, column].tolist()
                ram = memory.Memory(shape=self._shape, depth=max(config.slices, 2), init=init)
                m.submodules[f"column{column}_lane{lane}"] = ram
                read, write = ram.read_port(), ram.write_port()
                addressed = registered(m, in_column & named[lane], "addressed")
                enable, new = self.write[column] | (element.write & addressed), load_word
                if self._writable:
                    new = Mux(load, load_word, self.write_words[column][lane])
                m.d.comb += [
                    read.addr.eq(read_index),
                    word.eq(registered(m, read.data, f"word{column}_{lane}")),
                    write.en.eq(registered(m, enable, f"write{column}_{lane}")),
                    write.addr.eq(write_index),
                    write.data.eq(new),
                ]

        reading = registered(m, element.reading, "element_reading")
        with m.If(reading):
            by_lane = [
                registered(m, choose(asked, words), "element")
                for words in zip(*self.words, strict=True)
            ]
        choices = list(zip(in_lane, by_lane, strict=True))
        m.d.comb += element.rdata.eq(select_word(m, choices, reading))
        return m


def choose(index: Value, options: Sequence[Value]) -> Value:
    """`options[index]`, as a tree of multiplexers; an index past the end gives one of them."""
    for n in range(len(index)):
        pairs = [options[at : at + 2] for at in range(0, len(options), 2)]
        options = [Mux(index[n], pair[1], pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
    return options[0]

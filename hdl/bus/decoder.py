"""Address decoding, read-back and the counters of one agent."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from qfpga.hdl.bus.bank import WINDOW_LATENCY, RegisterBank, WindowPort
from qfpga.hdl.bus.counter import Counter
from qfpga.hdl.bus.signatures import word_port
from qfpga.hdl.common.shallow import LUT_INPUTS, bits_of, pieces
from qfpga.hdl.common.staged import Staged, registered
from qfpga.spec.regmap import WINDOWS_OFFSET, WORD_BITS, WORD_BYTES, Access, Command, Register
from qfpga.spec.words import word_offsets

SELECT_LATENCY = 2
_REGISTER_BITS = (WINDOWS_OFFSET // WORD_BYTES - 1).bit_length()
_WORDS_A_GROUP = 6  # so that no mapping of a group is more than three LUTs deep
_WIDEST_MATCH = 13  # address bits; a mapper with slack strings more into a chain of six LUTs


def select_word(m: Module, choices: Sequence[tuple[Value, Value]], enable: Value) -> Signal:
    """The value whose select bit is set, or 0, `SELECT_LATENCY` enabled clocks later."""
    groups = []
    word = Signal(max(len(value) for _, value in choices), name="selected_word", reset_less=True)
    with m.If(enable):
        for at in range(0, len(choices), _WORDS_A_GROUP):
            group = choices[at : at + _WORDS_A_GROUP]
            terms = [select.replicate(len(value)) & value for select, value in group]
            groups.append(registered(m, reduce(or_, terms), "selected_group"))
        m.d.sync += word.eq(reduce(or_, groups))
    return word


@dataclass
class _Target:
    """A word of a register, or a whole window."""

    selected: Signal
    rdata: Value
    write: Value | None
    is_state: bool


class Decoder(wiring.Component):
    """Serves a word port from a register bank.

    An unmapped address, or a write to something read-only, is an error and changes nothing. Bytes
    whose strobes are low keep their value: they are read, merged and written back in one pause.
    """

    port: Any

    def __init__(self, bank: RegisterBank) -> None:
        self._bank = bank
        super().__init__({"port": In(word_port(bank.regmap.address_width))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bank, port = self._bank, self.port
        write = Signal(reset_less=True)
        strobes = Signal(WORD_BYTES, reset_less=True)
        with m.If(port.start):
            m.d.sync += [bank.address.eq(port.address), bank.wdata.eq(port.wdata)]
            m.d.sync += [write.eq(port.write), strobes.eq(port.strobes)]
            in_registers = registered(m, port.address[_REGISTER_BITS:] == 0, "in_registers")

        started = Staged(m, port.start, 0, "started", clear=0)
        decide = started[5]
        fetch = Signal()
        store = Signal()
        targets = self._decode(m, in_registers, started, fetch)

        # A self-timed window says when it is done; all else takes a fixed time.
        timed = {name: port for name, port in bank.windows.items() if port.self_timed}
        chosen = dict(zip(bank.windows, (target.selected for target in targets), strict=False))
        slow = Cat(chosen[name] for name in timed).any()
        ready = Cat(window.ready for window in timed.values()).any()
        asked, stored = Signal(), Signal()  # so that no window can end an access but its own
        m.d.sync += [window.read.eq(fetch & chosen[name]) for name, window in timed.items()]
        if timed:
            m.d.sync += [
                asked.eq((fetch & slow) | (asked & ~ready)),
                stored.eq((bank.writing & slow) | (stored & ~ready)),
            ]
        arrived = Staged(m, fetch & ~slow, 0, "fetching", clear=0)[WINDOW_LATENCY]
        fetched = Staged(m, arrived | (ready & asked), 0, "fetched", clear=0)[SELECT_LATENCY]
        written = (bank.writing & ~slow) | (ready & stored)

        readable, writable, is_state = (
            _any_selected(m, group, name)
            for name, group in {
                "readable": targets,
                "writable": [t for t in targets if t.write is not None],
                "is_state": [t for t in targets if t.is_state],
            }.items()
        )

        waiting = Signal()
        busy = Signal()
        refused = ~Mux(write, writable, readable)
        needs_pause = write | is_state
        pause, peek = decide & ~refused & needs_pause, decide & ~refused & ~needs_pause
        granted, whole = waiting & bank.parked, registered(m, strobes.all(), "whole_word")
        m.d.sync += [
            bank.hold.eq(pause | (bank.hold & ~port.done)),
            waiting.eq(pause | (waiting & ~granted)),
            fetch.eq(peek | (granted & ~whole)),
            busy.eq(fetch | (busy & ~fetched)),
            bank.reading.eq((granted & ~whole) | (bank.reading & ~fetched)),
            store.eq((granted & whole) | (fetched & write)),
            bank.writing.eq(store),
            port.done.eq((decide & refused) | (fetched & ~write) | written),
            port.error.eq(refused),
        ]
        m.d.sync += [t.write.eq(store & t.selected) for t in targets if t.write is not None]

        word = select_word(m, [(t.selected, t.rdata) for t in targets], busy)
        for byte, strobe in enumerate(bits_of(strobes)):
            with m.If(fetched & ~strobe):
                m.d.sync += bank.wdata.word_select(byte, 8).eq(word.word_select(byte, 8))
        m.d.comb += port.rdata.eq(bank.wdata)
        return m

    def _decode(
        self, m: Module, in_registers: Value, started: Staged, fetch: Value
    ) -> list[_Target]:
        """Decode parts of the address in one clock, and the whole in the next."""
        bank, half = self._bank, _REGISTER_BITS // 2
        registers = [r for r in bank.regmap.registers.values() if r.name != "lane"]  # the router's
        parts, whole = started[1], started[2]
        with m.If(parts):
            columns = registered(m, 1 << bank.address[:half], "columns")
            rows = registered(m, in_registers << bank.address[half:_REGISTER_BITS], "rows")
            checks = {name: self._check(m, port) for name, port in bank.windows.items()}

        def select(name: str, condition: Value) -> Signal:
            with m.If(whole):
                return registered(m, condition, f"{name}_selected")

        targets = [
            _Target(
                select(name, checks[name].all()),
                _extended(port.rdata, WORD_BITS),
                port.write,
                is_state=not port.self_timed,
            )
            for name, port in bank.windows.items()
        ]
        for register in registers:
            addresses = word_offsets(bank.regmap, register.name) // WORD_BYTES
            places = (divmod(address, len(columns)) for address in addresses.tolist())
            selected = [select(register.name, rows[row] & columns[at]) for row, at in places]
            targets += self._register(m, register, selected, fetch)
        return targets

    def _register(
        self, m: Module, register: Register, selected: list[Signal], fetch: Value
    ) -> list[_Target]:
        bank, name = self._bank, register.name
        value: Value = bank.values.get(name, Const(register.reset, register.width))
        if register.access is Access.STATUS:
            value = bank.status
        elif register.access is Access.COUNTER:
            amount = bank.amounts[name]
            counter = Counter(words=register.words, amount=amount.shape())
            m.submodules[name] = counter
            counted = Mux(bank.counting[name], amount, 0)
            m.d.comb += counter.amount.eq(registered(m, counted, f"{name}_counted"))
            m.d.sync += counter.latch.eq(fetch & selected[0])
            m.d.comb += counter.clear.eq(bank.commanded(Command.CLEAR_COUNTERS))
            value = counter.latched
        words = _extended(value, register.words * WORD_BITS)
        strobes = bank.strobes.get(name)
        return [
            _Target(
                bit,
                words.word_select(n, WORD_BITS),
                None if strobes is None else strobes[n],
                is_state=register.access is Access.STATE,
            )
            for n, bit in enumerate(selected)
        ]

    def _check(self, m: Module, port: WindowPort) -> Signal:
        """Bits that are all set if the address is an element of this window."""
        window, bits = port.window, len(port.address)
        first = self._bank.regmap.offsets[window.name] // WORD_BYTES
        inside = [
            index < length
            for index, length in zip(port.index, window.shape, strict=True)
            if length < 1 << len(index)
        ]
        high = self._bank.address[bits:]
        width = len(high) if len(high) <= _WIDEST_MATCH else LUT_INPUTS
        matches = [
            part == first >> bits + n * width & (1 << width) - 1
            for n, part in enumerate(pieces(high, width))
        ]
        checks = Cat(*matches, *inside)
        return registered(m, checks, f"{window.name}_checks")


def _any_selected(m: Module, targets: list[_Target], name: str) -> Signal:
    """Two clocks after the decoding."""
    some = Cat(piece.any() for piece in pieces(Cat(target.selected for target in targets)))
    return registered(m, registered(m, some, f"{name}_pieces").any(), name)


def _extended(value: Value, bits: int) -> Value:
    fill = value[-1] if value.shape().signed else Const(0)
    return Cat(value, fill.replicate(bits - len(value)))

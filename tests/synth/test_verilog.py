"""The Verilog writer, against Amaranth's own simulator on random designs."""

import random
import re

import pytest
from amaranth import Array, Cat, ClockDomain, Const, Instance, Module, Mux, Signal, signed, unsigned
from amaranth.hdl import Assert, IOPort, Print, ResetSignal
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator

from qfpga.sim.icarus import run_icarus
from qfpga.spec.errors import QfpgaError
from qfpga.spec.hints import KEEP_HINT
from qfpga.synth.verilog import to_verilog
from qfpga.synth.yosys import xc7_netlist

INPUT_BITS = 24
CLOCKS = 40


class RandomLogic(wiring.Component):
    """Every operator and statement that Amaranth has, nested at random over a few modules."""

    def __init__(self, seed):
        self.seed = seed
        super().__init__({"i": In(INPUT_BITS), "o": Out(400)})

    def shape(self):
        return self.random.choice([signed, unsigned])(self.random.randint(1, 9))

    def part(self, value):
        start = self.random.randrange(len(value))
        return value[start : self.random.randint(start + 1, min(len(value), start + 9))]

    def value(self, depth=3):
        pick = self.random.choice
        if depth == 0 or self.random.random() < 0.15:
            whole = pick(self.known)
            constant = Const(self.random.randrange(-9, 9), self.shape())
            return pick([self.part(whole), self.part(whole).as_signed(), whole, whole, constant])
        a, b, c = (self.value(depth - 1) for _ in range(3))
        small = b.as_unsigned()[:3]
        clean = a + 0  # Amaranth's simulator lets stray high bits of `~a` into a part select
        # fmt: off
        return pick([
            lambda: a + b, lambda: a - b, lambda: (a * b)[:14], lambda: a * small, lambda: -a,
            lambda: ~a, lambda: a & b, lambda: a | b, lambda: a ^ b, lambda: ~a | b,
            lambda: a == b, lambda: a != b, lambda: a < b, lambda: a >= b, lambda: a > b,
            lambda: a <= b, lambda: a << small, lambda: a >> small, lambda: a << 2, lambda: a >> 3,
            lambda: a.any(), lambda: a.all(), lambda: a.xor(), lambda: a.bool(), lambda: abs(a),
            lambda: Mux(a, b, c), lambda: Cat(a, b), lambda: self.part(a), lambda: a.as_signed(),
            lambda: clean.bit_select(small, 3), lambda: clean.word_select(small, 3),
            lambda: a[0].replicate(3),
            lambda: Array([a, c, ~a, a + 1, ~c, c - 1, a ^ c, 5])[small] + 0,
            lambda: small.matches(0),
        ])()
        # fmt: on

    def statements(self, m, domain, targets, depth=3):
        for _ in range(self.random.randint(depth == 3, 3)):
            choice = self.random.randrange(4 if depth else 2)
            target = self.random.choice(targets)
            if choice < 2:
                m.d[domain] += (self.part(target) if choice else target).eq(self.value())
            elif choice == 2:
                with m.If(self.value(2)[0]):
                    self.statements(m, domain, targets, depth - 1)
                for _ in range(self.random.randrange(3)):
                    with m.Elif(self.value(1).as_unsigned()):
                        self.statements(m, domain, targets, depth - 1)
                if self.random.random() < 0.5:
                    with m.Else():
                        self.statements(m, domain, targets, depth - 1)
            else:
                plain = [[n] for n in self.random.sample(range(8), 6)]
                loose = [["1-0"], [1, 2], ["-1-", 0], [1]]
                with m.Switch(Cat(self.value(1), self.i)[:3]):
                    for patterns in self.random.choice([plain, loose]):
                        with m.Case(*patterns):
                            self.statements(m, domain, targets, 0)
                    if self.random.random() < 0.5:
                        with m.Default():
                            self.statements(m, domain, targets, depth - 1)

    def elaborate(self, platform):
        self.random = random.Random(self.seed)
        top, child, grandchild, sibling = modules = [Module() for _ in range(4)]
        top.submodules.child, top.submodules.table, child.submodules.inner = (
            child,
            sibling,
            grandchild,
        )
        pair = data.StructLayout({"low": self.shape(), "high": self.shape()})
        registers = [Signal(self.shape(), name="reg") for _ in range(3)]
        registers += [Signal(7, init=5), Signal(5, reset_less=True), Signal(pair).as_value()]
        self.known = [self.i[:8], self.i[8:16].as_signed(), self.i[16:], *registers]

        words = [self.random.choice([0, 0, 0, 0, 0, 0, 77]) for _ in range(32)]
        sibling.submodules.ram = ram = memory.Memory(shape=8, depth=32, init=words)
        write, read, peek = (
            ram.write_port(granularity=4),
            ram.read_port(),
            ram.read_port(domain="comb"),
        )
        for pin in write.addr, write.data, write.en, read.addr, peek.addr:
            self.random.choice(modules).d.comb += pin.eq(self.value(2))
        # Amaranth's simulator resets an idle read port, which its own netlist does not.
        self.random.choice(modules).d.comb += read.en.eq(self.value(2) | ResetSignal())
        self.known += [read.data, peek.data]
        for _ in range(6):
            wires = [Signal(self.shape(), name="wire"), Signal(pair).as_value(), Signal(4, init=6)]
            self.statements(self.random.choice(modules), "comb", wires)
            self.known += wires
        for register in registers:
            self.statements(self.random.choice(modules), "sync", [register])
        top.d.comb += self.o.eq(Cat(self.known))
        return top


def reference(design, steps):
    outputs, top = [], Module()
    top.domains.sync = sync = ClockDomain()
    top.submodules.design = design

    async def bench(context):
        for value, reset in steps:
            context.set(design.i, value)
            context.set(sync.rst, reset)
            outputs.append(context.get(design.o))
            await context.tick()

    simulator = Simulator(top)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return outputs


@pytest.mark.parametrize("seed", range(12))
def test_random_logic_behaves_as_in_amaranth_through_resets(seed):
    generator = random.Random(seed)
    resets = generator.sample(range(CLOCKS - 1), 5)
    steps = [(generator.getrandbits(INPUT_BITS), int(n in resets)) for n in range(CLOCKS)]
    lines = "\n".join(
        f'i = {n}; reset = {reset}; #1 $display("%h", o); clock = 1; #1 clock = 0;'
        for n, reset in steps
    )
    bench = f"""module bench; reg clock = 0, reset; reg [{INPUT_BITS - 1}:0] i; wire [399:0] o;
        random dut(.aclk(clock), .aresetn(!reset), .i(i), .o(o));
        initial begin {lines} end endmodule"""
    sources = {"bench.v": bench, "random.v": to_verilog(RandomLogic(seed), "random")}
    printed = run_icarus(sources, "bench").split()
    assert printed == [f"{value:0100x}" for value in reference(RandomLogic(seed), steps)]


class Custom(wiring.Component):
    def __init__(self, build):
        self.build = build
        super().__init__({"i": In(8), "o": Out(8)})

    def elaborate(self, platform):
        m = Module()
        self.build(m, self.i, self.o)
        return m


def ram(depth, init, **port):
    def build(m, i, o):
        m.submodules.ram = ram = memory.Memory(shape=8, depth=depth, init=init)
        write = ram.write_port()
        read = ram.read_port(transparent_for=[write] if port else [])
        m.d.comb += [write.data.eq(i), write.en.eq(1), read.addr.eq(i), o.eq(read.data)]

    return Custom(build)


def test_a_counter_reads_as_a_person_would_write_it():
    def counter(m, i, o):
        with m.If(i[0]):
            m.d.sync += o.eq(o + 1)

    text = to_verilog(Custom(counter), "counter")
    assert "output reg [7:0] o = 8'd0" in text
    assert "if (reset) o <= 8'd0;\n    else if (i[0]) o <= o + 8'd1;" in text


@pytest.mark.parametrize("init", [[], [7] * 70_000])
def test_a_large_memory_is_short_text_with_loops_that_vivado_accepts(init):
    text = to_verilog(ram(1 << 20, init), "big")
    assert len(text) < 4_000
    assert all(int(b) - int(a) <= 65_536 for a, b in re.findall(r"_i = (\d+); _i < (\d+)", text))


def test_a_transparent_read_port_is_refused():
    with pytest.raises(NotImplementedError, match="transparent"):
        to_verilog(ram(16, [], transparent=True), "unsafe")


@pytest.mark.parametrize(
    ("build", "cell"),
    [
        (lambda m, i, o: m.d.sync.__iadd__(Assert(i != 3)), "SyncProperty"),
        (lambda m, i, o: m.d.comb.__iadd__(Print(i)), "AsyncPrint"),
        (
            lambda m, i, o: m.submodules.__iadd__(Instance("PAD", io_P=IOPort(1, name="p"))),
            "Instance",
        ),
    ],
)
def test_a_cell_that_cannot_be_written_is_refused_and_not_dropped(build, cell):
    with pytest.raises(NotImplementedError, match=cell):
        to_verilog(Custom(build), "top")


def test_a_module_starts_with_its_docstring():
    class Inner(Custom):
        """Adds `one`.

        synthesis translate_off
        """

    def build(m, i, o):
        m.submodules.inner = inner = Inner(lambda m, i, o: m.d.sync.__iadd__(o.eq(i + 1)))
        m.d.comb += [inner.i.eq(i), o.eq(inner.o)]

    text = to_verilog(Custom(build), "top")
    assert text.startswith("//| Adds 'one'.\n//|\n//| synthesis translate_off\nmodule top_inner (")


@pytest.mark.parametrize(("attributes", "flip_flops"), [({}, 8), ({KEEP_HINT: 1}, 16)])
def test_only_our_yosys_script_takes_the_hint_for_keep(attributes, flip_flops):
    def twins(m, i, o):
        a, b = (Signal(8, reset_less=True, attrs=attributes, name=name) for name in "ab")
        m.d.sync += [a.eq(i), b.eq(i)]
        m.d.comb += o.eq(a + (b >> 1))

    text = to_verilog(Custom(twins), "top")
    assert not re.search(r"\bkeep\b", text)
    cells = xc7_netlist(text, "top")["cells"].values()
    assert sum(cell["type"] == "FDRE" for cell in cells) == flip_flops


def test_twin_modules_are_defined_once_under_the_prefix():
    def step(m, i, o):
        m.d.sync += o.eq(i + 1)

    def twins(m, i, o):
        m.submodules.a, m.submodules.b = a, b = Custom(step), Custom(step)
        m.d.comb += [a.i.eq(i), b.i.eq(~i), o.eq(a.o ^ b.o)]

    assert re.findall(r"^module (\w+)", to_verilog(Custom(twins), "two"), re.M) == ["two_a", "two"]


def test_attributes_and_foreign_instances_are_kept():
    def build(m, i, o):
        held = Signal(8, attrs={"keep": "true"})
        m.d.sync += held.eq(i)
        m.submodules.buffer = Instance("BUF", p_MODE='a"b', p_SCALE=2.5, i_I=held, o_O=o)

    text = to_verilog(Custom(build), "top")
    assert '(* keep = "true" *) reg [7:0] held' in text
    assert 'BUF #(.MODE("a\\"b"), .SCALE(2.5)) buffer (\n    .I(held),\n    .O(o)\n  );' in text


@pytest.mark.parametrize(
    "name",
    [
        "",
        "9lives",
        "module",
        "a b",
        "a;b",
        "a\n",
        "a__b",
        "é",
        *["TOP", "std", "aclk", "o", "Aux", "FDRE", "LUT4", "BUFG", "DP16KD"],
    ],
)
def test_a_bad_name_is_refused(name):
    with pytest.raises(QfpgaError, match="cannot name a Verilog module"):
        to_verilog(ram(4, []), name)

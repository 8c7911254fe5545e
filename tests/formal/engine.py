"""Proofs by model checking: a monitor in Amaranth, Yosys to make one graph of it, then ABC.

ABC's property-directed reachability looks for an inductive invariant, so a proof holds for runs of
any length. Where none is found in good time, a claim is checked in every run of a given length,
and its verdict says so. Each cover must be reached by some run, so that no proof is empty.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from amaranth import Cat, ClockSignal, Instance, Module, Mux, ResetSignal, Signal
from amaranth.lib import wiring

from qfpga.hdl.bus.core import Core
from qfpga.hdl.cores import build_core
from qfpga.sim.simulators import installed
from qfpga.synth.cache import run_tool
from qfpga.synth.verilog import to_verilog
from qfpga.synth.yosys import yosys_folder

SECONDS = 900
COVER_CLOCKS = 200

# Products and QHD's vector units become free inputs. That only adds behaviours, so what is proved
# holds for the real ones.
_TO_GRAPH = """
hierarchy -top proof; proc
cutpoint t:*_learner_dot t:*_learner_encoder
hierarchy -top proof; flatten; setattr -unset keep; opt_clean
{reset}
cutpoint t:$mul
memory -nordff; opt -fast -keepdc; techmap; dffunmap; setundef -undriven -anyseq; aigmap; opt_clean
delete t:$scopeinfo
write_aiger -zinit -map proof.map proof.aig
"""
_NO_RESET = "delete -input w:aresetn; connect -nounset -set aresetn 1'b1"


class Proof:
    """A design, an environment that may do anything legal, and what must hold of the two.

    With `resets`, one may come in any clock. It resets the monitor too, and nothing is checked
    during it.
    """

    def __init__(self, *, resets=False):
        self.m, self.resets = Module(), resets
        self.claims, self.covers, self.bounds = {}, {}, {}
        self._inputs, self._verilog = {}, ""

    def free(self, name, width=1):
        """Anything, anew in each clock."""
        port = f"any_{name}"
        self._inputs[port] = Signal(width, name=port)
        return self._inputs[port]

    def constant(self, name, width):
        """Anything, but the same from one reset to the next."""
        chosen, value = Signal(name=f"{name}_chosen"), Signal(width, name=f"{name}_value")
        result = Mux(chosen, value, self.free(name, width))
        self.m.d.sync += [chosen.eq(1), value.eq(result)]
        return result

    def past(self, value, clocks=1):
        for _ in range(clocks):
            earlier = Signal.like(value, name="past", init=0)
            self.m.d.sync += earlier.eq(value)
            value = earlier
        return value

    def counter(self, name, most, *, up, down=0, clear=0):
        count = Signal(range(most + 1), name=name)
        self.m.d.sync += count.eq(Mux(clear, 0, count + up - down))
        return count

    def offer(self, name, valid, ready, payload, *, when=1):
        """Drive a channel as any transmitter may: at any time, but steadily until it is taken."""
        held = self.past(valid & ~ready)
        fresh = self.free(f"{name}_payload", len(payload))
        self.m.d.comb += [
            valid.eq(held | self.free(f"{name}_offer") & when),
            payload.eq(Mux(held, self.past(payload), fresh)),
        ]
        return valid & ready

    def follow(self, name, most, enters, leaves, value):
        """Pick any one item that enters a queue. Returns how many items the queue holds, whether
        that one is leaving, if the queue keeps its order, and the `value` that it entered with."""
        held = self.counter(f"{name}s_held", most, up=enters, down=leaves)
        following, ahead, kept = Signal(), Signal.like(held), Signal(len(value))
        due = following & leaves & (ahead == 0)
        with self.m.If(~following & enters & self.free(f"follow_{name}")):
            self.m.d.sync += [following.eq(1), ahead.eq(held - leaves), kept.eq(value)]
        with self.m.Elif(following & leaves):
            self.m.d.sync += [following.eq(~due), ahead.eq(ahead - 1)]
        return held, due, kept

    def claim(self, name, holds, *, when=1, clocks=None):
        """With `clocks`, every run is checked for only so long."""
        self.claims[name], self.bounds[name] = ~ResetSignal() & when & ~holds, clocks

    def cover(self, name, happens):
        self.covers[name] = ~ResetSignal() & happens

    def core(self, config, image=None, *, autostart=False, agent=None):
        """The ports of a core's Verilog, from the writer that `qfpga generate` uses."""
        if agent is None:
            core = build_core(config, image, autostart)
        else:
            core = Core(config, agent, image, autostart=autostart)
        self._verilog = to_verilog(core, "core_under_proof")
        ports = core.signature.create(path=("core",))
        connections = [
            ("i" if member.flow == wiring.In else "o", "_".join(path), value)
            for path, member, value in ports.signature.flatten(ports)
        ]
        self.m.submodules.core = Instance(
            "core_under_proof", *connections, i_aclk=ClockSignal(), i_aresetn=~ResetSignal()
        )
        return ports

    @cached_property
    def graph(self):
        """The folder with `proof.aig`, whose outputs are the failed claims, then the covers."""
        flags = Cat(*self.claims.values(), *self.covers.values())
        members = {name: wiring.In(len(value)) for name, value in self._inputs.items()}
        top = _Top(self.m, members | {"flags": wiring.Out(len(flags))})
        self.m.d.comb += [value.eq(getattr(top, name)) for name, value in self._inputs.items()]
        self.m.d.comb += top.flags.eq(flags)
        script = _TO_GRAPH.format(reset="" if self.resets else _NO_RESET)
        return yosys_folder(self._verilog + to_verilog(top, "proof"), script)


class _Top(wiring.Component):
    def __init__(self, module, members):
        self._module = module
        super().__init__(members)

    def elaborate(self, platform):
        return self._module


@dataclass(frozen=True)
class Verdict:
    name: str
    good: bool
    text: str


def check(proof):
    """A verdict on each claim, then on each cover."""
    folder = proof.graph
    abc = installed("yosys-abc", ["yosys=0.69"])

    def search(output, engine):
        script = f"read proof.aig; cone -O {output} -R 1; scleanup; {engine} -T {SECONDS}"
        log = run_tool("ABC", [abc, "-q", script], folder)
        found = re.search(r"was asserted in frame (\d+)", log)
        return found and found[1], log

    for output, (name, clocks) in enumerate(proof.bounds.items()):
        failure, log = search(output, f"dc2; bmc3 -F {clocks}" if clocks else "pdr -nct")
        if failure:
            yield Verdict(name, False, f"FAILS at clock {failure}")
        elif "Property proved" in log:
            yield Verdict(name, True, "proved")
        elif f"No output asserted in {clocks} frames" in log:
            yield Verdict(name, True, f"holds in every run of {clocks} clocks")
        else:
            yield Verdict(name, False, f"UNDECIDED: {log.strip().splitlines()[-1]}")
    # A cover that lies beyond a bound would say nothing for the claim that has it.
    reach = min(clocks or COVER_CLOCKS for clocks in proof.bounds.values())
    for output, name in enumerate(proof.covers, len(proof.claims)):
        clock, _ = search(output, f"bmc3 -F {reach}")
        yield Verdict(name, bool(clock), f"covered at clock {clock}" if clock else "NOT COVERED")

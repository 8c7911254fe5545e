"""Legal, distinct Verilog identifiers, and literals."""

import json
import re
from collections.abc import Mapping

from amaranth.hdl import Const

from qfpga.spec.errors import QfpgaError
from qfpga.synth.yowasp import YOSYS

# SystemVerilog's words too (IEEE 1800-2017 annex B), since many tools read every file that way.
_RESERVED = """
    accept_on alias always always_comb always_ff always_latch and assert assign assume automatic
    before begin bind bins binsof bit break buf bufif0 bufif1 byte case casex casez cell chandle
    checker class clocking cmos config const constraint context continue cover covergroup
    coverpoint cross deassign default defparam design disable dist do edge else end endcase
    endchecker endclass endclocking endconfig endfunction endgenerate endgroup endinterface
    endmodule endpackage endprimitive endprogram endproperty endspecify endsequence endtable
    endtask enum event eventually expect export extends extern final first_match for force foreach
    forever fork forkjoin function generate genvar global highz0 highz1 if iff ifnone ignore_bins
    illegal_bins implements implies import incdir include initial inout input inside instance int
    integer interconnect interface intersect join join_any join_none large let liblist library
    local localparam logic longint macromodule matches medium modport module nand negedge nettype
    new nexttime nmos nor noshowcancelled not notif0 notif1 null or output package packed parameter
    pmos posedge primitive priority program property protected pull0 pull1 pulldown pullup
    pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase randsequence rcmos real
    realtime ref reg reject_on release repeat restrict return rnmos rpmos rtran rtranif0 rtranif1
    s_always s_eventually s_nexttime s_until s_until_with scalared sequence shortint shortreal
    showcancelled signed small soft solve specify specparam static string strong strong0 strong1
    struct super supply0 supply1 sync_accept_on sync_reject_on table tagged task this throughout
    time timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1 triand trior trireg type typedef
    union unique unique0 unsigned until until_with untyped use uwire var vectored virtual void wait
    wait_order wand weak weak0 weak1 while wildcard wire with within wor xnor xor
    bool wone wreal mailbox process semaphore
"""
KEYWORDS = frozenset(_RESERVED.split())
_TAKEN = {
    "TOP": "Verilator uses it",
    "std": "it is SystemVerilog's own package",
    "glbl": "Vivado's simulator uses it",
}
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[1-9]", re.IGNORECASE)
_CELL_LIBRARIES = ["xilinx/cells_sim.v", "xilinx/cells_xtra.v"]
_CELL_LIBRARIES += [
    f"ecp5/{file}" for file in ("common_sim.vh", "ccu2c_sim.vh", "cells_sim.v", "cells_bb.v")
]


def check_name(name: str) -> str:
    """`name`, if it can name a module, a file, a C macro and an IP package alike."""
    if not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,63}", name) or name in KEYWORDS:
        raise QfpgaError(
            f"{name!r} cannot name a Verilog module: use up to 64 letters and digits with single "
            "underscores between them, a letter first, and no keyword"
        )
    reason = _TAKEN.get(name)
    if _WINDOWS_DEVICE.fullmatch(name):
        reason = "Windows allows no file of that name"
    elif name.isupper() and _is_primitive(name):
        reason = "an FPGA primitive has that name"
    if reason:
        raise QfpgaError(f"{name!r} cannot name a Verilog module: {reason}")
    return name


def _is_primitive(name: str) -> bool:
    texts = (YOSYS.library(path) for path in _CELL_LIBRARIES)
    return any(re.search(rf"^module {name}\b", text, re.MULTILINE) for text in texts)


def identifier(name: str) -> str:
    """Amaranth's `bus__addr` or `U$0` as a plain identifier."""
    name = "_".join(re.findall(r"[A-Za-z0-9]+", name))
    return name if name[:1].isalpha() else f"n{name}"


class Namespace:
    """Hands out each identifier once."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._tries: dict[str, int] = {}

    def claim(self, wish: str) -> str:
        name = wish = identifier(wish)
        while name in self._taken or name in KEYWORDS:
            self._tries[wish] = self._tries.get(wish, 0) + 1
            name = f"{wish}_{self._tries[wish]}"
        self._taken.add(name)
        return name


def literal(value: int, width: int) -> str:
    value &= (1 << width) - 1
    if width == 1:
        return f"1'b{value}"
    return f"{width}'d{value}" if value < 256 else f"{width}'h{value:x}"


def constant(value: object) -> str:
    """The value of a parameter or an attribute."""
    if isinstance(value, Const):
        return literal(value.value, len(value))
    return json.dumps(int(value) if isinstance(value, bool) else value)


def attribute_list(attributes: Mapping[str, object]) -> str:
    pairs = ", ".join(f"{name} = {constant(value)}" for name, value in attributes.items())
    return f"(* {pairs} *) " if pairs else ""


def bit_range(width: int) -> str:
    return f"[{width - 1}:0] " if width > 1 else ""

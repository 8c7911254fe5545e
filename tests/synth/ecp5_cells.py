"""Models of the ECP5's cells, for a netlist's simulation.

Yosys has those of the fabric. Its block RAM and multiplier are empty boxes, so they are modelled
here, in the modes that Yosys uses: no register in the multiplier, nor on the RAM's output.
"""

import re

from qfpga.synth.yowasp import YOSYS


def _pins(name, bits):
    """One pin for each bit, the highest first."""
    return ", ".join(f"{name}{bit}" for bit in reversed(range(bits)))


def _ram_pins(port):
    return f"""input CLK{port}, CE{port}, OCE{port}, WE{port}, RST{port}, {_pins("CS" + port, 3)},
        {_pins("AD" + port, 14)}, {_pins("DI" + port, 18)}, output {_pins("DO" + port, 18)}"""


def _ram_port(port):
    return f"""
  wire [13:0] at{port} = {{{_pins("AD" + port, 14)}}};
  reg [35:0] out{port} = 0;
  always @(posedge CLK{port}) if (CE{port}) begin : port{port}
    integer n, place;
    for (n = 0; n < DATA_WIDTH_{port}; n = n + 1) begin
      place = first(at{port}, DATA_WIDTH_{port}) + n;
      out{port}[n] <= bits[place] && !RST{port};
      // In the wide modes, the low address pins enable each nine bits.
      if (WE{port} && (DATA_WIDTH_{port} < 18 || at{port}[n / 9])) bits[place] = in{port}[n];
    end
  end"""


_INITIAL = [f"INITVAL_{row:02X}" for row in range(64)]
_MODES = "REGMODE_A REGMODE_B RESETMODE ASYNC_RESET_RELEASE CSDECODE_A CSDECODE_B CLKAMUX CLKBMUX "
_MODES += "WRITEMODE_A WRITEMODE_B GSR"

# A read that meets a write gets the old word or the new, as the two processes happen to run.
_BLOCK_RAM = f"""
module DP16KD ({_ram_pins("A")}, {_ram_pins("B")});
  parameter DATA_WIDTH_A = 18, DATA_WIDTH_B = 18;
  parameter {", ".join(f'{mode} = ""' for mode in _MODES.split())};
  parameter [319:0] {", ".join(f"{row} = 0" for row in _INITIAL)};
  localparam [20479:0] INITIAL = {{{", ".join(reversed(_INITIAL))}}};
  reg bits [0:18431];
  reg [20479:0] words = INITIAL;
  integer i;
  initial for (i = 0; i < 18432; i = i + 1) bits[i] = words[i / 18 * 20 + i % 18];
  // Narrow modes skip every ninth bit.
  function integer first(input [13:0] address, input integer width);
    if (width >= 9) first = address / (width / 9 * 8) * width;
    else first = address / 8 * 9 + address % 8 / width * width;
  endfunction
  wire [35:0] inA = {{{_pins("DIB", 18)}, {_pins("DIA", 18)}}}, inB = inA >> 18;
  {_ram_port("A")}
  {_ram_port("B")}
  assign {{{_pins("DOB", 18)}, {_pins("DOA", 18)}}} =
      DATA_WIDTH_B == 36 ? outB : {{outB[17:0], outA[17:0]}};
endmodule
"""

_MULTIPLIER = f"""
module MULT18X18D (input {_pins("A", 18)}, {_pins("B", 18)}, {_pins("C", 18)},
    SIGNEDA, SIGNEDB, SOURCEA, SOURCEB, output {_pins("P", 36)});
  assign {{{_pins("P", 36)}}} = {{{{18{{SIGNEDA && A17}}}}, {_pins("A", 18)}}}
      * {{{{18{{SIGNEDB && B17}}}}, {_pins("B", 18)}}};
endmodule
"""


def cell_models():
    """Verilog by file name."""
    library = YOSYS.library("ecp5/common_sim.vh") + YOSYS.library("ecp5/ccu2c_sim.vh")
    fabric = re.sub(r"`include [^\n]*|\bspecify\b.*?endspecify", "", library, flags=re.DOTALL)
    # Yosys leaves a flip-flop's unused pins open, and either of a RAM's clocks may write it.
    waivers = "`verilator_config\nlint_off -rule PINMISSING\nlint_off -rule MULTIDRIVEN\n"
    return {"cells.v": fabric + _BLOCK_RAM + _MULTIPLIER, "cells.vlt": waivers}

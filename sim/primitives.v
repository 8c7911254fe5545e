// Stand-ins for the primitives of a board's top. The oscillator's input is the core's clock here,
// so a simulation drives it at the rate that the PLL would make.
`timescale 1ns / 1ps

module IBUFDS (input I, input IB, output O);
  assign O = I;
endmodule

module BUFG (input I, output O);
  assign O = I;
endmodule

module MMCME2_BASE #(
    parameter real CLKIN1_PERIOD = 0.0,
    parameter integer DIVCLK_DIVIDE = 1,
    parameter real CLKFBOUT_MULT_F = 5.0,
    parameter real CLKOUT0_DIVIDE_F = 1.0
) (
    input CLKIN1, input CLKFBIN, input PWRDWN, input RST,
    output CLKFBOUT, output CLKOUT0, output LOCKED
);
  reg [7:0] locking = 0;
  always @(posedge CLKIN1) locking <= {locking[6:0], !RST && !PWRDWN};
  assign CLKFBOUT = 1'b0;
  assign CLKOUT0 = CLKIN1;
  assign LOCKED = locking[7];
endmodule

module EHXPLLL #(
    parameter CLKI_DIV = 1, CLKFB_DIV = 1, FEEDBK_PATH = "CLKOP",
    parameter CLKOP_ENABLE = "ENABLED", CLKOP_DIV = 8, CLKOP_CPHASE = 0,
    parameter CLKOS_ENABLE = "DISABLED", CLKOS_DIV = 8, CLKOS_CPHASE = 0
) (
    input CLKI, input CLKFB, input RST, input STDBY, output CLKOP, output CLKOS, output LOCK
);
  reg [7:0] locking = 0;
  always @(posedge CLKI) locking <= {locking[6:0], !RST && !STDBY};
  assign CLKOP = 1'b0;
  assign CLKOS = CLKI;
  assign LOCK = locking[7];
endmodule

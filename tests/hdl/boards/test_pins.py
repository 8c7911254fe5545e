"""A controller on pins, with a stand-in for it that is slow to take a sample and to answer."""

import dataclasses

import pytest

from qfpga.hdl.boards.board_file import find_board
from qfpga.hdl.boards.catalogue import Pin
from qfpga.hdl.boards.pins import Controller
from qfpga.sim.icarus import run_icarus
from qfpga.spec.errors import QfpgaError
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth.board import BoardDesign
from qfpga.synth.verilog import to_verilog

SUMMER = """
module summer(input clk, rst_n, in_valid, output in_ready, input [7:0] clock,
    output reg out_valid = 0, output [7:0] total);
  reg [7:0] sum = 0, taken = 0;
  reg [2:0] turn = 0;
  assign in_ready = turn == 0, total = out_valid ? sum : 8'hxx;
  always @(posedge clk) begin
    turn <= turn + 1;
    {out_valid, taken} <= {taken, in_valid && in_ready};
    if (in_valid && in_ready) sum <= sum + clock;
  end
endmodule
"""
CONTROLLER = Controller("summer", {"summer.v": SUMMER}, {"clock": 8}, {"total": 8})


def design(controller=CONTROLLER, **pins):
    board = find_board("ulx3s")
    given = {port: tuple(map(Pin, sites.split())) for port, sites in pins.items()}
    board = dataclasses.replace(board, pins=board.pins | given)
    return BoardDesign(TabularConfig(states=8), board, controller=controller)


@pytest.mark.parametrize("pause", [1, 7, 333])
def test_a_plant_of_any_speed_gets_one_answer_for_each_sample(pause):
    bench = f"""module bench;
      reg clock = 0, valid = 0; reg [7:0] sample = 0; wire answered; wire [7:0] total;
      always #5 clock = !clock;
      system dut(.aclk(clock), .aresetn(1'b1), .in_valid(valid), .out_valid(answered),
        .i_clock(sample), .o_total(total));
      initial begin
        repeat (9) begin
          #{pause} {{sample, valid}} = {{sample + 8'd1, 1'b1}};
          wait (answered) $display("%0d", total);
          #{pause} valid = 0;
          wait (!answered) $display("%0d", total);
        end
        $finish(0);
      end
      initial #100000 $finish(0);
    endmodule"""
    system = to_verilog(design().system(design().pll(100)), "system")
    printed = run_icarus({"bench.v": bench, "summer.v": SUMMER, "system.v": system}, "bench")
    assert printed.split() == [str(n * (n + 1) // 2) for n in range(1, 10) for _ in range(2)]


def test_pins_are_the_files_and_then_the_spare_ones():
    placed = design(in_valid="C11", total="A1 A2 A3 A4 A5 A6 A7 A8")
    placed.check(None)
    sites = {port: [pin.site for pin in pins] for port, pins in placed.pins.items()}
    assert (sites["in_valid"], sites["out_valid"], sites["o_total"][7]) == (["C11"], ["B11"], "A8")
    assert (sites["clock"], sites["i_clock"][:2]) == (["G2"], ["A10", "A11"])


@pytest.mark.parametrize(
    ("placed", "cause"),
    [
        (design(total="A1 A2"), "total needs 8 pins, not 2"),
        (design(totl="A1"), "pins to totl, which the controller lacks"),
        (design(in_valid="G2"), "G2 is given to both clock and in_valid"),
        (design(dataclasses.replace(CONTROLLER, inputs={"x": 47})), "57 more pins.* 56 spare"),
    ],
)
def test_pins_that_cannot_be_placed_are_refused(placed, cause):
    with pytest.raises(QfpgaError, match=cause):
        placed.check(None)

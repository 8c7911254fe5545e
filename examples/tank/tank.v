// The plant of run.py, closed round pump_controller. Later the pump is rewired, so that actions 0
// and 1 change places. The controller is not told, and has only its rewards to go by.

`timescale 1ns / 1ps

module tank (input wire clk);
  localparam STEPS = 2000, LINES = 7;  // of the report

  integer clocks = 0, steps = 0, total = 0;
  wire [2:0] line = steps / STEPS;
  wire rewired = line >= 1;
  wire learn = line >= 2 && line < LINES - 1;

  // In counts of the level's converter, and of the flow meter, which are eight times as fine.
  integer level = 1000, drain = 500;
  wire [11:0] distance = level < 2048 ? 2048 - level : level - 2048;

  reg in_valid = 1;
  wire in_ready, out_valid;
  wire [1:0] action;

  pump_controller controller (
    .clk(clk), .rst_n(clocks >= 16), .in_valid(in_valid), .in_ready(in_ready),
    .level(level[11:0]), .drain(drain[9:0]), .reward(-{1'b0, distance}),
    .terminated(1'b0), .truncated(1'b0), .learn(learn),
    .out_valid(out_valid), .action(action), .saturated(), .bad_input()
  );

  function integer held(input integer value, input integer least, input integer most);
    held = value < least ? least : value > most ? most : value;
  endfunction

  wire [1:0] speed = rewired && action < 2 ? action ^ 2'd1 : action;
  reg [31:0] noise = 1;

  always @(posedge clk) begin
    clocks <= clocks + 1;
    if (in_ready) in_valid <= 0;
    if (out_valid) begin  // the plant takes a step, and offers the next sample
      level <= held(level + 82 * speed - drain / 8, 0, 4095);
      drain <= held(drain + noise[31:16] % 65 - 32, 164, 819);
      noise <= noise * 1664525 + 1013904223;
      in_valid <= 1;
      steps <= steps + 1;
      total <= total + distance;
      if (steps % STEPS == STEPS - 1) begin
        $display("mean error %3d mm: %0s, %0s", total / STEPS * 1000 / 4096,
                 rewired ? "rewired" : "as trained", learn ? "learning" : "not learning");
        total <= 0;
        if (line == LINES - 1) $finish;
      end
    end
  end
endmodule

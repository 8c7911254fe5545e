// The plant: a radio link whose signal level wanders, closed round rate_controller.
// Rate r carries r + 1 units, and gets through if the level is at least 2 r, bar one loss in 16.

`timescale 1ns / 1ps

module link_tb;
  localparam PACKETS = 250;  // a line of the report

  reg clk = 0, rst_n = 0, report_valid = 0, learn = 1, hot = 0;
  reg [2:0] level = 4, delivered = 0;
  wire report_ready, rate_valid;
  wire [1:0] rate;
  integer seed = 1, best_picks, forbidden_picks, best;

  rate_controller controller (
    .clk(clk), .rst_n(rst_n), .in_valid(report_valid), .in_ready(report_ready),
    .signal_level(level), .reward(delivered), .mask({!hot, 3'b111}),
    .terminated(1'b0), .truncated(1'b0), .learn(learn),
    .out_valid(rate_valid), .action(rate), .saturated(), .bad_input()
  );

  always #5 clk = !clk;

  task reset;
    begin
      @(negedge clk) rst_n = 0;
      repeat (16) @(negedge clk);
      rst_n = 1;
    end
  endtask

  task send_packets(input [8*16-1:0] label);
    begin
      best_picks = 0;
      forbidden_picks = 0;
      repeat (PACKETS) begin
        report_valid = 1;
        while (!report_ready) @(negedge clk);
        @(negedge clk) report_valid = 0;
        while (!rate_valid) @(negedge clk);

        best = hot && level >= 6 ? 2 : level / 2;
        best_picks = best_picks + (rate == best);
        forbidden_picks = forbidden_picks + (hot && rate == 3);
        delivered = level >= 2 * rate && $random(seed) % 16 != 0 ? rate + 1 : 0;
        level = level + $random(seed) % 3;
        if ($random(seed) % 8 == 0) hot = !hot;
      end
      $display("%0s: best rate %0d%%, forbidden rate %0d times", label,
               100 * best_picks / PACKETS, forbidden_picks);
    end
  endtask

  initial begin
    reset;
    repeat (4) send_packets("learning");
    reset;  // restores the settings, and keeps the table
    send_packets("after a reset");
    learn = 0;
    send_packets("not learning");
    $finish;
  end
endmodule

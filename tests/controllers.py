"""Small controllers that several test files share, and a plant that asks one under Icarus."""

import re
from functools import cache

import numpy as np
from gymnasium import spaces

import qfpga
from qfpga.host.agents.export.trained import trained_export
from qfpga.host.agents.export.untrained import untrained_export
from qfpga.sim.icarus import run_icarus

REWARD = {"bits": 16, "signed": True, "scale": 0.01}
SMALL_QHD = {"dim": 64, "lanes": 4, "buffer": 8}


def port(bits, scale=1, signed=False, **more):
    return {"bits": bits, "signed": signed, "scale": scale, **more}


def ports_of(reward=REWARD, options=None, **inputs):
    return {"inputs": inputs, "reward": reward, "options": options or {}}


def with_random_table(observation_space, action_space, **settings):
    spaces = {"observation_space": observation_space, "action_space": action_space}
    agent = qfpga.QLearning(**spaces, backend="golden", **settings)
    agent.q_table = np.random.default_rng(0).normal(size=agent.q_table.shape).round(1)
    return agent


def export_of(agent, ports=None, **options):
    return trained_export(agent.state, agent.deployment(), ports, **options)


@cache
def controller(name):
    """Between them they have every kind of input and every option."""
    if name == "bins":
        ports = ports_of(
            place=port(12, 0.0025, True, bins=5),
            speed=port(9, -0.5, offset=3, edges=[-100, -7.5, 0]),
            heat=port(5, 0.7, bins=3),
            gear=port(7, offset=-2, low=-1, high=1),
            reward=port(14, 0.25, True, low=-100, high=100),
            options={"bus": True, "mask": True, "applied_action": True},
        )
        return untrained_export(
            "tabular", ports, actions=3, bits=12, gamma=0.5, walkers=3, best_value=True
        )
    if name == "parts":
        seen = spaces.Tuple([spaces.Discrete(5, start=-2), spaces.Discrete(3, start=20)])
        agent = with_random_table(seen, spaces.MultiDiscrete([2, 3], start=[-1, 4]), alpha=0.5)
        options = {"plant_clock": True, "applied_action": True}
        ports = ports_of(switch=port(4, 1, True), degrees=port(10, 0.03), options=options)
        return export_of(agent, ports, set={"safe_action": 4})
    ports = ports_of(
        angle=port(12, 0.0025, True, low=-0.5, high=0.5),
        rate=port(32, -3e-9, offset=1, low=-1, high=-0.5),
        contact=port(1),
        reward=port(20, 2**-12, True, low=-1, high=1),
    )
    return untrained_export("qhd", ports, actions=3, gamma=0.5, set={"batch": 1}, **SMALL_QHD)


def passes_its_bench(export):
    """How many clocks the quickest answer took."""
    files, top = export.files(), export.top
    sources = {"bench.v": files[f"sim/{top}_tb.v"], "design.v": files[f"{top}.v"]}
    return int(re.search(r"PASS.* (\d+)$", run_icarus(sources, f"{top}_tb"), re.M)[1])


def ask(verilog, inputs, samples, outputs=("action", "saturated", "bad_input"), learn=0):
    """The outputs for each row of counts. It knows the ports from the manual alone.

    `inputs` are the names and the bits of the columns. Every seventh sample ends an episode.
    """
    top = re.findall(r"^module (\w+)", verilog, re.M)[-1]
    steps = "".join(
        "".join(
            f"p_{n} = {int(count) % 2**b}; "
            for (n, b), count in zip(inputs.items(), row, strict=True)
        )
        + f"ask({int(at % 7 == 3)});\n"
        for at, row in enumerate(samples)
    )
    bench = f"""
        module plant;
          reg clk = 0, rst_n = 0, in_valid = 0, ends = 0;
          {"".join(f"reg [{bits - 1}:0] p_{name} = 0; " for name, bits in inputs.items())}
          wire in_ready, out_valid;
          {top} c (.clk(clk), .rst_n(rst_n), .in_valid(in_valid), .in_ready(in_ready),
            {"".join(f".{name}(p_{name}), " for name in inputs)}
            {"" if "reward" in inputs else ".reward(16'd0),"}
            .terminated(ends), .truncated(1'b0), .learn(1'b{learn}), .out_valid(out_valid));
          always #5 clk = !clk;
          task ask(input ending);
            begin
              {{ends, in_valid}} = {{ending, 1'b1}};
              while (!in_ready) @(negedge clk);
              @(negedge clk) in_valid = 0;
              while (!out_valid) @(negedge clk);
              $display("{"%0d " * len(outputs)}", {", ".join(f"c.{name}" for name in outputs)});
            end
          endtask
          initial begin
            repeat (16) @(negedge clk);
            rst_n = 1;
            {steps}
            $finish;
          end
        endmodule"""
    printed = run_icarus({"plant.v": bench, "design.v": verilog}, "plant")
    return np.array([row.split() for row in re.findall(r"^[\d ]+$", printed, re.M)], int).T

"""Train in Python, then run the agent as a controller against a Verilog plant that changes."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

import qfpga
from qfpga.sim.verilator import verilate

HERE = Path(__file__).parent
PUMP = 0.0, 0.02, 0.04  # the metres that each action adds in a step


class Tank(gymnasium.Env[Any, int]):
    """Keep half a metre of water in a tank whose drain wanders."""

    observation_space = spaces.Box(np.zeros(2), np.array([1, 0.03]), dtype=np.float64)
    action_space = spaces.Discrete(len(PUMP))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.level, self.drain = self.np_random.uniform([0, 0.005], [1, 0.025])
        return np.array([self.level, self.drain]), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.level = min(max(self.level + PUMP[action] - self.drain, 0), 1)
        self.drain = min(max(self.drain + self.np_random.uniform(-0.001, 0.001), 0.005), 0.025)
        return np.array([self.level, self.drain]), -abs(self.level - 0.5), False, False, {}


gymnasium.register("Tank-v0", Tank, max_episode_steps=60)
agent = qfpga.QHD("Tank-v0", dim=128, buffer=256, gamma=0.8, backend="golden")
agent.learn(total_timesteps=20_000)

with TemporaryDirectory() as folder:
    agent.export(folder, ports=HERE / "ports.toml", name="pump")
    sources = {
        file.name: file.read_text() for file in (Path(folder, "pump_controller.v"), HERE / "tank.v")
    }
subprocess.run([verilate(sources, "tank", HERE / "clock.cpp", link=())], check=True)

"""Stable-Baselines3's DQN beside QHD: steps and processor seconds until a policy passes.

qfpga does not depend on it, so `make bench` leaves these figures alone. To measure them, run
`python -m bench.dqn` in an environment with stable-baselines3, filelock and Box2D.
"""

import time
from pathlib import Path
from typing import Any

import gymnasium

from bench import store

_SHARED = {"gamma": 0.99, "policy_kwargs": {"net_arch": [256, 256]}}
ZOO: dict[str, tuple[str, int, dict[str, Any]]] = {
    "cartpole": ("CartPole-v1", 50_000, {
        "learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000,
        "target_update_interval": 10, "train_freq": 256, "gradient_steps": 128,
        "exploration_fraction": 0.16, "exploration_final_eps": 0.04,
    }),
    "lander": ("LunarLander-v3", 100_000, {
        "learning_rate": 6.3e-4, "batch_size": 128, "buffer_size": 50_000, "learning_starts": 0,
        "target_update_interval": 250, "train_freq": 4, "gradient_steps": -1,
        "exploration_fraction": 0.12, "exploration_final_eps": 0.1,
    }),
}  # fmt: skip
"""The steps and settings that RL Baselines3 Zoo publishes for each problem."""


def measure(name: str, seed: int = 0) -> dict[str, Any]:
    """It is judged as QHD is: at the same steps, on 10 episodes and then on 50 more."""
    import stable_baselines3
    import torch
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.monitor import Monitor

    torch.set_num_threads(1)
    problem, steps, settings = ZOO[name]
    judge, goal = Monitor(gymnasium.make(problem)), gymnasium.spec(problem).reward_threshold
    judge.reset(seed=seed + 1)
    started, mark, best, passed = time.process_time(), 1000, -float("inf"), False
    agent = stable_baselines3.DQN("MlpPolicy", problem, seed=seed, **_SHARED, **settings)

    def going_on(*_: Any) -> bool:
        nonlocal mark, best, passed
        if agent.num_timesteps >= mark:
            mark += max(1000, mark // 10)
            if evaluate_policy(agent, judge, 10)[0] >= best:
                mean, deviation = evaluate_policy(agent, judge, 50)
                best, passed = max(best, mean), mean - 3 * deviation / 50**0.5 >= goal
        return not passed

    agent.learn(steps, callback=going_on)
    return {
        "passed": bool(passed),
        "mean_return": round(float(best), 1),
        "steps": agent.num_timesteps,
        "processor_seconds": round(time.process_time() - started, 1),
        "version": stable_baselines3.__version__,
    }


if __name__ == "__main__":
    for name in ZOO:
        store.add(Path("bench/results/qhd_learning.json"), {f"dqn/{name}": measure(name)})

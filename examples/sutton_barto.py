"""Three figures of Sutton and Barto's "Reinforcement Learning: An Introduction" (2nd edition).

`python examples/sutton_barto.py` learns them on the simulated circuit, and draws sutton_barto.png.
"""

import sys

import gymnasium
import numpy as np
from gymnasium import spaces
from matplotlib.figure import Figure

import qfpga


class Bias(gymnasium.Env):
    """Example 6.7. Action 0 leads on to state 1, where every action pays -0.1 on average."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(10)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return 0, {"action_mask": np.arange(10) < 2}

    def step(self, action):
        reward = self.np_random.normal(-0.1) if self.state else 0.0
        ended, self.state = self.state == 1 or action == 1, 1
        return 1, reward, ended, False, {"action_mask": np.ones(10, bool)}


def cliff(rule, seed, backend):
    """Example 6.6: the return of each of 500 episodes."""
    settings = {"alpha": 0.5, "epsilon": 0.1, "gamma": 1, "episodes": 500}
    agent = qfpga.QLearning("CliffWalking-v1", rule=rule, seed=seed, backend=backend, **settings)
    return [episode["return"] for episode in quietly(agent).learn().episodes]


def bias(seed, backend):
    """Figure 6.5: whether each of 300 episodes went the wrong way, which takes two steps."""
    settings = {"alpha": 0.1, "epsilon": 0.1, "gamma": 1, "episodes": 300, "action_mask": True}
    agent = qfpga.QLearning(Bias(), seed=seed, backend=backend, **settings)
    return [episode["steps"] == 2 for episode in quietly(agent).learn().episodes]


def bandit(initial_q, epsilon, seed, backend):
    """Figure 2.3: whether each of 1,000 pulls was of the best arm. It drives its own plant."""
    rng = np.random.default_rng(seed)
    means, best = rng.normal(size=10), []
    agent = qfpga.QLearning(
        observation_space=spaces.Discrete(1),
        action_space=spaces.Discrete(10),
        alpha=0.1,
        epsilon=epsilon,
        initial_q=initial_q,
        seed=seed,
        backend=backend,
    )
    for _ in range(1_000):
        arm = agent.start(0)
        agent.step(0, rng.normal(means[arm]), terminated=True)
        best.append(arm == means.argmax())
    agent.close()
    return best


def quietly(agent):
    agent.progress = agent.logs_notes = False
    return agent


def figures(runs, backend="sim"):
    """By title and label, the mean curve over this many runs; a fifth as many for the cliff."""

    def mean(experiment, *arguments, count=runs):
        return np.mean([experiment(*arguments, seed, backend) for seed in range(count)], axis=0)

    return {
        "Cliff walking: return": {
            "Q-learning": mean(cliff, "q-learning", count=runs // 5),
            "SARSA": mean(cliff, "sarsa", count=runs // 5),
        },
        "Maximisation bias: share going left": {"Q-learning": mean(bias)},
        "10-armed bandit: share of best pulls": {
            "optimistic, greedy": mean(bandit, 5.0, 0),
            "realistic, epsilon 0.1": mean(bandit, 0.0, 0.1),
        },
    }


if __name__ == "__main__":
    picture = Figure(figsize=(13, 3.6), layout="compressed")
    found = figures(int(sys.argv[1]) if sys.argv[1:] else 200)
    for plot, (title, curves) in zip(picture.subplots(1, 3), found.items(), strict=True):
        for label, curve in curves.items():
            plot.plot(curve, label=label, linewidth=1)
            print(f"{title}, {label}: {curve[-100:].mean():.3g} over the last 100 episodes")
        plot.set(title=title, xlabel="episode", ylim=(-100, 0) if "Cliff" in title else (0, 1))
        plot.legend()
    picture.savefig("sutton_barto.png", dpi=120)

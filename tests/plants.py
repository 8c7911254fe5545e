"""Small environments, logs and exact answers that several test files share."""

import gymnasium
import numpy as np
from gymnasium import spaces

COLUMNS = ("state", "action", "reward", "next_state", "terminated")


def log_of(*rows):
    return dict(zip(COLUMNS, map(list, zip(*rows, strict=True)), strict=True))


def random_log(env, steps, seed=0):
    rng, rows = np.random.default_rng(seed), []
    seen, _ = env.reset(seed=seed)
    for action in rng.integers(env.action_space.n, size=steps).tolist():
        reached, reward, terminated, truncated, _ = env.step(action)
        rows.append((seen, action, reward, reached, terminated))
        seen = env.reset()[0] if terminated or truncated else reached
    return log_of(*rows)


class Counted(gymnasium.Env):
    """A user's own object, which may be real: it counts what is done to it."""

    steps = resets = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.resets += 1
        return self.begin(), {}

    def step(self, action):
        self.steps += 1
        return *self.move(action), {}


class Arms(Counted):
    """Arm n pays n."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(5)

    def __init__(self):
        self.taken = []

    def begin(self):
        return 0

    def move(self, action):
        self.taken.append(action)
        return 0, float(action), True, False


class Corridor(Counted):
    """Action 1 goes on, 0 goes back, and 2 stays put at a fine. The far end pays `prize(steps)`."""

    action_space = spaces.Discrete(3)

    def __init__(self, length=6, fine=0.0, prize=lambda steps: 1.0, limit=60):
        self.observation_space = spaces.Discrete(length)
        self.length, self.fine, self.prize, self.limit = length, fine, prize, limit

    def begin(self):
        self.place = self.age = 0
        return 0

    def move(self, action):
        self.place, self.age = max(self.place + (-1, 1, 0)[action], 0), self.age + 1
        done = self.place == self.length - 1
        reward = self.prize(self.age) if done else -self.fine * (action == 2)
        return self.place, reward, done, self.age == self.limit


class Tank(Counted):
    """A level in raw units that never ends. It drains, and action 1 fills it; 500 is best."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (1,), float), spaces.Discrete(2)

    def begin(self):
        self.level = np.array([450.0])
        return self.level

    def move(self, action):
        self.level += 20 * (2 * action - 1) + self.np_random.normal(0, 3) + (500 - self.level) / 50
        return self.level, -abs(self.level[0] - 500) / 100, False, False


class Tables(Counted):
    """Plays `chance` (states x actions x states) and `reward`; the last state is the ending."""

    def __init__(self, chance, reward):
        self.edges, self.reward = chance.cumsum(axis=2), reward
        self.observation_space, self.action_space = map(spaces.Discrete, chance.shape[:2])

    def begin(self):
        self.place = 0
        return 0

    def move(self, action):
        was = self.place, action
        self.place = int(self.edges[was][:-1].searchsorted(self.np_random.random(), "right"))
        return self.place, self.reward[was][self.place], self.place == len(self.edges) - 1, False


def policy_values(chance, reward, policy, gamma):
    """By linear algebra, which the product does not use. The last state is the ending."""
    taken = np.arange(len(policy)), policy
    moves, pay = chance[taken][:-1, :-1], (chance * reward).sum(axis=2)[taken][:-1]
    return np.linalg.solve(np.eye(len(pay)) - gamma * moves, pay)


def best_values(chance, reward, gamma, allowed=True):
    """By policy iteration."""
    policy = np.broadcast_to(allowed, chance.shape[:2]).argmax(axis=1)
    for _ in range(50):
        values = policy_values(chance, reward, policy, gamma)
        q = (chance * (reward + gamma * np.append(values, 0))).sum(axis=2)
        policy = np.where(allowed, q, -np.inf).argmax(axis=1)
    return values

"""A problem given as NumPy arrays: how much stock to order each day."""

import numpy as np

import qfpga

SHELF = 8
DEMAND = {0: 0.2, 1: 0.4, 2: 0.3, 3: 0.1}
PRICE, COST, DELIVERY, STORAGE = 9.0, 4.0, 6.0, 0.3


def inventory() -> qfpga.Problem:
    """The state is the stock in the morning, and the action is the order."""
    transitions = np.zeros((SHELF + 1, SHELF + 1, SHELF + 1))
    rewards = np.zeros((SHELF + 1, SHELF + 1))
    for stock, order in np.ndindex(rewards.shape):
        shelved = min(stock + order, SHELF)
        rewards[stock, order] = -COST * order - DELIVERY * (order > 0) - STORAGE * shelved
        for demand, chance in DEMAND.items():
            sold = min(demand, shelved)
            transitions[stock, order, shelved - sold] += chance
            rewards[stock, order] += chance * PRICE * sold
    return qfpga.Problem.from_arrays(
        transitions, rewards, start=0, time_limit=30, actions_first=False
    )


if __name__ == "__main__":
    agent = qfpga.QLearning(inventory(), gamma=0.95, updates=500_000).learn()
    report = agent.report()
    print("Order, by stock:", agent.policy)
    print(f"Worth {report['policy_value']:.2f}; the optimum is {report['optimal_value']:.2f}")

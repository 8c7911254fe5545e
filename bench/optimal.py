"""How long a tabular device takes to reach the optimal policy."""

from qfpga.golden.device import Device
from qfpga.golden.problem import Problem
from qfpga.spec.numbers import rate_value

_FIRST_CHECK = 32
_GROWTH = 1.05


def until_optimal(device: Device, problem: Problem, most: int) -> dict[str, int] | None:
    """The counters at the first check that finds the greedy policy optimal, within `most` updates.

    Each check drains the pipeline, so the counters come from a second run, made in one piece.
    """
    start, gamma = device.snapshot(), rate_value(device.read("gamma")["gamma"])
    best, made = problem.optimal_value(gamma), 0
    while made < most:
        step = min(max(round(made * (_GROWTH - 1)), _FIRST_CHECK), most - made)
        device.run(step)
        made += step
        policy = device.read("q")["q"].argmax(axis=1)
        if problem.policy_value(policy, gamma) >= best - 1e-9:
            before = device.counters()
            device.write(start)
            device.run(made)
            return {name: count - before[name] for name, count in device.counters().items()}
    return None

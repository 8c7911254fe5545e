"""From an agent's state to its report, its tables and its pictures."""

import dataclasses
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from qfpga.host.agents.policy import Greedy
from qfpga.host.agents.settings import flag
from qfpga.host.agents.state import State
from qfpga.host.problems.evaluation import Evaluation, play, play_tables, random_policy
from qfpga.host.problems.tasks import Task
from qfpga.host.reports.files import records_csv
from qfpga.host.reports.notes import falls_short
from qfpga.spec.regmap import Source

_PLACES = {Source.CHIP: "chip", Source.LIVE: "host", Source.RECORDED: "log"}
_COUNTS = ("updates", "writes", "saturations", "steps", "episodes")
_RANDOM_EPISODES = 100


def summary(state: State, task: Task | None, policy: Greedy) -> dict[str, Any]:
    """What a report holds before any episode is played."""
    settings, fields = state.settings, state.settings.__dataclass_fields__
    versions = {name: version(name) for name in ("qfpga", "numpy", "gymnasium", "amaranth")}
    report: dict[str, Any] = {
        "agent": state.config.kind,
        "problem": state.problem,
        "env_args": (state.source or {}).get("env_args", {}),
        "environment": _PLACES[state.image["source"]],
        **{name: state.counters[name] for name in _COUNTS},
        "mean_return": None,
        "largest_reward": state.largest_reward,
        "driven": task is not None and (task.env, task.log, task.problem) == (None, None, None),
        "unfinished": state.unfinished,
        "doubts": task.log.doubts if task and task.log else [],
        "tuned_by": [
            fields[name].metadata["off"] if getattr(settings, name) is False else flag(name)
            for name in state.tuned
            if getattr(settings, name) is not False or fields[name].metadata["off"]
        ],
        "settings": dataclasses.asdict(settings),
        "core": dataclasses.asdict(state.config),
        "versions": versions | {"python": platform.python_version()},
    }
    if task is not None and task.problem is not None and not settings.action_mask:
        report["policy_value"] = task.problem.policy_value(policy.on_states(task), settings.gamma)
        report["optimal_value"] = task.problem.optimal_value(settings.gamma)
    return report


def returns(greedy: Evaluation, random: Evaluation, task: Task) -> dict[str, Any]:
    """The greedy policy's return, and what it is to be judged beside."""
    limit = task.problem.time_limit if task.problem and task.problem.layout else None
    return {
        "mean_return": greedy.mean_return,
        "random_return": random.mean_return,
        "threshold": task.threshold,
        "never_arrives": greedy.mean_length == limit,
        "evaluation": dataclasses.asdict(greedy) | {"standard_error": greedy.standard_error},
        "random_evaluation": dataclasses.asdict(random) | {"standard_error": random.standard_error},
    }


def solved(report: Mapping[str, Any]) -> bool | None:
    """Whether the policy is near the optimum or past the threshold; None if there is neither."""
    if "optimal_value" in report:
        return not falls_short(report["policy_value"], report["optimal_value"])
    threshold = report.get("threshold")
    return None if threshold is None else report["mean_return"] >= threshold


def play_randomly(task: Task, episodes: int, seed: int, steps: int, *, masked: bool) -> Evaluation:
    if (problem := task.problem) is not None and task.trusted_tables and not masked:
        evenly = np.full((problem.states, problem.actions), 1 / problem.actions)
        return play_tables(evenly, problem, _RANDOM_EPISODES, seed)
    policy = random_policy(task.actions.count, seed, masked)
    return play(policy, task.spare_walkers(), episodes, seed, steps)


def tables(
    state: State, curve: Sequence[Mapping[str, Any]], episodes: Sequence[Mapping[str, Any]]
) -> dict[str, bytes]:
    found = {"curve.csv": curve, "episodes.csv": episodes, "policy.csv": state.policy_rows()}
    return {name: records_csv(rows) for name, rows in found.items() if rows}


def policy_figure(
    state: State, task: Task | None, policy: Greedy, axes: tuple[int, int], at: Any
) -> Any:
    """A grid's arrows; else a plane of the observations; else the whole table, if there is one."""
    from qfpga.host.reports import plots

    title, layout = f"{state.problem}: greedy policy", task and task.problem and task.problem.layout
    if not layout and (plane := policy.plane(axes, at)):
        names = policy.actions.labels(np.arange(policy.actions.count)).tolist()
        return plots.plane_map(*plane, axes, list(map(str, names)), title)
    if (q := policy.table()) is None:
        return None
    return plots.policy_map(layout, q, title) if layout else plots.table_map(q, title)

"""What a tabular agent says of itself: its report, its advice, its pictures and its header."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from qfpga.host.agents.agent import csv_bytes
from qfpga.host.agents.tabular.number_format import USUAL
from qfpga.host.agents.tabular.sizing import why_stepped
from qfpga.host.reports.arrows import arrows
from qfpga.spec.regmap import Source

if TYPE_CHECKING:
    from qfpga.host.agents.tabular.agent import QLearning

_PLACES = {Source.CHIP: "chip", Source.LIVE: "host", Source.RECORDED: "log"}


def results(agent: QLearning) -> dict[str, Any]:
    settings, task, source = agent.settings, agent.opened_task, Source(agent.image["source"])
    found: dict[str, Any] = {"environment": _PLACES[source]}
    if source == Source.CHIP:
        found["exploring_starts"] = settings.exploring_starts
        found["episode_steps"] = agent.image["time_limit"]
        found["settled"] = task is not None and agent.experience().settled()
    elif source == Source.LIVE and task is not None:
        found["host_stepped_because"] = why_stepped(task, settings, agent.config.outcomes)
    if task is not None and (problem := task.problem) is not None:
        greedy = agent.q_table[np.arange(problem.states), agent.policy]
        found["policy_value"] = problem.policy_value(agent.policy, settings.gamma)
        found["optimal_value"] = float(problem.start @ agent.optimal_q.max(axis=1))
        found["learned_value"] = float(problem.start @ greedy)
    return found | {
        "notes": list(_notes(agent, source, found)),
        "number_format": dataclasses.asdict(agent.format) | {"rescales": agent.rescales},
        "settings": dataclasses.asdict(settings),
    }


def alarms(agent: QLearning) -> Iterator[str]:
    """What makes the table untrustworthy, and what to change."""
    settings, q, source = agent.settings, agent.q_table, Source(agent.image["source"])
    if not agent.updates:
        return
    if not q.any() and 0 < 2 * agent.small_reward * agent.rate("alpha") < agent.format.resolution:
        yield "every update rounded to nothing; raise --alpha or --bits"
        return
    if not agent.small_reward or (not q.any() and settings.alpha):
        yield (
            "no reward was ever seen, so the policy is arbitrary; "
            + {
                Source.CHIP: "check the problem's rewards, or raise --updates or --epsilon",
                Source.LIVE: "raise --updates or --epsilon, or make rewards easier to find",
                Source.RECORDED: "check the log's reward column",
            }[source]
        )
        return
    if saturations := agent.counters["saturations"]:
        wider = "raise --bits, or " if agent.config.bits < 32 else ""
        yield (
            f"{saturations:,} updates saturated at {agent.format.limit:.3g}, so values are wrong; "
            f"{wider}lower --gamma"
        )
    if agent.rate("alpha") > 4 * (settings.alpha_floor or 1):
        yield (
            f"the learning rate is still {agent.rate('alpha'):.2g}, since its decay was planned "
            f"over {agent.planned_updates:,} updates; go on learning, or plan fewer with updates="
        )


def _notes(agent: QLearning, source: Source, found: Mapping[str, Any]) -> Iterator[str]:
    settings, q = agent.settings, agent.q_table
    if agent.opened_task and agent.opened_task.log:
        yield from agent.opened_task.log.doubts
    if not agent.updates:
        return
    if raised := list(alarms(agent)):
        yield from raised
        return
    if "optimal_value" in found and not settings.sarsa:
        best = found["optimal_value"]
        if best - found["policy_value"] > 0.02 * abs(best) + 1e-9 * agent.format.limit:
            yield f"the policy is more than 2% short of the optimum; {_remedy(agent, found)}"
    if (
        agent.opened_task
        and (grid := agent.opened_task.problem)
        and grid.layout
        and found.get("settled")
        and agent.evaluate().mean_length == grid.time_limit
    ):
        yield f"no episode ends within the time limit of {grid.time_limit:,} steps"
    if settings.increase_only and source == Source.LIVE:
        yield (
            "the increase filter is right only if the environment is deterministic and has no "
            "reward below those of a short probe; if in doubt, use --write-filter changed"
        )
    if source == Source.RECORDED and not (settings.action_mask or settings.sarsa):
        misled = (np.where(agent.allowed, q, -np.inf).max(axis=1) < q.max(axis=1)).sum()
        if misled:
            yield (
                f"in {misled:,} states an action that the log never shows keeps the highest "
                "value, its initial one; the policy skips it, but values that lead there are too "
                "high, which --action-mask prevents"
            )


def _remedy(agent: QLearning, found: Mapping[str, Any]) -> str:
    settings, problem = agent.settings, agent.task.problem
    if agent.config.bits < USUAL:
        return "raise --bits, or compare with --backend float"
    if problem and not problem.deterministic and settings.alpha == settings.alpha_floor:
        return "let the learning rate decay: drop --alpha, or give --alpha-floor"
    if settings.gamma == 1:
        return "at gamma 1 going round in circles may cost nothing, so lower --gamma"
    return "raise --alpha or --bits" if found.get("settled") else "raise --updates"


def lines(agent: QLearning, report: Mapping[str, Any]) -> list[str]:
    number, problem = agent.format, agent.task.problem
    if report["environment"] == "host":
        where = f"stepped on the host, since {report['host_stepped_because']}"
    elif report["environment"] == "log":
        where = f"{len(agent.task.log or ()):,} recorded transitions, in file order"
    else:
        starts = "any reachable state" if report["exploring_starts"] else "its own starts"
        where = f"on chip, with episodes from {starts}"
    text = [
        f"environment: {where}",
        f"table: {agent.observations.count:,} states x {agent.actions.count} actions, "
        f"{number.bits} bits a word, {number.fraction_bits} of them after the point",
    ]
    if problem is not None:
        if problem.layout is not None:
            text += [f"  {row}" for row in arrows(problem.layout, agent.policy)]
        text.append(
            f"policy value: {report['policy_value']:.5g} beside an optimum of "
            f"{report['optimal_value']:.5g} (exact, at gamma {agent.settings.gamma:g}); "
            f"the table says {report['learned_value']:.5g}"
        )
    return text


def files(agent: QLearning) -> dict[str, bytes]:
    """The policy as a table and as a picture."""
    from qfpga.host.reports import plots

    q, policy, task = agent.q_table, agent.policy, agent.opened_task
    rows = np.arange(len(q))
    values, title = q[rows, policy], f"{agent.problem_name}: greedy policy"
    states = agent.observations.labels(rows) if agent.observations.is_scalar else rows
    table = zip(
        states.tolist(), agent.actions.labels(policy).tolist(), values.tolist(), strict=True
    )
    if task is not None and task.problem is not None and task.problem.layout is not None:
        figure = plots.policy_map(task.problem.layout, values, policy, title)
    else:
        figure = plots.table_map(q, policy, title)
    return {
        "policy.csv": csv_bytes([("state", "action", "value"), *table]),
        "policy.png": plots.png(figure),
    }


def header(agent: QLearning) -> list[str]:
    """What the user of an exported agent must know to connect it."""
    return [
        f"A greedy agent for {json.dumps(agent.problem_name)}, after {agent.updates:,} updates.",
        f"A table word or a reward is worth word * 2^{-agent.format.fraction_bits}.",
        "An observation is a row of the table, counted from 0 with the last component fastest, "
        f"in {_space(agent.observations.form)}.",
        f"An action is a column, counted from 0, in {_space(agent.actions.form)}.",
    ]


def _space(form: Mapping[str, Any]) -> str:
    if len(form.get("names", ())) > 64:
        return "the order of policy.csv, in the agent's folder"
    return json.dumps(form)

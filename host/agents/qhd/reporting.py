"""What a QHD agent says of itself: its report, its advice, its picture and its header."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from qfpga.host.agents.qhd.scaling import LEAST_WORD, MOST_WORD
from qfpga.host.reports.arrows import arrows
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import INPUT_FRACTION_BITS

if TYPE_CHECKING:
    from qfpga.host.agents.qhd.agent import QHD

_HELD_SHARE, _LOST_SHARE = 0.01, 0.1


def results(agent: QHD) -> dict[str, Any]:
    task, gamma = agent.opened_task, agent.settings.gamma
    found: dict[str, Any] = {
        "environment": "host",
        "steps": agent.steps,
        "solved": agent.solved,
        "best_policy": agent.best_point,
    }
    if task is not None and (problem := task.problem) is not None:
        best = agent.best
        found["policy_value"] = problem.policy_value(best.choose(best.on_states(task)), gamma)
        found["optimal_value"] = problem.optimal_value(gamma)
    return found | {
        "notes": list(_notes(agent)),
        "number_format": {
            "value_bits": agent.config.value_bits,
            "fraction_bits": agent.fraction_bits,
            "rescales": agent.rescales,
        },
        "settings": dataclasses.asdict(agent.settings),
    }


def _notes(agent: QHD) -> Iterator[str]:
    if not agent.steps:
        return
    if not agent.largest_reward:
        yield (
            "no reward was ever seen, so the policy is arbitrary; raise --updates or --epsilon, "
            "or make rewards easier to find"
        )
    if saturations := agent.counters["saturations"]:
        yield (
            f"{saturations:,} updates saturated, so learning may have diverged; lower --alpha or "
            "--gamma, or set --target-period"
        )
    if agent.lost_rewards > _LOST_SHARE * agent.steps:
        yield (
            f"{agent.lost_rewards:,} rewards rounded to 0, in a format that must hold one of "
            f"{agent.largest_reward:.3g}; {'raise --bits, ' * (agent.config.bits < QHDConfig.bits)}"
            "lower --gamma, or bring the rewards closer in size"
        )
    for k, held in enumerate(agent.held_inputs.tolist()):
        if held > _HELD_SHARE * agent.steps:
            yield (
                f"input {k} was over 4 times its scale of {agent.scaling.scale[k]:.3g} from its "
                f"centre, and saturated, in {held:,} observations; raise it with --scale"
            )


def lines(agent: QHD, report: Mapping[str, Any]) -> list[str]:
    config, scaling, problem = agent.config, agent.scaling, agent.task.problem
    pairs = zip(scaling.centre, scaling.scale, strict=True)
    text = [
        f"environment: stepped on the host, {agent.steps:,} steps in "
        + f"{len(agent.returns):,} episodes{', solved' * agent.solved}",
        f"model: {config.dim:,} dimensions x {config.actions} actions, {config.bits} bits a word",
        "inputs: " + ", ".join(f"{centre:.3g} +- {scale:.3g}" for centre, scale in pairs),
    ]
    if problem is not None:
        if problem.layout is not None:
            policy = agent.best.choose(agent.best.on_states(agent.task))
            text += [f"  {row}" for row in arrows(problem.layout, policy)]
        text.append(
            f"policy value: {report['policy_value']:.5g} beside an optimum of "
            f"{report['optimal_value']:.5g} (exact, at gamma {agent.settings.gamma:g})"
        )
    if agent.best_point and "final_mean_return" in report:
        text.append(
            f"policy kept: the best, from update {agent.best_point['updates']:,}; "
            f"the final one's mean return is {report['final_mean_return']:.4g}"
        )
    return text


def files(agent: QHD) -> dict[str, bytes]:
    """For a grid, the policy over its values."""
    task = agent.opened_task
    if task is None or task.problem is None or task.problem.layout is None:
        return {}
    from qfpga.host.reports import plots

    q, title = agent.best.on_states(task), f"{agent.problem_name}: greedy policy"
    figure = plots.policy_map(task.problem.layout, q.max(axis=1), q.argmax(axis=1), title)
    return {"policy.png": plots.png(figure)}


def header(agent: QHD) -> list[str]:
    """What the user of an exported agent must know to connect it."""
    scaling = agent.scaling
    return [
        f"A greedy agent for {json.dumps(agent.problem_name)}: the best policy of "
        f"{agent.counters['updates']:,} updates.",
        f"With x[0], x[1]... for {scaling.features.describe()}, send these words, rounded and held "
        f"within {LEAST_WORD} to {MOST_WORD}:",
        *(
            f"  observation[{k}] = (x[{k}] - {centre!r}) * ({1 << INPUT_FRACTION_BITS} / {scale!r})"
            for k, (centre, scale) in enumerate(zip(scaling.centre, scaling.scale, strict=True))
        ),
        f"An answer of 0 is the problem's action {agent.first_action}.",
        f"To learn on, set learn to 1 and send each reward times 2^{agent.best.fraction_bits}.",
    ]

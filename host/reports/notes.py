"""What went wrong in a run and what to do about it, read from its report."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

Report = Mapping[str, Any]

_HELD_SHARE, _LOST_SHARE = 0.01, 0.1
_SAMPLED_SLACK = 0.1  # the best policy on a sample of steps looks better than it is


def falls_short(value: float, best: float, share: float = 0.02) -> bool:
    return best - value > share * abs(best)


def notes(report: Report) -> list[str]:
    found = list(report["doubts"])
    if dead_ends := report.get("dead_ends"):
        found.append(
            f"the log never leaves {dead_ends:,} of the states that it reaches; if episodes "
            "end there, "
            "mark those rows as terminated"
        )
    if report["updates"]:
        found += _numbers(report)
        found += [f"{fault}; {remedy}" for fault, remedy in _failures(report)][:1]
    return found


def _numbers(report: Report) -> Iterator[str]:
    steps, core = report["steps"], report["core"]
    if (saturations := report["saturations"]) > report.get("saturations_settled", 0):
        remedy = "lower --gamma" if report["settings"]["gamma"] > 0.99 else _remedy(report)
        yield (
            f"{saturations:,} updates saturated at the limit of {core['bits']} bits, so values "
            f"are wrong; {remedy}"
        )
    if (lost := report.get("lost_rewards", 0)) > _LOST_SHARE * steps and not report.get("solved"):
        yield (
            f"{lost:,} rewards rounded away, in a format that must hold one of "
            f"{report['largest_reward']:.3g}; lower --gamma, or bring the rewards closer in size"
        )
    for k, held in enumerate(report.get("held_inputs", ())):
        if held > _HELD_SHARE * steps:
            yield (
                f"input {k} was over 4 times its scale of "
                f"{report['settings']['scale'][k]:.3g} from "
                f"its centre, and saturated, in {held:,} observations; raise it with --scale"
            )


def _failures(report: Report) -> Iterator[tuple[str, str]]:
    """The gravest first."""
    remedy, sarsa = _remedy(report), report["settings"].get("rule") == "sarsa"
    if not report["largest_reward"]:
        rewardless = report["environment"] != "host"
        yield (
            "no reward was ever seen, so the policy is arbitrary",
            ("check the problem's rewards" if rewardless else remedy),
        )
    if report.get("unbounded"):
        yield "some values grow for ever, round a loop that pays", "lower --gamma"
    if "optimal_value" in report:
        value, best = report["policy_value"], report["optimal_value"]
        if not falls_short(value, best):
            remedy = "it is the best at this discount, and knows no time limit: try another --gamma"
        elif not sarsa:
            yield f"the policy is worth {value:.4g}, and the optimum {best:.4g}", remedy
    if "evaluation" in report:
        mean, error = report["mean_return"], report["evaluation"]["standard_error"]
        random, threshold = report["random_return"], report["threshold"]
        noise = math.hypot(error, report["random_evaluation"]["standard_error"])
        # Where the optimum is known, no better than random may be the best there is.
        if mean < random - 3 * noise if "optimal_value" in report else mean <= random + noise:
            yield (
                f"the policy returns {mean:.4g}, no better than a random one's {random:.4g}",
                remedy,
            )
        if report["never_arrives"] and mean <= random + noise:
            longer = "raise --gamma, or the problem's time limit"
            yield "no episode ends within the time limit", longer if report["solved"] else remedy
        if threshold is not None and "optimal_value" not in report and mean + error < threshold:
            yield f"the policy returns {mean:.4g}, short of the threshold of {threshold:g}", remedy
    if (supported := report.get("supported")) and "optimal_value" not in report:
        value, best = supported["policy_value"], supported["best_value"]
        if falls_short(value, best, _SAMPLED_SLACK if report["environment"] == "host" else 0.02):
            yield (
                f"the policy is worth {value:.4g} where its experience supports {best:.4g}",
                remedy,
            )


def _remedy(report: Report) -> str:
    settings, more = report["settings"], f"--updates {4 * report['updates']}"
    resumed = "resumed_at_update" in report
    if report["driven"]:
        return "drive it for longer"
    tuned = [flag for flag in report["tuned_by"] if flag not in ("--settle", "--preset")]
    if tuned and not report.get("discrete"):
        return f"{'train afresh, and ' * resumed}drop {' and '.join(tuned)}"
    if report.get("discrete"):
        return "a table suits discrete observations: use --agent tabular, with no other flags"
    if report["unfinished"]:
        return (
            f"it has made {report['updates']:,} updates: call learn() with no count, or train "
            "--resume"
        )
    if settings.get("bins") is not None:
        return "bins may hide too much: try others, or --agent qhd"
    return f"if better is possible, {'train afresh and ' * resumed}try {more}" + " --settle" * (
        report["agent"] == "tabular"
    )

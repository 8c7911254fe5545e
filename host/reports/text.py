"""A run's report, for a person to read."""

from collections.abc import Iterator, Mapping
from typing import Any

from qfpga.golden.problem import Integers, Layout

_ARROWS = {
    (-1, 0): "↑",
    (1, 0): "↓",
    (0, -1): "←",
    (0, 1): "→",
    (-1, -1): "↖",
    (-1, 1): "↗",
    (1, -1): "↙",
    (1, 1): "↘",
}
_WIDEST, _TALLEST = 40, 40


def arrows(layout: Layout, policy: Integers) -> list[str]:
    """One line a row, with walls, holes and goals as letters; none if it would flood a screen."""
    width = len(layout.rows[0])
    if width > _WIDEST or len(layout.rows) > _TALLEST:
        return []
    return [
        " ".join(
            _ARROWS[layout.moves[policy[row * width + column]]] if cell in "S." else cell
            for column, cell in enumerate(cells)
        )
        for row, cells in enumerate(layout.rows)
    ]


def run_lines(report: Mapping[str, Any]) -> Iterator[str]:
    yield f"environment: {_where(report)}"
    core, number, settings = report["core"], report["number_format"], report["settings"]
    size = f"{report['states']:,} states" if "states" in report else f"{core['dim']:,} dimensions"
    yield (
        f"{'table' if 'states' in report else 'model'}: {size} x {core['actions']} actions, "
        f"{core['bits']} bits a word, values in steps of 2^{-number['fraction_bits']}"
    )
    if "centre" in settings:
        pairs = zip(settings["centre"], settings["scale"], strict=True)
        yield "inputs: " + ", ".join(f"{centre:.3g} +- {scale:.3g}" for centre, scale in pairs)
    updates = report["updates"]
    yield (
        f"updates: {updates:,} on {report['backend']}, of which "
        f"{report['writes'] / max(updates, 1):.1%} wrote and {report['saturations']:,} saturated, "
        f"in {report['seconds']:.1f} s"
    )
    if checked := report.get("updates_on_sim"):
        yield (
            f"checked: the circuit made the first {checked:,} updates, and its model matched it "
            "bit for bit; --backend sim runs the circuit throughout"
        )
    elif cycles := report.get("cycles"):
        rate = (updates - report.get("resumed_at_update", 0)) / cycles
        yield f"clocks: {cycles:,} counted, {rate:.3g} updates a clock"
    if host := report.get("settled_on_host"):
        yield (
            "settled: the host then solved the averages of that experience, and wrote them to the "
            f"table; the core's own policy was worth {host['core_policy_value']:.5g} of "
            f"{host['best_value']:.5g}"
        )
    if "optimal_value" in report:
        yield (
            f"policy value: {report['policy_value']:.5g} beside an optimum of "
            f"{report['optimal_value']:.5g} (exact, at gamma {settings['gamma']:g})"
        ) + (f"; the table says {report['learned_value']:.5g}" if "learned_value" in report else "")
    if report.get("best_policy") and "final_mean_return" in report:
        yield (
            f"policy kept: the best, from update {report['best_policy']['updates']:,}; "
            f"the final one's mean return is {report['final_mean_return']:.4g}"
        )
    if "evaluation" in report:
        yield return_line(report["evaluation"])
        yield beside_line(report)


def return_line(evaluation: Mapping[str, Any]) -> str:
    episodes, cut = evaluation["episodes"], evaluation["cut_episodes"]
    return (
        f"mean return: {evaluation['mean_return']:.4g} +- "
        f"{round(evaluation['std_return'], 12) / episodes**0.5:.2g} (standard error), greedy, "
        f"over {episodes:,} fresh episodes"
    ) + f"; {cut:,} never ended and were cut short" * bool(cut)


def beside_line(report: Mapping[str, Any]) -> str:
    line = f"beside: {report['random_return']:.4g} for a random policy"
    if report["threshold"] is None or "optimal_value" in report:
        return line
    return f"{line}, and the environment's threshold of {report['threshold']:g}"


def _where(report: Mapping[str, Any]) -> str:
    if report["environment"] == "log":
        return f"a log, of which {report['steps']:,} rows were replayed in file order"
    if report["environment"] == "chip":
        starts = "any reachable state" if report["exploring_starts"] else "its own starts"
        return f"on chip, with episodes from {starts}"
    why = f", since {report['host_stepped_because']}" if "host_stepped_because" in report else ""
    return f"stepped on the host{why}; {report['steps']:,} steps in {report['episodes']:,} episodes"

"""Pictures. They are built without pyplot, so they need no display and touch no global state."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from qfpga.golden.problem import Floats, Layout

Records = Sequence[Mapping[str, float]]

_MOST_ARROWS = 64 * 64
_MOST_POINTS = 200
_FLATTENING = 20


def axes(title: str, size: tuple[float, float] = (6.4, 4.0)) -> tuple[Figure, Axes]:
    """A figure with one plot. The title is users' text, so its dollar signs are not mathematics."""
    figure = Figure(figsize=size, layout="compressed")
    plot = figure.add_subplot()
    plot.set_title(title, parse_math=False)
    return figure, plot


def learning_curve(
    curve: Records,
    episodes: Records,
    title: str,
    threshold: float | None,
    kept: Mapping[str, float] | None,
) -> Figure | None:
    """Training's returns and the greedy policy's against updates; for a log, the mean value."""
    column = "mean_return" if any("mean_return" in point for point in curve) else "mean_value"
    points = [point for point in curve if column in point]
    # An entry that covers many on-chip episodes is of short ones from anywhere, as a rule.
    single = [episode for episode in episodes if "episodes" not in episode and episode["updates"]]
    if not points and not single:
        return None
    figure, plot = axes(title)
    if single:
        parts = np.array_split(
            [(e["updates"], e["return"]) for e in single], min(len(single), _MOST_POINTS)
        )
        means = np.array([part.mean(axis=0) for part in parts])
        plot.plot(*means.T, color="0.6", linewidth=1, label="training episodes")
    if points:
        updates, mean = (np.array([point[key] for point in points]) for key in ("updates", column))
        error = 1.96 * np.array([point.get("standard_error", 0) for point in points])
        label = "greedy policy" + ", with its 95% band" * bool(error.any())
        _band(plot, label, updates, mean, mean - error, mean + error)
    if kept:
        plot.plot(
            kept["updates"],
            kept["mean_return"],
            "*",
            color="C3",
            markersize=13,
            label="the policy kept",
        )
    _finish_curves(
        plot, "return" if column == "mean_return" or single else "mean learned value", threshold
    )
    return figure


def confidence_bands(
    bands: Mapping[str, tuple[Any, Any, Any, Any]], title: str, label: str, threshold: float | None
) -> Figure:
    """Learning curves by label, each as its updates, its mean and the two edges of its band."""
    figure, plot = axes(title, (7.2, 4.4))
    for name, band in bands.items():
        _band(plot, name, *band)
    _finish_curves(plot, f"{label} (95% band over seeds)", threshold)
    return figure


def plane_map(
    first: Floats,
    second: Floats,
    q: Floats,
    numbers: tuple[int, int],
    names: Sequence[str],
    title: str,
) -> Figure:
    """The greedy action and its value, side by side, over two numbers of the observation."""
    figure = Figure(figsize=(10, 4.2), layout="compressed")
    figure.suptitle(title, parse_math=False)
    actions, values = figure.subplots(1, 2, sharey=True)
    unlearned = ~np.where(np.isfinite(q), q, 0).any(axis=2).T
    colours = colormaps["tab10" if len(names) <= 10 else "turbo"]
    palette = ListedColormap(
        colours(np.arange(len(names)) if len(names) <= 10 else np.linspace(0, 1, len(names)))
    )
    chosen, best = (
        np.ma.masked_array(each.T, unlearned) for each in (q.argmax(axis=2), q.max(axis=2))
    )
    mesh = actions.pcolormesh(first, second, chosen, cmap=palette, vmin=-0.5, vmax=len(names) - 0.5)
    bar = figure.colorbar(mesh, label="greedy action")
    bar.set_ticks(range(len(names)), labels=names, parse_math=False)
    figure.colorbar(values.pcolormesh(first, second, best), label="learned value")
    for plot in actions, values:
        plot.set_xlabel(f"observation[{numbers[0]}]")
    actions.set_ylabel(f"observation[{numbers[1]}]")
    return figure


def policy_map(layout: Layout, q: Floats, title: str) -> Figure:
    """Each cell's greedy move, as an arrow, over its value."""
    values, policy = q.max(axis=1), q.argmax(axis=1)
    cells = np.array([list(row) for row in layout.rows])
    height, width = cells.shape
    floor = np.isin(cells, ["S", "."])
    figure, plot = axes(title, (7.0, float(np.clip(1.0 + 5.6 * height / width, 2.4, 8.0))))
    ground = ListedColormap(["#8c8c8c", "#1a1a1a", "#ffffff"])
    plot.imshow((cells == "H") + 2 * (cells == "G"), cmap=ground, vmin=0, vmax=2)
    shown = np.ma.masked_array(values.reshape(cells.shape), ~floor)
    heat = plot.imshow(shown, cmap="viridis")
    figure.colorbar(heat, label="learned value")
    if cells.size <= _MOST_ARROWS:
        row, column = np.nonzero(floor)
        down, right = np.array(layout.moves)[policy.reshape(cells.shape)[floor]].T
        ink = np.where(np.asarray(heat.norm(shown[floor])) > 0.55, "black", "white")
        length = 0.6 / np.hypot(down, right)
        style: Any = {"angles": "xy", "scale_units": "xy", "units": "xy", "scale": 1, "width": 0.06}
        plot.quiver(column, row, right * length, down * length, color=ink, pivot="mid", **style)
        size = min(16.0, 190 / max(height, width))
        for letter, colour, shift in ("G", "black", 0), ("H", "white", 0), ("S", "red", 0.32):
            for y, x in np.argwhere(cells == letter) - shift:
                font = {"color": colour, "size": size * (1 - shift), "weight": "bold"}
                plot.text(x, y, letter, font, ha="center", va="center")
    for axis in plot.xaxis, plot.yaxis:
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def table_map(q: Floats, title: str) -> Figure:
    """For a problem that is no grid: the table as a heat map, with a dot on each greedy action."""
    figure, plot = axes(title, (8.0, 3.6))
    heat = plot.imshow(q.T, cmap="viridis", aspect="auto", interpolation="nearest")
    figure.colorbar(heat, label="learned value")
    size = float(np.clip(3000 / len(q), 0.2, 30))
    plot.scatter(range(len(q)), q.argmax(axis=1), s=size, color="red", linewidths=0)
    plot.set(xlabel="state (a dot marks its greedy action)", ylabel="action")
    for axis in plot.xaxis, plot.yaxis:
        axis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _band(plot: Axes, label: str, updates: Any, mean: Any, low: Any, high: Any) -> None:
    (line,) = plot.plot(updates, mean, marker=".", markersize=4, label=label)
    plot.fill_between(updates, low, high, color=line.get_color(), alpha=0.2, linewidth=0)


def _finish_curves(plot: Axes, label: str, threshold: float | None) -> None:
    plot.set(xlabel="updates", ylabel=label)
    plot.grid(alpha=0.3)
    if not plot.lines:
        return
    updates, values = np.concatenate([np.asarray(line.get_xydata()) for line in plot.lines]).T
    if 0 < 100 * updates.min() < updates.max() and np.median(updates) < updates.max() / 10:
        plot.set_xscale("log")  # the points crowd at the start
    plot.xaxis.set_major_formatter(EngFormatter())
    # An episode that never ended can return a thousand times what the others do.
    sizes = abs(values[values != 0])
    if (
        sizes.size
        and sizes.max() > _FLATTENING * (usual := float(np.quantile(sizes, 0.02, method="lower")))
        and abs(values).argmax() == values.argmin()
    ):
        plot.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(usual)), linscale=2)
    if threshold is not None:
        plot.axhline(threshold, color="0.2", linestyle="--", linewidth=1, label="threshold")
    for text in plot.legend().get_texts():
        text.set_parse_math(False)

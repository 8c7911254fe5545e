"""Pictures. They are built without pyplot, so they need no display and touch no global state."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from qfpga.golden.problem import Floats, Integers, Layout

_MOST_ARROWS = 64 * 64


def png(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=120)
    return image.getvalue()


def axes(title: str, size: tuple[float, float] = (6.4, 4.0)) -> tuple[Figure, Axes]:
    """A figure with one plot. The title is users' text, so its dollar signs are not mathematics."""
    figure = Figure(figsize=size, layout="compressed")
    plot = figure.add_subplot()
    plot.set_title(title, parse_math=False)
    return figure, plot


def learning_curve(curve: Sequence[Mapping[str, float]], title: str) -> Figure:
    """The greedy policy's return against updates; for a log, which has none, the mean value."""
    column, label = "mean_return", "greedy policy's mean return"
    if column not in curve[0]:
        column, label = "mean_value", "mean learned value of the log's states"
    figure, plot = axes(title)
    plot.plot([p["updates"] for p in curve], [p[column] for p in curve], marker="o", markersize=3)
    _label_curve(plot, label)
    return figure


def confidence_bands(bands: Mapping[str, tuple[Any, Any, Any, Any]], title: str) -> Figure:
    """Learning curves by label, each as its updates, its mean and the two edges of its band."""
    figure, plot = axes(title, (7.2, 4.4))
    for label, (updates, mean, low, high) in bands.items():
        (line,) = plot.plot(updates, mean, label=label)
        plot.fill_between(updates, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    _label_curve(plot, "greedy policy's mean return (95% band over seeds)")
    for text in plot.legend().get_texts() if bands else ():
        text.set_parse_math(False)
    return figure


def policy_map(layout: Layout, values: Floats, policy: Integers, title: str) -> Figure:
    """Each cell's greedy move, as an arrow, over its value."""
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


def table_map(q: Floats, policy: Integers, title: str) -> Figure:
    """For a problem that is no grid: the table as a heat map, with a dot on each greedy action."""
    figure, plot = axes(title, (8.0, 3.6))
    heat = plot.imshow(q.T, cmap="viridis", aspect="auto", interpolation="nearest")
    figure.colorbar(heat, label="learned value")
    size = float(np.clip(3000 / len(q), 0.2, 30))
    plot.scatter(range(len(q)), policy, s=size, color="red", linewidths=0)
    plot.set(xlabel="state (a dot marks its greedy action)", ylabel="action")
    for axis in plot.xaxis, plot.yaxis:
        axis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _label_curve(plot: Axes, label: str) -> None:
    plot.set(xlabel="updates", ylabel=label)
    updates = np.asarray(plot.lines[0].get_xdata()) if plot.lines else np.zeros(1)
    if 0 < 100 * updates[0] < updates[-1] and np.median(updates) < updates[-1] / 10:
        plot.set_xscale("log")  # the points crowd at the start
    plot.xaxis.set_major_formatter(EngFormatter())
    plot.grid(alpha=0.3)

"""The runs of a sweep, as tables and pictures."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from qfpga.host.agents.saving import Folder, check_folder
from qfpga.host.reports.files import png_bytes, records_csv
from qfpga.spec.errors import QfpgaError
from qfpga.synth.files import replace_files

FILES = ("runs.csv", "summary.csv", "episodes.csv", "curves.png", "episodes.png")

_FIGURES = (
    "mean_return",
    "random_return",
    "policy_value",
    "optimal_value",
    "updates",
    "writes",
    "saturations",
)
_RESAMPLES = 2_000
_MOST_POINTS = 200


@dataclass(frozen=True)
class Run:
    """One agent of a sweep: its point of the grid, its seed, its report and its learning curves."""

    settings: dict[str, Any]
    seed: int
    report: dict[str, Any]
    curve: list[dict[str, float]]
    episodes: list[dict[str, float]]

    @property
    def label(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.settings.items()) or "defaults"


@dataclass(frozen=True)
class Sweep:
    """The runs of a sweep, in the grid's order and then by seed."""

    problem: str
    runs: list[Run]

    def table(self) -> list[dict[str, Any]]:
        """One row a run; `pandas.DataFrame` takes it as it is."""
        return [
            run.settings
            | {"seed": run.seed}
            | {name: run.report[name] for name in _FIGURES if name in run.report}
            | {"settled_on_host": bool(run.report.get("settled_on_host"))}
            | {"notes": " | ".join(run.report["notes"])}
            for run in self.runs
        ]

    def summary(self) -> list[dict[str, Any]]:
        """One row a point of the grid: the mean return over seeds, and its 95% interval."""
        rows = []
        for runs in self._groups().values():
            reports = [run.report for run in runs]
            interval = _interval(np.array([report["mean_return"] for report in reports]))
            rows.append(
                runs[0].settings
                | {"seeds": len(runs)}
                | dict(zip(("mean_return", "low", "high"), map(float, interval), strict=True))
                | {"random_return": fmean(report["random_return"] for report in reports)}
                | {"updates": round(fmean(report["updates"] for report in reports))}
                | {"saturations": sum(report["saturations"] for report in reports)}
            )
        return rows

    def notes(self) -> list[str]:
        """For each point of the grid: how many runs have notes, and the first one's."""
        found = []
        for label, runs in self._groups().items():
            if noted := [run for run in runs if run.report["notes"]]:
                where = f"{label}, {len(noted)} of {len(runs)} seeds; seed {noted[0].seed}"
                found += [f"{where}: {note}" for note in noted[0].report["notes"]]
        return found

    def plot(self) -> Any:
        """The greedy policies' returns with their 95% bands, as a Matplotlib figure."""
        return self._plot(
            "greedy return", lambda run: [(p["updates"], p["mean_return"]) for p in run.curve]
        )

    def plot_episodes(self) -> Any:
        """The same of the training episodes' returns."""

        def means(run: Run) -> list[Any]:
            points = [(episode["updates"], episode["return"]) for episode in run.episodes]
            parts = np.array_split(points, min(len(points), _MOST_POINTS)) if points else []
            return [part.mean(axis=0) for part in parts]

        return self._plot("training return", means)

    def save(self, folder: Folder) -> None:
        """Write `FILES`, replacing nothing."""
        check_unused(Path(folder))
        episodes = [
            {f"grid_{n}" if n in ("updates", "episodes") else n: v for n, v in run.settings.items()}
            | {"seed": run.seed, "episode": number}
            | episode
            for run in self.runs
            for number, episode in enumerate(run.episodes, 1)
        ]
        contents = [*map(records_csv, (self.table(), self.summary(), episodes))]
        contents += map(png_bytes, (self.plot(), self.plot_episodes()))
        replace_files(Path(folder), dict(zip(FILES, contents, strict=True)))

    def _plot(self, what: str, points_of: Callable[[Run], list[Any]]) -> Any:
        from qfpga.host.reports.plots import confidence_bands

        bands = {}
        for label, runs in self._groups().items():
            points = [np.array(points_of(run)) for run in runs]
            if all(map(len, points)):
                # A run that ended early keeps its last policy, as np.interp has it.
                updates = max(points, key=lambda curve: curve[-1, 0])[:, 0]
                curves = [np.interp(updates, *curve.T) for curve in points]
                bands[label] = (updates, *_interval(np.array(curves)))
        return confidence_bands(bands, self.problem, what, self.runs[0].report["threshold"])

    def _groups(self) -> dict[str, list[Run]]:
        groups: dict[str, list[Run]] = {}
        for run in self.runs:
            groups.setdefault(run.label, []).append(run)
        return groups


def check_unused(folder: Path) -> None:
    """Refuse a folder in which a sweep's files cannot be written, or would replace others."""
    check_folder(folder)
    for name in FILES:
        if os.path.lexists(folder / name):
            raise QfpgaError(f"{folder / name} exists and will not be replaced; use another folder")


def _interval(samples: Any) -> tuple[Any, Any, Any]:
    """The mean over the first axis, and its 95% bootstrap interval."""
    count = len(samples)
    weights = np.random.default_rng(0).multinomial(count, [1 / count] * count, _RESAMPLES) / count
    low, high = np.quantile(weights @ samples, [0.025, 0.975], axis=0)
    return samples.mean(axis=0), low, high

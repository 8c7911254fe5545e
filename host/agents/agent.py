"""What both agents share: a run on a backend, evaluation, the report, saving and export."""

import csv
import dataclasses
import io
import json
import logging
import platform
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from importlib import import_module
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Generic, Self

import numpy as np

from qfpga.golden.device import Device
from qfpga.host.agents.backends import Backend, Config
from qfpga.host.agents.checks import whole
from qfpga.host.agents.progress import deferred_interrupt, progress_bar
from qfpga.host.agents.saving import Arrays, read_model, write_folder
from qfpga.host.problems.evaluation import Evaluation
from qfpga.host.problems.tasks import Task, open_task
from qfpga.spec.cores import CONFIGS, register_map
from qfpga.spec.errors import QfpgaError

AGENTS = {
    "tabular": ("qfpga.host.agents.tabular.agent", "QLearning"),
    "qhd": ("qfpga.host.agents.qhd.agent", "QHD"),
}

_log = logging.getLogger("qfpga")

Folder = str | PathLike[str]


class Agent(ABC, Generic[Config]):
    """An agent holds a device only while `learn` runs; `image` is all that it has learned.

    A subclass's constructor calls this one, and then sets `config` and `image`.

    Attributes:
        config: The core that it learns on.
        image: The core's registers and tables.
        counters: The core's counters, added up over the agent's life.
        curve: The learning curve: at each point `updates`, `mean_return` and maybe more.
        warned: The notes that `learn` has logged. It does so once, however often it is called.
    """

    config: Config
    image: dict[str, Any]

    _changing_tables: ClassVar[Sequence[str] | None] = None
    """The windows that learning changes, if not all; the others are never read back."""

    def __init__(
        self, task: Task | None, *, backend: Any, baud: int | None, progress: bool
    ) -> None:
        self.backend = Backend(backend, baud)
        self.progress = progress
        self.problem_name = task.name if task else ""
        self.counters = Counter[str]()
        self.curve: list[dict[str, float]] = []
        self.warned: list[str] = []
        self._task = task
        self._source = task.source if task else None
        self._evaluation: Evaluation | None = None
        self._seen: dict[str, int] = {}
        # Clocks and seconds depend on the backend, so they are not saved with the model.
        self._cycles: int | None = None
        self._seconds = 0.0
        self._loaded_updates = 0

    # What a subclass provides.

    @abstractmethod
    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        """The greedy action for one observation or a batch, as Stable-Baselines3 returns it."""

    @abstractmethod
    def deployment(self) -> tuple[Config, dict[str, Any], list[str]]:
        """A greedy core with the learned values: its sizes, its image and lines for its header."""

    @abstractmethod
    def _float_model(self, config: Config) -> Device:
        """The device behind `backend="float"`."""

    @abstractmethod
    def _budget(self) -> int:
        """How many updates `learn()` makes at most, when it is not told."""

    @abstractmethod
    def _train(self, device: Device, updates: int, may_stop_early: bool) -> Iterator[int]:
        """Learn on a loaded device, yielding the updates made wherever Ctrl-C may end the run."""

    @abstractmethod
    def _play(self, episodes: int | None, seed: int | None) -> Evaluation:
        """Evaluate the greedy policy; None leaves the choice to the agent."""

    @abstractmethod
    def _results(self) -> dict[str, Any]:
        """The report's own keys: `settings`, `notes` (advice, a sentence each) and any others."""

    @abstractmethod
    def _state(self) -> tuple[dict[str, Any], Arrays]:
        """What to save beside the image, none of it depending on the backend: JSON, and arrays."""

    @abstractmethod
    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        """Stand in for the subclass's constructor, given what `_state` returned."""

    def describe(self, report: Mapping[str, Any]) -> list[str]:
        """Lines that `qfpga train` prints above the common ones."""
        return []

    def _companions(self) -> dict[str, bytes]:
        """Files to save beside the model, such as `policy.png`."""
        return {}

    def _alarms(self) -> Iterable[str]:
        """The notes that are too important to wait until someone asks for a report."""
        return ()

    def _saved_image(self) -> dict[str, Any]:
        """The image, less what the agent can work out again."""
        return self.image

    def _trip(self) -> tuple[int, float] | None:
        """If it learns from a stream: the beats sent together, and a simulator's time for them."""
        return None

    def _check_task(self, task: Task) -> None:
        """Refuse a problem, given to `load`, that the agent does not fit."""

    # What users call.

    @property
    def task(self) -> Task:
        """The problem. A loaded agent opens it again only when it is first needed."""
        if self._task is None:
            if self._source is None:
                raise QfpgaError(
                    f"the agent learned on a {self.problem_name} object, which was not saved; "
                    "name the problem with --problem, or with env= in qfpga.load"
                )
            task = open_task(**self._source)
            self._check_task(task)
            self._task = task
        return self._task

    @property
    def opened_task(self) -> Task | None:
        """The problem, if it is open already."""
        return self._task

    def learn(self, updates: int | None = None, *, total_timesteps: int | None = None) -> Self:
        """Make this many more updates, or a number that suits the problem.

        `total_timesteps` is Stable-Baselines3's name for the same. Ctrl-C keeps all that has been
        learned, and then raises `KeyboardInterrupt`.
        """
        asked = total_timesteps if updates is None else updates
        budget = self._budget() if asked is None else whole(asked, "updates")
        with closing(self.backend.open(self.config, self._float_model)) as device:
            started, self._evaluation = time.perf_counter(), None
            bar = progress_bar(budget, self.problem_name, show=self.progress)
            with deferred_interrupt() as interrupted, bar:
                self._attach(device)
                self._advise_on_link(device)
                try:
                    for made in self._train(device, budget, asked is None):
                        bar.update(made)
                        if interrupted():
                            break
                except BaseException:
                    # The environment may be what failed, and then the device still has it all.
                    with suppress(QfpgaError):
                        self._sync(device)
                    raise
                self._sync(device)
                self._seconds += time.perf_counter() - started
        if not self.warned:
            self.warned = list(self._alarms())
            for note in self.warned:
                _log.warning("note: %s", note)
        return self

    def evaluate(self, episodes: int | None = None, seed: int | None = None) -> Evaluation:
        """The greedy policy's undiscounted return from the problem's starts, on fresh episodes."""
        if episodes is not None or seed is not None:
            return self._play(
                None if episodes is None else whole(episodes, "episodes", least=1),
                None if seed is None else whole(seed, "seed"),
            )
        self._evaluation = self._evaluation or self._play(None, None)
        return self._evaluation

    def report(self, *, evaluate: bool = True) -> dict[str, Any]:
        """Results, every setting, and versions: what `report.json` holds."""
        report: dict[str, Any] = {
            "agent": self.config.kind,
            "problem": self.problem_name,
            "env_args": (self._source or {}).get("env_args", {}),
            "backend": self.backend.name,
            **{name: self.counters[name] for name in ("updates", "writes", "saturations")},
            "episodes": self.counters["episodes"],
            **({} if self._cycles is None else {"cycles": self._cycles}),
            **({"resumed_at_update": self._loaded_updates} if self._loaded_updates else {}),
            "seconds": round(self._seconds, 3),
            "mean_return": None,
        }
        if evaluate and self._task is not None and self._task.env is not None:
            evaluation = self.evaluate()
            report["mean_return"] = evaluation.mean_return
            report["evaluation"] = dataclasses.asdict(evaluation)
        versions = {name: version(name) for name in ("qfpga", "numpy", "gymnasium", "amaranth")}
        return report | {
            **self._results(),
            "core": dataclasses.asdict(self.config),
            "versions": versions | {"python": platform.python_version()},
        }

    def save(self, folder: Folder, *, evaluate: bool = True) -> None:
        """Write `model.npz`, the report, the curve and the pictures; see `qfpga.load`."""
        report = self.report(evaluate=evaluate)
        files = {"report.json": f"{json.dumps(report, indent=2)}\n".encode(), **self._companions()}
        if curve := self.whole_curve():
            from qfpga.host.reports import plots

            files["curve.csv"] = csv_bytes([list(curve[0]), *(p.values() for p in curve)])
            files["curve.png"] = plots.png(plots.learning_curve(curve, self.problem_name))
        state, arrays = self._state()
        image = self._saved_image()
        tables = {n: v for n, v in image.items() if isinstance(v, np.ndarray)}
        arrays = arrays | {f"words_{name}": words for name, words in tables.items()}
        meta = {
            "kind": self.config.kind,
            "config": dataclasses.asdict(self.config),
            "registers": {n: int(v) for n, v in sorted(image.items()) if n not in tables},
            "counters": dict(sorted(self.counters.items())),
            "curve": self.curve,
            "problem": self.problem_name,
            "source": self._source,
            "state": state,
        }
        write_folder(Path(folder), meta, dict(sorted(arrays.items())), files)

    def export(self, folder: Folder, **options: Any) -> None:
        """Write the IP of a core that acts greedily on the learned values from configuration on."""
        from qfpga.synth.ip import generate

        config, image, header = self.deployment()
        generate(config, Path(folder), image=image, autostart=True, header=header, **options)

    @classmethod
    def load(
        cls,
        folder: Folder,
        env: Any = None,
        *,
        env_args: Mapping[str, Any] | None = None,
        backend: Any = "sim",
        baud: int | None = None,
        progress: bool = True,
    ) -> "Agent[Any]":
        """Open a saved agent. `env` gives it a problem in place of the one that it learned on."""
        meta, arrays = read_model(Path(folder))
        task = None if env is None else open_task(env, env_args)
        try:
            agent: Agent[Any] = object.__new__(agent_class(meta["kind"]))
            Agent.__init__(agent, task, backend=backend, baud=baud, progress=progress)
            agent.config = CONFIGS[meta["kind"]](**meta["config"])
            tables = {
                n.removeprefix("words_"): v for n, v in arrays.items() if n.startswith("words_")
            }
            agent.image = register_map(agent.config).reset_image(meta["registers"] | tables)
            agent.counters.update(meta["counters"])
            agent.curve, agent._loaded_updates = meta["curve"], agent.counters["updates"]
            if task is None:
                agent.problem_name, agent._source = meta["problem"], meta["source"]
            agent._restore(meta["state"], arrays)
        except (KeyError, TypeError, ValueError, QfpgaError) as error:
            raise QfpgaError(f"the saved agent in {folder} is damaged: {error!r}") from error
        if task is not None:
            agent._check_task(task)
        return agent

    # For subclasses.

    def _attach(self, device: Device) -> None:
        """Load the device, and count from here on."""
        device.write(self.image)
        self._seen = device.counters()

    def _sync(self, device: Device) -> None:
        """Bring `image` and `counters` up to date with the device."""
        now, regmap = device.counters(), device.regmap
        changing = regmap.windows if self._changing_tables is None else self._changing_tables
        names = [n for n in regmap.stored if n in changing or n not in regmap.windows]
        self.image = self.image | device.read(*names)
        gained, self._seen = {name: now[name] - self._seen[name] for name in now}, now
        if "cycles" in gained:
            self._cycles = (self._cycles or 0) + gained.pop("cycles")
        # The return is in words, whose worth changes when a table is rescaled.
        del gained["total_return"]
        self.counters.update(gained)

    def _advise_on_link(self, device: Any) -> None:
        if self.backend.is_serial and (trip := self._trip()):
            beats, simulated = trip
            linked = device.transport.seconds(beats * self.config.beat.itemsize)
            if linked > 2 * simulated:
                _log.warning(
                    "note: %s carries about %.0f steps a second, so the simulator "
                    "(--backend sim) would be faster",
                    self.backend.name,
                    beats / linked,
                )

    def whole_curve(self) -> list[dict[str, float]]:
        """The curve as it is written out."""
        return self.curve


def agent_class(kind: str) -> Any:
    module, name = AGENTS[kind]
    return getattr(import_module(module), name)


def load(folder: Folder, env: Any = None, **options: Any) -> Any:
    """Open a saved agent of either kind; the options are those of `Agent.load`."""
    return Agent.load(folder, env, **options)


def csv_bytes(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()

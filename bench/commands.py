"""Wall time and peak memory of each command and Python call, as a user meets them."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.cpu import cpu_name
from bench.markdown import millions, table
from bench.store import Figures, Jobs
from qfpga.host.studies.throughput import TABULAR_UPDATES, count_throughput
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth.cache import cache_root

# What is installed or prepared once for a machine, and so is no part of a cold run.
_TOOLS = ("simulators", "runtime", "yowasp")
_SAVE = "train grid32x32 --backend golden --updates 1000 --out agent"

# Each command, and one to run before it.
COMMANDS = {
    "--help": "",
    "train grid4x4": "",
    "train Taxi-v4": "",
    "train Taxi-v4 --out agent": "",
    "train FrozenLake8x8-v1": "",
    "train grid256x256 --updates 10000000": "",
    "train Blackjack-v1": "",
    "train 1M-rows.csv": "",
    "train 10M-rows.csv": "",
    "train CartPole-v1": "",
    "eval agent": _SAVE,
    "sweep Taxi-v4 --seeds 4": "",
    "generate tabular --out ip": "",
    "generate tabular --states 65536 --actions 16 --bits 32 --outcomes 4 --out ip": "",
    "generate qhd --out ip": "",
    "generate qhd --dim 2048 --lanes 64 --out ip": "",
    "generate --from agent --out ip": _SAVE,
    "verify tabular": "",
    "synth tabular": "",
    "synth qhd": "",
}
AGENTS = {
    "grid4x4": ("QLearning", 10_000),
    "grid256x256": ("QLearning", 10_000_000),
    "CartPole-v1": ("QHD", 10_000),
}

# A child starts with its parent's peak memory, so a bare interpreter stands between.
_METER = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
printed = subprocess.check_output([sys.executable, *sys.argv[1:]], text=True)
seconds, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
processor = used.ru_utime + used.ru_stime
print(json.dumps([round(seconds, 2), round(processor, 2), round(peak), printed]))
"""
_CALLS = """
import json, sys, time
problem, kind, updates = sys.argv[1:]
seconds = {}
def timed(name, call, times=1):
    started = time.perf_counter()
    for _ in range(times):
        result = call()
    seconds[name] = float(f"{(time.perf_counter() - started) / times:.2g}")
    return result
import qfpga
agent_class = timed("import", lambda: getattr(qfpga, kind))
agent = timed("constructor", lambda: agent_class(problem, progress=False))
timed("learn", lambda: agent.learn(int(updates)))
import numpy
one = agent.task.observation_space.sample()
batch = numpy.array([agent.task.observation_space.sample() for _ in range(10_000)])
timed("predict", lambda: agent.predict(one), 1000)
timed("predict 10,000", lambda: agent.predict(batch))
timed("save", lambda: agent.save("agent"))
timed("load", lambda: qfpga.load("agent"))
timed("export", lambda: agent.export("ip"))
print(json.dumps(seconds))
"""


@contextmanager
def _cold_meter() -> Iterator[tuple[Path, Callable[..., tuple[Figures, str]]]]:
    """An empty folder, and a function that measures Python there with no circuit cached."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "cache").mkdir()
        for tool in _TOOLS:
            (cache_root() / tool).mkdir(parents=True, exist_ok=True)
            (folder / "cache" / tool).symlink_to(cache_root() / tool)
        environment = os.environ | {"QFPGA_CACHE": str(folder / "cache")}

        def measure(*arguments: str) -> tuple[Figures, str]:
            command = [sys.executable, "-c", _METER, *arguments]
            *found, printed = json.loads(
                subprocess.check_output(command, cwd=folder, env=environment)
            )
            return dict(zip(("seconds", "processor_seconds", "mb"), found, strict=True)), printed

        yield folder, measure


def _write_log(path: Path, million_rows: int) -> None:
    """Random transitions among 1,000 states and 4 actions."""
    rng, rows = np.random.default_rng(0), 1_000_000
    fields = rng.integers(0, (1000, 4, 1, 1000, 20), (rows, 5)).astype(float)
    fields[:, 2], fields[:, 4] = rng.normal(size=rows), fields[:, 4] == 0
    text = "".join(map("%d,%d,%.4f,%d,%d\n".__mod__, map(tuple, fields.tolist())))
    with path.open("w", encoding="utf-8") as file:
        file.writelines(["state,action,reward,next_state,terminated\n", *[text] * million_rows])


def time_command(command: str) -> Figures:
    words = command.split()
    with _cold_meter() as (folder, measure):
        if words[-1].endswith("M-rows.csv"):
            _write_log(folder / words[-1], int(words[-1].partition("M")[0]))
        if COMMANDS[command]:
            measure("-m", "qfpga", *COMMANDS[command].split())
        return {run: measure("-m", "qfpga", *words)[0] for run in ("cold", "cached")}


def time_calls(problem: str) -> Figures:
    figures = {}
    with _cold_meter() as (_, measure):
        for run in "cold", "cached":
            whole, printed = measure("-c", _CALLS, problem, *map(str, AGENTS[problem]))
            figures[run] = json.loads(printed) | {"mb": whole["mb"]}
    return figures


def simulator_speed(updates: int) -> Figures:
    count_throughput(TabularConfig(), 1)  # compiles it
    started = time.thread_time()
    count_throughput(TabularConfig(), updates)
    rate = round(updates / (time.thread_time() - started))
    return {
        "updates": updates,
        "updates_per_second": rate,
        "cpu": cpu_name(),
        "cpus": os.cpu_count(),
    }


def jobs(quick: bool) -> Jobs:
    commands, problems = (
        list(COMMANDS)[: 2 if quick else None],
        list(AGENTS)[: 1 if quick else None],
    )
    return {
        "simulator": partial(simulator_speed, TABULAR_UPDATES // (10 if quick else 1)),
        **{f"qfpga {command}": partial(time_command, command) for command in commands},
        **{f"python {problem}": partial(time_calls, problem) for problem in problems},
    }


def _duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 0.1 else ("ms", 1e3) if seconds >= 1e-4 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def page(figures: Figures, folder: Path) -> str:
    parts = [
        """## Commands and Python calls

Wall time of one run each, and the peak memory of its largest process. A cold run finds the tools
installed but no Verilog, compiled circuit or netlist; the cached run is the same command again."""
    ]
    if speed := figures.get("simulator"):
        parts.append(
            f"On {speed['cpus']} cores of {speed['cpu']}. The compiled simulator trains one "
            f"1,024 x 4 lane at **{millions(speed['updates_per_second'])} updates a second** of "
            f"processor time, over {speed['updates']:,} updates of `grid32x32`, loading included."
        )
    rows = [
        (f"`qfpga {command}`", *(text for run in found.values() for text in _cost(run)))
        for command in COMMANDS
        if (found := figures.get(f"qfpga {command}"))
    ]
    if rows:
        parts.append(table(("Command", "Cold", "Memory", "Cached", "Memory"), rows))
    columns = {
        f"`{kind}`, {problem}, {updates:,} updates": found
        for problem, (kind, updates) in AGENTS.items()
        if (found := figures.get(f"python {problem}"))
    }
    if columns:
        calls = [call for call in next(iter(columns.values()))["cold"] if call != "mb"]
        runs = [found.values() for found in columns.values()]
        rows = [
            (c, *(" / ".join(_duration(run[c]) for run in both) for both in runs)) for c in calls
        ]
        rows.append(("peak memory", *(" / ".join(f"{r['mb']} MB" for r in both) for both in runs)))
        parts.append(table(("Python call, cold / cached", *columns), rows))
    return "\n\n".join(parts)


def _cost(run: Figures) -> tuple[str, str]:
    return _duration(run["seconds"]), f"{run['mb']:,} MB"

"""Training a grid of settings over many seeds, on a core's lanes and an executor's workers."""

import copy
import itertools
import logging
import math
import os
from collections.abc import Generator, Iterable, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

from qfpga.host.agents.loading import AGENTS, agent_kind
from qfpga.host.agents.progress import progress_bar
from qfpga.host.agents.settings import whole
from qfpga.host.problems.tasks import Task, open_task
from qfpga.host.studies.executors import open_executor
from qfpga.host.studies.lanes import learn_in_lanes
from qfpga.host.studies.sweep_results import Run, Sweep
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Source

MAX_RUNS = 100_000


def sweep(
    problem: Any,
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    seeds: int | Iterable[int] = 10,
    agent: str | None = None,
    lanes: int | None = None,
    executor: Executor | None = None,
    env_args: Mapping[str, Any] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Sweep:
    """Train an agent for every seed at every point of `grid`.

    Whatever ends a sweep early, Ctrl-C too, is raised with the finished runs as its `sweep`.

    Args:
        problem: As for an agent; it must pickle to reach a worker.
        grid: The values to try of each setting, such as `{"alpha": [0.1, 0.5]}`.
        seeds: How many, counting from 0, or which.
        agent: `tabular` or `qhd`; by default, whichever suits the observations.
        lanes: For QHD, that setting. Otherwise how many on-chip agents share one core: by default
            all that a board has, and one elsewhere, where a lane costs as much as a core.
        executor: Where the cores run: by default local processes, and a board in this one.
        **settings: The agents' other arguments, which all runs share.
    """
    grid, task = dict(grid or {}), open_task(problem, env_args)
    kind = agent_kind(agent, task, (grid | settings).get("bins"))
    if kind == "qhd" and lanes is not None:
        settings, lanes = settings | {"lanes": lanes}, None
    _check_grid(grid, settings)
    chosen = list(seeds) if isinstance(seeds, Iterable) else range(whole(seeds, "seeds", least=1))
    count = len(chosen) * math.prod(map(len, grid.values()))
    if not 1 <= count <= MAX_RUNS:
        raise QfpgaError(f"a sweep has from 1 to {MAX_RUNS:,} runs, not {count:,}")
    if task.log is not None and settings.get("eval_env") is None:
        raise QfpgaError(f"a sweep compares returns, and {task.name} is a log; give eval_env too")

    plan = _Plan(problem, dict(env_args or {}), kind, settings)
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    # Building each point's agent here refuses a bad setting before any time is spent.
    samples = [plan.agent(task, point, 0) for point in points]
    on_board = any(sample.backend.is_hardware for sample in samples)
    if on_board and executor is not None:
        raise QfpgaError("a board serves one process, so a sweep on it takes no executor")
    on_chip = all(sample.state.image["source"] == Source.CHIP for sample in samples)
    lanes = whole(lanes or (samples[0].config.agents if on_chip else 1), "lanes", least=1)
    if lanes > 1 and not on_chip:
        raise QfpgaError(
            "lanes are for agents whose environment runs on chip; the streams reach one"
        )

    by_core: dict[Any, list[_Job]] = {}
    for place, (point, seed) in enumerate(itertools.product(points, chosen)):
        sample = samples[place // len(chosen)]
        by_core.setdefault((sample.config, sample.backend.name), []).append((place, point, seed))
    batches = [
        jobs[at : at + lanes] for jobs in by_core.values() for at in range(0, len(jobs), lanes)
    ]
    runs: dict[int, Run] = {}
    try:
        with (
            progress_bar(count, task.name, "runs", show=progress) as bar,
            closing(_results(plan, batches, lanes, executor, here=on_board)) as results,
        ):
            for finished in results:
                runs |= finished
                bar.update(len(finished))
    except BaseException as error:
        error.sweep = Sweep(task.name, [runs[place] for place in sorted(runs)])  # type: ignore[attr-defined]
        raise
    result = Sweep(samples[0].state.problem, [runs[place] for place in range(count)])
    for note in result.notes():
        logging.getLogger("qfpga").warning("note: %s", note)
    return result


def _check_grid(grid: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    if "seed" in grid or "seed" in settings:
        raise QfpgaError("a sweep takes seeds, not seed")
    for name, values in grid.items():
        if name in settings:
            raise QfpgaError(f"{name} is given twice, in the grid and beside it")
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise QfpgaError(f"the grid needs a list of values for {name}, not {values!r}")
        if len(set(map(repr, values))) < len(values):
            raise QfpgaError(
                f"the grid has a value of {name} twice; one value that is several numbers "
                f"goes in brackets, as in {name}=[1,1,4],[2,2,2]"
            )


_Job = tuple[int, dict[str, Any], int]
"""A run's place in the sweep, its point of the grid and its seed."""


@dataclass(frozen=True)
class _Plan:
    """What a worker needs besides its jobs."""

    problem: Any
    env_args: dict[str, Any]
    kind: str
    keywords: dict[str, Any]

    def agent(self, task: Task, point: dict[str, Any], seed: int) -> Any:
        keywords = self.keywords | point
        # Threads, unlike processes, would otherwise share one environment object.
        keywords["eval_env"] = copy.deepcopy(keywords.get("eval_env"))
        if task.real and keywords["eval_env"] is None:
            keywords["eval_env"] = copy.deepcopy(self.problem)  # a sweep learns on copies too
        agent = AGENTS[self.kind](task, seed=seed, progress=False, **keywords)
        agent.logs_notes = False
        return agent

    def train(self, jobs: list[_Job], lanes: int) -> dict[int, Run]:
        tasks = (open_task(copy.deepcopy(self.problem), self.env_args) for _ in jobs)
        agents = [self.agent(task, *job[1:]) for task, job in zip(tasks, jobs, strict=True)]
        if lanes > 1 and agents[0].backend.name not in ("golden", "float"):
            learn_in_lanes(agents, lanes)
        else:
            for agent in agents:  # a model is one lane, and lanes share nothing
                agent.learn()
        return {
            place: Run(point, seed, agent.report(), agent.curve, agent.episodes)
            for (place, point, seed), agent in zip(jobs, agents, strict=True)
        }


def _results(
    plan: _Plan, batches: list[list[_Job]], lanes: int, executor: Executor | None, *, here: bool
) -> Generator[dict[int, Run], None, None]:
    if here:
        yield from (plan.train(jobs, lanes) for jobs in batches)
        return
    with ExitStack() as stack:
        if executor is None:
            executor = stack.enter_context(open_executor(min(len(batches), os.cpu_count() or 1)))
        futures = [executor.submit(plan.train, jobs, lanes) for jobs in batches]
        failure = None
        try:
            for future in as_completed(futures):
                if future.exception() is None:
                    yield future.result()
                failure = failure or future.exception()
        finally:
            for future in futures:
                future.cancel()
        if isinstance(failure, BrokenExecutor):
            raise QfpgaError("a worker of the sweep died, perhaps for lack of memory") from failure
        if failure:
            raise failure

"""Fitting a loaded table to the problem that it is given, which may be a new one."""

import dataclasses

import numpy as np

from qfpga.host.agents.live import Sample
from qfpga.host.agents.tabular.averages import Averages
from qfpga.host.agents.tabular.planning import may_be_part_of, planned, rows_of
from qfpga.host.agents.tabular.settings import TabularSettings
from qfpga.host.agents.tabular.settling import bar_unseen, refit
from qfpga.host.agents.tabular.sources import source_of
from qfpga.host.agents.tabular.state import TabularState
from qfpga.host.agents.tabular.surveys import Survey, survey
from qfpga.host.problems.logs import Log
from qfpga.host.problems.tasks import Task
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Source


def adopt(state: TabularState, task: Task) -> Survey:
    if task.log is not None:
        return _adopt_log(state, task, task.log)
    _renumber(state, task)
    found = survey(task, state.settings, state.observations, state.actions, Sample())
    source = source_of(task, state.settings, state.config.outcomes)
    state.go_live()
    state.image["source"] = source
    if found.solution is not None:
        refit(state, found)
    if _is_another(state, task):
        state.averages = None
        _plan_again(state, found)
    return found


def _adopt_log(state: TabularState, task: Task, log: Log) -> Survey:
    """What was learned before stands, but for the pairs that this log shows."""
    was_log = state.image["source"] == Source.RECORDED
    earlier = state.averages if was_log else None
    earlier = earlier or Averages.of_table(state.q, state.known if was_log else state.words != 0)
    found = survey(task, state.settings, state.observations, state.actions, Sample(), earlier)
    assert found.solution is not None
    # Format 1 kept no digest.
    same = log.digest == state.log_digest if state.log_digest else task.name == state.problem
    state.set_words(np.where(state.words == state.least, 0, state.words))
    state.image["source"] = Source.RECORDED
    state.averages, state.log_digest = found.averages, log.digest
    refit(state, found)
    bar_unseen(state, found.solution)
    if not same or not was_log:
        state.log_start = state.counters["steps"]
        _plan_again(state, found)
    elif state.keywords is None and state.settings.settle:
        state.settings = dataclasses.replace(state.settings, updates=found.budget)
    return found


def _renumber(state: TabularState, task: Task) -> None:
    """Number the table as an environment does. A log may have shown only a part of that."""
    old_rows, old_columns = state.observations, state.actions
    binned = "bins" in old_rows.form
    rows, columns = old_rows if binned else rows_of(task, None, Sample()), task.actions
    shape = rows.count, columns.count
    if state.image["source"] == Source.RECORDED and may_be_part_of(task, old_rows, old_columns):
        pairs = (old_rows, rows), (old_columns, columns)
        places = np.ix_(*(new.indices(old.labels(np.arange(old.count))) for old, new in pairs))
        words, known = np.zeros((max(shape[0], 2), shape[1]), np.int64), np.zeros(shape, bool)
        words[places], known[places] = state.words, state.known
        state.config = dataclasses.replace(state.config, states=len(words), actions=shape[1])
        kept = {name: value for name, value in state.image.items() if not np.ndim(value)}
        state.image = register_map(state.config).reset_image(kept | {"q": words})
        state.known = known
    elif shape != state.known.shape:
        raise QfpgaError(
            f"{task.name} has other states or actions ({shape[0]:,} x {shape[1]}) "
            f"than the agent ({old_rows.count:,} x {old_columns.count})"
        )
    state.observations, state.actions = rows, columns


def _is_another(state: TabularState, task: Task) -> bool:
    """Whether the problem may differ from the one learned on. An object always may."""
    if state.tables is not None and task.problem is not None:
        pairs = zip(
            *(dataclasses.astuple(each)[:5] for each in (state.tables, task.problem)), strict=True
        )
        return not all(np.array_equal(*pair) for pair in pairs)
    return task.source is None or task.source != state.source


def _plan_again(state: TabularState, found: Survey) -> None:
    """Start a new plan. The rates that the user did not give suited the old problem."""
    state.plan_start, state.lost_rewards = state.updates, 0
    kept = {name: getattr(state.settings, name) for name in ("bins", "initial_q", "settle")}
    if state.keywords is None:  # format 1 did not keep what was given
        kept |= {} if "updates" in state.given else {"updates": found.budget}
        state.settings = dataclasses.replace(state.settings, **kept)
        return
    given = dataclasses.replace(TabularSettings.of(state.keywords), **kept)
    state.settings = planned(given, found, state.image["source"], state.config.bits)
    state.image |= register_map(state.config).checked(state.settings.image())

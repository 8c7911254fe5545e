"""From a problem and the user's settings to the state that a tabular agent begins with."""

import dataclasses
from collections.abc import Collection
from typing import Any

import numpy as np
from gymnasium import spaces

from qfpga.host.agents.backends import Backend
from qfpga.host.agents.live import Sample
from qfpga.host.agents.tabular.number_format import WIDEST, NumberFormat, fit_format
from qfpga.host.agents.tabular.on_chip import chip_image
from qfpga.host.agents.tabular.settings import TabularSettings
from qfpga.host.agents.tabular.settling import bar_unseen, check_table
from qfpga.host.agents.tabular.sources import source_of
from qfpga.host.agents.tabular.state import TabularState
from qfpga.host.agents.tabular.surveys import Survey
from qfpga.host.problems.observations import MAX_STATES, Numbering, bin_edges
from qfpga.host.problems.tasks import Task
from qfpga.spec.cores import register_map
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Source
from qfpga.spec.rng import seed_word
from qfpga.spec.tabular.config import TabularConfig

_STEERS_A_LOG = {"passes", "updates", "rule", "write_filter"}


def settles(given: TabularSettings, names: Collection[str], source: Source) -> bool:
    """Whoever steers the learning wants to see what it does, so the host then keeps out of it."""
    tuned = {name for name in names if given.__dataclass_fields__[name].metadata["tunes"]}
    steered = tuned & _STEERS_A_LOG if source == Source.RECORDED else tuned
    return not steered if given.settle is None else given.settle


def numberings(
    task: Task, bins: Any, sample: Sample, judge: Task | None
) -> tuple[Numbering, Numbering]:
    """The table's rows and columns. A log takes those of an environment that is to judge it."""
    rows, columns = rows_of(task, bins, sample), _columns(task)
    if task.log and judge and may_be_part_of(judge, rows, columns):
        return rows_of(judge, None, sample), judge.actions
    return rows, columns


def may_be_part_of(task: Task, rows: Numbering, columns: Numbering) -> bool:
    """Whether a log's numberings may hold some of an environment's whole numbers."""
    return all(
        theirs is not None
        and theirs.is_scalar
        and mine.is_scalar
        and mine.labels([0]).dtype.kind == "i"
        for mine, theirs in ((rows, task.observations), (columns, task.actions))
    )


def rows_of(task: Task, bins: Any, sample: Sample) -> Numbering:
    """The table's rows."""
    rows, space = task.observations, task.observation_space
    if bins is not None:
        if not isinstance(space, spaces.Box):
            raise QfpgaError(f"bins are for a Box of numbers, and {task.name} has none")
        seen = task.log.state if task.log else [np.ravel(step[0]) for step in sample.steps]
        # A real plant shows its ranges only as it runs; until then any edges will do.
        known = np.array(seen, float) if len(seen) else np.outer([-1, 1], np.ones(space.low.size))
        rows = Numbering.of_bins(bin_edges(bins, space.low.ravel(), space.high.ravel(), known))
    if rows is None:
        raise QfpgaError(
            f"{task.name} has continuous observations; put them in a table with --bins, "
            "or use the QHD agent (--agent qhd)"
        )
    if rows.count > MAX_STATES:
        many = f"{rows.count:,}" if rows.count < 10**15 else "countless"
        raise QfpgaError(f"{task.name} has {many} states, past the limit of {MAX_STATES:,}")
    return rows


def _columns(task: Task) -> Numbering:
    """The table's columns. A core has two at least, and one that a log lacks is never chosen."""
    if task.log is None or task.actions.count > 1:
        return task.actions
    (only,) = task.actions.labels([0]).tolist()
    return Numbering({"names": [only, ""]} if isinstance(only, str) else {"low": only, "size": 2})


def planned(given: TabularSettings, survey: Survey, source: Source, bits: int) -> TabularSettings:
    """The user's settings, with the length of the run and the rates that suit the problem."""
    updates = survey.budget if given.updates is None else given.updates
    if source == Source.RECORDED and (given.epsilon, given.epsilon_floor) == (None, None):
        given = dataclasses.replace(given, epsilon=0.0)  # should it go on to drive a plant
    return given.completed(
        updates=updates,
        visits=max(updates, 1) / survey.pairs / survey.horizon,
        bits=bits,
        deterministic=bool(survey.deterministic),
        # A run that will be settled needs to see everything, whatever its table does meanwhile.
        sparse=survey.sparse and (given.updates is not None or not given.settle),
        roams=source == Source.CHIP and given.exploring_starts,
    )


def first_state(
    task: Task,
    given: TabularSettings,
    rows: Numbering,
    columns: Numbering,
    survey: Survey,
    backend: Backend,
) -> TabularState:
    source, shape = source_of(task, given), (rows.count, columns.count)
    if given.increase_only and survey.deterministic is False:
        raise QfpgaError(
            f"the increase filter keeps each pair's luckiest outcome, so it learns wrong "
            f"values on {task.name}, which is stochastic; use --write-filter changed"
        )
    start = survey.low_start * given.increase_only if given.initial_q is None else given.initial_q
    check_table(start, shape)
    reach = survey.reach
    if peak := float(np.abs(start).max()):
        reach = max(reach, peak + survey.largest_reward)

    def fitted(bits: int | None) -> tuple[NumberFormat, TabularSettings]:
        number = fit_format(bits, reach, survey.small_reward, survey.detail, survey.solution)
        return number, planned(given, survey, source, number.bits)

    if given.bits is not None:
        TabularConfig(bits=given.bits)  # which refuses a width that no core has
    number, settings = fitted(WIDEST if backend.name == "float" else given.bits)
    config = _core(task, given, settings, shape, source, backend)
    if config.bits != number.bits:
        number, settings = fitted(config.bits)
    table = np.zeros((config.states, config.actions), np.int64)
    table[: shape[0], : shape[1]] = (
        np.floor(start * number.scale) if given.initial_q is None else number.words(start)
    )
    shown: dict[str, Any] = {"initial_q": "a table"} if np.ndim(start) else {}
    shown |= {} if given.bins is None else {"bins": rows.form["bins"]}
    # SARSA's targets follow the core's own answers, so its steps cannot be learned again.
    open_rates = given.alpha is None and not given.sarsa
    state = TabularState(
        config=config,
        settings=dataclasses.replace(settings, **shown),
        image=register_map(config).reset_image(
            {"q": table, "random": seed_word(given.seed), "source": source} | settings.image()
        ),
        observations=rows,
        actions=columns,
        known=np.zeros(shape, bool),
        fraction_bits=number.fraction_bits,
        largest_reward=survey.largest_reward,
        small_reward=survey.small_reward,
        provisional=survey.is_blind
        and (given.bins is not None or given.increase_only or open_rates),
        averages=survey.averages,
    )
    if source == Source.CHIP and task.problem:
        state.image |= register_map(config).checked(chip_image(state, task.problem, walkers=True))
    elif task.log and survey.solution:
        state.log_digest = task.log.digest
        bar_unseen(state, survey.solution)
    return state


def _core(
    task: Task,
    given: TabularSettings,
    settings: TabularSettings,
    shape: tuple[int, int],
    source: Source,
    backend: Backend,
) -> TabularConfig:
    """The smallest core that will do, or a board's own if that will."""
    live_walkers = getattr(task.env, "num_envs", given.envs or 1)
    wanted = TabularConfig(
        states=max(shape[0], 2),
        actions=shape[1],
        bits=settings.bits or WIDEST,
        outcomes=task.problem.outcomes if task.problem and source == Source.CHIP else 0,
        walkers=max(given.walkers or TabularConfig.walkers, live_walkers),
        masks=given.action_mask and source == Source.LIVE,
    )
    needed = {
        "bits": given.bits is not None,
        "walkers": given.walkers is not None or live_walkers > 1,
        "sarsa": given.sarsa,
        "decay": settings.decays,
        "streams": source != Source.CHIP,
        "start_table": source == Source.CHIP,
    }
    free = [name for name, need in needed.items() if not need]
    return backend.fit(wanted, at_least=("states", "outcomes", "walkers", "age_bits"), free=free)

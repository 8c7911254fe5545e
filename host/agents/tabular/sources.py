"""Where a table's experience comes from: the chip, the host or a log."""

from qfpga.host.agents.tabular.settings import TabularSettings
from qfpga.host.problems.tasks import Task
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import TabularConfig

_MOST_OUTCOMES: int = TabularConfig.__dataclass_fields__["outcomes"].metadata["most"]


def why_stepped(
    task: Task, settings: TabularSettings, outcomes: int = _MOST_OUTCOMES
) -> str | None:
    """Why the environment cannot run on a chip that holds this many outcomes a pair, if so."""
    if task.problem is None:
        return task.no_tables or "you drive it"
    if settings.action_mask:
        return "action masks reach the core only through its live stream"
    if settings.envs is not None or settings.episodes is not None:
        return "envs or episodes were given"
    if task.problem.outcomes > outcomes:
        return f"it has up to {task.problem.outcomes} outcomes a pair, more than the chip holds"
    return None


def source_of(task: Task, settings: TabularSettings, outcomes: int = _MOST_OUTCOMES) -> Source:
    if task.log is not None:
        return Source.RECORDED
    return Source.LIVE if why_stepped(task, settings, outcomes) else Source.CHIP

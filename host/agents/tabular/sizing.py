"""The core that a problem needs."""

from gymnasium.vector import VectorEnv

from qfpga.host.agents.tabular.settings import Settings
from qfpga.host.problems.observations import Numbering
from qfpga.host.problems.tasks import Task
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import TabularConfig

MAX_STATES = 65_536
MAX_OUTCOMES = 4


def numberings(task: Task) -> tuple[Numbering, Numbering]:
    """The table's rows and its columns."""
    if (log := task.log) is not None:
        return (
            Numbering.of_labels(log.states, log.state_names),
            # A core has at least two actions; one that the log never shows is never chosen.
            Numbering.of_labels(max(log.actions, 2), log.action_names),
        )
    actions, observations = (
        Numbering.of_space(task.action_space),
        Numbering.of_space(task.observation_space),
    )
    if observations is None or actions is None:
        raise QfpgaError(
            f"{task.name} has continuous observations, which a table cannot hold; use the QHD "
            "agent (--agent qhd), or wrap it in gymnasium.wrappers.DiscretizeObservation"
        )
    if observations.count > MAX_STATES:
        many = f"{observations.count:,}" if observations.count < 10**15 else "countless"
        raise QfpgaError(f"{task.name} has {many} states, past the limit of {MAX_STATES:,}")
    return observations, actions


def why_stepped(task: Task, settings: Settings, outcomes: int = MAX_OUTCOMES) -> str | None:
    """Why the environment cannot run on a chip that holds this many outcomes a pair, if so."""
    if task.problem is None:
        return task.no_tables
    if settings.action_mask:
        return "action masks reach the core only through its live stream"
    if task.problem.outcomes > outcomes:
        return f"it has up to {task.problem.outcomes} outcomes a pair, more than the chip holds"
    return None


def wanted_core(task: Task, settings: Settings, states: int, actions: int) -> TabularConfig:
    """The smallest core for the task, but for its word width, which follows from a survey."""
    if settings.passes is not None and task.log is None:
        raise QfpgaError(f"passes applies to a log, and {task.name} is none; set updates")
    if (settings.envs or 1) > 1 and task.make_env is None:
        raise QfpgaError(
            "envs needs an environment given by its id; or else pass a vector environment"
        )
    problem = None if why_stepped(task, settings) else task.problem
    walkers = settings.walkers or TabularConfig.walkers
    return TabularConfig(
        states=max(states, 2),
        actions=actions,
        bits=settings.bits or TabularConfig.bits,
        outcomes=problem.outcomes if problem else 0,
        walkers=max(walkers, _live_walkers(task, settings)),
        masks=settings.action_mask,
    )


def unneeded(given: Settings, completed: Settings, task: Task, source: Source) -> list[str]:
    """The fields of its configuration in which a board's core may differ from the wanted one."""
    needed = {
        "lanes": False,
        "lut_ram": False,
        "deep_pipeline": False,
        "bits": given.bits is not None,
        "walkers": given.walkers is not None or _live_walkers(task, given) > 1,
        "sarsa": given.sarsa,
        "decay": completed.decays,
        "streams": source != Source.CHIP,
        "start_table": source == Source.CHIP,
    }
    return [name for name, need in needed.items() if not need]


def _live_walkers(task: Task, settings: Settings) -> int:
    return task.env.num_envs if isinstance(task.env, VectorEnv) else settings.envs or 1

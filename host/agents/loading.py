"""The agents that there are, and opening a saved one."""

from typing import Any

from qfpga.host.agents.agent import Agent
from qfpga.host.agents.qhd.agent import QHD
from qfpga.host.agents.saving import Folder
from qfpga.host.agents.settings import choice
from qfpga.host.agents.stored import read_state
from qfpga.host.agents.tabular.agent import QLearning
from qfpga.host.problems.tasks import Task

AGENTS: dict[str, type[Agent[Any]]] = {"tabular": QLearning, "qhd": QHD}


def agent_kind(kind: str | None, task: Task, bins: object = None) -> str:
    """The kind of agent that was asked for, or else the one that suits the observations."""
    if kind is None:
        return "tabular" if task.discrete or bins is not None else "qhd"
    return str(choice(AGENTS).check(kind, "agent"))


def load(folder: Folder, env: Any = None, **options: Any) -> Any:
    """Open a saved agent. `env` gives it a problem in place of the one that it learned on.

    The options are the agents' own: `env_args`, `eval_env`, `backend`, `baud` and `progress`.
    """
    state = read_state(folder)
    return AGENTS[state.config.kind](env, state=state, **options)

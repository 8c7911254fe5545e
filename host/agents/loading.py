"""The agents that there are, and opening a saved one of any format version."""

from pathlib import Path
from typing import Any

from qfpga.golden.problem import Layout, Problem
from qfpga.host.agents import format_1
from qfpga.host.agents.agent import Agent
from qfpga.host.agents.qhd.agent import QHD
from qfpga.host.agents.qhd.scaling import Features
from qfpga.host.agents.qhd.settings import QHDSettings
from qfpga.host.agents.qhd.state import QHDState
from qfpga.host.agents.saving import Folder, read_model, unpack_state
from qfpga.host.agents.settings import choice
from qfpga.host.agents.tabular.agent import QLearning
from qfpga.host.agents.tabular.averages import Averages
from qfpga.host.agents.tabular.settings import TabularSettings
from qfpga.host.agents.tabular.state import TabularState
from qfpga.host.problems.observations import Numbering
from qfpga.host.problems.tasks import Task
from qfpga.spec.cores import CONFIGS, register_map
from qfpga.spec.errors import QfpgaError

AGENTS: dict[str, type[Agent[Any]]] = {"tabular": QLearning, "qhd": QHD}

_SAVED: tuple[type, ...] = (
    *CONFIGS.values(),
    *(TabularState, TabularSettings, Averages, QHDState, QHDSettings, Features),
    *(Numbering, Problem, Layout),
)


def agent_kind(kind: str | None, task: Task, bins: object = None) -> str:
    """The kind of agent that was asked for, or else the one that suits the observations."""
    if kind is None:
        return "tabular" if task.discrete or bins is not None else "qhd"
    return str(choice(AGENTS).check(kind, "agent"))


def load(folder: Folder, env: Any = None, **options: Any) -> Any:
    """Open a saved agent. `env` gives it a problem in place of the one that it learned on.

    The options are the agents' own: `env_args`, `eval_env`, `backend`, `baud` and `progress`.
    """
    version, meta, arrays = read_model(Path(folder))
    try:
        if version == 1:
            state = format_1.migrate(meta, arrays)
        else:
            state = unpack_state(meta, arrays, {each.__name__: each for each in _SAVED})
        state.image = register_map(state.config).reset_image(state.image)
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        QfpgaError,
    ) as error:
        raise QfpgaError(f"the saved agent in {folder} is damaged: {error!r}") from error
    return AGENTS[state.config.kind](env, state=state, **options)

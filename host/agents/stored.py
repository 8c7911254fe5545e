"""The state in a saved agent of any format version."""

from pathlib import Path

from qfpga.golden.problem import Layout, Problem
from qfpga.host.agents import format_1
from qfpga.host.agents.qhd.scaling import Features
from qfpga.host.agents.qhd.settings import QHDSettings
from qfpga.host.agents.qhd.state import QHDState
from qfpga.host.agents.saving import Folder, read_model, unpack_state
from qfpga.host.agents.state import State
from qfpga.host.agents.tabular.averages import Averages
from qfpga.host.agents.tabular.settings import TabularSettings
from qfpga.host.agents.tabular.state import TabularState
from qfpga.host.problems.observations import Numbering
from qfpga.spec.cores import CONFIGS, register_map
from qfpga.spec.errors import QfpgaError

_SAVED: tuple[type, ...] = (
    *CONFIGS.values(),
    *(TabularState, TabularSettings, Averages, QHDState, QHDSettings, Features),
    *(Numbering, Problem, Layout),
)


def read_state(folder: Folder) -> State:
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
    return state

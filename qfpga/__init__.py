"""Reinforcement learning in FPGA hardware.

The public names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qfpga.golden.problem import Problem as Problem
    from qfpga.host.agents.export.component import Controller as Controller
    from qfpga.host.agents.loading import load as load
    from qfpga.host.agents.qhd.agent import QHD as QHD
    from qfpga.host.agents.tabular.agent import QLearning as QLearning
    from qfpga.host.studies.sweep import sweep as sweep
    from qfpga.spec.errors import QfpgaError as QfpgaError

_HOMES = {
    "Controller": "qfpga.host.agents.export.component",
    "Problem": "qfpga.golden.problem",
    "QHD": "qfpga.host.agents.qhd.agent",
    "QLearning": "qfpga.host.agents.tabular.agent",
    "QfpgaError": "qfpga.spec.errors",
    "load": "qfpga.host.agents.loading",
    "sweep": "qfpga.host.studies.sweep",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'qfpga' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__

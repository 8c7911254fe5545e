"""From a configuration to its circuit."""

from qfpga.golden.qhd.encoding import with_bases
from qfpga.hdl.bus.core import Agent, Core
from qfpga.hdl.qhd.agent import QHDAgent
from qfpga.hdl.tabular.agent import TabularAgent
from qfpga.spec.config import CoreConfig
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.regmap import Image

_AGENTS: dict[str, type[Agent]] = {"tabular": TabularAgent, "qhd": QHDAgent}


def build_core(config: CoreConfig, image: Image | None = None, autostart: bool = False) -> Core:
    """The core for `config`; see `Core`."""
    if isinstance(config, QHDConfig):
        image = with_bases(config, image)
    return Core(config, _AGENTS[config.kind], image, autostart=autostart)

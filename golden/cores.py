"""From a configuration to its golden model."""

from qfpga.golden.device import Model
from qfpga.golden.qhd.model import QHDModel
from qfpga.golden.tabular.model import TabularModel
from qfpga.spec.config import CoreConfig
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.regmap import Image
from qfpga.spec.tabular.config import TabularConfig


def golden_model(config: CoreConfig, image: Image | None = None) -> Model:
    """The golden model of one agent of this core, with `image` as its reset values."""
    if isinstance(config, QHDConfig):
        return QHDModel(config, image)
    assert isinstance(config, TabularConfig)
    return TabularModel(config, image)

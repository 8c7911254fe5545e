"""The cores that there are."""

from qfpga.spec.config import CoreConfig
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.registers import qhd_map
from qfpga.spec.regmap import RegisterMap
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.tabular.registers import tabular_map

CONFIGS: dict[str, type[CoreConfig]] = {
    config.kind: config for config in (TabularConfig, QHDConfig)
}


def register_map(config: CoreConfig) -> RegisterMap:
    """The registers and table windows of a core."""
    if isinstance(config, QHDConfig):
        return qhd_map(config)
    assert isinstance(config, TabularConfig)
    return tabular_map(config)


def value_bits(config: CoreConfig) -> int:
    """Bits of a reward and of a Q-value."""
    if isinstance(config, QHDConfig):
        return config.value_bits
    assert isinstance(config, TabularConfig)
    return config.bits

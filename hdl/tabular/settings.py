"""What a tabular agent's registers mean for its turns."""

from amaranth import Const, Module, Mux, Value

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.common.staged import registered
from qfpga.hdl.tabular.entry import makes_pairs
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.tabular.registers import Rule

_FEW_WALKERS_BITS = 3
"""Up to 8 walkers cannot fill the pipeline, so they gain more from answers that are final."""


class Settings:
    """Built in `m`. They change only while the agent is parked; those it cannot have are constant.

    Attributes
    ----------
    chip, live, recorded:
        The source in use.
    random_first:
        An on-chip episode's first action is random, so no turn goes on looking it up.
    searches, paired, looks:
        A turn's answer comes from its row and mask; it makes a pair of entries; either.
    last:
        The last walker in use.
    eager:
        Entries may run ahead, so a turn is finished only when it commits.
    """

    def __init__(self, m: Module, config: TabularConfig, bank: RegisterBank, *, streams: bool):
        self._m, source = m, bank.register(m, "source")

        def setting(value: Value, name: str, *, possible: bool = True) -> Value:
            return registered(m, value, name) if possible else Const(0)

        self.recorded = setting(source == Source.RECORDED, "from_log", possible=streams)
        self.live = setting(source == Source.LIVE, "from_live", possible=streams)
        self.chip: Value = Const(config.outcomes > 0)
        if config.outcomes and streams:
            self.chip = setting(source == Source.CHIP, "from_chip")
        self.learn = learn = bank.register(m, "learn")
        self.sarsa = bank.register(m, "rule") == Rule.SARSA
        self.safe_action = bank.register(m, "safe_action")
        self.random_first = setting(learn & bank.register(m, "random_first"), "starts_at_random")

        searches = (source != Source.CHIP) & (config.masks and streams)
        paired = learn & (self.sarsa | searches)
        self.searches = setting(searches, "searches", possible=config.masks)
        self.paired = setting(paired, "paired", possible=makes_pairs(config))
        self.looks = setting(paired | searches, "looks", possible=makes_pairs(config))

        on_chip, live = bank.register(m, "last_walker"), bank.register(m, "last_live_walker")
        self.last = (
            setting(Mux(source == Source.LIVE, live, on_chip), "last") if streams else on_chip
        )
        many = (source == Source.CHIP) & on_chip[_FEW_WALKERS_BITS:].any()
        eager = (source == Source.RECORDED) | many
        self.eager = setting(eager, "eager") if config.waits else Const(1)

    def chip_for(self, name: str) -> Value:
        """`chip` from a register of its own, for a wide multiplexer or a path with no slack."""
        if isinstance(self.chip, Const):
            return self.chip
        return registered(self._m, self.chip, f"{name}_from_chip", keep=True)

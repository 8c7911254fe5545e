"""The on-chip environment: a problem's tables, its time limit and its starts."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.golden.tabular.model import OUTCOME_TRIAL_AT, START_INDEX_AT, START_TRIAL_AT
from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.bus.table import Table, ram_style
from qfpga.hdl.common.arithmetic import less
from qfpga.hdl.common.shallow import equal_pieces
from qfpga.hdl.common.staged import Staged, computed, latest
from qfpga.hdl.tabular.step import step_layout
from qfpga.hdl.tabular.walkers import walker_layout
from qfpga.spec.rng import RANDOM_BITS
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.tabular.registers import THRESHOLD_BITS

_LOOKED_UP = 1 + Table.latency + 1  # the walker's record, the RAM, and a register after it


class Environment(wiring.Component):
    """`TabularModel._walk`, but for the learning. Stage 0 reads the walker.

    Members
    -------
    take, turn:
        At stage 0.
    walker, word:
        The walker's record and the turn's random word, at stage 1.
    moved:
        At stage 1: the turn is a step, and no mere look-up of an episode's first action.
    step:
        At `step_stage`, through some logic.
    start:
        Where the next episode starts, should this one end; a stage after `step_stage`.
    """

    take: Signal
    turn: Signal
    random_first: Signal
    walker: data.View
    word: Signal
    moved: Signal
    step: data.View
    start: Signal

    moved_stage = 1

    def __init__(self, config: TabularConfig, bank: RegisterBank) -> None:
        self._config, self._bank = config, bank
        # Choosing among outcomes takes a clock to compare and a clock to select.
        self.step_stage = _LOOKED_UP + (2 if config.outcomes > 1 else 0)
        super().__init__(
            {
                "take": In(1),
                "turn": In(range(config.walkers)),
                "random_first": In(1),
                "walker": In(walker_layout(config)),
                "word": In(RANDOM_BITS),
                "moved": Out(1),
                "step": Out(step_layout(config)),
                "start": Out(config.state_bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        stage = self.step_stage
        m.d.comb += self.moved.eq(self.random_first | ~self.walker.fresh)
        moved = Staged(m, self.moved, 1, "moved")
        state = Staged(m, self.walker.state, 1, "state")[stage]
        outcome, reward = (value[stage] for value in self._outcome(m))
        terminated, reached = outcome[0], outcome[1:]
        ended = self._keep_time(m, moved, terminated)
        m.d.comb += [
            self.step.state.eq(state),
            self.step.action.eq(Staged(m, self.walker.action, 1, "action")[stage]),
            self.step.reward.eq(reward),
            self.step.observation.eq(Mux(moved[stage], reached, state)),
            self.step.terminated.eq(terminated),
            self.step.ended.eq(ended),
            self.step.at_random.eq(ended),
            self.start.eq(self._start_state(m)[stage + 1]),
        ]
        return m

    def _look_up(self, m: Module, name: str, address: Value) -> Staged:
        window = self._bank.windows[name]
        style = ram_style(window.depth, window.shape.width, self._config.lut_ram)
        m.submodules[f"{name}_table"] = table = Table(self._bank, name, style=style)
        m.d.comb += table.read_address.eq(address)
        return computed(m, table.read_data, 1 + Table.latency, name)

    def _trial(self, m: Module, at: int, name: str) -> Value:
        return Staged(m, self.word[at : at + THRESHOLD_BITS], 1, name)[_LOOKED_UP]

    def _outcome(self, m: Module) -> list[Staged]:
        """One of the pair's outcomes, and its reward."""
        cell = Cat(self.walker.state, self.walker.action)
        trial = self._trial(m, OUTCOME_TRIAL_AT, "outcome_trial")
        later = range(1, self._config.outcomes)
        thresholds = [self._look_up(m, f"threshold_{k}", cell)[_LOOKED_UP] for k in later]
        wins = [computed(m, less(trial, limit), _LOOKED_UP, "wins") for limit in thresholds]
        fields = []
        for name in "outcome", "reward":
            field = self._look_up(m, f"{name}_0", cell)
            if wins:
                stage = latest(*wins)
                value = field[stage]
                for k, won in zip(later, wins, strict=True):
                    value = Mux(won[stage], self._look_up(m, f"{name}_{k}", cell)[stage], value)
                field = computed(m, value, stage, name)
            fields.append(field)
        return fields

    def _keep_time(self, m: Module, moved: Staged, terminated: Value) -> Value:
        """Count the walker's steps, and say whether its episode ends at `step_stage`."""
        stage = self.step_stage
        m.submodules.age_table = ages = Table(
            self._bank, "walker_age", style="distributed", writable=True
        )
        # A bit wider than the limit, so that a wrapping age never meets a limit of 0.
        age = computed(m, ages.read_data + moved[1], 1, "age")
        limit = self._bank.register(m, "time_limit")
        at_limit = equal_pieces(m, age[age.stage], Cat(limit, 0), "at_limit").all()
        truncated = computed(m, at_limit, age.stage, "truncated")
        ended = moved[stage] & (terminated | truncated[stage])
        m.d.comb += [
            ages.read_address.eq(self.turn),
            ages.write.eq(Staged(m, self.take, 0, "taken", clear=0)[stage + 1]),
            ages.write_address.eq(Staged(m, self.turn, 0, "turn")[stage + 1]),
            ages.write_data.eq(computed(m, Mux(ended, 0, age[stage]), stage, "new_age")[stage + 1]),
        ]
        return ended

    def _start_state(self, m: Module) -> Staged:
        index = Staged(m, self.word[START_INDEX_AT:][: len(self.start)], 1, "start_index")
        if not self._config.start_table:
            return index
        threshold = self._look_up(m, "start_threshold", index[1])[_LOOKED_UP]
        alias = self._look_up(m, "start_alias", index[1])[_LOOKED_UP]
        keep = less(self._trial(m, START_TRIAL_AT, "start_trial"), threshold)
        return computed(m, Mux(keep, index[_LOOKED_UP], alias), _LOOKED_UP, "start")

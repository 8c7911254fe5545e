"""The on-chip environment: a problem's tables, its time limit and its starts."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.golden.tabular.model import OUTCOME_TRIAL_AT, START_INDEX_AT
from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.bus.table import Table, lut_memory, ram_style, read_back
from qfpga.hdl.common.arithmetic import less
from qfpga.hdl.common.shallow import equal_pieces
from qfpga.hdl.common.staged import Staged, computed, latest
from qfpga.hdl.tabular.walkers import walker_layout
from qfpga.spec.rng import RANDOM_BITS
from qfpga.spec.tabular.config import TabularConfig
from qfpga.spec.tabular.registers import THRESHOLD_BITS

_ASKED = 1
_LOOKED_UP = _ASKED + Table.latency + 1  # the RAM, and a register after it


class Environment(wiring.Component):
    """`TabularModel._walk`, but for the learning. Its own stages count from the take.

    Members
    -------
    turn, hold:
        At stage 0; and whether to keep the last turn's age for one more clock.
    taken, walker, word, moved:
        At stage 1, and held until the next: the walker's record, the turn's random word, and
        whether the turn is a step, and no mere look-up of an episode's first action.
    start_trial:
        The random bits for a start's alias, at `trial_stage`: the policy delays them anyway.
    state, observation, reward, terminated, ended:
        At `latency_of(config)`; the state that was left, a stage sooner.
    next_state, place, placed:
        A stage later: where the walker is now, or starts anew; and when to note its age.
    """

    hold: Signal
    turn: Signal
    taken: Signal
    walker: data.View
    word: Signal
    start_trial: Signal
    moved: Signal
    state: Signal
    observation: Signal
    reward: Signal
    terminated: Signal
    ended: Signal
    next_state: Signal
    place: Signal
    placed: Signal

    trial_stage = _LOOKED_UP

    def __init__(self, config: TabularConfig, bank: RegisterBank) -> None:
        self._config, self._bank = config, bank
        super().__init__(
            {
                "hold": In(1),
                "turn": In(range(config.walkers)),
                "taken": In(1),
                "walker": In(walker_layout(config)),
                "word": In(RANDOM_BITS),
                "start_trial": In(THRESHOLD_BITS),
                "moved": In(1),
                "state": Out(config.state_bits),
                "observation": Out(config.state_bits),
                "reward": Out(signed(config.bits)),
                "terminated": Out(1),
                "ended": Out(1),
                "next_state": Out(config.state_bits),
                "place": In(1),
                "placed": In(range(config.walkers)),
            }
        )

    @staticmethod
    def latency_of(config: TabularConfig) -> int:
        """Choosing among outcomes takes a clock to compare and a clock to select."""
        return _LOOKED_UP + (2 if config.outcomes > 1 else 0)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, stage = self._config, self.latency_of(self._config)
        moved = Staged(m, self.moved, _ASKED, "moved")
        state = Staged(m, self.walker.state, _ASKED, "state")
        outcome, reward = self._outcome(m)
        kind, ends = outcome[: config.palette_bits], outcome[config.palette_bits]
        reached = Mux(moved[stage - 1], outcome[config.palette_bits + 1 :], state[stage - 1])
        observation = computed(m, reached, stage - 1, "reached")
        terminated = computed(m, ends, stage - 1, "ends")[stage]
        reward = computed(m, kind if reward is None else reward, stage - 1, "rewarded")[stage]
        ended = Staged(m, moved[stage] & (terminated | self._timed_out(m, moved)), stage, "over")
        start = self._start_state(m)
        if start.stage <= stage:
            next_state = computed(
                m, Mux(ended[stage], start[stage], self.observation), stage, "next"
            )
        else:
            chosen = Mux(ended[start.stage], start[start.stage], observation[start.stage])
            next_state = Staged(m, chosen, start.stage, "next")
        m.d.comb += [
            self.state.eq(state[stage - 1]),
            self.observation.eq(observation[stage]),
            self.reward.eq(self._from_palette(m, reward) if config.palette else reward),
            self.terminated.eq(terminated),
            self.ended.eq(ended[stage]),
            self.next_state.eq(next_state[stage + 1]),
        ]
        return m

    def _look_up(self, m: Module, name: str, address: Value) -> Staged:
        window = self._bank.windows[name]
        style = ram_style(window.depth, window.shape.width, self._config.lut_ram)
        m.submodules[f"{name}_table"] = table = Table(self._bank, name, style=style)
        m.d.comb += [table.read.eq(self.taken), table.read_address.eq(address)]
        return Staged(m, table.read_data, _ASKED + Table.latency, name)

    def _outcome(self, m: Module) -> tuple[Value, Value | None]:
        """One of the pair's outcomes and its reward, in the stage before they are given out."""
        cell = Cat(self.walker.state, self.walker.action)
        trial = Staged(m, self.word[OUTCOME_TRIAL_AT:][:THRESHOLD_BITS], _ASKED, "outcome_trial")
        later = range(1, self._config.outcomes)
        thresholds = [self._look_up(m, f"threshold_{k}", cell)[_LOOKED_UP] for k in later]
        wins = [
            computed(m, less(trial[_LOOKED_UP], limit), _LOOKED_UP, "wins") for limit in thresholds
        ]

        def drawn(name: str) -> Value:
            first = self._look_up(m, f"{name}_0", cell)
            stage = latest(first, *wins)
            value = first[stage]
            for k, won in zip(later, wins, strict=True):
                value = Mux(won[stage], self._look_up(m, f"{name}_{k}", cell)[stage], value)
            return value

        return drawn("outcome"), None if self._config.palette else drawn("reward")

    def _from_palette(self, m: Module, index: Value) -> Value:
        bank, window = self._bank, self._bank.windows["rewards"]
        address = Mux(bank.reading, window.address, index)
        (reward,) = lut_memory(
            m, "palette", window.wdata, window.write, window.address, [address], init=window.words()
        )
        read_back(m, bank, window, reward)
        return reward

    def _timed_out(self, m: Module, moved: Staged) -> Value:
        """Count the walker's steps, and say whether this one is the last that it may take."""
        stage = self.latency_of(self._config)
        m.submodules.age_table = ages = Table(
            self._bank, "walker_age", style="distributed", writable=True
        )
        # A bit wider than the limit, so that a wrapping age never meets a limit of 0.
        age = computed(m, ages.read_data + moved[_ASKED], _ASKED, "age")
        limit = self._bank.register(m, "time_limit")
        at_limit = equal_pieces(m, age[age.stage], Cat(limit, 0), "at_limit").all()
        new_age = computed(m, Mux(self.ended, 0, age[stage][:-1]), stage, "new_age")
        m.d.comb += [
            ages.read.eq(~self.hold),
            ages.read_address.eq(self.turn),
            ages.write.eq(self.place),
            ages.write_address.eq(self.placed),
            ages.write_data.eq(new_age[stage + 1]),
        ]
        return computed(m, at_limit, age.stage, "truncated")[stage]

    def _start_state(self, m: Module) -> Staged:
        index = self.word[START_INDEX_AT:][: self._config.state_bits]
        index_line = Staged(m, index, _ASKED, "start_index")
        if not self._config.start_table:
            return index_line
        threshold = self._look_up(m, "start_threshold", index)[_LOOKED_UP]
        alias = self._look_up(m, "start_alias", index)[_LOOKED_UP]
        keep = less(self.start_trial, threshold)
        return computed(m, Mux(keep, index_line[_LOOKED_UP], alias), _LOOKED_UP, "start")

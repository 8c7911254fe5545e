# amaranth: UnusedElaboratable=no
"""When each thing happens to an entry, worked out from the latencies of the blocks."""

from dataclasses import dataclass
from typing import Self

from qfpga.hdl.common.argmax import TieBreak
from qfpga.hdl.common.arithmetic import DSP_BITS, ScaledSum
from qfpga.hdl.common.policy import Pick
from qfpga.hdl.tabular.write_back import WriteBack
from qfpga.spec.numbers import RATE_BITS
from qfpga.spec.tabular.config import TabularConfig, guard_bits

FETCHED = 2
"""The RAMs take their addresses at stage 0, and answer so late in stage 1 that registers follow."""

_FEW_ACTIONS = 4
"""So few that one LUT selects a bit of a row, or breaks a tie."""


def multipliers(config: TabularConfig) -> tuple[ScaledSum, ScaledSum]:
    """The two halves of `new_value`: the error, and the step. Together they take 2 or 3 DSPs."""
    bits, guard = config.bits, guard_bits(config.bits)
    discount = ScaledSum(
        x_bits=bits,
        addend_bits=bits + 1 + guard,
        shift=RATE_BITS - guard,
        dsps=1,
        result_register=False,
    )
    error_bits = len(discount.result)
    return discount, ScaledSum(
        x_bits=error_bits,
        addend_bits=bits,
        shift=RATE_BITS + guard,
        ties_to_zero=True,
        dsps=1 if error_bits <= DSP_BITS + 1 else 2,
        result_register=not config.short_pipeline,
        gated=not config.short_pipeline,
    )


@dataclass(frozen=True)
class Stages:
    """Stages of the learner, and distances in clocks between its entries."""

    rank: int
    ranked: int
    """The row's other actions enter the tree, and their summary leaves it."""
    looked: int
    """The first entry of a pair has found the future."""
    answered: int
    """The answer stands in its register."""
    error: int
    exact: int
    commit: int
    """The error is known; the new value is; and it is written."""
    reach: int
    row_reach: int
    """The least distance at which an entry sees a write to the summary, and to the row."""
    pair_gap: int
    wanted: dict[str, int]
    """When each field of an entry is read from the queue."""

    @classmethod
    def of(cls, config: TabularConfig) -> Self:
        discount, step = multipliers(config)
        short, few = config.short_pipeline, config.actions <= _FEW_ACTIONS
        rank = FETCHED + short
        ranked = rank + config.action_bits
        looked = ranked if config.masks else rank
        error = FETCHED + discount.latency
        # A short pipeline forwards the best actions a clock after the value, and then needs time.
        chooses = max(looked, FETCHED + (2 if short else config.actions > 2 * _FEW_ACTIONS))
        answered = chooses + TieBreak.latency_of(config.actions) + 1
        # An entry must still be in the pipeline two clocks before its answer.
        exact = max(error + step.latency + short, ranked + 1, answered - 2 - WriteBack.latency)
        commit = exact + WriteBack.latency

        # A result is forwarded from `commit`, or in a short pipeline from `exact`, to `FETCHED`.
        # A row starts down the tree there, so it needs its writes a clock sooner, or a stage more.
        reach = (exact if short else commit) - FETCHED if config.waits else commit + 1
        row_reach = reach + (config.waits and not short)

        wanted = dict.fromkeys(["state", "observation", "first", "second", "bus"], 0)
        wanted |= dict.fromkeys(["action", "terminated", "searches", "allowed"], 1)
        late = ["follows", "moved", "reward", "clipped", "answer", "forced", "tag"]
        wanted |= dict.fromkeys(late, FETCHED)
        # The queue is slow to answer, so a wide row's column comes out of it a clock ahead.
        wanted |= {"column": FETCHED - (not few), "alpha": error}
        # So does the pick, wherever it is drawn in time.
        slow = config.streams and Pick.latency_of(config.actions, masked=config.masks) > 0
        wanted["pick"] = FETCHED if slow or chooses > FETCHED else FETCHED - 1
        return cls(
            rank=rank,
            ranked=ranked,
            looked=looked,
            answered=answered,
            error=error,
            exact=exact,
            commit=commit,
            reach=reach,
            row_reach=row_reach,
            pair_gap=looked + 1 - FETCHED,
            wanted=wanted,
        )

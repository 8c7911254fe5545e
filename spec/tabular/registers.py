"""The registers and tables of the tabular core."""

from enum import IntEnum

from qfpga.spec.live import safe_action_register, turn_registers, walker_bits
from qfpga.spec.regmap import Access, Register, RegisterMap, Source, Window
from qfpga.spec.rng import RANDOM
from qfpga.spec.schedule import rate_register, schedule_registers
from qfpga.spec.tabular.config import TabularConfig

THRESHOLD_BITS = 16


class WriteFilter(IntEnum):
    CHANGED = 0
    INCREASE = 1
    OFF = 2


class Rule(IntEnum):
    Q_LEARNING = 0
    SARSA = 1


def tabular_map(config: TabularConfig) -> RegisterMap:
    sources = [s for s in Source if (config.outcomes if s is Source.CHIP else config.streams)]
    return RegisterMap(config, _registers(config), _windows(config), sources=sources)


def _registers(config: TabularConfig) -> list[Register]:
    setting = Access.SETTING
    return [
        *schedule_registers(
            "alpha", "The learning rate; each update is a tick.", 0.125, decays=config.decay
        ),
        *schedule_registers(
            "epsilon", "The chance to explore; each update is a tick.", 0.125, decays=config.decay
        ),
        rate_register("gamma", "The discount.", 0.99),
        RANDOM,
        Register(
            "write_filter",
            2,
            setting,
            "Write a new value if it differs from the old one, if it is greater, or always.",
            values=WriteFilter,
        ),
        Register("rule", 1, setting, "The update rule.", values=Rule, present=config.sarsa),
        Register(
            "time_limit",
            config.age_bits,
            setting,
            "Steps after which an on-chip episode is cut short; 0 for no limit.",
            present=config.outcomes > 0,
        ),
        Register(
            "last_walker",
            walker_bits(config.walkers),
            setting,
            "The number of on-chip walkers in use, less one.",
            config.walkers - 1,
            below=config.walkers,
            present=config.outcomes > 0,
        ),
        *turn_registers(config.walkers, live=config.streams),
        Register(
            "random_first",
            1,
            setting,
            "While learning, an on-chip episode's first action is random (1) or epsilon-greedy.",
            1,
        ),
        safe_action_register(config.actions, live=config.streams),
    ]


def _windows(config: TabularConfig) -> list[Window]:
    states, bits, state_bits = config.states, config.bits, config.state_bits
    pairs, walkers, slots = (states, config.actions), (config.walkers,), (1 << state_bits,)
    windows = [
        Window("q", pairs, bits, "The table, by state and action.", signed=True),
        Window("walker_state", walkers, state_bits, "Where each walker is.", below=states),
        Window(
            "walker_action", walkers, config.action_bits, "What it will do.", below=config.actions
        ),
        Window("walker_fresh", walkers, 1, "1 if its episode has not begun.", reset=1),
    ]
    if not config.outcomes:
        return windows
    windows.append(Window("walker_age", walkers, config.age_bits, "Steps in its episode."))
    if colours := config.palette and 1 << config.palette_bits:
        windows.append(Window("rewards", (colours,), bits, "The palette of rewards.", signed=True))
    for k in range(config.outcomes):
        windows += [
            Window(
                f"outcome_{k}",
                pairs,
                state_bits + 1 + config.palette_bits,
                f"Outcome {k}: twice the next state, plus 1 if it ends the episode"
                + (f"; times {colours}, plus its reward's place in `rewards`." if colours else "."),
                below=2 * states << config.palette_bits,
            ),
            Window(
                f"reward_{k}",
                pairs,
                bits,
                f"The reward of outcome {k}.",
                signed=True,
                present=not colours,
            ),
            Window(
                f"threshold_{k}",
                pairs,
                THRESHOLD_BITS,
                f"Outcome {k} beats the earlier ones if a 16-bit random number is below this.",
                present=k > 0,
            ),
        ]
    if config.start_table:
        windows += [
            Window(
                "start_threshold",
                slots,
                THRESHOLD_BITS,
                "An episode draws a random index, and starts in that state if a 16-bit random "
                "number is below this. It must be 0 past the last state.",
            ),
            Window("start_alias", slots, state_bits, "Where it starts if not.", below=states),
        ]
    return windows

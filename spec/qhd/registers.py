"""The registers and tables of the QHD core."""

from enum import IntEnum

from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import BIAS_BITS, INPUT_BITS, THETA_BITS, THETA_FRACTION_BITS
from qfpga.spec.regmap import Access, Register, RegisterMap, Window
from qfpga.spec.rng import RANDOM
from qfpga.spec.schedule import rate_register, schedule_registers

DECAY_SHIFT = 5
"""Coarser than the tabular core's, so that a rate can fall by 3% at each episode."""

BATCH_BITS = 8
PERIOD_BITS = 20


class Tick(IntEnum):
    TRANSITION = 0
    EPISODE = 1


def qhd_map(config: QHDConfig) -> RegisterMap:
    return RegisterMap(config, _registers(config), _windows(config))


def _registers(config: QHDConfig) -> list[Register]:
    setting, state, depth = Access.SETTING, Access.STATE, config.buffer
    slot_bits = (depth - 1).bit_length()
    walker_bits = max((config.walkers - 1).bit_length(), 1)
    return [
        *schedule_registers("alpha", "The learning rate.", 0.1, shift=DECAY_SHIFT),
        *schedule_registers("epsilon", "The chance to explore.", 0.125, shift=DECAY_SHIFT),
        rate_register("gamma", "The discount.", 0.99),
        RANDOM,
        Register("tick", 1, setting, "What counts as a tick of both decays.", values=Tick),
        Register(
            "batch",
            BATCH_BITS,
            setting,
            "Updates drawn from the replay buffer after each transition, once it holds that many. "
            "0 learns each transition once, as it arrives.",
            min(4, depth),
        ),
        Register(
            "last_slot",
            slot_bits,
            setting,
            "The number of replay slots in use, less one.",
            depth - 1,
            below=depth,
        ),
        Register("replay_head", slot_bits, state, "The slot that is written next.", below=depth),
        Register(
            "replay_count", depth.bit_length(), state, "How many slots are full.", below=depth + 1
        ),
        Register(
            "target_period",
            PERIOD_BITS,
            setting,
            "Transitions between copies of the model to the target model; 0 does without it.",
            present=config.target,
        ),
        Register(
            "target_age",
            PERIOD_BITS,
            state,
            "Transitions since the last copy.",
            present=config.target,
        ),
        Register(
            "last_live_walker",
            walker_bits,
            setting,
            "The number of outside environments whose live beats take turns, less one.",
            below=config.walkers,
        ),
        Register("walker", walker_bits, state, "Whose turn is next.", below=config.walkers),
    ]


def _windows(config: QHDConfig) -> list[Window]:
    dim, inputs, actions, action_bits = (
        config.dim,
        config.inputs,
        config.actions,
        config.action_bits,
    )
    vectors, slots, walkers = (2, dim, actions), (config.buffer,), (config.walkers,)
    states = (inputs, config.buffer)
    return [
        Window(
            "model",
            vectors,
            config.bits,
            "The model, by part (real, imaginary), dimension and action.",
            signed=True,
        ),
        Window(
            "target_model",
            vectors,
            config.bits,
            "The target model, laid out like the model.",
            signed=True,
            present=config.target,
        ),
        Window(
            "theta",
            (dim, inputs),
            THETA_BITS,
            f"Base phases by dimension and input: turns for each unit of input, times "
            f"2^{THETA_FRACTION_BITS}. Random at configuration.",
            signed=True,
        ),
        Window(
            "bias",
            (dim,),
            BIAS_BITS,
            f"Each dimension's phase at the origin: turns, times 2^{BIAS_BITS}. "
            "Random at configuration.",
        ),
        Window(
            "replay_state", states, INPUT_BITS, "The state left, by input and slot.", signed=True
        ),
        Window("replay_reached", states, INPUT_BITS, "The state reached.", signed=True),
        Window("replay_action", slots, action_bits, "The action taken.", below=actions),
        Window("replay_reward", slots, config.value_bits, "Its reward.", signed=True),
        Window("replay_terminated", slots, 1, "1 if it ended the episode."),
        Window(
            "replay_forbidden",
            slots,
            actions,
            "The actions ruled out in the state reached, one bit each.",
            below=(1 << actions) - 1,
            present=config.masks,
        ),
        Window(
            "walker_state",
            (inputs, config.walkers),
            INPUT_BITS,
            "Where each walker is, by input and walker.",
            signed=True,
        ),
        Window("walker_action", walkers, action_bits, "What it was told to do.", below=actions),
        Window("walker_fresh", walkers, 1, "1 if its episode has not begun.", reset=1),
    ]

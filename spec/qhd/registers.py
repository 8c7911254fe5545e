"""The registers and tables of the QHD core."""

import dataclasses
from enum import IntEnum

from qfpga.spec.live import safe_action_register, turn_registers
from qfpga.spec.numbers import RATE_BITS
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.qhd.formats import BIAS_BITS, INPUT_BITS, THETA_BITS, THETA_FRACTION_BITS
from qfpga.spec.regmap import WORD_BITS, Access, Register, RegisterMap, Window
from qfpga.spec.rng import RANDOM
from qfpga.spec.schedule import rate_register, schedule_registers

DECAY_SHIFT = 5
"""Coarser than the tabular core's, so that a rate can fall by 3% at each episode."""

BATCH_BITS = 8
PERIOD_BITS = 20
PATIENCE_BITS = 21
SERIAL_BITS = 32
EXTRA_STEP_BITS = 4
MOST_EXTRA_STEPS = (1 << EXTRA_STEP_BITS) - 1

FORBIDDEN = ("replay_forbidden", "replay_forbidden_high")
"""The windows of a slot's mask, a bus word each."""

SHARE, EXTRA_STEPS, LEAK_PERIOD = 0.96, 4, 256
"""Reset values, which the host's defaults follow."""

LEAK_SHIFT = 5
"""A leak takes `2**-LEAK_SHIFT` of each model word that is past half its limit."""

SAMPLE_BITS = 24
"""An update's random word: these low bits draw its slot, and the next ones round its steps."""


class Tick(IntEnum):
    TRANSITION = 0
    EPISODE = 1


def qhd_map(config: QHDConfig) -> RegisterMap:
    return RegisterMap(config, _registers(config), _windows(config))


def _registers(config: QHDConfig) -> list[Register]:
    setting, state, depth = Access.SETTING, Access.STATE, config.buffer
    slot_bits = (depth - 1).bit_length()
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
        *turn_registers(config.walkers),
        safe_action_register(config.actions),
        rate_register("share", "The part of an update's step that the other actions get.", SHARE),
        Register(
            "extra_steps",
            EXTRA_STEP_BITS,
            setting,
            "The steps of a live episode that one return spans, less one.",
            EXTRA_STEPS,
        ),
        Register("transitions", SERIAL_BITS, state, "Transitions stored so far. It wraps."),
        Register(
            "leak_period",
            PERIOD_BITS,
            setting,
            f"Transitions between leaks, each of which takes 1/{1 << LEAK_SHIFT} from every model "
            "word that is past half its limit; 0 for none.",
            LEAK_PERIOD,
        ),
        Register("leak_age", PERIOD_BITS, state, "Transitions since the last leak."),
        Register(
            "tolerance",
            config.value_bits,
            setting,
            "An error at least this large, in the format of a Q-value, is a surprise. "
            "0 makes every error one.",
        ),
        Register(
            "patience",
            PATIENCE_BITS,
            setting,
            "What each surprise adds to `patience_left`.",
        ),
        Register(
            "patience_left",
            PATIENCE_BITS,
            state,
            "An update that is no surprise uses up one of these, or else leaves the model alone.",
        ),
        Register(
            "must_finish",
            1,
            setting,
            "1 if running out of time is a failure. When two episodes in a row do, each update "
            "that follows the last transition is a surprise.",
        ),
        Register(
            "timed_out",
            1,
            state,
            "1 if the last episode that it learned from was truncated, and not terminated.",
        ),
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
            min(actions, WORD_BITS),
            "The actions ruled out in the state reached, one bit each.",
            below=(1 << actions) - 1 if actions <= WORD_BITS else None,
            present=config.masks,
        ),
        Window(
            "replay_forbidden_high",
            slots,
            actions - WORD_BITS,
            f"The same, from action {WORD_BITS} on.",
            present=config.masks and actions > WORD_BITS,
            added=True,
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
        *(dataclasses.replace(window, added=True) for window in _return_windows(config)),
    ]


def _return_windows(config: QHDConfig) -> list[Window]:
    slots, walkers = (config.buffer,), (config.walkers,)
    return [
        Window("replay_joined", slots, 1, "1 if the slot's reward includes those of later steps."),
        Window(
            "replay_end",
            slots,
            (config.buffer - 1).bit_length(),
            "If so, the slot of the last of them, whose state reached counts for this one.",
            below=config.buffer,
        ),
        Window(
            "replay_discount", slots, RATE_BITS + 1, f"That state's discount, times 2^{RATE_BITS}."
        ),
        Window(
            "walker_trail",
            (MOST_EXTRA_STEPS, config.walkers),
            SERIAL_BITS,
            "What `transitions` was after each of a walker's last steps, the latest first.",
        ),
        Window("walker_open", walkers, EXTRA_STEP_BITS, "How many of those its next step joins."),
    ]

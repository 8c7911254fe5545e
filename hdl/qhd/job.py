"""What the sequencer asks of the learner, and what an update leaves behind."""

from amaranth import Module, Mux, Signal, Value, signed
from amaranth.lib import data

from qfpga.spec.numbers import RATE_BITS
from qfpga.spec.qhd.config import QHDConfig


def order_layout(config: QHDConfig) -> data.StructLayout:
    """A job, less its two states. One that neither learns nor acts only lets writes land."""
    return data.StructLayout(
        {
            "learn": 1,
            "act": 1,
            "copy": 1,  # the model to the target model
            "leak": 1,
            "from_target": 1,
            "action": config.action_bits,  # learn: the action taken; act: the random pick
            "allowed": config.actions,
            "explore": 1,
            "terminated": 1,
            "overdue": 1,  # a surprise, whatever its error
            "reward": signed(config.value_bits),
            "discount": RATE_BITS + 1,
            "alpha": RATE_BITS + 1,
            "dither": RATE_BITS + config.step_shift,
        }
    )


def update_layout(config: QHDConfig) -> data.StructLayout:
    """What a job adds to the model. The steps are 0 unless it learns."""
    return data.StructLayout(
        {
            "learn": 1,
            "held": 1,  # the reward or a Q-value was at a limit of its word
            "action": config.action_bits,
            "step": signed(config.step_bits),
            "shared_step": signed(config.step_bits),  # for the other actions
        }
    )


def at_limit(value: Value) -> Value:
    """Whether a signed word is its least or its greatest."""
    return (value[:-1] ^ value[-1].replicate(len(value) - 1)).all()


def counted_through(m: Module, start: Value, last: Value | int) -> tuple[Value, Value]:
    """From the clock after `start`, a flag and a count from 0 to `last`, one a clock."""
    counting = Signal()
    count = Signal(range(last + 1) if isinstance(last, int) else len(last))
    ending = count == last
    m.d.sync += counting.eq(start | (counting & ~ending))
    with m.If(counting):
        m.d.sync += count.eq(Mux(ending, 0, count + 1))
    return counting, count

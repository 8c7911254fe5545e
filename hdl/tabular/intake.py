"""Checks the beats of `s_axis`, and turns them into steps."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.streams import beat_field, has_flag
from qfpga.hdl.common.arithmetic import word_limit
from qfpga.hdl.common.shallow import pieces
from qfpga.hdl.common.staged import Staged, registered
from qfpga.hdl.tabular.step import step_layout
from qfpga.hdl.tabular.walkers import walker_layout
from qfpga.spec.beats import BeatFlag
from qfpga.spec.tabular.config import TabularConfig

HANDSHAKE_STAGE = -1
"""A turn is taken late in its clock, so all else starts in the next one, stage 0."""


class Intake(wiring.Component):
    """`TabularModel._live` and `_recorded`, but for the learning.

    Members
    -------
    tdata:
        At `HANDSHAKE_STAGE`.
    walker:
        The walker whose turn it is, at stage 1.
    recorded, sarsa:
        Settings.
    step, moved, bad, clipped, allowed:
        At `step_stage`, through some logic. `moved` says that the beat is a good transition, and
        `clipped` that its reward was saturated. For SARSA, a recorded beat allows its next action.
    """

    tdata: Signal
    walker: data.View
    recorded: Signal
    sarsa: Signal
    step: data.View
    moved: Signal
    bad: Signal
    clipped: Signal
    allowed: Signal

    step_stage = moved_stage = 2

    def __init__(self, config: TabularConfig) -> None:
        self._config = config
        super().__init__(
            {
                "tdata": In(8 * config.beat.itemsize),
                "walker": In(walker_layout(config)),
                "recorded": In(1),
                "sarsa": In(1),
                "step": Out(step_layout(config)),
                "moved": Out(1),
                "bad": Out(1),
                "clipped": Out(1),
                "allowed": Out(config.actions),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, recorded, walker, bits = self._config, self.recorded, self.walker, self._config.bits
        observation, mask, reward, flags, action, state, next_action = (
            Staged(m, beat_field(self.tdata, config.beat, name), HANDSHAKE_STAGE, f"beat_{name}")
            for name in ("observation", "mask", "reward", "flags", "action", "state", "next_action")
        )
        every_action = Const(-1, config.actions)
        allowed = Staged(m, mask[0][: config.actions] if config.masks else every_action, 0, "mask")

        # Stage 0 looks at each field alone, and stage 1 weighs what it found.
        terminated = has_flag(flags[1], BeatFlag.TERMINATED)
        names_action = registered(
            m, recorded | has_flag(flags[0], BeatFlag.APPLIED), "names_action"
        )
        needs_next = recorded & self.sarsa & ~has_flag(flags[0], BeatFlag.TERMINATED)
        lacks_next = ~has_flag(flags[0], BeatFlag.NEXT_ACTION)
        stuck = registered(m, ~allowed[0].any(), "stuck")
        faults = [
            registered(m, _reaches(observation[0], config.states), "bad_observation"),
            registered(m, _reaches(state[0], config.states), "bad_state") & recorded,
            registered(m, _reaches(action[0], config.actions), "bad_action") & names_action,
            registered(m, _reaches(next_action[0], config.actions) | lacks_next, "bad_next_action")
            & registered(m, needs_next, "needs_next_action"),
            stuck & ~terminated,
        ]
        bad = registered(m, Cat(faults).any(), "bad")
        first = has_flag(flags[1], BeatFlag.FIRST)
        opens = registered(m, ~recorded & (first | walker.fresh), "opens")
        ends = registered(m, terminated | has_flag(flags[1], BeatFlag.TRUNCATED), "ends")

        sign = reward[0][-1]
        strays = Cat(
            (piece != sign.replicate(len(piece))) for piece in pieces(reward[0][bits - 1 :], 5)
        )
        clipped = registered(m, strays, "stray_bits").any()
        only_next = (1 << next_action[1][: config.action_bits])[: config.actions]
        listed = allowed[1] | stuck.replicate(config.actions)
        fields = {
            "state": Mux(recorded, state[1][: config.state_bits], walker.state),
            "action": Mux(names_action, action[1][: config.action_bits], walker.action),
            "reward": Mux(clipped, word_limit(reward[1][-1], bits), reward[1][:bits]),
            "terminated": terminated,
        }
        m.d.comb += [self.step[name].eq(registered(m, v, name)) for name, v in fields.items()]
        m.d.comb += [
            self.step.observation.eq(Mux(bad, 0, observation[self.step_stage])),
            self.step.ended.eq(ends | bad),
            self.step.at_random.eq(bad),
            self.moved.eq(~bad & ~opens),
            self.bad.eq(bad),
            self.clipped.eq(registered(m, clipped, "clipped")),
            self.allowed.eq(
                registered(m, Mux(recorded & self.sarsa, only_next, listed), "allowed")
            ),
        ]
        return m


def _reaches(index: Value, count: int) -> Value:
    """`index >= count`, with only the bits of a good index in the comparison."""
    bits = (count - 1).bit_length()
    return index[bits:].any() | (index[:bits] >= count)

"""Takes the beats of `s_axis` apart, and checks them."""

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.streams import beat_field, has_flag
from qfpga.hdl.common.arithmetic import word_limit
from qfpga.hdl.common.policy import safe
from qfpga.hdl.common.shallow import any_of, kept, less_in_gates, pieces
from qfpga.hdl.common.staged import registered
from qfpga.spec.beats import BeatFlag
from qfpga.spec.tabular.config import TabularConfig


def offer_layout(config: TabularConfig) -> data.StructLayout:
    """What the tables' addresses need of a beat, which cannot wait for its checks."""
    bits = config.state_bits
    return data.StructLayout({"observation": bits, "state": bits, "recorded": 1})


def beat_layout(config: TabularConfig) -> data.StructLayout:
    return data.StructLayout(
        {
            "observation": config.state_bits,
            "action": config.action_bits,
            "names_action": 1,  # `action` is the one that was taken
            "next_action": config.action_bits,
            "reward": signed(config.bits),
            "clipped": 1,  # the reward was saturated
            "allowed": config.actions,  # every action, if the mask allows none
            "safe_action": config.action_bits,
            "first": 1,
            "terminated": 1,
            "ended": 1,
            "recorded": 1,
            "last": 1,
            "bad": 1,
        }
    )


class Intake(wiring.Component):
    """The checks of `TabularModel._live` and `_recorded`.

    Members
    -------
    tdata, tlast, load, offer:
        In the clock of the handshake. A beat that is only on offer may be loaded too.
    recorded, sarsa, safe_action:
        Settings.
    beat:
        From the next clock until the next is loaded, through some logic.
    """

    tdata: Signal
    tlast: Signal
    load: Signal
    offer: data.View
    recorded: Signal
    sarsa: Signal
    safe_action: Signal
    beat: data.View

    def __init__(self, config: TabularConfig) -> None:
        self._config = config
        super().__init__(
            {
                "tdata": In(8 * config.beat.itemsize),
                "tlast": In(1),
                "load": In(1),
                "offer": Out(offer_layout(config)),
                "recorded": In(1),
                "sarsa": In(1),
                "safe_action": In(config.action_bits),
                "beat": Out(beat_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, beat, bits = self._config, self.beat, self._config.bits
        observation, mask, reward, flags, action, state, next_action = (
            beat_field(self.tdata, config.beat, name)
            for name in ("observation", "mask", "reward", "flags", "action", "state", "next_action")
        )
        terminated = has_flag(flags, BeatFlag.TERMINATED)
        recorded = self.recorded | (has_flag(flags, BeatFlag.RECORDED) & config.mixed)
        names_action = recorded | has_flag(flags, BeatFlag.APPLIED)
        mask = mask[: config.actions] if config.masks else Const(-1, config.actions)
        stuck = ~any_of(m, mask, "some_allowed") if config.masks else Const(0)
        sign = reward[-1]
        m.d.comb += [
            self.offer.observation.eq(observation),
            self.offer.state.eq(state),
            self.offer.recorded.eq(recorded),
        ]

        # The handshake's clock looks at each field alone, and the next weighs what it found.
        lacks_next = _reaches(m, next_action, config.actions, "next_action")
        lacks_next |= ~has_flag(flags, BeatFlag.NEXT_ACTION)
        found = {
            "observation": observation[: config.state_bits],
            "action": action[: config.action_bits],
            "names_action": names_action,
            "next_action": next_action[: config.action_bits],
            "first": has_flag(flags, BeatFlag.FIRST),
            "terminated": terminated,
            "ended": terminated | has_flag(flags, BeatFlag.TRUNCATED),
            "recorded": recorded,
            "last": self.tlast,
            "allowed": mask | stuck.replicate(config.actions),
            "word": reward[:bits],
            "sign": sign,
            "strays": Cat(p != sign.replicate(len(p)) for p in pieces(reward[bits - 1 : -1], 5)),
            "faults": Cat(
                _reaches(m, observation, config.states, "observation"),
                _reaches(m, state, config.states, "state") & recorded,
                _reaches(m, action, config.actions, "action") & names_action,
                lacks_next & recorded & self.sarsa & ~terminated,
                stuck & ~terminated,
            ),
        }
        with m.If(self.load):
            held: dict[str, Value] = {
                name: registered(m, value, f"beat_{name}") for name, value in found.items()
            }
        if not config.masks:
            held["allowed"] = mask
        clipped = kept(m, held.pop("strays").any(), "clipped")
        held |= {
            "reward": Mux(clipped, word_limit(held.pop("sign"), bits), held.pop("word")),
            "clipped": clipped,
            "bad": held.pop("faults").any(),
            "safe_action": safe(self.safe_action, held["allowed"]),
        }
        m.d.comb += [beat[name].eq(value) for name, value in held.items()]
        return m


def _reaches(m: Module, index: Value, count: int, name: str) -> Value:
    """`index >= count`, with only the bits of a good index in the comparison."""
    bits = (count - 1).bit_length()
    beyond = index[bits:].any()
    if count == 1 << bits:
        return beyond
    return beyond | ~less_in_gates(m, index[:bits], Const(count, bits), f"good_{name}")

"""A controller between two streams."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.signatures import axi_lite
from qfpga.hdl.bus.streams import beat_field, has_flag
from qfpga.hdl.controller.conversion import look_up
from qfpga.hdl.controller.crossing import Crossing
from qfpga.hdl.controller.intake import Intake, layout
from qfpga.hdl.controller.learn_switch import LearnSwitch
from qfpga.hdl.cores import build_core
from qfpga.spec.beats import AnswerFlag
from qfpga.spec.controller.config import ControllerConfig
from qfpga.spec.cores import register_map
from qfpga.spec.regmap import Image


def bus_members(config: ControllerConfig) -> dict[str, wiring.Member]:
    bus = In(axi_lite(register_map(config.core).address_width))
    return {"s_axi": bus, "irq": Out(1)} if config.ports.bus else {}


class StreamController(wiring.Component):
    """A core that takes samples of raw counts on `i`, and gives an answer to each on `o`.

    Members
    -------
    learn:
        While it is low, samples get the best known action, and nothing is learned from them.
    s_axi, irq:
        The core's own, with the bus option.
    """

    i: Any
    learn: Signal
    o: Any
    s_axi: Any
    irq: Signal

    def __init__(self, config: ControllerConfig, image: Image) -> None:
        self._config, self._image = config, image
        super().__init__(
            {
                "i": In(stream.Signature(layout(config.sample))),
                "learn": In(1),
                "o": Out(stream.Signature(layout(config.answer))),
                **bus_members(config),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        m.submodules.intake = intake = Intake(config)
        m.submodules.core = core = build_core(config.core, self._image, autostart=True)
        learning = self._image.get("learn", core.regmap["learn"].reset)
        switch = LearnSwitch(core.regmap, learning=bool(learning), bus=config.ports.bus)
        m.submodules.learn_switch = switch
        wiring.connect(m, intake.o, core.s_axis)
        wiring.connect(m, switch.core, core.s_axi)
        m.d.comb += [switch.wanted.eq(intake.wanted), intake.settled.eq(switch.settled)]
        if config.ports.bus:
            wiring.connect(m, wiring.flipped(self.s_axi), switch.user)
            m.d.comb += self.irq.eq(core.irq)

        i, learn, o = wiring.flipped(self.i), self.learn, self.o
        if config.ports.plant_clock:
            m.submodules.crossing = crossing = Crossing(i.payload.shape(), o.payload.shape())
            wiring.connect(m, i, crossing.i)
            wiring.connect(m, crossing.o, wiring.flipped(o))
            m.d.comb += crossing.learn.eq(learn)
            i, learn, o = crossing.sample, crossing.learning, crossing.answer
        wiring.connect(m, i, intake.i)

        answers = core.m_axis
        action, flags = (
            beat_field(answers.tdata, config.core.answer, n) for n in ("action", "flags")
        )
        action = action[: config.core.action_bits]
        for name, shown in config.actions.items():
            port, plain = o.payload[name], shown == list(range(len(shown)))
            m.d.comb += port.eq(action if plain else look_up(action, shown, len(port)))
        if "value" in (config.core.answer.names or ()):
            m.d.comb += o.payload.best_value.eq(
                beat_field(answers.tdata, config.core.answer, "value")
            )
        m.d.comb += [
            intake.learn.eq(learn),
            o.payload.saturated.eq(answers.tlast),
            o.payload.bad_input.eq(has_flag(flags, AnswerFlag.BAD)),
            o.valid.eq(answers.tvalid),
            answers.tready.eq(o.ready),
        ]
        return m

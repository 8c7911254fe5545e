"""The arithmetic of the QHD core: jobs in; updates committed and actions out."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from qfpga.hdl.bus.bank import RegisterBank
from qfpga.hdl.common.staged import Staged, registered
from qfpga.hdl.qhd.bellman import Bellman
from qfpga.hdl.qhd.dot import CROWDED_BITS, DotAccumulate
from qfpga.hdl.qhd.encoder import Encoder, observation_layout
from qfpga.hdl.qhd.history import History
from qfpga.hdl.qhd.job import at_limit, order_layout, update_layout
from qfpga.hdl.qhd.sliced import Sweep, locate, sweep_layout
from qfpga.hdl.qhd.timing import PassStages, cycles_per_update
from qfpga.spec.qhd.config import HEADROOM_BITS, QHDConfig

SAFE_UPDATES = 1 << HEADROOM_BITS - CROWDED_BITS
"""This many updates cannot saturate a word that is not crowded."""


class Learner(wiring.Component):
    """Runs each job as one pass, on a fixed timetable, so that nothing inside ever stalls.

    Pass n encodes its two states, writes update n - 2 and takes the dot products, and `Bellman`
    corrects those for update n - 1. That is exact unless update n - 1 saturates a word. So while
    any word is crowded, an empty pass follows each update, and there is nothing to correct for.

    Members
    -------
    orders, states:
        A job, and the state left and the state reached.
    flush:
        Make empty passes until every update is written; and if `running`, to calibrate the encoder.
    owing:
        `flush` would make one.
    blocked:
        A job that learns or acts would have to wait for an empty pass.
    due:
        A pass can start in the next clock.
    idle:
        Every job is finished, and every update written.
    committed, wrote, saturated:
        An update has been written; its steps were not 0; a value in it was held at a limit.
    answered, answer:
        The action of a job that acts.
    """

    orders: Any
    states: Any
    flush: Signal
    running: Signal
    owing: Signal
    blocked: Signal
    due: Signal
    idle: Signal
    committed: Signal
    wrote: Signal
    saturated: Signal
    answered: Signal
    answer: Signal

    def __init__(self, config: QHDConfig, bank: RegisterBank) -> None:
        self._config, self._bank = config, bank
        self._stages, self._period = PassStages(config), cycles_per_update(config)
        order: Any = order_layout(config)
        super().__init__(
            {
                "orders": In(stream.Signature(order)),
                "states": In(observation_layout(config)).array(2),
                "flush": In(1),
                "running": In(1),
                "owing": Out(1),
                "blocked": Out(1),
                "due": Out(1),
                "idle": Out(1),
                "committed": Out(1),
                "wrote": Out(1),
                "saturated": Out(1),
                "answered": Out(1),
                "answer": Out(config.action_bits),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, stages, windows = self._config, self._stages, self._bank.windows
        m.submodules.encoder = encoder = Encoder(
            config, theta=windows["theta"].init, bias=windows["bias"].init
        )
        m.submodules.dot = dot = DotAccumulate(
            config,
            model=windows["model"].init,
            target=windows["target_model"].init if config.target else None,
        )
        m.submodules.history = history = History(config)
        m.submodules.bellman = bellman = Bellman(config, self._bank)
        self._serve_windows(m, encoder, dot)

        # Until a pass has looked, a model from the bus or from before a reset may be crowded.
        crowded = Signal(init=1)
        stale = Signal(reset_less=True)  # the encoder's table, which a reset leaves alone
        latch, order, sweep = self._launch(m, crowded, stale, bellman.finishing)
        with m.If(sweep.last[stages.written]):
            m.d.sync += crowded.eq(dot.crowded)
        with m.If(windows["model"].write):
            m.d.sync += crowded.eq(1)
        # Pass n's flag must be known when pass n + 2 starts, to say whether n + 3 may take that
        # update on trust. The words that it saw lack only updates n - 1 to n + 2.
        assert stages.written + config.slices + 2 <= (SAFE_UPDATES - 2) * self._period

        held = [Signal(len(Cat(state)), name="state", reset_less=True) for state in self.states]
        calibrate = Signal(reset_less=True)
        with m.If(latch):
            m.d.sync += [
                held[0].eq(Mux(stale, 0, self.states[0])),
                held[1].eq(self.states[1]),
            ]
            m.d.sync += calibrate.eq(stale)
        m.d.comb += encoder.calibrate.eq(calibrate)
        _join(m, encoder.states, held)
        calibrating = Staged(m, calibrate, 0, "calibrating")[stages.probe]
        calibrated = sweep.last[stages.probe] & calibrating
        m.d.sync += stale.eq(windows["theta"].write | (stale & ~calibrated))
        m.d.comb += encoder.sweep.eq(sweep.at(0))
        for unit in dot, history:
            m.d.comb += unit.sweep.eq(sweep.at(stages.dot))
            _join(m, unit.state_phases, encoder.phases[0])
            _join(m, unit.reached_phases, encoder.phases[1])
        _join(m, dot.add_phases, history.add_phases)
        probing = Staged(m, Cat(order.action, order.from_target), 0, "probing")
        m.d.comb += Cat(dot.action, dot.from_target).eq(probing[stages.probe])
        m.d.comb += dot.copy.eq(Staged(m, order.copy, 0, "copying")[stages.probe - 1])
        m.d.comb += dot.leak.eq(Staged(m, order.leak, 0, "leaking")[stages.step])

        _join(m, bellman.overlaps, history.overlaps)
        _join(m, bellman.options, dot.options)
        m.d.comb += [
            bellman.start.eq(sweep.last[stages.bellman]),
            bellman.order.eq(self._await_dots(m, order, sweep.first[0], bellman.start)),
            bellman.taken.eq(dot.taken),
            self.answered.eq(bellman.answered),
            self.answer.eq(bellman.answer),
        ]
        self._write_back(m, sweep, bellman, dot)
        return m

    def _launch(
        self, m: Module, crowded: Value, stale: Value, finishing: Value
    ) -> tuple[Value, data.View, Sweep]:
        """Start a pass when one is due: the job on offer, or an empty one if that must wait."""
        config, offer = self._config, self.orders
        due = Signal(init=1)
        wait = Signal(range(self._period))
        unwritten = Signal(2)  # whether the last pass learned, and the one before it
        risky = Signal()  # the last pass learned, and its update may saturate a word
        m.d.comb += [
            self.blocked.eq(risky | stale),
            self.owing.eq(unwritten.any() | (stale & self.running)),
        ]
        # A copy must hold every update, and a leak needs the adders to itself.
        tending = (offer.payload.copy & unwritten[0]) | (offer.payload.leak & unwritten.any())
        starting = due & (offer.valid | (self.flush & self.owing))
        m.d.comb += self.due.eq(due & ~starting)
        launch = Staged(m, starting, 0, "launch", clear=0)[1]
        latch = Staged(m, starting, 0, "latch")[1]  # a copy of its own for the many data bits
        m.d.sync += offer.ready.eq(due & offer.valid & ~self.blocked & ~tending)
        with m.If(starting):
            m.d.sync += [due.eq(0), wait.eq(self._period - 2)]
        with m.Elif(~due):
            m.d.sync += [due.eq(wait == 0), wait.eq(wait - 1)]

        order: Any = Signal(order_layout(config))
        sweep: Any = Signal(sweep_layout(config))
        going = sweep.valid & ~sweep.last
        m.d.sync += [
            sweep.valid.eq(launch | going),
            sweep.first.eq(launch),
            sweep.last.eq(
                going & (sweep.index == config.slices - 2) if config.slices > 1 else launch
            ),
            sweep.index.eq(Mux(going, sweep.index + 1, 0)),
        ]
        with m.If(latch):
            m.d.sync += order.eq(offer.payload)
        with m.If(launch):
            learns = offer.ready & offer.payload.learn
            m.d.sync += [unwritten.eq(Cat(learns, unwritten[0])), risky.eq(learns & crowded)]
            for kind in "learn", "act", "copy", "leak":
                m.d.sync += order[kind].eq(offer.payload[kind] & offer.ready)

        in_flight = Signal(range(self._most_waiting() + 2))
        m.d.sync += in_flight.eq(in_flight + launch - finishing)
        m.d.comb += self.idle.eq((in_flight == 0) & ~launch & ~unwritten.any())
        return latch, order, Sweep(m, config, sweep)

    def _most_waiting(self) -> int:
        return (self._stages.bellman + self._config.slices) // self._period + 1

    def _await_dots(self, m: Module, order: data.View, launched: Value, ending: Value) -> Value:
        """The order of the pass that last ended."""
        width = len(order.as_value())
        m.submodules.waiting = waiting = fifo.SyncFIFO(width=width, depth=self._most_waiting() + 1)
        m.d.comb += [waiting.w_en.eq(launched), waiting.w_data.eq(order), waiting.r_en.eq(ending)]
        with m.If(ending):
            return registered(m, waiting.r_data, "ended_order")

    def _write_back(self, m: Module, sweep: Sweep, bellman: Bellman, dot: DotAccumulate) -> None:
        """Give each update to the pass after next, and count it when that has written it."""
        layout, stages = update_layout(self._config), self._stages
        # The job in between may or may not have finished, so even and odd jobs have a place each.
        updates = Array(Signal(layout.size, name=f"update{n}") for n in range(2))
        finished = Signal()
        begun = Signal()
        adding: Any = Signal(layout)
        with m.If(bellman.finishing):
            m.d.sync += [updates[finished].eq(bellman.next_update), finished.eq(~finished)]
        with m.If(sweep.first[stages.step - 1]):
            m.d.sync += begun.eq(~begun)
        m.d.comb += adding.eq(updates[~begun])
        m.d.comb += Cat(dot.add, dot.add_action, dot.step, dot.shared_step).eq(
            Cat(adding.learn, adding.action, adding.step, adding.shared_step)
        )

        noted = stages.step + 1
        update = layout(Staged(m, adding.as_value(), stages.step, "noted")[noted])
        nonzero = update.step.any() | update.shared_step.any()
        learned, moved, held = (
            Staged(m, note, noted, "note")[stages.written]
            for note in (update.learn, nonzero, update.held | at_limit(update.step))
        )
        committed = sweep.last[stages.written] & learned
        m.d.sync += [
            self.committed.eq(committed),
            self.wrote.eq(committed & moved),
            self.saturated.eq(committed & (held | dot.clipped)),
        ]

    def _serve_windows(self, m: Module, encoder: Encoder, dot: DotAccumulate) -> None:
        """The bus sets an address four clocks before it reads, which leaves time to divide it."""
        bank, config = self._bank, self._config
        groups = {1: {"model": dot.model}, 0: {"theta": encoder.theta, "bias": encoder.bias}}
        if config.target:
            groups[1]["target_model"] = dot.target
        for axis, ports in groups.items():
            index, lane = locate(m, config, bank.windows[next(iter(ports))].index[axis])
            for name, port in ports.items():
                window = bank.windows[name]
                m.d.comb += [
                    port.index.eq(index),
                    port.lane.eq(lane),
                    port.column.eq(Cat(window.index[:axis], window.index[axis + 1 :])),
                    port.write.eq(window.write),
                    port.wdata.eq(window.wdata),
                    port.reading.eq(bank.reading),
                    window.rdata.eq(port.rdata),
                ]


def _join(m: Module, sinks: list[Signal], sources: list[Signal]) -> None:
    m.d.comb += [sink.eq(source) for sink, source in zip(sinks, sources, strict=True)]

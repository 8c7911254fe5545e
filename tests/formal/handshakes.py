"""The rules of AXI4-Lite and AXI4-Stream, on a whole exported core, under any traffic at all."""

from amaranth import Cat, Signal

from qfpga.hdl.bus.streams import AnswerQueue
from qfpga.spec.regmap import Source
from tests.formal.engine import Proof


def steady(proof, name, valid, ready, payload, *, clocks=None):
    """Once offered, a transfer stays as it is until it is taken."""
    waited = proof.past(valid & ~ready)
    proof.claim(f"{name} stays valid until taken", valid, when=waited)
    proof.claim(
        f"{name} stays the same until taken",
        payload == proof.past(payload),
        when=waited,
        clocks=clocks,
    )
    proof.cover(f"{name} waits, then is taken", waited & valid & ready)
    proof.m.d.comb += ready.eq(proof.free(f"{name}_ready"))
    return valid & ready


def drive_bus(proof, bus):
    return (
        proof.offer("aw", bus.awvalid, bus.awready, Cat(bus.awaddr, bus.awprot)),
        proof.offer("w", bus.wvalid, bus.wready, Cat(bus.wdata, bus.wstrb)),
        proof.offer("ar", bus.arvalid, bus.arready, Cat(bus.araddr, bus.arprot)),
    )


def axi_lite(config):
    proof = Proof(resets=True)
    core = proof.core(config)
    bus, beats = core.s_axi, core.s_axis
    proof.offer("beat", beats.tvalid, beats.tready, Cat(beats.tdata, beats.tlast))
    proof.m.d.comb += core.m_axis.tready.eq(proof.free("answer_ready"))
    address, data, read = drive_bus(proof, bus)
    written = steady(proof, "b", bus.bvalid, bus.bready, bus.bresp)
    returned = steady(proof, "r", bus.rvalid, bus.rready, Cat(bus.rdata, bus.rresp))

    addresses = proof.counter("addresses", 3, up=address, down=written)
    words = proof.counter("words", 3, up=data, down=written)
    reads = proof.counter("reads", 3, up=read, down=returned)
    proof.claim("b follows an address and its data", addresses.any() & words.any(), when=bus.bvalid)
    proof.claim("r follows an address", reads.any(), when=bus.rvalid)
    proof.claim("one transfer is under way at a time", (addresses + reads <= 1) & (words <= 1))
    was_reset = ~proof.past(Cat(1))
    proof.claim("nothing is valid out of reset", ~(bus.bvalid | bus.rvalid), when=was_reset)

    idle = ~(addresses.any() | reads.any())
    ignored = (bus.awvalid & bus.wvalid | bus.arvalid) & idle
    ignored_for = proof.counter("ignored_for", 7, up=ignored, clear=~ignored)
    proof.claim("an idle core takes a request within 3 clocks", ignored_for <= 3)

    proof.cover("a write succeeds", written & (bus.bresp == 0))
    proof.cover("a read is refused", returned & (bus.rresp != 0))
    proof.cover(
        "data comes before its address", proof.past(bus.wvalid & ~bus.awvalid) & bus.awvalid
    )
    proof.cover("a request comes while a response waits", bus.rvalid & ~bus.rready & bus.awvalid)
    return proof


def streams(config, *, clocks):
    """A live core, whose reader may stall for ever. The bus is idle: it could end the loop."""
    proof = Proof()
    core = proof.core(config, {"source": Source.LIVE}, autostart=True)
    beats, answers = core.s_axis, core.m_axis
    taken = proof.offer("beat", beats.tvalid, beats.tready, Cat(beats.tdata, beats.tlast))
    # That the queue is never overrun is proved of it alone, by `answer_queue`.
    payload = Cat(answers.tdata, answers.tlast)
    given = steady(proof, "m_axis", answers.tvalid, answers.tready, payload, clocks=clocks)
    owed = proof.counter("owed", 63, up=taken, down=given)
    proof.claim("no answer comes without a beat", owed.any(), when=answers.tvalid, clocks=clocks)
    proof.cover("an answer ends a packet", given & answers.tlast)
    return proof


def answer_queue(*, slots):
    """Whatever `m_axis` does, each answer comes out once, unchanged and in its place."""
    proof, in_flight = Proof(resets=True), 2
    proof.m.submodules.queue = queue = AnswerQueue(actions=2, in_flight=in_flight, slots=slots)
    out = queue.m_axis
    take, arrive = Signal(), Signal()
    coming = proof.counter("coming", in_flight, up=take, down=arrive)
    proof.m.d.comb += [
        take.eq(proof.free("take") & queue.room & (coming < in_flight)),
        arrive.eq(proof.free("arrive") & coming.any()),
        queue.valid.eq(arrive),
        queue.action.eq(proof.free("action")),
    ]
    given = steady(proof, "m_axis", out.tvalid, out.tready, out.tdata)
    # An answer can leave in the clock in which it arrives, so the monitor looks a clock late.
    given, offered, came_out = (proof.past(value) for value in (given, out.tvalid, out.tdata[0]))
    held, due, action = proof.follow("answer", 15, arrive, given, queue.action)
    proof.claim("nothing comes out that did not go in", held.any(), when=offered)
    proof.claim("an answer comes out in its turn", came_out == action, when=due)
    proof.cover("a full queue holds beats back", ~queue.room & (held > in_flight))
    return proof

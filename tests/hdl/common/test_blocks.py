# amaranth: UnusedElaboratable=no
"""The shared blocks alone, a new input every clock, against the golden functions."""

from amaranth import ClockDomain, Const, Module
from amaranth.sim import Simulator
from hypothesis import given, settings
from hypothesis import strategies as st

from qfpga.golden.fixed import round_shift
from qfpga.golden.policy import POLICY_BITS, allowed_actions, draw, greedy, safe
from qfpga.hdl.common import policy
from qfpga.hdl.common.argmax import ArgMax, BestSet, TieBreak
from qfpga.hdl.common.arithmetic import ScaledSum
from qfpga.hdl.common.policy import Pick
from qfpga.spec.numbers import word_range

quick = settings(max_examples=40, deadline=None)


def streamed(block, rows, outputs, delays=None):
    """What `outputs` show `block.latency` clocks after each row of inputs."""
    top, seen = Module(), []
    top.domains.sync = ClockDomain()
    top.submodules.block = block

    async def bench(ctx):
        for clock in range(len(rows) + block.latency):
            for name in rows[0]:
                if 0 <= (row := clock - (delays or {}).get(name, 0)) < len(rows):
                    ctx.set(getattr(block, name), rows[row][name])
            seen.append(tuple(ctx.get(getattr(block, name)) for name in outputs))
            await ctx.tick()

    simulator = Simulator(top)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return seen[block.latency :]


def word(bits):
    least, most = word_range(bits)
    return st.sampled_from([least, -1, 0, 1, most]) | st.integers(least, most)


def rows_of(data, **fields):
    return data.draw(st.lists(st.fixed_dictionaries(fields), min_size=4, max_size=12))


@quick
@given(st.integers(8, 42), st.integers(8, 40), st.integers(2, 23), st.booleans(), st.data())
def test_scaled_sum(x_bits, addend_bits, shift, registered, data):
    rounding = {"shift": shift, "ties_to_zero": data.draw(st.booleans())}
    dsps = data.draw(st.integers(1 if x_bits - 25 <= min(shift, 16) else 2, 2))
    block = ScaledSum(
        x_bits=x_bits, addend_bits=addend_bits, **rounding, dsps=dsps, result_register=registered
    )
    rate = st.sampled_from([0, 1 << shift - 1 & 0xFFFF, 1 << 16]) | st.integers(0, 2**17 - 1)
    rows = rows_of(data, x=word(x_bits), rate=rate, addend=word(addend_bits))
    assert streamed(block, rows, ["result"], {"addend": block.addend_delay}) == [
        (row["addend"] + round_shift(row["x"] * row["rate"], **rounding),) for row in rows
    ]


@quick
@given(st.integers(2, 16), st.booleans(), st.data())
def test_arg_max(actions, masked, data):
    block = ArgMax(actions=actions, bits=8, masked=masked)
    rows = rows_of(
        data,
        values=st.lists(word(8), min_size=actions, max_size=actions),
        allowed=st.integers(1 if masked else 2**actions - 1, 2**actions - 1),
        pick=st.integers(0, actions - 1),
    )
    best = [greedy(row["values"], allowed_actions(row["allowed"]), row["pick"]) for row in rows]
    assert streamed(block, rows, ["index", "value"]) == [
        (index, row["values"][index]) for index, row in zip(best, rows, strict=True)
    ]


@quick
@given(st.integers(2, 16) | st.sampled_from([50, 64]), st.booleans(), st.data())
def test_pick(actions, masked, data):
    rows = rows_of(
        data,
        word=st.just(2**POLICY_BITS - 1) | st.integers(0, 2**POLICY_BITS - 1),
        allowed=st.integers(1 if masked else 2**actions - 1, 2**actions - 1),
    )
    assert streamed(Pick(actions=actions, masked=masked), rows, ["action"]) == [
        (draw(row["word"], 0, allowed_actions(row["allowed"]))[1],) for row in rows
    ]


@quick
@given(st.integers(2, 64), st.data())
def test_safe_action(actions, data):
    wanted = data.draw(st.integers(0, actions - 1))
    mask = sum(1 << n for n in data.draw(st.sets(st.integers(0, actions - 1), min_size=1)))

    async def bench(ctx):
        answer = ctx.get(policy.safe(Const(wanted, range(actions)), Const(mask, actions)))
        assert answer == safe(wanted, allowed_actions(mask))

    simulator = Simulator(Module())
    simulator.add_testbench(bench)
    simulator.run()


@quick
@given(st.integers(2, 17), st.data())
def test_best_set(actions, data):
    rows = rows_of(
        data,
        values=st.lists(word(8), min_size=actions, max_size=actions),
        allowed=st.integers(1, 2**actions - 1),
    )
    expected = []
    for row in rows:
        allowed = allowed_actions(row["allowed"])
        value = max(row["values"][action] for action in allowed)
        expected.append((sum(1 << a for a in allowed if row["values"][a] == value), value))
    assert streamed(BestSet(actions=actions, bits=8), rows, ["best", "value"]) == expected


@quick
@given(st.integers(2, 64), st.data())
def test_tie_break(actions, data):
    rows = rows_of(data, best=st.integers(1, 2**actions - 1), pick=st.integers(0, actions - 1))
    assert streamed(TieBreak(actions=actions), rows, ["index"]) == [
        (greedy([0] * actions, allowed_actions(row["best"]), row["pick"]),) for row in rows
    ]

"""Exported agents answer as `predict` does, under Icarus: on their streams, and on raw counts."""

import itertools
import re
from functools import cache

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import qfpga
from qfpga.golden.controller import ControllerModel
from qfpga.golden.cores import golden_model
from qfpga.sim.icarus import run_icarus
from qfpga.spec.beats import AnswerFlag, BeatFlag
from tests.controllers import SMALL_QHD, ask, export_of, port, ports_of, with_random_table
from tests.plants import Corridor, log_of, random_log

QUIET = {"backend": "golden", "progress": False}
POLE = {
    "position": port(12, 0.0025, True),
    "velocity": port(14, 0.001, offset=-8),
    "angle": port(16, -1e-5, True),
    "spin": port(12, 0.02, True),
}


@cache
def trained(kind):
    if kind == "on chip":
        return qfpga.QLearning("Taxi-v4", updates=20_000, **QUIET).learn()
    if kind == "stepped":
        return qfpga.QLearning(Corridor(), updates=2_000, **QUIET).learn()
    if kind == "log":
        return qfpga.QLearning(random_log(gymnasium.make("CliffWalking-v1"), 600), **QUIET).learn()
    if kind == "bins":
        return qfpga.QLearning("CartPole-v1", bins=[3, 3, 6, 6], updates=3_000, **QUIET).learn()
    return qfpga.QHD("CartPole-v1", updates=8_000, **SMALL_QHD | {"buffer": 64}, **QUIET).learn()


def stream_answers(export, beats):
    """The exported bench's own tasks, with these beats in place of its steps."""
    files, top = export.files(), export.top
    bench = files[f"sim/{top}_tb.v"].partition("    aresetn = 1;\n")[0]
    bench = re.sub(
        r"if \(answer !== expected.*?end\n", '$display("%0d", answer);\n', bench, flags=re.S
    )
    sends = "".join(f"send('h{beat.tobytes()[::-1].hex()}, 1, 0);\n" for beat in beats)
    bench += f"aresetn = 1; tick;\n{sends}drain; $finish; end endmodule"
    printed = run_icarus({"bench.v": bench, "core.v": files[f"{top}.v"]}, f"{top}_tb")
    return np.array(re.findall(r"^\d+$", printed, re.M), "<u2").view(export.config.answer)


def beats_of(export, observations):
    beats, random = np.zeros(len(observations), export.config.beat), np.random.default_rng(0)
    beats["observation"], beats["reward"] = observations, random.integers(-99, 99, len(beats))
    beats["flags"] = random.choice([0, 0, BeatFlag.FIRST, BeatFlag.TERMINATED], len(beats))
    return beats


def pole_counts(count):
    """Mostly where the pole is near upright, and some anywhere. Also their physical values."""
    random = np.random.default_rng(0)
    usual = random.normal(0, [0.5, 0.6, 0.08, 0.8], (count, 4))
    usual[::10] *= 40
    scale, offset = (
        np.array([p.get(key, 0) for p in POLE.values()]) for key in ("scale", "offset")
    )
    least = np.array([-(2 ** (p["bits"] - 1)) * p["signed"] for p in POLE.values()])
    most = least + [2 ** p["bits"] - 1 for p in POLE.values()]
    counts = np.rint((usual - offset) / scale).clip(least, most).astype(int)
    return counts, counts * scale + offset


def controller_answers(agent, inputs, counts, **options):
    export = export_of(agent, ports_of(**inputs))
    verilog, _ = export.design(export.files())
    return ask(verilog, {name: each["bits"] for name, each in inputs.items()}, counts, **options)


@pytest.mark.parametrize("kind", ["on chip", "stepped", "log"])
def test_an_exported_table_answers_as_predict_does_in_every_state(kind):
    agent = trained(kind)
    export, states = export_of(agent), np.arange(agent.observations.count)
    beats = beats_of(export, [*states, *states, 65_535])
    beats["flags"][states] = BeatFlag.FIRST
    answers = stream_answers(export, beats)
    predicted = agent.predict(agent.observations.labels(states))[0].tolist()
    assert agent.state.actions.labels(answers["action"][:-1]).tolist() == 2 * predicted
    assert answers[-1].tolist() == (0, AnswerFlag.BAD)
    assert not answers["flags"][:-1].any()
    if kind == "on chip":
        best_two = np.sort(agent.q_table)[:, -2:]
        assert np.count_nonzero(best_two[:, 0] == best_two[:, 1]) > 20


@pytest.mark.parametrize("count", [50, pytest.param(1_000, marks=pytest.mark.slow)])
def test_an_exported_qhd_agent_answers_as_predict_does(count):
    agent, (_, observations) = trained("qhd"), pole_counts(count)
    export = export_of(agent)
    formulas = re.findall(r"\] = (\(x.*\))", export.files()["qfpga_qhd.md"])
    words = np.transpose([eval(formula, {"x": observations.T}) for formula in formulas])
    answers = stream_answers(export, beats_of(export, np.rint(words).clip(-32_768, 32_767)))
    assert answers["action"].tolist() == agent.predict(observations)[0].tolist()
    assert 0.1 < answers["action"].mean() < 0.9


def test_a_qhd_controller_agrees_with_predict_on_raw_counts():
    agent, (counts, values) = trained("qhd"), pole_counts(3_000)
    export = export_of(agent, ports_of(**POLE))
    model = ControllerModel(export.controller, export.image)
    rest = {"reward": 0, "terminated": 0, "truncated": 0}
    modelled = [
        model.answer(dict(zip(POLE, row, strict=True)) | rest, learn=False)
        for row in counts.tolist()
    ]
    actions = np.array([answer["action"] for answer in modelled])
    assert np.mean(actions == agent.predict(values)[0]) >= 0.995

    action, saturated, bad = controller_answers(agent, POLE, counts[:60])
    scaling = agent.state.scaling
    assert action.tolist() == actions[:60].tolist()
    assert (
        saturated.tolist()
        == (abs(values - scaling.centre) / scaling.scale > 4).any(axis=1)[:60].tolist()
    )
    assert saturated.any()
    assert not bad.any()


def test_bins_fall_as_they_do_in_predict():
    agent, (counts, values) = trained("bins"), pole_counts(500)
    action, saturated, bad = controller_answers(agent, POLE, counts)
    assert action.tolist() == agent.predict(values)[0].tolist()
    assert (len(set(action)), saturated.any(), bad.any()) == (2, False, False)


def test_a_dictionary_goes_by_name_and_each_part_of_an_action_has_a_port():
    seen = spaces.Dict({"room": spaces.Discrete(3, start=1), "heat": spaces.Discrete(5, start=-2)})
    agent = with_random_table(seen, spaces.MultiDiscrete([3, 2], start=[0, 5]))
    rows = list(itertools.product(range(4), range(-4, 4)))
    inputs = {"room": {"bits": 2}, "heat": {"bits": 3, "signed": True}}
    *parts, bad = controller_answers(
        agent, inputs, rows, outputs=["action_0", "action_1", "bad_input"]
    )
    for (room, heat), action, flagged in zip(rows, np.transpose(parts).tolist(), bad, strict=True):
        known = seen.contains(observation := {"room": room, "heat": heat})
        assert flagged != known
        assert action == (agent.predict(observation)[0].tolist() if known else [0, 5])


def test_a_logs_own_numbers_come_in_and_go_out():
    rows = [(90_000, 700, 1), (90_000, 3, 0), (20, 3, 2), (20, 700, 0)]
    agent = qfpga.QLearning(log_of(*((*row, 20, True) for row in rows)), **QUIET).learn()
    units = [[90_000], [20], [21], [0]]
    action, _, bad = controller_answers(agent, {"unit": {"bits": 17}}, units)
    assert (action.tolist(), bad.tolist()) == ([700, 3, 3, 3], [0, 0, 1, 1])


@pytest.mark.parametrize(("problem", "states"), [("grid3x5", 15), ("FrozenLake-v1", 16)])
def test_qhd_takes_discrete_observations_too(problem, states):
    table = np.random.default_rng(0).normal(size=(states, 4))
    agent = qfpga.QHD(problem, initial_q=table, **SMALL_QHD, **QUIET)
    action, _, bad = controller_answers(
        agent, {"square": {"bits": 5}}, np.arange(states + 1)[:, None]
    )
    assert action[:-1].tolist() == agent.predict(np.arange(states))[0].tolist()
    assert (len(set(action)), bad.tolist()) == (4, [0] * states + [1])


def test_export_writes_the_controller_and_says_what_is_out_of_reach(tmp_path, caplog):
    unsigned = POLE | {"angle": port(12, 1e-4)}
    trained("bins").export(tmp_path, ports=ports_of(**unsigned), name="pole", set={"learn": True})
    assert "module pole_controller (" in (tmp_path / "pole_controller.v").read_text()
    assert "angle can reach only 3 of its 6 bins" in caplog.text
    assert "angle gives only 0 to" in export_of(trained("qhd"), ports_of(**unsigned)).notes[0]


@pytest.mark.parametrize(
    ("kind", "inputs", "cause"),
    [
        ("qhd", {"x": POLE["position"]}, "has 4 numbers, and needs an"),
        ("qhd", POLE | {"spin": {"bits": 8}}, "spin must say its signed and scale"),
        ("qhd", POLE | {"spin": port(8, offset=1000)}, "spin gives 1000 to 1255"),
        ("bins", POLE | {"spin": port(8, offset=1000)}, "check its scale and offset"),
        ("stepped", {"place": port(3, offset=-20)}, "place gives -20 to -13"),
    ],
)
def test_ports_that_cannot_serve_the_agent_are_refused(kind, inputs, cause):
    with pytest.raises(qfpga.QfpgaError, match=cause):
        export_of(trained(kind), ports_of(**inputs))


def answers_of_model(export, observations, masks=0):
    beats = beats_of(export, observations)
    beats["mask"] = masks
    answers = golden_model(export.config, export.image).feed(beats.tobytes())
    return np.frombuffer(answers, export.config.answer)["action"]


@pytest.mark.parametrize("bits", [8, 12, 32])
@pytest.mark.parametrize("kind", ["on chip", "log"])
def test_a_table_of_another_width_keeps_every_action_under_any_mask(kind, bits):
    agent = trained(kind)
    export = export_of(agent, bits=bits, masks=True, walkers=3, states=512)
    states, count = np.arange(agent.observations.count).repeat(4), agent.config.actions
    allowed = np.random.default_rng(0).random((len(states), count)) < 0.5
    allowed[::4], allowed[:, -1] = True, True
    predicted = agent.predict(agent.observations.labels(states), action_masks=allowed)[0]
    assert np.array_equal(
        answers_of_model(export, states, allowed @ 2 ** np.arange(count)), predicted
    )
    step, known = 2.0**-export.units.fraction_bits, agent.state.allowed
    values = export.image["q"][: len(known)] * step
    assert abs(values - agent.q_table)[known].max() <= count * step
    assert export.image["last_live_walker"] == 2
    assert (
        f"values go in steps of {step:.3g}" in " ".join(export.notes) or bits == agent.config.bits
    )


@pytest.mark.parametrize("bits", [13, 24])
def test_a_model_of_another_width_keeps_its_values_and_says_how_often_its_action(bits):
    agent = trained("qhd")
    export = export_of(agent, bits=bits, buffer=4, target=True, lanes=2)
    scaling = agent.state.scaling
    tried = scaling.centre + np.random.default_rng(1).uniform(-1, 1, (2_000, 4)) * scaling.scale
    words = golden_model(export.config, export.image).values(scaling.words(tried))
    before = agent.q_values(tried)
    assert abs(words * 2.0**-export.units.fraction_bits - before).max() < 0.02 * abs(before).max()
    said = float(re.search(r"the same on ([\d.]+)%", export.notes[-1])[1])
    assert 100 * np.mean(words.argmax(axis=1) == before.argmax(axis=1)) == pytest.approx(
        said, abs=1.5
    )


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("qhd", {"dim": 128}, "only for its own dim, 64"),
        ("stepped", {"actions": 4}, "only for its own actions, 3"),
        ("stepped", {"states": 4}, "has 6 states"),
        ("stepped", {"dim": 64}, "has no option dim"),
        ("stepped", {"alpha": "high"}, "alpha must be a number"),
    ],
)
def test_sizes_that_the_agent_would_not_survive_are_refused(kind, options, cause):
    with pytest.raises(qfpga.QfpgaError, match=cause):
        export_of(trained(kind), **options)

import numpy as np
import pytest

from qfpga.golden.controller import ControllerModel
from qfpga.golden.cores import golden_model
from qfpga.host.agents.export.untrained import untrained_export
from qfpga.spec.errors import QfpgaError
from qfpga.spec.units import Binned, Scaled, Whole
from tests.controllers import port, ports_of

WIDE = port(12, 0.0025, True)


def test_whole_numbers_get_a_row_each_and_other_inputs_share_the_rest():
    export = untrained_export("tabular", ports_of(x=WIDE, gear=port(2, offset=1), y=port(16)))
    x, gear, y = export.units.counted
    assert (x.size, gear, y.size, export.config.states) == (16, Whole(1, 4), 16, 1024)
    assert sum("cut into 16 bins" in note for note in export.notes) == 2

    chosen = ports_of(x=WIDE | {"bins": 4, "low": -1, "high": 1})
    assert untrained_export("tabular", chosen).units.counted == (Binned((-0.5, 0, 0.5)),)
    assert untrained_export("tabular", ports_of(row=port(8)), states=20).units.counted == (
        Whole(0, 20),
    )
    assert untrained_export("qhd", ports_of(x=WIDE | {"low": 1, "high": 2})).units.scaled == (
        Scaled(1.5, 0.5),
    )


@pytest.mark.parametrize("kind", ["tabular", "qhd"])
@pytest.mark.parametrize(
    ("reward", "prize"),
    [(port(16, 0.01, True), 100), (port(4, 250), 15), (port(24, 1e-6, True), 10**6)],
)
def test_it_learns_from_rewards_of_any_scale(kind, reward, prize):
    export = untrained_export(
        kind, ports_of(x=port(10, 0.002, True), reward=reward), gamma=0.7, actions=2
    )
    model, paid, right = ControllerModel(export.controller, export.image), 0, []
    for step, x in enumerate(np.random.default_rng(0).integers(-512, 512, 6_000).tolist()):
        sample = {"x": x, "reward": paid, "terminated": 0, "truncated": 0}
        right.append(model.answer(sample, learn=step < 5_500)["action"] == (x > 0))
        paid = prize * right[-1]
    assert np.mean(right[-500:]) > 0.85
    assert model.core.counters()["saturations"] == 0


def test_a_table_starts_at_the_given_values(tmp_path):
    table = np.arange(-6, 9).reshape(5, 3) / 4
    np.save(tmp_path / "q.npy", table)
    export = untrained_export("tabular", initial_q=tmp_path / "q.npy")
    assert np.array_equal(export.image["q"], table * 2**export.units.fraction_bits)
    assert f"2^{export.units.fraction_bits}" in export.notes[0]
    assert (untrained_export("tabular", initial_q=3, fraction_bits=4).image["q"] == 48).all()


@pytest.mark.parametrize("value", [1.5, -4_000])
def test_a_model_starts_at_the_given_value_everywhere(value):
    export = untrained_export("qhd", initial_q=value, dim=128, inputs=3, target=True)
    anywhere = np.random.default_rng(0).integers(-(2**15), 2**15, (50, 3))
    words = golden_model(export.config, export.image).values(anywhere)
    assert words * 2.0**-export.units.fraction_bits == pytest.approx(value, rel=0.02)
    assert np.array_equal(export.image["model"], export.image["target_model"])


@pytest.mark.parametrize(
    ("kind", "inputs", "options", "cause"),
    [
        ("qhd", {"x": WIDE | {"bins": 3}}, {}, "drop its bins"),
        ("qhd", {"x": WIDE}, {"inputs": 2}, "drop --inputs"),
        ("qhd", {"x": WIDE}, {"initial_q": np.ones((2, 2))}, "must be one number"),
        ("tabular", {"x": WIDE | {"bins": 9}}, {"states": 8}, "make 9 states"),
        ("tabular", dict.fromkeys("xy", WIDE | {"bins": 300}), {}, "holds 65,536"),
        ("tabular", {"x": port(2)}, {"initial_q": np.ones((5, 2))}, "4 states x 2 actions"),
        ("tabular", {"x": port(2)}, {"beat_registers": True}, "--beat-registers"),
        ("tabular", {"x": port(2)}, {"set": {"source": "recorded"}}, "live samples"),
        ("tabular", {"x": port(2), "options": {"mask": False}}, {"masks": True}, "contradicts"),
    ],
)
def test_what_cannot_work_is_refused(kind, inputs, options, cause):
    with pytest.raises(QfpgaError, match=cause):
        untrained_export(kind, ports_of(**inputs), **options)

import json
import os
import signal
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import qfpga
from qfpga import QfpgaError


@pytest.fixture(scope="module")
def agent():
    return qfpga.QLearning("grid3x3", backend="golden").learn()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_folder_holds_the_model_the_report_the_curve_and_pictures(agent, tmp_path):
    agent.save(tmp_path / "new" / "agent")
    files = contents(tmp_path / "new" / "agent")
    assert files["curve.png"][1:4] == files["policy.png"][1:4] == b"PNG"
    assert files["curve.csv"].decode().splitlines()[0] == "updates,mean_return"
    assert json.loads(files["report.json"])["mean_return"] == pytest.approx(0.97)
    with np.load(tmp_path / "new" / "agent" / "model.npz", allow_pickle=False) as model:
        assert model["format_version"] == 2
        assert np.array_equal(model["q"], agent.q_table)
        assert np.array_equal(model["words_q"], model["q"] * agent.format.scale)


def test_saving_again_replaces_the_agent_and_nothing_else(agent, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    agent.save(tmp_path)
    qfpga.QLearning("grid2x2", backend="golden").save(tmp_path)
    assert qfpga.load(tmp_path).q_table.shape == (4, 4)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert not (tmp_path / "curve.csv").exists()  # it was the earlier agent's


@pytest.mark.parametrize("name", ["report.json", "model.npz", "policy.png"])
def test_a_users_file_of_the_same_name_is_kept(agent, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(QfpgaError, match=f"{name}.*will not be replaced"):
        agent.save(tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_a_full_disk_leaves_the_earlier_agent_whole(agent, tmp_path, monkeypatch):
    agent.save(tmp_path)
    before, synced = contents(tmp_path), []

    def fill_up(descriptor):
        synced.append(descriptor)
        if len(synced) == 2:
            raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", fill_up)
    with pytest.raises(OSError, match="No space"):
        qfpga.QLearning("grid2x2", backend="golden").save(tmp_path)
    assert contents(tmp_path) == before


def test_damaged_foreign_and_newer_files_are_refused(agent, tmp_path):
    with pytest.raises(QfpgaError, match="holds no saved agent"):
        qfpga.load(tmp_path)
    agent.save(tmp_path)
    path = tmp_path / "model.npz"
    whole = path.read_bytes()
    with np.load(path) as model:
        arrays = dict(model)
    for length in 0, 10, len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:length])
        with pytest.raises(QfpgaError, match=r"model\.npz is truncated or damaged"):
            qfpga.load(tmp_path)
    for changed, cause in [
        (arrays | {"format_version": 3}, "newer qfpga"),
        ({"weights": np.zeros(3)}, "not a qfpga agent"),
        (arrays | {"meta": np.array([{}], object)}, "damaged"),
        (arrays | {"words_q": np.zeros(3, int)}, "damaged"),
    ]:
        np.savez(path, **changed)
        with pytest.raises(QfpgaError, match=cause):
            qfpga.load(tmp_path)


def released(name):
    """Never regenerate these files: they stand for the agents that users have saved."""
    return Path(__file__).with_name("format_1") / f"{name}.npz"


def test_format_version_1_still_opens():
    agent = qfpga.load(released("grid"), backend="golden")
    assert agent.q_table[1] == pytest.approx([0.98, 0.98, 0.9602, 1], abs=1e-4)
    assert (agent.predict(0)[0], agent.evaluate().mean_return) == (3, pytest.approx(0.99))
    assert agent.learn(10).report()["settled"]


@pytest.mark.parametrize(
    ("name", "observation", "values"),
    [
        ("log", "worn", [-42.61668396, 26.6158638]),
        ("stepped", (20, 5, 0), None),
        ("qhd", [0.1, 0.2, 0.01, -0.3], [60.3388671875, 57.509765625]),
        ("qhd_grid", 1, [0.92041015625, 0.96728515625, 0.89599609375, 0.7607421875]),
    ],
)
def test_every_kind_of_format_1_agent_opens_whole_and_goes_on(tmp_path, name, observation, values):
    problem = Path(__file__).parents[3] / "examples" / "pump.csv" if name == "log" else None
    qfpga.load(released(name)).save(tmp_path)
    with np.load(released(name)) as old, np.load(tmp_path / "model.npz") as new:
        kept = [key for key in old.files if key.startswith(("words_", "best_", "q", "policy"))]
        assert all(np.array_equal(old[key], new[key]) for key in kept)
        meta, returns = json.loads(old["meta"].item()), old.get("returns", [])
    agent = qfpga.load(tmp_path, problem, backend="golden")
    assert (
        meta["registers"].items()
        <= {n: v for n, v in agent.image.items() if not np.ndim(v)}.items()
    )
    assert (agent.curve, [episode["return"] for episode in agent.episodes]) == (
        meta["curve"],
        list(returns),
    )
    assert values is None or agent.q_values(observation) == pytest.approx(values)
    assert agent.learn(400).updates == meta["counters"]["updates"] + 400


def edits(value):
    """`value` with each of its leaves in turn made something else."""
    for key in value if isinstance(value, dict) else ():
        yield from (value | {key: edit} for edit in (None, "x", [1], -1e99, *edits(value[key])))


@pytest.mark.parametrize("name", ["grid", "qhd"])
def test_an_edited_format_1_file_opens_or_gets_one_line(tmp_path, name):
    with np.load(released(name)) as model:
        arrays = dict(model)
    metas = [{"meta": json.dumps(meta)} for meta in edits(json.loads(arrays["meta"].item()))]
    refusals = 0
    for change in [*metas, *({key: bad} for key in arrays for bad in (np.zeros(3), "x"))]:
        np.savez(tmp_path / "model.npz", **arrays | change)
        try:
            agent = qfpga.load(tmp_path, backend="golden")
            agent.predict(0 if name == "grid" else [0] * 4), agent.deployment()
            json.dumps(agent.report(evaluate=False))
        except QfpgaError:
            refusals += 1
    assert refusals > 0.8 * len(metas)


def test_the_model_is_saved_though_the_pictures_fail(agent, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "matplotlib.figure.Figure.savefig", lambda *_, **__: signal.raise_signal(signal.SIGINT)
    )
    with pytest.raises(KeyboardInterrupt):
        agent.save(tmp_path)
    assert np.array_equal(qfpga.load(tmp_path).q_table, agent.q_table)


def test_a_file_name_that_is_not_utf_8(tmp_path):
    (path := tmp_path / os.fsdecode(b"caf\xe9.txt")).write_text("S.G")
    qfpga.QLearning(path, backend="golden").learn().save(tmp_path / "agent")
    assert "policy.png" in contents(tmp_path / "agent")


def test_opening_an_agent_runs_no_code_that_it_names(tmp_path, monkeypatch):
    (tmp_path / "my_arms.py").write_text(
        "import gymnasium\ngymnasium.register('MyArms-v0', 'tests.plants:Arms')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    qfpga.QLearning("my_arms:MyArms-v0", backend="golden", updates=99).learn().save(tmp_path / "a")
    del sys.modules["my_arms"], gymnasium.registry["MyArms-v0"]
    with pytest.raises(QfpgaError, match="name the problem"):
        qfpga.load(tmp_path / "a").evaluate()
    assert "my_arms" not in sys.modules
    assert qfpga.load(tmp_path / "a", "my_arms:MyArms-v0").evaluate().mean_return == 4


def test_a_resumed_problem_may_have_far_larger_rewards(agent, tmp_path):
    agent.save(tmp_path)
    richer = qfpga.load(
        tmp_path, "grid3x3", env_args={"goal_reward": 3e4}, backend="golden"
    ).learn()
    assert (richer.q_table.max(), richer.counters["saturations"]) == (pytest.approx(3e4), 0)


def test_a_map_need_not_outlive_its_agent(tmp_path):
    (tmp_path / "map.txt").write_text("S.G")
    qfpga.QLearning(tmp_path / "map.txt", backend="golden").learn().save(tmp_path / "agent")
    (tmp_path / "map.txt").unlink()
    assert qfpga.load(tmp_path / "agent").evaluate().mean_return == pytest.approx(0.99)


def test_an_environment_that_cannot_be_saved_is_asked_for(tmp_path):
    env = gymnasium.wrappers.ClipReward(gymnasium.make("FrozenLake-v1"), 0, 1)
    qfpga.QLearning(env, backend="golden", updates=50).learn().save(tmp_path)
    with pytest.raises(QfpgaError, match="env= in qfpga"):
        qfpga.load(tmp_path).evaluate()
    assert qfpga.load(tmp_path, env, backend="golden").learn(10).updates == 60
    with pytest.raises(QfpgaError, match="other states or actions"):
        qfpga.load(tmp_path, "Taxi-v4")

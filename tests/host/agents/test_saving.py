import json
import os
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
        assert model["format_version"] == 1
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
        (arrays | {"format_version": 2}, "newer qfpga"),
        ({"weights": np.zeros(3)}, "not a qfpga agent"),
        (arrays | {"meta": np.array([{}], object)}, "damaged"),
        (arrays | {"words_q": np.zeros(3, int)}, "damaged"),
    ]:
        np.savez(path, **changed)
        with pytest.raises(QfpgaError, match=cause):
            qfpga.load(tmp_path)


def test_format_version_1_still_opens():
    """Never regenerate this file: it stands for the agents that users have saved."""
    agent = qfpga.load(Path(__file__).with_name("agent_format_1.npz"), backend="golden")
    assert agent.q_table[1] == pytest.approx([0.98, 0.98, 0.9602, 1], abs=1e-4)
    assert (agent.predict(0)[0], agent.evaluate().mean_return) == (3, pytest.approx(0.99))
    assert agent.learn(10).report()["settled"]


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

import numpy as np
import pytest

import qfpga
from qfpga import QfpgaError, QLearning

HEADER = "state,action,reward,next_state,terminated"


def write(path, rows, header=HEADER):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def crowded_rows(count=3_000):
    """Three states, so that nearly every row depends on the one before."""
    rng = np.random.default_rng(0)
    columns = rng.integers(0, (3, 2, 3, 10, 2), (count, 5)).tolist()
    return [(s, a, round(rng.normal(), 3), n, int(end == 0), b) for s, a, n, end, b in columns]


@pytest.mark.parametrize("backend", ["sim", "golden", "float"])
@pytest.mark.parametrize("rule", ["q-learning", "sarsa"])
def test_a_log_gives_the_textbooks_table(tmp_path, backend, rule):
    rows, q = crowded_rows(), np.zeros((3, 2))
    for state, action, reward, reached, ended, following in rows * 2:
        future = q[reached, following] if rule == "sarsa" else q[reached].max()
        q[state, action] += 0.25 * (reward + 0.875 * future * (not ended) - q[state, action])
    path = write(tmp_path / "log.csv", rows, f"{HEADER},next_action")
    agent = QLearning(path, alpha=0.25, gamma=0.875, passes=2, rule=rule, backend=backend).learn()
    assert agent.updates == 2 * len(rows)
    assert agent.q_table == pytest.approx(q, abs=1e-6)


def test_sarsa_is_refused_without_the_next_action(tmp_path):
    with pytest.raises(QfpgaError, match="no next_action column"):
        QLearning(write(tmp_path / "log.csv", [(0, 1, 1, 1, 0)]), rule="sarsa")


def test_increase_is_refused_on_a_log_with_chance_in_it(tmp_path):
    path = write(tmp_path / "log.csv", [(0, 1, 1, 1, 0), (0, 1, 2, 1, 0)])
    with pytest.raises(QfpgaError, match="stochastic"):
        QLearning(path, write_filter="increase")


def test_values_that_outgrow_the_guess_are_rescaled(tmp_path):
    path = write(tmp_path / "log.csv", [(0, 0, 1, 0, 0)] * 5_000)
    agent = QLearning(path, gamma=1, bits=24, passes=1, backend="golden").learn()
    assert (agent.q_table[0, 0], agent.counters["saturations"], agent.state.rescales) == (
        5_000,
        0,
        2,
    )


def test_a_loaded_agent_goes_on_in_its_log_or_starts_another(tmp_path):
    rows = [row[:5] for row in crowded_rows(500)]
    settings = {"alpha": 0.5, "passes": 1, "backend": "golden"}
    whole = QLearning(write(tmp_path / "all.csv", rows), **settings).learn()
    QLearning(tmp_path / "all.csv", **settings).learn(123).save(tmp_path / "part")
    for log in None, write(tmp_path / "rest.csv", rows[123:]):
        agent = qfpga.load(tmp_path / "part", log, backend="golden").learn()
        assert np.array_equal(agent.q_table, whole.q_table)

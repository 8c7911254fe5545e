import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qfpga.host.problems.log_header import COLUMNS
from qfpga.host.problems.logs import read_log
from qfpga.host.problems.observations import MAX_ACTIONS, Numbering
from qfpga.spec.errors import QfpgaError

HEADER = ",".join(COLUMNS) + "\n"
SEMICOLONS, NOTED = HEADER.replace(",", ";"), HEADER[:-1] + ",note\n"
ROWS = [(0, 1, -0.5, 1, False), (1, 0, 2.25, 2, True)]


def read(folder, content):
    path = folder / "log.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_log(path)


def rows_of(log):
    return list(zip(*(getattr(log, name).tolist() for name in COLUMNS), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "0,1,-0.5,1,0\n1,0,2.25,2,1\n",
        "\ufeffState;Action;Reward;Next State;Terminated\r\n0;1;-0,5;1;FALSE\r\n1;0;2,25;2;TRUE",
        "Run 7\n\n" + HEADER + "0,1,-0.5,1,no\n,,,,\n# pause\n" + HEADER + "1,0,2.25,2,yes\n\n",
        ",terminated,next_state,reward,action,state,note\n0,False,1,-.5,1,0,\n1,True,2,2.25,0,1,x",
        '"state"\t"action"\t"reward"\t"next_state"\t"terminated"\n0\t1\t−0.5\t1\t0\n1\t0\t2.25\t2\t1',  # noqa: RUF001
        "# state action reward next_state terminated\n0e0 1e0 -5e-1 1e0 0e0\n1.0 0.0 2.25 2.0 1.0",
        NOTED + '0,1,-0.5,1,0,"two lines,\nof notes"\n1,0,2.25,2,1\n',
        "obs,actions,rewards,next_obs,done,truncated\n0,1,-0.5,1,1,1\n1,0,2.25,2,1,0\n",
        "state, action, reward, next_state, terminated,\n0, 1, -0.5, 1, 0,\n1, 0, 2.25, 2, 1,\n",
    ],
)
def test_logs_read_alike_however_they_are_saved(tmp_path, text):
    assert rows_of(read(tmp_path, text)) == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("state,action,next_state\n0,0,1\n", "line 1: missing column reward"),
        ("state_0,state_1,action,reward,next_state_0\n", "state_1 has no next_state_1"),
        ("obs_0,action,reward,next_obs_0,next_obs_1\n", "next_obs_1 has no column"),
        ("state,action,reward,next_state,done\n", "missing column terminated.*rename done"),
        (HEADER[:-1] + ",Reward\n", "line 1: two columns are named reward"),
        (HEADER, "no rows"),
        (HEADER + "0,0,1,1,0\n\n0,0,NaN,1,0\n", "line 4: reward 'NaN'"),
        (HEADER + "0,0,,1,0\n", "line 2: reward ''"),
        (HEADER + '0,0,"1,000",1,0\n', "line 2: reward '1,000' has a comma"),
        (HEADER + "0,0,1,5,1,0\n", "line 2: 6 cells"),
        (HEADER + "0,0,1,1,0\n0,0,1", "line 3: 3 cells"),
        (HEADER + "0,0,1,1,2\n", "line 2: terminated is '2'"),
        (HEADER + "0,0,1,,0\n", "line 2: next_state is missing"),
        (SEMICOLONS + "0;0;75;1;0\n0;1;-2.500;1;0\n", "line 3: reward '-2.500' has a point"),
        (SEMICOLONS + "0;0;3.125;1;0\n", "line 2: .* decimals or thousands"),
        (SEMICOLONS + "1.024;0;1;7;0\n", "line 2: state '1.024' has a point"),
        (HEADER + "0,0,2.500,1,0\n0,0,75,1,0\n", "line 2: .* decimals or thousands"),
        (SEMICOLONS + "0;0;0,5;1;0\n0;0;2.5;1;0\n", "line 2: .* decimals or thousands"),
        (HEADER + '"1,2",0,1,"1,3",0\n', "line 2: state '1,2' may be one number or two"),
        (NOTED + '0,0,1,1,0,\n0,0,1,1,0,"6 in\n0,1,2,1,0,\n', "line 3: a quote opens"),
        (NOTED + '0,0,1,1,0,"a\n0,1,2,1,0,b"\n0,1,2,1,0,\n', "line 2: a quote opens"),
        (HEADER + '"a,0,1,b,0\n"b,1,2,a,0\n', "line 2: a quote opens"),
        pytest.param(
            NOTED + '0,0,1,1,0,"\n' + "0,0,1,1,0,\n" * 20_000, "line 2: .* quote", id="far"
        ),
        ("0,0,1,1,0\n" + HEADER + "0,0,1,1,0\n", "line 1: a row stands above the header"),
        (HEADER + "0,0,1,1,0\n0,0\0,1,1,0\n", "line 3: .* NUL"),
        (HEADER + "[0.5 1],0,1,[1 2],0\n[1 2],0,1,[3],0\n", r"line 3: next_state '.3.' is not 2"),
        (HEADER + "[0.5 1],0,1,[1 nan],0\n", "line 2: next_state .* not 2 finite"),
        (HEADER + "0.5,0,1,0.7,0\n0.7,0,1,O.9,0\n", "line 3: next_state 'O.9' is not a"),
        pytest.param(
            HEADER + "".join(f"0,a{n},1,1,0\n" for n in range(MAX_ACTIONS + 1)),
            f"line {MAX_ACTIONS + 2}: .* limit of {MAX_ACTIONS} actions",
            id="too many actions",
        ),
        ((HEADER + "café,0,1,1,0").encode("cp1252"), "is not UTF-8"),
    ],
)
def test_bad_logs_name_the_file_the_line_and_the_cause(tmp_path, content, cause):
    with pytest.raises(QfpgaError, match=f"log.csv.*{cause}"):
        read(tmp_path, content)


@pytest.mark.parametrize("nothing", ["", "NaN", "None", "-1"])
def test_a_terminated_row_needs_no_next_state(tmp_path, nothing):
    log = read(tmp_path, f"{HEADER}3,1,1,{nothing},1\n")
    assert (log.observations.form, log.next_state[0]) == ({"low": 0, "size": 4}, 3)


def test_names_that_may_be_slips_are_pointed_out(tmp_path):
    log = read(tmp_path, HEADER + "0,go\xa0left,1,1,0\n1,go left,1,l,0\n1,Go left,1,0,0\n")
    assert log.actions.form["names"] == ["Go left", "go left"]
    assert "line 3: next_state 'l' is no number" in log.doubts[0]
    assert "line 4: action 'Go left' looks like 'go left'" in log.doubts[1]


def test_lines_are_counted_across_chunks(tmp_path):
    with pytest.raises(QfpgaError, match="line 10002: reward 'inf'"):
        read(tmp_path, HEADER + "0,0,1,1,0\n" * 10_000 + "0,0,inf,1,0\n")


names = st.text('abcé,;"(|)', min_size=1, max_size=4)
transitions = st.tuples(
    names,
    st.integers(0, 15),
    st.floats(allow_nan=False, allow_infinity=False),
    names,
    st.booleans(),
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(transitions, min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([COLUMNS, *rows])
    log = read_log(path)
    named = log.observations.members()
    assert [(named[s], a, r, named[n], t) for s, a, r, n, t in rows_of(log)] == rows


@pytest.mark.parametrize(
    ("rows", "rewards"),
    [
        (HEADER + '0,0,"1,200.5",1,0\n0,0,"3,000",1,1\n', [1200.5, 3000]),
        (SEMICOLONS + "0;0;1.200,5;1;0\n0;0;3.000;1;1\n", [1200.5, 3000]),
        (SEMICOLONS + "0;0;1\xa0200,5;1;0\n0;0;3;1;1\n", [1200.5, 3]),
        (HEADER + "0,0,1.125,1,0\n0,0,2,1,1\n", [1.125, 2]),
        (HEADER + "0,0,1.500,1,0\n0,0,20.000,1,1\n", [1.5, 20]),
        (SEMICOLONS + "0;0;1.500;1;0\n0;0;0.250;1;1\n", [1.5, 0.25]),
        (SEMICOLONS + "0;0;1,500;1;0\n0;0;0,25;1;1\n", [1.5, 0.25]),
    ],
)
def test_decimals_and_thousands_are_read_where_the_file_tells_them_apart(tmp_path, rows, rewards):
    assert read(tmp_path, rows).reward.tolist() == rewards


def test_a_log_with_no_endings_goes_on_for_ever_and_says_so(tmp_path):
    log = read(tmp_path, "State,Action,Reward,NextState,over\na,x,1,b,0\nb,x,2,a,1\n")
    assert not log.terminated.any()
    assert "ends an episode" in log.doubts[0] and "(over)" in log.doubts[0]


def test_a_skipped_line_that_could_be_a_row_is_mentioned(tmp_path):
    log = read(tmp_path, NOTED + "#1,0,1,#2,1\n#2,0\n")
    assert len(log) == 1
    assert "line 3: skipped as a comment" in log.doubts[0]


def test_large_sparse_and_negative_numbers_are_names_in_their_order(tmp_path):
    big = 2**63 + 1
    log = read(tmp_path, HEADER + f"{big},-1,0,{big + 1},0\n900,1,0,80000.0,1\n")
    assert log.observations.labels(np.arange(4)).tolist() == [900, 80_000, big, big + 1]
    assert log.actions.labels(log.action).tolist() == [-1, 1]
    assert log.observations.index(big) == log.observations.index(str(big)) == log.state[0]


def test_numbers_from_one_stay_indices(tmp_path):
    log = read(tmp_path, HEADER + "1,2,0,3,0\n3,1,0,2,1\n")
    assert (log.state.tolist(), log.action.tolist(), log.actions.count) == ([1, 3], [2, 1], 3)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + '"[0.5, -1]",1,1,"[2e-1, 3]",0\n"[0.2, 3]",0,1,,1\n',
        HEADER + '[ 0.5 -1. ],1,1,"[0.2\n 3. ]",0\n[0.2 3. ],0,1,[nan nan],1\n',
        HEADER
        + '"array([0.5, -1.], dtype=float32)",1,1,"(np.float32(0.2), 3)",0\n0.2 3,0,1,None,1',
        HEADER + '"[0,5; -1]",1,1,"[0,2; 3]",0\n"[0,2; 3]",0,1,,1\n',
        "state_10,state_9,action,reward,next_state_9,next_state_10,terminated\n"
        "-1,0.5,1,1,0.2,3,0\n3,0.2,0,1,,,1\n",
        "obs.x;obs.v;action;reward;obs.x_next;obs.v_next;terminated\n"
        "0,5;-1;1;1;0,2;3;0\n0,2;3;0;1;0,2;3;1\n",
    ],
)
def test_continuous_states_read_alike_as_vectors_or_as_columns(tmp_path, text):
    log = read(tmp_path, text)
    assert log.observations is None
    assert (log.state.tolist(), log.next_state.tolist()) == ([[0.5, -1], [0.2, 3]], [[0.2, 3]] * 2)
    binned = log.renumbered(Numbering.of_bins([[0.3], [0]]), log.actions)
    assert (binned.state.tolist(), binned.next_state.tolist()) == ([2, 1], [1, 1])


@pytest.mark.parametrize("far", [9, 9_000_000])
def test_vectors_of_whole_numbers_that_recur_are_discrete(tmp_path, far):
    log = read(tmp_path, HEADER + f'"(4, 1, False)",0,1,"({far}, 2, True)",0\n' * 8)
    index = log.observations.index
    assert index((4, 1, 0)) == index(np.array([4, 1, 0])) == index("(4, 1, False)") == log.state[0]
    assert index((far, 2, True)) == log.next_state[0] != log.state[0]


def test_a_log_in_memory_is_the_log_in_a_file(tmp_path):
    data = {
        "State": np.array([[0.5, 1], [0.25, 2]], np.float32),
        "action": ["on", "off"],
        "rewards": np.array([[1], [2]]),
        "next_state": [np.array([0.25, 2]), None],
        "terminated": (False, True),
    }
    frame = pd.DataFrame(data | {"State": list(data["State"]), "rewards": [1, 2]}, index=[7, 3])
    frame.to_csv(tmp_path / "log.csv")
    np.savez(tmp_path / "log.npz", **data | {"next_state": [[0.25, 2], [np.nan] * 2]}, info=[{}])
    sources = data, frame, frame.convert_dtypes(), tmp_path / "log.csv", tmp_path / "log.npz"
    assert len({read_log(source).digest for source in sources}) == 1
    assert read_log(data).digest != read_log(data | {"rewards": [1, 3]}).digest


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"action": [0]}, "action has 1 rows, reward has 2"),
        ({"reward": [1, np.nan]}, "row 1: reward nan"),
        ({"reward": [[1, 2], [3, 4]]}, "must be one number"),
        ({"state": [0, None]}, "row 1: state is missing"),
        ({"state": [[0.5, 1], [2, 3]]}, "differs in size"),
        ({"terminated": 0}, "an entry for each row"),
        ({"terminated": [0, 0.5]}, "row 1: terminated is 0.5"),
        ({"state": []}, "no rows"),
    ],
)
def test_bad_arrays_name_the_row_and_the_cause(change, cause):
    with pytest.raises(QfpgaError, match=cause):
        read_log(dict.fromkeys(COLUMNS, (0, 1)) | change)


def test_a_file_that_is_no_npz_is_refused(tmp_path):
    (tmp_path / "log.npz").write_text(HEADER)
    with pytest.raises(QfpgaError, match=r"not an \.npz"):
        read_log(tmp_path / "log.npz")


@pytest.mark.parametrize(
    "known",
    [
        ["dry", "low", "wet"],
        ["007", "A1", "12"],
        [70_000, 5, 3],
        [9, 2, 1],
        ["(0, 1)", "(2, 2)", "x"],
    ],
    ids=str,
)
def test_a_later_log_may_use_only_some_names_however_it_was_read(known):
    def log_of(labels):
        return read_log(
            dict.fromkeys(COLUMNS, labels) | dict.fromkeys(COLUMNS[2::2], [0] * len(labels))
        )

    first = log_of(known)
    for place, label in enumerate(known):
        later = log_of([label]).renumbered(first.observations, first.actions)
        assert rows_of(later) == rows_of(first)[place : place + 1]
    with pytest.raises(QfpgaError, match=r"states do not fit.*4321"):
        log_of([4321]).renumbered(first.observations, first.actions)


def test_a_gap_in_next_action_only_takes_that_column_away():
    data = dict.fromkeys(COLUMNS, (1, 0))
    assert read_log(data | {"next_action": [None, 1]}).next_action.tolist() == [1, 1]
    log = read_log(data | {"next_action": [1, None]})
    assert log.next_action is None and "row 1: next_action is missing" in log.doubts[0]

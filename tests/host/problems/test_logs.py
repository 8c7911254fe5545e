import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qfpga.host.problems.log_header import COLUMNS
from qfpga.host.problems.logs import read_log
from qfpga.spec.errors import QfpgaError

HEADER = ",".join(COLUMNS) + "\n"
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
        "state, action, reward, next_state, terminated,\n0, 1, -0.5, 1, 0,\n1, 0, 2.25, 2, 1,\n",
    ],
)
def test_logs_read_alike_however_they_are_saved(tmp_path, text):
    assert rows_of(read(tmp_path, text)) == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("state,action,reward,next_state\n0,0,1,1\n", "line 1: missing column terminated"),
        ("state,action,reward,next_state,done\n", "missing column terminated.*rename done"),
        (HEADER[:-1] + ",Reward\n", "line 1: two columns are named reward"),
        (HEADER, "no rows"),
        (HEADER + "0,0,1,1,0\n\n0,0,NaN,1,0\n", "line 4: reward 'NaN'"),
        (HEADER + "0,0,,1,0\n", "line 2: reward ''"),
        (HEADER + '0,0,"1,000",1,0\n', "line 2: the comma in reward '1,000'"),
        (HEADER + "0,0,1,5,1,0\n", "line 2: 6 cells"),
        (HEADER + "0,0,1,1,0\n0,0,1", "line 3: 3 cells"),
        (HEADER + "0,0,1,1,2\n", "line 2: terminated is '2'"),
        (HEADER + "0,0,1,,0\n", "line 2: next_state is missing"),
        (HEADER + "0.5,0,1,1,0\n", "line 2: state 0.5 is not a whole number"),
        (HEADER + "0,-1,1,1,0\n", "line 2: action -1 is not"),
        (HEADER + "0,0,1,1,0\n0,0,1,65536,0\n", "line 3: state 65536 .* limit of 65,535"),
        (HEADER + "".join(f"0,a{n},1,1,0\n" for n in range(17)), "line 18: .* limit of 16 actions"),
        ((HEADER + "café,0,1,1,0").encode("cp1252"), "is not UTF-8"),
    ],
)
def test_bad_logs_name_the_file_the_line_and_the_cause(tmp_path, content, cause):
    with pytest.raises(QfpgaError, match=f"log.csv.*{cause}"):
        read(tmp_path, content)


@pytest.mark.parametrize("nothing", ["", "NaN", "None", "-1"])
def test_a_terminated_row_needs_no_next_state(tmp_path, nothing):
    log = read(tmp_path, f"{HEADER}3,1,1,{nothing},1\n")
    assert (log.states, log.state_names) == (4, None)


def test_names_that_may_be_slips_are_pointed_out(tmp_path):
    log = read(tmp_path, HEADER + "0,go\xa0left,1,1,0\n1,go left,1,l,0\n1,Go left,1,0,0\n")
    assert log.action_names == ["Go left", "go left"]
    assert "line 3: state 'l' is no number" in log.doubts[0]
    assert "lines 4 and 2" in log.doubts[1]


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
    named = np.array(log.state_names)
    assert [(named[s], a, r, named[n], t) for s, a, r, n, t in rows_of(log)] == rows

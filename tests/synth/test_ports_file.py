import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qfpga.host.agents.export.untrained import untrained_export
from qfpga.spec.controller.ports import Port
from qfpga.spec.errors import QfpgaError
from qfpga.synth.ip.ports_file import read_ports

GOOD = """\
[inputs.tilt]  # in \N{DEGREE SIGN}
bits = 10
signed = true
scale = 0.125
[inputs.Load_2]
bits = 7
signed = false
scale = -2
offset = 300
[reward]
bits = 8
signed = true
scale = 0.5
"""


@pytest.fixture
def read(tmp_path):
    def run(text, encoding="utf-8"):
        (path := tmp_path / "ports.toml").write_bytes(text.encode(encoding))
        return read_ports(path)

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \t\n\n  "])
def test_a_file_as_editors_save_it(read, encoding, line_end):
    ports = read(GOOD.replace("\n", line_end), encoding)
    assert ports.inputs == (Port("tilt", 10, True, 0.125), Port("Load_2", 7, False, -2, 300))
    assert (ports.reward.reach, ports.inputs[1].reach) == ((-64, 63.5), (46, 300))


def test_utf_16_is_named(read):
    with pytest.raises(QfpgaError, match="save it as UTF-8"):
        read(GOOD, "utf-16")


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        (GOOD, "", "such as [inputs.position]"),
        ("[inputs.tilt]", "[inputs]", "such as [inputs.position]"),
        ("[inputs.tilt]", "[input.tilt]", "'input' is not a key"),
        ("[inputs.tilt]", "[[inputs.tilt]]", "[inputs.tilt] must be a table"),
        ("[reward]", "[inputs.prize]", "needs a [reward]"),
        ("Load_2", "tilt", "twice"),
        ("Load_2", "TILT", "differ only in case"),
        ("Load_2", "2nd", "a letter first"),
        ("Load_2", '"a); $finish; //"', "cannot name an input"),
        ("Load_2", '"a\\nb"', "cannot name an input"),
        ("Load_2", "motor-speed", "single underscores"),
        ("Load_2", "force", "a word of Verilog"),
        ("Load_2", "signature", "a word of Amaranth"),
        ("Load_2", "CLK", "a port of its own"),
        ("Load_2", "action_1", "a port of its own"),
        ("bits = 10", "", "must say its bits"),
        ("bits = 10", "bits = 33", "from 1 to 32, not 33"),
        ("bits = 10", "bits = 9.5", "not 9.5"),
        ("bits = 10", "bits = true", "not True"),
        ("bits = 10", "bits = " + "9" * 5_000, "too long"),
        ("bits = 10", "width = 10", "'width' is not a key of [inputs.tilt]"),
        ("0.125", "0,125", "'scale = 0,125' is not TOML"),
        ("0.125", "1/8", "line 4"),
        ("0.125", '"0.125"', "must be a number"),
        ("0.125", "0", "what one count is worth"),
        ("0.125", "nan", "not nan"),
        ("0.125", "1e300", "must be a number"),
        ("false", "False", "is not TOML"),
        ("false", "0", "true or false"),
        ("300", "300\nlow = 400", "below high"),
        ("300", "300\nedges = [2, 1]", "rising numbers"),
        ("300", "300\nedges = [1]\nbins = 2", "not both"),
        ("0.5", "0.5\nbins = 4", "not a key of [reward]"),
        ("0.5", "0.5\n[options]\naxi = true", "these are: mask"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_gets_one_line_that_names_it_and_the_cause(read, right, wrong, cause):
    with pytest.raises(QfpgaError, match=rf"^.*ports.toml: .*{re.escape(cause)}.*\Z"):
        read(GOOD.replace(right, wrong))


VALUES = st.recursive(
    st.booleans() | st.integers(-2, 40) | st.integers() | st.floats() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=3,
)
KEYS = st.sampled_from(["bits", "signed", "scale", "offset", "low", "high", "bins", "edges"])
CHANGES = st.dictionaries(KEYS, VALUES, max_size=2)


@given(st.sampled_from(["tabular", "qhd"]), CHANGES, st.booleans())
def test_any_values_give_a_controller_or_a_refusal(kind, changes, of_reward):
    usual = {"bits": 9, "signed": True, "scale": 0.01}
    sensor, reward = (usual, usual | changes) if of_reward else (usual | changes, usual)
    try:
        export = untrained_export(kind, {"inputs": {"x": sensor}, "reward": reward})
    except QfpgaError as error:
        assert "\n" not in str(error)
    else:
        assert export.controller.reward.reached

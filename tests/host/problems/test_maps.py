import pytest

from qfpga.host.problems.maps import read_map
from qfpga.spec.errors import QfpgaError


def read(tmp_path, content, **options):
    path = tmp_path / "map.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_map(path, **options)


@pytest.mark.parametrize(
    "text",
    [
        "S...\n.XH.\n...G\n",
        "s f f f\nf x h f\nf f f g",
        "\ufeffS . . .  \r\n. X H .\r\n\r\n. . . G\r\n\r\n",
        "# my lake\n  S\t.\t.\t.\r  .\tX\tH\t.\r  .\t.\t.\tG",
        '["SFFF",\n "FXHF",\n "FFFG"]',
        "S…\n.XH.\n…G",
        "S\xa0.\xa0.\xa0.\n.,X,H,.\n.;.;.;G",
    ],
)
def test_maps_read_alike_however_they_are_typed(tmp_path, text):
    assert read(tmp_path, text).layout.rows == ("S...", ".XH.", "...G")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("S..\n\n..\n..G", "line 3: ragged map: 2 cells here, 3 on line 1"),
        ("S..\n...", r"lines 1-2: the map has no goal \(G\)"),
        ("...\n..G", "no start"),
        ("S.X.\n.H.G", "line 2: the goal in column 4 is unreachable"),
        ("SG.\nXXX\nS..", r"unreachable from the start \(line 3, column 1\)"),
        ("S.\n.?\n.G", r"line 2: '\?' is not a map letter"),
        ("S..\n#.#\n..G", "line 2: '#' is not a map letter"),
        ("", "the map is empty"),
        ("S.G".encode("utf-16"), "is not UTF-8"),
        pytest.param(("." * 256 + "\n") * 257, "line 257: .* limit of 65,536", id="too large"),
    ],
)
def test_bad_maps_name_the_file_the_line_and_the_cause(tmp_path, content, cause):
    with pytest.raises(QfpgaError, match=f"map.txt.*{cause}"):
        read(tmp_path, content)


def test_diagonal_moves_can_reach_a_goal_that_straight_ones_cannot(tmp_path):
    problem = read(tmp_path, "SX\nXG", moves=8, goal_reward=7)
    assert problem.optimal_value(0.9) == pytest.approx(7)


def test_rewards_and_slip_are_settable(tmp_path):
    problem = read(tmp_path, "H.\nSG", slip=0.2, hole_reward=-5, step_reward=-2)
    right = sorted(zip(problem.reward[2, 3], problem.probability[2, 3].round(9), strict=True))
    assert right == [(-5, 0.1), (-2, 0.1), (1, 0.8)]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("XXXX\nS  X\nXX G\n", ("XXXX", "S..X", "XX.G")),
        ("S H\n   \nH G", ("S.H", "...", "H.G")),
        ("S  H\nHH G", ("S..H", "HH.G")),
        (" XXXXX \n XS GX  \n XXXXX ", ("XXXXX", "XS.GX", "XXXXX")),
        ("S   G", ("S...G",)),
        ("S H\nG X", ("SH", "GX")),
    ],
)
def test_spaces_are_floor_where_they_cannot_be_spacing(tmp_path, text, rows):
    assert read(tmp_path, text).layout.rows == rows


@pytest.mark.parametrize("text", ["S. X\n.X G\nX ..", "XXXX\nS\nXX G", "S H \nHHG "])
def test_spaces_that_may_be_either_are_named(tmp_path, text):
    with pytest.raises(QfpgaError, match="spaces may be floor or spacing"):
        read(tmp_path, text)

import json

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from qfpga.host.problems.observations import Numbering, bin_edges, parse_bins
from qfpga.spec.errors import QfpgaError

CARDS = spaces.Tuple([spaces.Discrete(3, start=4), spaces.Discrete(2), spaces.Discrete(2)])
SPACES = [
    spaces.Discrete(5, start=-2),
    CARDS,
    spaces.MultiDiscrete([3, 2], start=[1, -1]),
    spaces.MultiDiscrete([[2, 2], [2, 1]]),
    spaces.MultiBinary(3),
    spaces.Box(-1, 1, (2,), np.int8),
    spaces.Tuple([spaces.MultiDiscrete([2, 2]), spaces.Tuple([spaces.Discrete(3)])]),
    spaces.Dict(agent=spaces.Box(0, 1, (2,), int), door=spaces.Discrete(3)),
]


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_members_take_every_number_once_alone_or_in_a_batch(space):
    numbering = Numbering(json.loads(json.dumps(Numbering.of_space(space).form)))
    space.seed(0)
    members = [space.sample() for _ in range(200)]
    numbers = [numbering.index(member) for member in members]
    assert set(numbers) == set(range(numbering.count))
    assert len({str(member) for member in members}) == numbering.count
    assert numbering.indices(members).tolist() == numbers
    batch = concatenate(space, members, create_empty_array(space, len(members)))
    assert numbering.indices(batch).tolist() == numbers
    assert numbering.indices(numbering.labels(numbers)).tolist() == numbers
    assert [numbering.index(numbering.labels(n)) for n in numbers[:9]] == numbers[:9]
    assert numbering.members().shape == (numbering.count, len(numbering.sizes))


def test_a_batch_as_long_as_a_tuple_is_not_transposed():
    rows = [(4, 0, 1), (5, 1, 1), (6, 1, 0)]
    numbering = Numbering.of_space(CARDS)
    for batch in rows, np.array(rows), tuple(np.array(rows).T):
        assert numbering.indices(batch).tolist() == [1, 7, 10]


@pytest.mark.parametrize(
    "observation", [(3, 0, 0), (4, 0), (4.5, 0, 0), (np.nan, 0, 0), "x", 4, None]
)
def test_what_is_outside_the_space_is_refused(observation):
    with pytest.raises(QfpgaError, match="not in the agent's space"):
        Numbering.of_space(CARDS).index(observation)


def test_continuous_spaces_have_no_numbering():
    assert Numbering.of_space(spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1)])) is None


def test_an_edge_belongs_to_the_bin_above_and_the_end_bins_are_open():
    bins = Numbering.of_bins([[0, 1], [5]])
    seen = np.array([[-np.inf, 0], [0, 4.9], [0.5, 5], [1, 1e30]])
    assert [bins.index(row) for row in seen] == bins.indices(seen).tolist() == [0, 2, 3, 5]
    assert bins.index([[1], [5]]) == 5
    assert bins.indices(bins.members()).tolist() == list(range(6))
    assert bins.members()[2].tolist() == [0.5, 4.5]
    for bad in np.array([np.nan, 0]), np.zeros(3), "x":
        with pytest.raises(QfpgaError, match="not in the agent's space"):
            bins.index(bad)


def test_counts_divide_tight_limits_or_else_what_was_seen():
    seen = np.repeat([[1.0, 10, -2, 7], [2, 20, 1, 7]], 50, axis=0)
    low, high = [0, -1e6, -np.inf, 0], [8, 1e9, np.inf, 1]
    edges = bin_edges(parse_bins("4,2,4,0.5:"), low, high, seen)
    assert edges == [[2, 4, 6], [15], [-1, 0, 1], [0.5]]
    assert bin_edges(parse_bins("2"), [0, 0], [1, 4], None) == [[0.5], [2]]


@pytest.mark.parametrize(
    ("bins", "cause"),
    [
        (3, "number 1 of the observation has no limits"),
        ([3], "1 entries, but an observation has 2"),
        ([0, 2], "whole number from 1"),
        ([2, [1, 1]], "numbers that rise"),
        (10**9, "a table holds 65,536"),
        ("2,x", "bins must be counts"),
    ],
)
def test_bad_bins_are_refused(bins, cause):
    with pytest.raises(QfpgaError, match=cause):
        bin_edges(bins, [0, 0], [1, np.finfo(np.float32).max], None)

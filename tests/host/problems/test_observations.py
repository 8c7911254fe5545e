import json

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from qfpga.host.problems.observations import Numbering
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

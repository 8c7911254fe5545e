"""The epsilon-greedy policy that both cores share.

One random word decides whether to explore, and picks an allowed action. The pick is the action if
we explore; if not, it breaks ties. A core that is not learning draws nothing: it is `greedy` with
a pick of 0, so the lowest of the best actions wins.
"""

from collections.abc import Sequence
from functools import lru_cache

from qfpga.spec.numbers import RATE_BITS

PICK_BITS = 12
POLICY_BITS = RATE_BITS + PICK_BITS
"""The policy takes this many low bits of a random word: epsilon's trial, then the pick."""


@lru_cache(maxsize=1 << 16)
def allowed_actions(mask: int) -> tuple[int, ...]:
    """The actions whose bits are set."""
    return tuple(action for action in range(mask.bit_length()) if mask >> action & 1)


def draw(word: int, epsilon: int, allowed: Sequence[int]) -> tuple[bool, int]:
    """Whether to explore, and an action picked evenly from the allowed ones."""
    trial = word & (1 << RATE_BITS) - 1
    fraction = word >> RATE_BITS & (1 << PICK_BITS) - 1
    return trial < epsilon, allowed[fraction * len(allowed) >> PICK_BITS]


def greedy(values: Sequence[int], allowed: Sequence[int], pick: int) -> int:
    """The allowed action of greatest value. Of equals, the one with the least `action ^ pick`."""
    best = allowed[0]
    for action in allowed:
        if values[action] > values[best] or (
            values[action] == values[best] and action ^ pick < best ^ pick
        ):
            best = action
    return best


def safe(safe_action: int, allowed: Sequence[int]) -> int:
    """The answer to a bad beat."""
    return safe_action if safe_action in allowed else allowed[0]

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import TimeLimit

from qfpga.host.problems.tasks import open_task
from qfpga.spec.errors import QfpgaError

GOOD = (0, 1, False, False, {})


class Scripted(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

    def __init__(self, *steps, start=(0, {})):
        self.steps, self.start, self.taken = steps, start, []

    def reset(self, *, seed=None, options=None):
        np.random.RandomState(seed)
        return self.start

    def step(self, action):
        self.taken.append(action)
        return self.steps[(len(self.taken) - 1) % len(self.steps)]


class Seedless(Scripted):
    def reset(self):
        return 0, {}


def bare(env):
    return env


def limited(env):
    return TimeLimit(env, 99)


def vector(env):
    return SyncVectorEnv([lambda: env])


def walk(env, *actions, seed=0):
    walkers = open_task(env).walkers()
    walkers.reset(seed)
    return [walkers.step([action])[0] for action in actions]


@pytest.mark.parametrize("wrap", [bare, limited, vector])
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (Seedless, r"Seedless.reset must be declared as reset\(self, \*, seed"),
        (lambda: Scripted(start=0), r"reset must return \(observation, info\), not 0"),
        (lambda: Scripted(start=(0, None)), "info is a dict, not None"),
        (lambda: Scripted((0, 1, True, {})), "step must return .* truncated, info"),
        (lambda: Scripted(None), "step must return .* not None"),
        (lambda: Scripted((0, np.ones(2), False, False, {})), "one finite number"),
        (lambda: Scripted((0, None, False, False, {})), "one finite number, not None"),
        (lambda: Scripted(GOOD, (0, np.inf, False, False, {})), "one finite number"),
        (lambda: Scripted((0, 1, "no", False, {})), "terminated must be True or False"),
        (lambda: Scripted((2, 1, False, False, {})), "observation 2, which is not in"),
    ],
)
def test_what_an_environment_gets_wrong_is_named(wrap, make, cause):
    with pytest.raises(QfpgaError, match=cause):
        walk(wrap(make()), 0, 0)


@pytest.mark.parametrize("reward", [3, np.array([3.0]), np.float16(3), [[3]]], ids=repr)
def test_a_reward_of_one_element_is_a_float(reward):
    for step in walk(Scripted((0, reward, np.False_, 0, {})), 0, 0):
        assert repr(step[1:5]) == "(3.0, False, False, False)"


def test_an_environments_own_error_passes_through_and_leaves_it_as_it_was():
    env = Scripted()
    with pytest.raises(ZeroDivisionError):
        walk(limited(env), 0)
    assert not {"step", "reset"} & vars(env).keys()


@pytest.mark.parametrize("wrap", [bare, vector])
@pytest.mark.parametrize("seed", [-1, 2**32, 2**70])
def test_any_seed_suits_numpys_legacy_generator(wrap, seed):
    assert walk(wrap(Scripted(GOOD)), 0, seed=seed)[0][1] == 1


@pytest.mark.parametrize("wrap", [bare, vector])
@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([3, 2], start=[1, 0]),
        spaces.MultiBinary(2),
        spaces.Dict(a=spaces.Discrete(2), b=spaces.Tuple([spaces.MultiBinary(1)])),
    ],
    ids=str,
)
def test_each_index_is_one_of_the_environments_actions(wrap, space):
    env = Scripted(GOOD)
    env.action_space = space
    actions = open_task(env).actions
    walk(wrap(env), *range(actions.count))
    assert all(action in space for action in env.taken)
    assert list(map(actions.index, env.taken)) == list(range(actions.count))


def test_a_wrapper_may_mend_what_it_wraps():
    class Modern(gymnasium.Wrapper):
        def step(self, action):
            seen, rewards, done, info = self.env.step(action)
            return seen, sum(rewards), done, False, info

    assert walk(limited(Modern(Scripted((0, [1, 2], False, {})))), 0)[0][1] == 3

import random
import sys
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.utils import EzPickle

from qfpga.host.problems.tasks import Task, open_task, reopen
from qfpga.spec.errors import QfpgaError


class Corridor(gymnasium.Env):
    """Three cells numbered from 10, and actions numbered from -1, with a table of its own."""

    observation_space = spaces.Discrete(3, start=10)
    action_space = spaces.Discrete(2, start=-1)

    def __init__(self, bonus=0):
        self.bonus = bonus
        self.P = {
            s: {-1: [(1.0, 10, 0, False)], 0: [(1.0, min(s + 1, 12), s == 11, s >= 11)]}
            for s in (10, 11, 12)
        }

    def reset(self, *, seed=None, options=None):
        self.state, self.steps = 10, 0
        return self.state, {}

    def step(self, action):
        _, self.state, reward, ended = self.P[self.state][action][0]
        self.steps += 1
        return self.state, reward + self.bonus * ended, ended, self.steps == 7, {}


class RichLake(FrozenLakeEnv):
    def step(self, action):
        seen, reward, *rest = super().step(action)
        return seen, 10 * reward, *rest


@pytest.mark.parametrize(
    ("name", "options", "optimum", "outcomes"),
    [
        ("FrozenLake-v1", {}, 0.542, 3),
        ("FrozenLake8x8-v1", {}, 0.415, 3),
        ("CliffWalking-v1", {}, -12.248, 1),
        ("CliffWalkingSlippery-v1", {}, -46.353, 3),
        ("Taxi-v4", {}, 6.327, 1),
        ("Taxi-v4", {"is_rainy": True}, 2.248, 3),
    ],
)
def test_gymnasiums_tables_have_their_known_optima(name, options, optimum, outcomes):
    problem = open_task(name, options).problem
    assert problem.optimal_value(0.99) == pytest.approx(optimum, abs=1e-3)
    assert problem.outcomes == outcomes


def test_a_users_table_is_read_with_its_offsets_its_start_and_its_own_time_limit():
    problem = open_task(Corridor()).problem
    assert (problem.optimal_value(0.5), problem.time_limit) == (pytest.approx(0.5), 7)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: gymnasium.make("Blackjack-v1"), "no transition table"),
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (lambda: wrappers.ClipReward(gymnasium.make("Taxi-v4"), 0, 1), "ClipReward wrapper"),
        (lambda: wrappers.StickyAction(gymnasium.make("Taxi-v4"), 0.1), "StickyAction wrapper"),
        (lambda: gymnasium.make_vec("FrozenLake-v1", 2), "vector"),
        (RichLake, "overrides FrozenLakeEnv's step"),
        (lambda: Corridor(bonus=1), "P does not list"),
    ],
)
def test_a_table_that_may_not_tell_the_whole_story_is_not_used(make, reason):
    task = open_task(make())
    assert task.problem is None
    assert reason in task.no_tables


def test_wrappers_that_only_watch_leave_the_table_in_use():
    env = wrappers.TimeLimit(wrappers.RecordEpisodeStatistics(gymnasium.make("Taxi-v4")), 50)
    assert open_task(env).problem.time_limit == 50


def test_only_gymnasiums_own_environments_are_copied():
    recorded = wrappers.RecordEpisodeStatistics(gymnasium.make("Blackjack-v1"))
    envs = gymnasium.make("Blackjack-v1"), recorded, Corridor()
    assert [open_task(env).walkers(4).count for env in envs] == [4, 1, 1]


def test_a_module_in_the_current_folder_can_register_an_id(tmp_path, monkeypatch):
    (tmp_path / "my_lakes.py").write_text(
        "import gymnasium\n"
        "gymnasium.register('Pond-v0', 'gymnasium.envs.toy_text:FrozenLakeEnv', "
        "kwargs={'desc': ['SG']})\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    assert open_task("my_lakes:Pond-v0").problem.states == 2


@pytest.mark.parametrize(
    ("problem", "options", "cause"),
    [
        ("Taxy-v4", {}, "unknown environment 'Taxy-v4'"),
        ("Taxi-v3", {}, "Taxi-v4"),
        ("no_such_module:Env-v0", {}, "no_such_module"),
        ("Taxi-v4", {"rainy": True}, "unexpected keyword argument 'rainy'"),
        ("grid4x4", {"move": 8}, "no option 'move'"),
        ("grid4x4", {"moves": 5}, "moves must be 4 or 8"),
        ("grid99999x99999", {}, "2 to 65,536"),
        ("absent.txt", {}, "cannot read absent.txt"),
        (np.zeros(3), {}, "not a ndarray"),
    ],
)
def test_a_problem_that_cannot_be_opened_says_why(problem, options, cause):
    with pytest.raises(QfpgaError, match=cause):
        open_task(problem, options)


class Doors(gymnasium.Env):
    """One of two doors pays, and `draw` says which, when the environment is made."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self, draw=lambda: 0):
        self.door, self.calls = draw(), 0

    def reset(self, *, seed=None, options=None):
        self.calls += 1
        return 0, {}

    def step(self, action):
        self.calls += 1
        return 0, float(action == self.door), True, False, {}


class RemadeDoors(Doors, EzPickle):
    def __init__(self):
        Doors.__init__(self, lambda: random.randrange(2))
        EzPickle.__init__(self)


class LockedDoors(Doors):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


class SeededDoors(Doors):
    def reset(self, *, seed=None, options=None):
        self.door = self.door if seed is None else random.Random(seed).randrange(2)
        return 0, {}


class SharedDoors(Doors):
    def step(self, action):
        paid, SharedDoors.last = action == SharedDoors.last, action
        return 0, float(paid), False, False, {}

    def reset(self, *, seed=None, options=None):
        SharedDoors.last = 0
        return 0, {}


class NoisyDoors(Doors):
    def __init__(self):
        self.noise = np.random.default_rng(5)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.noise.random() + random.random() // 0.5, True, False, {}


@pytest.fixture
def by_id(monkeypatch):
    def open_by_id(kind, **options):
        spec = gymnasium.envs.registration.EnvSpec("Mine-v0", kind)
        monkeypatch.setitem(gymnasium.registry, "Mine-v0", spec)
        return open_task("Mine-v0", options)

    return open_by_id


def rewards_of(walkers):
    walkers.reset(0)
    return [step[1] for step in walkers.step(bytes(walkers.count))]


@pytest.mark.parametrize("draw", [random.random, np.random.random, np.random.default_rng(0).random])
def test_copies_share_the_layout_that_the_constructor_drew(by_id, draw):
    task = by_id(Doors, draw=lambda: int(draw() < 0.5))
    rewards = rewards_of(task.walkers(16)) + rewards_of(task.spare_walkers(16))
    assert (len(rewards), len(set(rewards)), task.has_spares) == (32, 1, True)


@pytest.mark.parametrize("kind", [RemadeDoors, LockedDoors, SeededDoors, SharedDoors])
def test_what_may_not_be_the_same_problem_twice_is_stepped_alone(by_id, kind):
    task = by_id(kind)
    assert (task.walkers(16).count, task.spare_walkers(16).count, task.has_spares) == (1, 1, False)


def test_copies_have_noise_of_their_own_and_leave_the_global_generator_as_it_was(by_id):
    before = random.getstate()
    walkers = by_id(NoisyDoors).walkers(16)
    assert random.getstate() == before
    assert len(set(rewards_of(walkers))) == 16


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec, lambda name: name])
def test_spares_do_not_disturb_the_episodes_of_learning(make):
    def walk(meddle):
        task = open_task(make("CartPole-v1"))
        walkers = task.walkers()
        walkers.reset(3)
        if meddle:
            rewards_of(task.spare_walkers(2))
        return walkers.step([1])[0][0].tolist()

    assert walk(meddle=True) == walk(meddle=False)


def test_an_object_that_may_be_real_is_left_alone():
    plant = Doors()
    plant.P = np.eye(4)  # a covariance
    vector = gymnasium.vector.SyncVectorEnv([lambda: plant])
    for task in open_task(plant), open_task(vector):
        assert (task.real, task.has_spares, task.walkers(8).count) == (True, False, 1)
    assert plant.calls == 0
    known = Corridor(), gymnasium.make("CartPole-v1"), gymnasium.make_vec("Taxi-v4", 2)
    assert not any(open_task(env).real for env in known)


def test_only_tables_that_step_itself_reads_are_trusted():
    trust = [open_task(p).trusted_tables for p in ("grid2x2", FrozenLakeEnv(), Corridor())]
    assert trust == [True, True, False]


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync", "async"])
def test_a_vector_environment_has_the_time_limit_that_it_was_given(mode):
    env = gymnasium.make_vec("CartPole-v1", 1, mode, max_episode_steps=1234)
    task = open_task(env)
    assert (task.walkers().time_limit, task.real, task.threshold) == (1234, False, 475)
    env.close()


def test_running_statistics_are_refused_wherever_they_are():
    normalize = wrappers.NormalizeObservation
    for env in (
        wrappers.TimeLimit(normalize(gymnasium.make("MountainCar-v0")), 9),
        wrappers.vector.NormalizeObservation(gymnasium.make_vec("CartPole-v1", 2)),
        gymnasium.make_vec("CartPole-v1", 2, "sync", wrappers=[normalize]),
    ):
        with pytest.raises(QfpgaError, match=r"NormalizeObservation .* remove that wrapper"):
            open_task(env)


def test_the_advice_on_continuous_actions_works():
    with pytest.raises(QfpgaError, match=r"DiscretizeAction\(env, bins=5\)"):
        open_task("Pendulum-v1")
    task = open_task(wrappers.DiscretizeAction(gymnasium.make("Pendulum-v1"), bins=5))
    assert rewards_of(task.walkers())[0] < 0


def test_a_task_of_spaces_or_of_a_log_has_nothing_to_play():
    plant = Task.of_spaces(spaces.Box(0, 1, (2,)), spaces.MultiBinary(2))
    log = open_task({"state": [0.5], "action": [3], "reward": [1], "next_state": [0.7]})
    for task in plant, log:
        assert (task.discrete, task.actions.count, task.has_spares) == (False, 4, False)
        with pytest.raises(QfpgaError, match="name the problem"):
            task.spare_walkers()
    assert log.observation_space.shape == (1,)


def test_a_saved_source_runs_nobody_elses_code(by_id):
    assert reopen(open_task(gymnasium.make("Taxi-v4", is_rainy=True)).source).problem.outcomes == 3
    assert reopen(open_task("grid3x3", {"moves": 8}).source).actions.count == 8
    for source in by_id(Doors).source, {"problem": "this:Taxi-v4", "env_args": {}}, None, {}:
        with pytest.raises(QfpgaError, match="name the problem"):
            reopen(source)
    assert "this" not in sys.modules


def test_a_vector_environment_of_different_maps_is_refused():
    lakes = [lambda: FrozenLakeEnv(desc=["SFG"]), lambda: FrozenLakeEnv(desc=["GFS"])]
    with pytest.raises(QfpgaError, match="different problems"):
        open_task(gymnasium.vector.SyncVectorEnv(lakes))

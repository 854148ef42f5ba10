"""`cbgym.jit`. The right answer is always the same class as plain Python."""

import copy
import os
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from benchmarks import student_agents
from gymnasium.spaces import Box, Discrete
from scipy import stats

import cbgym

SPACES = Box(-1, 1, (2,)), Discrete(3)
X = np.ones(2, np.float32)
STEP = 1


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.fspath(tmp_path_factory.getbasetemp()))


@pytest.mark.parametrize("cls", student_agents.CONTEXT_FREE + student_agents.CONTEXTUAL)
def test_a_students_agent_plays_the_same_arms(cls):
    contextual = cls in student_agents.CONTEXTUAL
    env = "LinearContextual-v0" if contextual else "FourArmedBernoulli-v0"
    agents = {"plain": cls, "compiled": cbgym.jit(cls)}
    results = cbgym.run(env, agents, rounds=400, seeds=2, checkpoints=400, n_jobs=1)
    np.testing.assert_array_equal(results.regret["compiled"], results.regret["plain"])


def test_masks_reach_it_and_metrics_read_its_attributes():
    agents = {"plain": student_agents.UCB, "compiled": cbgym.jit(student_agents.UCB)}
    options = {"env_kwargs": {"availability": 0.6}, "metrics": {"t": lambda agent, env: agent.t}}
    results = cbgym.run("LinearContextual-v0", agents, rounds=300, seeds=1, **options)
    np.testing.assert_array_equal(results.regret["compiled"], results.regret["plain"])
    np.testing.assert_array_equal(results.metrics["t"]["compiled"][0], results.rounds)


@pytest.mark.parametrize("env", ["CascadeBandit-v0", "PositionBandit-v0", "SemiContextual-v0"])
@pytest.mark.parametrize(
    "options", [{}, {"delay": 3}, {"metrics": {"t": lambda agent, _: agent.t}}]
)
def test_a_ranker_over_it_plays_the_same_lists_in_a_compiled_loop(env, options, monkeypatch):
    options = options | {"rounds": 300, "seeds": 2, "checkpoints": 7, "n_jobs": 1}
    plain = cbgym.run(env, {"": student_agents.UCB}, **options)
    monkeypatch.delattr("cbgym.experiments.setting.play_envs")
    compiled = cbgym.run(env, {"": cbgym.jit(student_agents.UCB)}, **options)
    np.testing.assert_allclose(compiled.regret[""], plain.regret[""], rtol=1e-12)
    for name, values in plain.metrics.items():
        np.testing.assert_array_equal(compiled.metrics[name][""], values[""])


@cbgym.jit
class Counter:
    def __init__(self, observation_space, action_space, *, seed=None):
        self._total, self.arm, self.seen = 0, 0, []

    def act(self, context):
        return self.arm

    def update(self, context, arm, reward):
        self._total += STEP * reward
        self.seen.append(context)


def test_attributes_are_read_assigned_and_pickled_as_in_python(monkeypatch):
    agent = Counter(*SPACES)
    seen = agent.seen
    agent.update(X, 0, 0.5)
    assert "_total" not in vars(agent)  # the call was compiled
    twins = copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))
    agent.arm = 2
    for _ in range(200):
        agent.update(2 * X, agent.act(X), 0.25)
    assert (agent.act(X), agent._total, [twin._total for twin in twins]) == (2, 50.5, [0.5, 0.5])
    assert agent.seen is seen
    assert [row[0] for row in seen[:3]] == [1, 2, 2]

    monkeypatch.setitem(globals(), "STEP", 10)
    agent = Counter(*SPACES)
    agent.update(X, 0, 0.5)
    assert agent._total == 5


class Draws:
    def __init__(self, observation_space, action_space, *, seed=None):
        self.rng = np.random.default_rng(seed)
        self.table = np.arange(6.0).reshape(3, 2)

    def act(self, context):
        rng, sizes = self.rng, self.table.max(axis=1)
        self.draws = [
            rng.normal(sizes, 2.0),
            rng.gamma(sizes),
            rng.dirichlet(sizes),
            rng.uniform(size=3) + rng.exponential(2.0) + rng.gumbel() + rng.integers(2, 9),
            np.linalg.solve(self.table @ self.table.T + np.eye(3), sizes) + (0.1 * context)[0],
            sizes**2 + context[0] ** 3 + len(sizes) ** 3,
        ]
        return rng.choice([0, 2])

    def update(self, context, arm, reward):
        pass


def test_draws_and_arithmetic_are_numpys():
    plain, compiled = (cls(*SPACES, seed=3) for cls in (Draws, cbgym.jit(Draws)))
    assert [compiled.act(X) for _ in range(50)] == [plain.act(X) for _ in range(50)]
    np.testing.assert_allclose(compiled.draws, plain.draws, rtol=1e-12)


class Idioms:
    def __init__(self):
        self.rng, self.t, self.out = np.random.default_rng(0), 1, np.zeros(2)
        self.matrix = np.arange(9.0).reshape(3, 3)

    def act(self, x=None):
        return max(self.rng.permutation(3), key=lambda arm: self.matrix[0, arm])

    def update(self, x, arm, reward):
        self.t += 1
        self.matrix += self.matrix.T
        row = self.matrix[2]
        row += self.matrix[2, ::-1]
        self.out[0] += 2 ** (1 - self.t) + pow(2, -2 * self.t)
        self.out[1] = self.t**4


def test_keys_powers_and_overlapping_arrays_are_pythons():
    plain, agent = Idioms(), cbgym.jit(Idioms)()
    for _ in range(10):
        assert agent.act(X) == plain.act(X) == 2
        agent.update(X, 0, 0.0)
        plain.update(X, 0, 0.0)
    assert agent.act() == agent.act(x=X) == 2
    np.testing.assert_array_equal(agent.matrix, plain.matrix)
    np.testing.assert_array_equal(agent.out, plain.out)
    agent = cbgym.jit(Idioms)()
    agent.t = 100_000
    with pytest.raises(ValueError, match="too large for 64 bits"):
        agent.update(X, 0, 0.0)


class Lazy:
    """Each draw that Python does not make must not be made."""

    def __init__(self):
        self.rng, self.n, self.big, self.text = np.random.default_rng(0), 2, 3, ""
        self.counts = np.array([1, 0, 0])

    def lucky(self, arm):
        return self.rng.random() < 0.3 * arm

    def act(self, x):
        limit = 0.6
        some = any(self.rng.random() < limit for _ in range(3) for arm in (1, 2) if arm > 1)
        every = all(map(lambda arm: not self.lucky(arm), range(4)))  # noqa: C417
        untried = next((arm for arm in range(9) if self.counts[arm] == 0 and arm in {1, 5}), -1)
        return some + 2 * every + 4 * untried + 8 * sum(self.lucky(arm) for arm in range(3))

    def update(self, x, arm, reward):
        self.n **= -1
        self.text = f"{{n}} = {self.n:.{arm + 2}f}, {self.counts}"
        exponent = int(reward)
        if arm == 1:
            self.big *= self.big
        elif arm == 2:
            self.big <<= 20
        elif arm == 3:
            self.big **= exponent
        elif arm == 4:
            self.big = self.big + self.big


def test_generators_stop_early_and_integers_are_right_or_raise():
    cls = cbgym.jit(Lazy)
    plain, agent = Lazy(), cls()
    assert [agent.act(X) for _ in range(50)] == [plain.act(X) for _ in range(50)]
    for arm in (1, 2, 3, 4, 0):
        agent.update(X, arm, 2.0)
        plain.update(X, arm, 2.0)
    assert "n" not in vars(agent)  # the calls were compiled
    assert (agent.n, agent.big, agent.text) == (0.5, plain.big, "{n} = 0.50, [1 0 0]")
    for arm, reward in [(1, 0.0), (2, 0.0), (3, 2.0), (3, -1.0), (4, 0.0)]:
        agent = cls()
        with pytest.raises(ValueError, match="too large for 64 bits"):
            for _ in range(64):
                agent.update(X, arm, reward)


class Base:
    def __init__(self, observation_space, action_space, *, seed=None):
        self.table, self.counts = {"a": 1}, np.zeros(3)

    def update(self, context, arm, reward):
        pass


class UsesScipy(Base):
    def helper(self):
        return stats.beta.ppf(0.9, 1, 1)

    def act(self, context):
        return int(self.helper())


class UsesDict(Base):
    def act(self, context):
        return self.table["a"]


class UsesGlobalStream(Base):
    def act(self, context):
        return np.random.randint(3)  # noqa: NPY002


class ReturnsFloat(Base):
    def act(self, context):
        return self.counts[0]


class KeepsGenerator(Base):
    def act(self, context):
        arms = (arm for arm in range(3))
        return max(arms)


class UsesSet(Base):
    def act(self, context):
        return list({9, 1, 2}).index(1)


class RoundsInSilence(Base):
    def act(self, context):
        scores = [1, 2, 3]
        scores[0] = 3.5
        return scores.index(3)


@pytest.mark.parametrize(
    ("cls", "line", "advice"),
    [
        (UsesScipy, "return stats.beta.ppf(0.9, 1, 1)", "cannot use this function"),
        (UsesDict, 'return self.table["a"]', "`table` holds a dict"),
        (UsesGlobalStream, "return np.random.randint(3)", "default_rng(seed)"),
        (ReturnsFloat, "return self.counts[0]", "as an integer"),
        (KeepsGenerator, "arms = (arm for", "list comprehension"),
        (UsesSet, "return list({9, 1, 2})", "another order"),
        (RoundsInSilence, "scores[0] = 3.5", "list of integers"),
    ],
)
def test_what_cannot_be_compiled_names_the_line_and_a_way_round(cls, line, advice):
    with pytest.raises(ValueError, match="cannot compile") as raised:
        cbgym.run("FourArmedBernoulli-v0", [cbgym.jit(cls)], rounds=5)
    lines = str(raised.value).splitlines()
    assert len(lines) == 4
    assert __file__ in lines[0]
    assert line in lines[1]
    assert advice in lines[2]


class Wanders(Base):
    def act(self, context):
        return int(self.counts[0])

    def update(self, context, arm, reward):
        self.counts[arm] += 7


def test_a_bad_arm_or_index_raises():
    cls = cbgym.jit(Wanders)
    with pytest.raises(ValueError, match="act must return an arm"):
        cbgym.run("FourArmedBernoulli-v0", [cls], rounds=5)
    with pytest.raises(IndexError):
        cls(*SPACES).update(X, 3, 0.0)


class IgnoresMask(Base):
    def act(self, context, mask=None):
        return 0


def test_an_arm_that_is_already_in_the_list_raises():
    with pytest.raises(ValueError, match="its mask rules out"):
        cbgym.run("CascadeBandit-v0", cbgym.jit(IgnoresMask), rounds=10, seeds=1)


def test_another_process_loads_the_code_and_a_damaged_cache_is_replaced(tmp_path_factory):
    env = gym.make("FourArmedBernoulli-v0")
    spaces, plain = (env.observation_space, env.action_space), student_agents.FollowTheLeader
    cbgym.jit(plain)(*spaces).act(None)
    for path in tmp_path_factory.getbasetemp().glob("cbgym/jit/*"):
        path.write_bytes(path.read_bytes()[:100])
    arm = cbgym.jit(plain)(*spaces, seed=1).act(None)
    program = """
import cbgym, gymnasium as gym, cbgym.engine.jit.program as program
from benchmarks.student_agents import FollowTheLeader
del program.compile_function
print(cbgym.jit(FollowTheLeader)(gym.spaces.Box(0, 1), gym.spaces.Discrete(4), seed=1).act(None))
"""
    scripts = os.path.dirname(os.path.dirname(student_agents.__file__))
    output = subprocess.check_output([sys.executable, "-c", program], cwd=scripts)
    assert int(output) == arm == plain(*spaces, seed=1).act(None)

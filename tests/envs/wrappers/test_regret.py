import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbgym
from cbgym.envs.single import BanditEnv

TABLE = np.array([[1.0, 0.0], [0.0, 0.5], [0.0, 0.25]])


class Cycle(cbgym.Problem):
    """The rows of TABLE in turn, with the row as the context, and always 0.125 too much reward."""

    n_arms, context_dim, context_range = 2, 1, (0, 2)

    def draw(self, n, stream):
        rows = stream.times(n) % 3
        return cbgym.Rounds(TABLE[rows], rows[:, None], noise=np.full(n, 0.125))


POLICIES = [lambda x: int(x[0] == 1), lambda x: [0.5, 0.5]]


def play(env, arms):
    for t, arm in enumerate(arms):
        env.reset(seed=None if t else 0)
        info = env.step(arm)[4]
    return info


def test_each_benchmark_by_hand():
    env = cbgym.RegretTracker(BanditEnv(Cycle), POLICIES)
    assert play(env, [1, 1, 0]) == {"regret": 0.25, "cumulative_regret": 1.25}
    assert (env.cumulative_regret, env.fixed_arm_regret, env.policy_regret) == (1.25, 0.5, 1.0)
    assert env.realised_regret == 1.25 - 0.375
    assert env.realised_fixed_arm_regret == 0.5 - 0.375
    assert env.realised_policy_regret == 1.0 - 0.375
    assert (env.pulls.tolist(), env.optimal_share, env.rounds) == ([1, 2], 1 / 3, 3)
    env.reset(seed=0)
    assert (env.cumulative_regret, env.fixed_arm_regret, env.rounds) == (0, 0, 0)


@given(
    arms=st.lists(st.integers(0, 1), min_size=1, max_size=300),
    regret=st.sampled_from(["best-arm", "fixed-arm", "policy"]),
    realised=st.booleans(),
)
def test_run_agrees_with_the_tracker(arms, regret, realised):
    class Scripted:
        def __init__(self, *spaces, seed):
            self.arms = iter(arms)

        def act(self, context):
            return next(self.arms)

        def update(self, context, arm, reward):
            pass

    env = cbgym.RegretTracker(BanditEnv(Cycle), POLICIES)
    play(env, arms)
    name = "regret" if regret == "best-arm" else f"{regret.replace('-', '_')}_regret"
    name = f"realised_{name}" if realised else {"regret": "cumulative_regret"}.get(name, name)
    options = {"regret": regret, "realised": realised, "policies": POLICIES}
    results = cbgym.run(lambda: BanditEnv(Cycle), [Scripted], rounds=len(arms), seeds=1, **options)
    assert results.regret["Scripted"][0, -1] == pytest.approx(getattr(env, name))


def test_regret_is_of_the_arm_really_played():
    env = gym.make("BernoulliBandit-v0", means=[0.25, 0.75])
    swapped = gym.wrappers.TransformAction(env, lambda arm: 1 - arm, env.action_space)
    scaled = gym.wrappers.TransformReward(gym.wrappers.Autoreset(swapped), lambda r: 100 * r)
    tracker = cbgym.RegretTracker(scaled)
    tracker.reset(seed=0)
    for _ in range(6):  # every other step only resets
        tracker.step(1)
    assert (tracker.cumulative_regret, tracker.pulls.tolist()) == (1.5, [3, 0])


def test_an_environment_without_means_is_refused():
    with pytest.raises(ValueError, match="no hidden means"):
        cbgym.RegretTracker(gym.make("CartPole-v1"))
    with pytest.raises(ValueError, match=r'"async", wrappers=\[RegretTracker\]'):
        cbgym.RegretTracker(gym.vector.VectorEnv())


def test_a_step_that_only_resets_has_no_regret():
    class Named(cbgym.RegretTracker):
        def __init__(self, env, name):
            super().__init__(env)

    env = Named(gym.wrappers.Autoreset(gym.make("BernoulliBandit-v0", means=[0, 1])), name="a")
    env.reset(seed=0)
    assert [env.step(0)[4]["regret"] for _ in range(4)] == [1, 0, 1, 0]

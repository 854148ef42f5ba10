"""Defaults fit the rewards. `scripts/check_defaults.py` is the long form of the first test."""

import gymnasium as gym
import numpy as np
import pytest
from check_defaults import SUITED, fails, shares
from gymnasium.spaces import Box, Discrete

import cbgym
from cbgym.agents import CATALOGUE

CHANGES = [(0, 1), (100, 100), (0, 0.01)]
CASES = [
    (name, id)
    for id in ("GaussianBandit-v0", "LogisticContextual-v0")
    for name in SUITED[id][1]
    if name not in ("auto", "kernel-ucb", "neural-linear", "explore-then-commit", "ab-test")
]


@pytest.mark.parametrize(("name", "id"), CASES)
def test_shifting_or_scaling_the_rewards_changes_little(name, id):
    found = shares(name, id, rounds=2000, seeds=2, changes=CHANGES)
    assert not fails(found), found


@pytest.mark.parametrize("name", ["kernel-ucb", "neural-linear"])
def test_so_it_does_for_curved_rewards(name):
    found = shares(name, "NonlinearContextual-v0", rounds=600, seeds=1, changes=CHANGES[:2])
    assert not fails(found), found


def test_a_wrapper_may_make_the_stated_range_wrong():
    def make():
        env = gym.make("FiniteContextual-v0")
        return gym.wrappers.TransformReward(env, lambda reward: 100 + reward / 100)

    regret = cbgym.run(make, ["linucb", "uniform"], rounds=2000, seeds=1, n_jobs=1).regret
    assert regret["linucb"][0, -1] < 0.15 * regret["uniform"][0, -1]


class UnitVectors(cbgym.Problem):
    """Twenty fixed unit vectors as arm features, with θ the first of them and unit noise."""

    n_arms, context_dim, context_kind, worst_reward = 20, 100, "arm-features", -1

    def __init__(self):
        vectors = np.random.default_rng(0).normal(size=(20, 5))
        self.vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def draw(self, n, stream):
        contexts = np.tile(self.vectors.ravel(), (n, 1))
        noise = stream.rng("noise").standard_normal(n)
        return cbgym.Rounds(self.vectors @ self.vectors[0], contexts, noise)


def test_the_default_does_not_stop_exploring():
    cbgym.register("UnitVectors-v0", UnitVectors)
    try:
        agents = ["linucb", "linucb:alpha=1", "ucb"]
        regret = cbgym.run("UnitVectors-v0", agents, rounds=10_000, seeds=30, n_jobs=1).regret
    finally:
        del gym.registry["UnitVectors-v0"]
    default, fixed, ucb = (regret[name][:, -1] for name in agents)
    assert default.max() < ucb.mean() < fixed.max()


def test_linucbs_default_costs_little_where_alpha_1_was_right():
    agents = ["linucb", "linucb:alpha=1"]
    regret = cbgym.run("LinearContextual-v0", agents, rounds=10_000, seeds=20, n_jobs=1).regret
    assert regret["linucb"][:, -1].mean() < 1.25 * regret["linucb:alpha=1"][:, -1].mean()


@pytest.mark.parametrize("outlier", [1e4, -1e4])
@pytest.mark.parametrize("name", ["linucb", "linear-thompson", "squarecb", "softmax", "cover"])
def test_one_outlier_does_not_capture_an_agent(name, outlier):
    rng = np.random.default_rng(0)
    agent = CATALOGUE[name](Box(-1, 1), Discrete(3), seed=0)
    arms = []
    for t, x in enumerate(rng.uniform(-1, 1, (2500, 1))):
        if t == 500:
            agent.update(x, 0 if outlier > 0 else 2, outlier, 0.5)
        arms.append(agent.act(x))
        agent.update(x, arms[-1], float(rng.random() < [0.1, 0.2, 0.6][arms[-1]]))
    assert np.mean(np.equal(arms[-500:], 2)) > 0.9


@pytest.mark.parametrize(("outlier", "position"), [(1e4, 0), (-1e4, 0), (1e9, 1)])
@pytest.mark.parametrize(
    "name", ["ucb", "sliding-window-ucb", "gaussian-thompson", "linucb", "squarecb", "cover"]
)
def test_an_outlier_among_the_first_rewards_does_not_capture_an_agent(name, outlier, position):
    rng, arms = np.random.default_rng(0), []
    agent = CATALOGUE[name](Box(-1, 1), Discrete(3), seed=0)
    for t, x in enumerate(rng.uniform(-1, 1, (1500, 1))):
        if t == position:
            agent.update(x, 0 if outlier > 0 else 2, outlier, 0.5)
        arms.append(agent.act(x))
        agent.update(x, arms[-1], float(rng.random() < [0.1, 0.2, 0.6][arms[-1]]))
    assert np.mean(np.equal(arms[-500:], 2)) > 0.9


@pytest.mark.parametrize("means", [[0, 1000], [-1000, 0]])
@pytest.mark.parametrize("name", ["ucb", "gaussian-thompson", "explore-then-commit"])
def test_an_arm_that_is_really_far_from_the_other_keeps_its_mean(name, means):
    settings = {"model": "averages"} if name == "explore-then-commit" else {}
    for seed in range(10):
        rng = np.random.default_rng(seed)
        agent = CATALOGUE[name](Box(-1, 1), Discrete(2), seed=seed, **settings)
        for t in range(300):
            arm = int(t > 0) if t < 10 else agent.act([0.0])
            agent.update([0.0], arm, rng.normal(means[arm]))
        assert agent.point_estimates([0.0]) == pytest.approx(means, abs=20)


def test_explore_then_commit_explores_again_what_it_forgot():
    for seed in range(20):
        rng, spaces = np.random.default_rng(seed), (Box(-1, 1), Discrete(3))
        agent = CATALOGUE["explore-then-commit"](
            *spaces, rounds_per_arm=3, model="averages", seed=seed
        )
        for t in range(20):
            arm = agent.act([0.0])
            agent.update([0.0], arm, rng.normal(arm, 0.1) if t else 1e4)
        assert agent.counts.tolist() == [3, 3, 3]
        assert agent.act([0.0]) == 2


@pytest.mark.parametrize(
    ("name", "settings", "outlier"),
    [
        ("robust-ucb", {}, 1e18),
        ("discounted-ucb", {}, 1e18),
        ("epsilon-greedy", {"model": "logistic"}, 1.0),
    ],
)
def test_nothing_is_left_of_a_forgotten_outlier(name, settings, outlier):
    def estimates(first):
        space = Box(-1, 1)
        space.reward_range = (-np.inf, np.inf)
        agent = CATALOGUE[name](space, Discrete(2), **settings)
        for arm, reward in [(0, first), *[(1, 1e-4), (1, 2e-4)] * 5, (0, 1.5e-4)]:
            agent.update([0.0], arm, reward)
        return agent.point_estimates([0.0])

    assert estimates(outlier) == pytest.approx(estimates(0.5))


@pytest.mark.parametrize("later", [[0.0] * 30, [0.0] * 10 + [60.0] + [0.0] * 19])
def test_a_first_round_that_is_a_sale_is_kept(later):
    agent = CATALOGUE["ucb"](Box(-1, 1), Discrete(2), seed=0)
    agent.update(None, [0] * 31, [900.0, *later])
    assert agent.counts[0] == 31
    assert agent.means[0] == pytest.approx((900 + sum(later)) / 31)


@pytest.mark.parametrize("name", ["linucb", "linear-thompson", "squarecb", "regcb"])
def test_a_rare_large_reward_is_found_though_the_noise_is_tiny(name):
    regret = cbgym.run("Wheel-v0", [name, "uniform"], rounds=3000, seeds=4, n_jobs=1).regret
    assert regret[name][:, -1].mean() < 0.3 * regret["uniform"][:, -1].mean()

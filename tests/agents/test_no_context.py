"""The other agents with no context, the A/B test and the oracle, against restatements."""

import math

import gymnasium as gym
import numpy as np
import pytest
import scipy.stats
from gymnasium.spaces import Box, Discrete
from scipy.special import softmax

import cbgym
from cbgym import agents

SPACES = Box(0, 1), Discrete(3)


def history(n, seed=0):
    rng = np.random.default_rng(seed)
    return list(zip(rng.integers(3, size=n).tolist(), rng.normal(size=n).tolist(), strict=True))


def teach(agent, rounds):
    for arm, reward in rounds:
        agent.update(None, arm, reward)
    return agent


def test_an_optimistic_start_counts_as_one_reward():
    rounds = [(0, 1), (0, 0), (1, -1)]
    hopeful = teach(agents.OptimisticGreedy(*SPACES, initial=5), rounds)
    assert hopeful.scores(None).tolist() == [2, 2, 5]
    unbounded = teach(agents.OptimisticGreedy(*SPACES), rounds)
    assert unbounded.scores(None).tolist() == [0.5, -1, math.inf]
    coins = gym.make("BernoulliBandit-v0", n_arms=3)
    bounded = agents.OptimisticGreedy(coins.observation_space, coins.action_space)
    assert teach(bounded, rounds[:2]).scores(None) == pytest.approx([2 / 3, 1, 1])


@pytest.mark.parametrize(
    ("cls", "arguments", "weight"),
    [
        (agents.SlidingWindowUCB, {"window": 7}, lambda age: 1.0 * (age < 7)),
        (agents.DiscountedUCB, {"discount": 0.9}, lambda age: 0.9**age),
    ],
)
def test_forgetting_ucb_weighs_each_round_by_its_age(cls, arguments, weight):
    agent, rounds = cls(*SPACES, alpha=0.7, **arguments), history(60)
    for t in range(1, 61):
        teach(agent, rounds[t - 1 : t])
        (arms, rewards), weights = zip(*rounds[:t], strict=True), weight(np.arange(t)[::-1])
        counts, sums = np.bincount(arms, weights, 3), np.bincount(arms, weights * rewards, 3)
        with np.errstate(all="ignore"):
            expected = sums / counts + 0.7 * np.sqrt(2 * np.log(weights.sum()) / counts)
        assert agent.scores(None) == pytest.approx(np.where(counts, expected, math.inf))


def test_an_arm_that_has_faded_to_nothing_is_untried_again():
    agent = teach(agents.DiscountedUCB(*SPACES, discount=0.9), [(0, 1)] + [(1, 1), (2, 0)] * 5000)
    assert agent.scores(None)[0] == math.inf


def test_forgetting_pays_when_the_means_switch():
    names = ["ucb:alpha=0.1", "sliding-window-ucb", "discounted-ucb"]
    regret = cbgym.run("SwitchingBandit-v0", names, rounds=20_000, seeds=4).summary().regret
    assert regret.idxmax() == names[0]


@pytest.mark.parametrize("baseline", [True, False])
def test_the_gradient_bandit_is_the_books(baseline):
    agent = agents.GradientBandit(*SPACES, learning_rate=0.4, baseline=baseline)
    rounds = history(50)
    preferences = np.zeros(3)
    for t, (arm, reward) in enumerate(rounds):
        usual = np.mean([r for _, r in rounds[: max(t, 1)]]) if baseline else 0
        preferences += 0.4 * (reward - usual) * (np.eye(3)[arm] - softmax(preferences))
    assert teach(agent, rounds).probabilities(None) == pytest.approx(softmax(preferences))


def test_the_gradient_bandit_steps_among_the_arms_on_offer():
    agent = agents.GradientBandit(*SPACES, learning_rate=1, baseline=False, seed=0)
    arm = agent.act(None, [0, 1, 1])
    agent.update(None, arm, 1.0)
    assert agent.scores(None)[[0, arm, 3 - arm]].tolist() == [0, 0.5, -0.5]


def test_the_gradient_bandit_does_not_overflow():
    agent = teach(agents.GradientBandit(*SPACES, learning_rate=1, baseline=False), [(1, 1e30)])
    assert agent.probabilities(None).tolist() == [0, 1, 0]
    assert agent.probabilities(None, [1, 0, 1]).tolist() == [0.5, 0, 0.5]


def test_gaussian_thompson_plays_an_arm_with_its_chance_of_being_best():
    agent = agents.GaussianThompson(
        Box(0, 1), Discrete(2), seed=0, noise_std=2, prior_mean=1, prior_std=1
    )
    teach(agent, [(0, 3.0)] * 4)  # precision 1 + 4/4, so N(2, ½) against the prior N(1, 1)
    assert agent.scores(None).tolist() == [2, 1]
    share = np.mean([agent.act(None) for _ in range(40_000)])
    assert share == pytest.approx(scipy.stats.norm.sf(1 / math.sqrt(1.5)), abs=0.008)


@pytest.mark.parametrize("seed", range(12))
def test_the_ab_test_ships_only_a_significant_winner(seed):
    rounds = [(arm, reward + 0.25 * arm) for arm, reward in history(150, seed)]
    agent = teach(agents.ABTest(*SPACES, test_rounds=150, significance=0.2), rounds[:-1])
    assert agent.probabilities(None) == pytest.approx([1 / 3] * 3)
    samples = [[reward for arm, reward in rounds if arm == each] for each in range(3)]
    z = [scipy.stats.ttest_ind(sample, samples[0], equal_var=False)[0] for sample in samples]
    passed = [0, *np.flatnonzero(2 * scipy.stats.norm.sf(z) < 0.2 / 2)]
    winner = max(passed, key=lambda arm: np.mean(samples[arm]))
    teach(agent, [rounds[-1]] + [(winner, -100)] * 50)  # it has stopped learning
    assert agent.probabilities(None)[winner] == 1


def test_the_ab_test_falls_back_on_the_averages_where_the_control_is_unavailable():
    rounds = [(0, 0.0), (0, 1.0), (1, 0.0), (1, 3.0), (2, -1.0), (2, 0.0)]
    agent = teach(agents.ABTest(Box(0, 1), Discrete(4), test_rounds=6), rounds)
    order = [agent.act(None, mask) for mask in (None, [0, 1, 1, 1], [0, 0, 1, 1], [0, 0, 1, 0])]
    assert order == [0, 1, 3, 2]


def test_the_oracle_has_no_regret_in_any_kind_of_run():
    for options in ({}, {"delay": 3}):
        results = cbgym.run("NewsRecommendation-v0", ["oracle"], rounds=700, seeds=1, **options)
        assert not results.regret["oracle"].any()
    with pytest.raises(ValueError, match="env=env"):
        agents.Oracle(*SPACES).act([1])


@pytest.mark.parametrize(
    ("name", "argument", "value"),
    [
        ("greedy", "learning_rate", 2),
        ("greedy", "initial", math.nan),
        ("ucb-delta", "delta", 0),
        ("moss", "horizon", 0.5),
        ("kl-ucb", "plus", "no"),
        ("kl-ucb", "reward_range", (1, 1)),
        ("robust-ucb", "moment", 1),
        ("sliding-window-ucb", "window", 0),
        ("discounted-ucb", "discount", 1.1),
        ("gaussian-thompson", "prior_std", 0),
        ("gradient", "learning_rate", -1),
        ("exp3", "learning_rate", 0),
        ("exp4", "policies", [1]),
        ("ab-test", "control", 3),
    ],
)
def test_a_bad_argument_is_named(name, argument, value):
    with pytest.raises(ValueError, match=argument):
        agents.CATALOGUE[name](*SPACES, **{argument: value})

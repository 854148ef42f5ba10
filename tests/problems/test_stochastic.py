"""Bandits with no context: their distributions, their classes and the named instances."""

import math

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import cbgym


def problem_of(id, **arguments):
    return gym.make(f"{id}-v0", **arguments).unwrapped.problem


def rewards_of(problem, n=20_000):
    """A column of draws for each arm."""
    stream, blocks = cbgym.Stream(problem, np.random.default_rng(0)), []
    while sum(map(len, blocks)) < n:
        blocks.append(stream.next_block().rewards())
    return np.concatenate(blocks)[:n]


@pytest.mark.parametrize(
    ("id", "arguments", "distributions"),
    [
        (
            "GaussianBandit",
            {"means": [-1, 2], "noise_std": 3},
            [stats.norm(-1, 3), stats.norm(2, 3)],
        ),
        (
            "GaussianBandit",
            {"means": [0, 1], "noise_std": [2, 1]},
            [stats.norm(0, 2), stats.norm(1)],
        ),
        (
            "UniformBandit",
            {"low": [-2, 0], "high": [0, 5]},
            [stats.uniform(-2, 2), stats.uniform(0, 5)],
        ),
        ("StochasticBandit", {"distributions": [stats.gamma(2)]}, [stats.gamma(2)]),
        ("SubGaussianBandit", {"n_arms": 5, "sigma": 3}, None),
        ("FiniteVarianceBandit", {"n_arms": 4, "sigma": 3}, None),
    ],
)
def test_rewards_follow_their_distributions(id, arguments, distributions):
    problem = problem_of(id, **arguments)
    for draws, distribution, own in zip(
        rewards_of(problem).T,
        distributions or problem.distributions(),
        problem.distributions(),
        strict=True,
    ):
        assert stats.kstest(draws, distribution.cdf).statistic < 0.02
        assert (own.mean(), own.var()) == pytest.approx(distribution.stats())
    assert problem.means == pytest.approx(
        [distribution.mean() for distribution in problem.distributions()]
    )


@settings(max_examples=8)
@given(st.integers(0, 2**32), st.floats(-50, 50), st.floats(0.01, 100))
def test_bounded_rewards_stay_in_their_range(seed, low, width):
    high = low + width
    problem = problem_of("BoundedBandit", n_arms=4, low=low, high=high, instance_seed=seed)
    rewards = rewards_of(problem, 2000)
    assert problem.reward_range == (low, high)
    assert low <= rewards.min() <= rewards.max() <= high
    assert problem.is_bounded(low, high)
    assert problem.variance_bound == pytest.approx(width**2 / 4)  # Popoviciu's inequality
    assert np.abs(rewards.mean(axis=0) - problem.means).max() < 4.5 * width / 2 / math.sqrt(2000)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("id", "arguments", "sigma"),
    [
        ("BernoulliBandit", {}, 0.5),
        ("GaussianBandit", {}, 1),
        ("GaussianBandit", {"noise_std": None}, 2),
        ("UniformBandit", {}, 1 / math.sqrt(12)),
        ("BoundedBandit", {"low": -1, "high": 3}, 2),
        ("SubGaussianBandit", {"sigma": 0.3}, 0.3),
    ],
)
def test_draws_meet_the_stated_sub_gaussian_bound(id, arguments, sigma, seed):
    problem = problem_of(id, n_arms=5, instance_seed=seed, **arguments)
    assert (problem.sigma, problem.variance_bound) == pytest.approx((sigma, sigma**2))
    noise = (rewards_of(problem) - problem.means) / sigma
    for rate in (-1, -0.5, 0.5, 1):
        assert np.exp(rate * noise).mean(axis=0).max() < 1.04 * math.exp(rate**2 / 2)
    assert seed or problem.is_sub_gaussian(sigma)


def test_finite_variance_contains_the_sub_gaussian_class_and_not_the_reverse():
    light, heavy = (problem_of(id, sigma=2) for id in ("SubGaussianBandit", "FiniteVarianceBandit"))
    for problem in (light, heavy):
        assert problem.variance_bound == 4
        assert problem.has_variance_at_most(4)
        assert not problem.has_variance_at_most(3.9)
    assert heavy.sigma == math.inf
    for distribution in heavy.distributions()[:4]:
        assert not problem_of("StochasticBandit", distributions=[distribution]).is_sub_gaussian(6)
    # A 2-sub-Gaussian arm strays this far with a chance of at most 2·exp(-18).
    assert (np.abs(rewards_of(heavy) - heavy.means) > 12).any(axis=0).all()


@pytest.mark.parametrize(
    ("distribution", "classes"),
    [
        (stats.bernoulli(0.3), {"bernoulli", "bounded", "variance", "sub-gaussian"}),
        (stats.uniform(0, 1), {"uniform", "bounded", "variance", "sub-gaussian"}),
        (stats.uniform(0, 4), {"uniform"}),
        (stats.beta(2, 5), {"bounded", "variance", "sub-gaussian"}),
        (stats.norm(7, 1), {"gaussian", "variance", "sub-gaussian"}),
        (stats.norm(7, 2), set()),
        (stats.beta(1, 1), {"uniform", "bounded", "variance", "sub-gaussian"}),
        (stats.skewnorm(0), {"gaussian", "variance", "sub-gaussian"}),
        (stats.expon(), {"variance"}),
        (stats.poisson(1), {"variance"}),
        (stats.t(2), set()),
    ],
)
def test_a_teacher_can_ask_which_classes_hold_an_instance(distribution, classes):
    problem = problem_of("StochasticBandit", distributions=[distribution])
    answers = {
        "bernoulli": problem.is_bernoulli(),
        "uniform": problem.is_uniform(),
        "gaussian": problem.is_gaussian(noise_std=1),
        "bounded": problem.is_bounded(0, 1),
        "variance": problem.has_variance_at_most(1),
        "sub-gaussian": problem.is_sub_gaussian(1),
    }
    assert {name for name, answer in answers.items() if answer} == classes


@pytest.mark.parametrize("p", [0.01, 0.3, 0.9])
def test_a_coin_is_sub_gaussian_down_to_the_bound_of_kearns_and_saul(p):
    least = math.sqrt((1 - 2 * p) / (2 * math.log((1 - p) / p)))
    coin = problem_of("BernoulliBandit", means=[p])
    assert coin.is_sub_gaussian(1.005 * least)
    assert not coin.is_sub_gaussian(0.995 * least)


@pytest.mark.parametrize(
    ("id", "means"),
    [
        ("FourArmedBernoulli", [0.3, 0.2, 0.2, 0.6]),
        ("RareRewards", [0.1, 0.05, 0.05, 0.05, 0.02, 0.02, 0.02, 0.01, 0.01, 0.01]),
    ],
)
def test_named_coins(id, means):
    problem = problem_of(id)
    assert problem.means.tolist() == means
    assert np.unique(rewards_of(problem)).tolist() == [0, 1]


def test_the_testbeds_best_arm_is_worth_what_sutton_and_barto_report():
    testbeds = [problem_of("TenArmedTestbed", instance_seed=seed) for seed in range(1000)]
    assert np.mean([each.means.max() for each in testbeds]) == pytest.approx(1.54, abs=0.06)
    assert testbeds[0].is_gaussian(noise_std=1)


def test_ucb_does_not_beat_the_lower_bound_on_the_hard_instance():
    sizes = {"n_arms": 4, "horizon": 400}
    assert sorted(problem_of("MinimaxHard", **sizes).means) == [0.5, 0.5, 0.5, 0.525]
    results = cbgym.run(
        "MinimaxHard-v0",
        ["ucb"],
        rounds=400,
        seeds=40,
        env_kwargs=sizes,
        fresh_instances=True,
        n_jobs=1,
    )
    assert (results.summary().regret > math.sqrt(4 * 400) / 20).all()


@pytest.mark.parametrize(
    ("id", "arguments", "cause"),
    [
        ("BernoulliBandit", {"means": [0.5, 1.5]}, "from 0 to 1"),
        ("BernoulliBandit", {"means": [0.5], "n_arms": 2}, "n_arms is 2"),
        ("BernoulliBandit", {"n_arm": 2}, "did you mean 'n_arms'"),
        ("GaussianBandit", {"means": [0, np.nan]}, "means must be finite"),
        ("GaussianBandit", {"noise_std": -1}, "noise_std must be at least 0"),
        ("GaussianBandit", {"noise_std": [1, 2]}, "one number or 10"),
        ("UniformBandit", {"low": [0]}, "both low and high"),
        ("UniformBandit", {"low": [1], "high": [0]}, "below its high"),
        ("BoundedBandit", {"means": [0, 0.5]}, "strictly between"),
        ("SubGaussianBandit", {"sigma": 0}, "sigma must be above 0"),
        ("StochasticBandit", {"distributions": [0.5]}, "frozen SciPy distribution"),
        ("StochasticBandit", {"distributions": [stats.gamma]}, "frozen SciPy distribution"),
        ("StochasticBandit", {"distributions": [stats.cauchy()]}, "no finite mean"),
        ("MinimaxHard", {"n_arms": 1}, "at least 2"),
    ],
)
def test_bad_arguments_are_refused(id, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        problem_of(id, **arguments)

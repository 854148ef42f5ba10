"""The best-arm agents, phased elimination and change detection, beside plain restatements."""

import math

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

from cbgym.agents import (
    CATALOGUE,
    GLRKLUCB,
    LUCB,
    MUCB,
    PhasedElimination,
    SequentialHalving,
    SuccessiveElimination,
    TrackAndStop,
)
from cbgym.agents.models.design import design
from cbgym.spaces import ContextSpace

BEST_ARM = [name for name, cls in CATALOGUE.items() if hasattr(cls, "identifies")]
quick = settings(max_examples=25)


def build(cls, n_arms, ends=(0, 1), **arguments):
    return cls(
        ContextSpace(0, 1, 1, "none", reward_range=ends), Discrete(n_arms), seed=0, **arguments
    )


def play(agent, pay, rounds):
    for _ in range(rounds):
        arm = agent.act(None)
        agent.update(None, arm, float(pay(arm)))
    return agent


def kl(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


@pytest.mark.parametrize(
    ("means", "published"),
    [
        ([0.5, 0.45, 0.43, 0.4], [0.417, 0.390, 0.136, 0.057]),
        ([0.3, 0.21, 0.2, 0.19, 0.18], [0.336, 0.251, 0.177, 0.132, 0.104]),
    ],
)
def test_the_weights_are_those_of_garivier_and_kaufmann(means, published):
    agent = build(TrackAndStop, len(means))
    agent.update(None, range(len(means)), means)
    assert agent.weights == pytest.approx(published, abs=0.003)


@quick
@given(st.lists(st.integers(0, 100), min_size=2, max_size=6, unique=True))
def test_no_other_weights_give_more_evidence(percentages):
    means, agent = np.sort(percentages)[::-1] / 100, build(TrackAndStop, len(percentages))
    agent.update(None, range(len(means)), means)

    def evidence(w):
        pooled = (w[0] * means[0] + w[1:] * means[1:]) / (w[0] + w[1:])
        return (w[0] * kl(means[0], pooled) + w[1:] * kl(means[1:], pooled)).min()

    start = np.log(agent.weights)
    found = optimize.minimize(
        lambda z: -evidence(special.softmax(z)) / evidence(agent.weights),
        start,
        method="Nelder-Mead",
        options={"maxfev": 300},
    )
    assert -found.fun < 1.01


@pytest.mark.parametrize("name", BEST_ARM)
@pytest.mark.parametrize(("shift", "factor"), [(0, 1), (100, 100), (-3, 0.001)])
def test_the_two_best_arms_get_most_rounds_at_any_location_and_scale(name, shift, factor):
    rng, means = np.random.default_rng(0), [-4, 0, -4, 0.5]
    agent = build(CATALOGUE[name], 4, (-math.inf, math.inf))
    play(agent, lambda arm: shift + factor * rng.normal(means[arm]), 1500)
    assert agent.recommend() == 3
    assert agent.counts[[1, 3]].sum() > 0.65 * 1500


def test_successive_elimination_drops_an_arm_when_the_intervals_part():
    n = next(n for n in range(1, 999) if 2 * math.sqrt(math.log(8 * n**2 / 0.1) / (2 * n)) < 0.5)
    agent = play(build(SuccessiveElimination, 2, delta=0.1), lambda arm: 0.25 + arm / 2, 500)
    assert agent.counts.tolist() == [n, 500 - n]


def test_sequential_halving_judges_by_the_last_phase_alone():
    agent = play(build(SequentialHalving, 4, budget=16), lambda arm: [0, 0, 0.6, 1][arm], 8)
    play(agent, lambda arm: [1, 1, 0.5, 0.45][arm], 8)
    assert (agent.recommend(), agent.counts.tolist()) == (2, [2, 2, 6, 6])


def test_lucbs_bound_is_the_papers():
    agent = build(LUCB, 2, delta=0.1)
    agent.update(None, [0, 0, 1], [1, 0, 0])
    level = math.log(5 * 2 * 3**4 / (4 * 0.1))
    assert agent.scores(None) == pytest.approx([0.5 + (level / 4) ** 0.5, (level / 2) ** 0.5])


@pytest.mark.parametrize("rank", [1, 3, 5])
def test_the_design_reaches_the_kiefer_wolfowitz_bound_in_any_units(rank):
    rng = np.random.default_rng(rank)
    vectors = rng.normal(size=(12, rank)) @ rng.normal(size=(rank, 5))
    arms, weights = design(12, 5, intercept=False), np.ones(12)
    arms.read((vectors * [1e-6, 1, 1, 1, 1e6]).ravel())
    arms.optimise(weights)
    inverse = np.linalg.pinv(vectors.T * weights @ vectors, rcond=1e-9)
    assert weights.sum() == pytest.approx(1)
    assert np.einsum("ai,ij,aj->a", vectors, inverse, vectors).max() <= 1.011 * rank


def test_a_phase_follows_the_design_and_then_drops_the_poor_arms():
    vectors, theta = np.array([[1, 0], [0, 1], [0.5, 0.5], [0.7, 0]]), np.array([2.0, 0])
    space, x = ContextSpace(-1, 1, 8, "arm-features"), vectors.ravel()
    agent = PhasedElimination(space, Discrete(4), seed=0, delta=0.1, noise_std=0.9, intercept=False)
    agent.update(x, 0, 2.0)
    arms = []
    while np.isfinite(agent.point_estimates(x)).all():
        arms.append(agent.act(x))
        agent.update(x, arms[-1], vectors[arms[-1]] @ theta)
    each = 2 * 2 * 0.5 * 4 * math.log(4 * 2 / 0.1)
    assert np.bincount(arms) == pytest.approx([each, each, 1, 1], abs=1.5)
    assert agent.point_estimates(x) == pytest.approx([2, -np.inf, -np.inf, 1.4])


def first_restart(agent, rewards):
    for n, reward in enumerate(rewards, 1):
        agent.update(None, 0, float(reward))
        if agent.restarts:
            return n
    return None


@pytest.mark.parametrize("seed", range(4))
def test_a_change_is_seen_exactly_when_the_papers_tests_see_it(seed):
    rng = np.random.default_rng(seed)
    rewards = (rng.random(700) < np.repeat([0.3, 0.8][:: 1 - 2 * (seed % 2)], [300, 400])) * 1.0
    sums = rewards.cumsum()

    def ratio(n):
        s, mean = np.arange(1, n), sums[n - 1] / n
        return (
            s * kl(sums[s - 1] / s, mean)
            + (n - s) * kl((sums[n - 1] - sums[s - 1]) / (n - s), mean)
        ).max()

    expected = next(n for n in range(2, 701) if ratio(n) > math.log(n**1.5 / 0.01))
    assert first_restart(build(GLRKLUCB, 1), rewards) == expected

    def difference(n):
        return abs(rewards[n - 50 : n].sum() - rewards[n - 100 : n - 50].sum())

    expected = next(n for n in range(100, 701) if difference(n) > 15)
    assert first_restart(build(MUCB, 1, window=100, threshold=15), rewards) == expected


@pytest.mark.parametrize("cls", [GLRKLUCB, MUCB])
def test_a_poor_arm_still_gets_its_share_of_the_exploration(cls):
    agent = play(cls(Box(0, 1), Discrete(2), seed=0, exploration=0.2), lambda arm: arm, 1100)
    assert agent.counts[0] == pytest.approx(110, abs=12)
    assert not agent.restarts

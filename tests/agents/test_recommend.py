"""`recommend` names the arm believed best, and priors may differ by arm."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from scipy import stats

import cbgym
from cbgym.agents import CATALOGUE, UCB, BayesUCB, GaussianThompson, LinUCB, ThompsonSampling
from cbgym.spaces import ContextSpace

NO_CONTEXT = ContextSpace(0, 1, 1, "none", reward_range=(0, 1)), Discrete(3)
LEARNERS = [name for name, cls in CATALOGUE.items() if getattr(cls, "sees", None) == "context"]


@pytest.mark.parametrize("name", LEARNERS)
def test_every_agent_recommends_the_best_arm_and_not_the_least_known(name, interpret):
    agent = CATALOGUE[name](*NO_CONTEXT, seed=0)
    interpret()
    later = [(1, 1.0), (1, 1.0), (1, 0.9)] * 6
    for arm, reward in [(0, 0.0), (1, 1.0), (2, 0.0), (2, 1.0), *later]:
        agent.update(np.ones(1), arm, reward, 0.05 if arm != 1 else 0.9)
    stream = agent.rng.bit_generator.state
    assert agent.recommend() == 1
    assert agent.recommend(mask=[1, 0, 1]) in (0, 2)
    assert str(agent.rng.bit_generator.state) == str(stream)


@pytest.mark.parametrize("name", ["ucb", "greedy", "gaussian-thompson", "uniform"])
def test_an_untried_arm_is_not_recommended(name, interpret):
    agent = CATALOGUE[name](*NO_CONTEXT, seed=0)
    interpret()
    for arm, reward in [(0, -3), *[(2, -2)] * 9]:
        agent.update(None, arm, reward)
    assert agent.point_estimates() == pytest.approx([-3, -np.inf, -2])
    assert agent.recommend() == 2


def test_a_batch_is_scored_and_predicted_as_its_rows_are():
    rng, spaces = np.random.default_rng(0), (Box(-1, 1, (3,)), Discrete(4))
    contexts, masks = rng.uniform(-1, 1, (30, 3)), rng.random((30, 4)) < [1, 0.6, 0.6, 0.6]
    agent, twin = (CATALOGUE["linucb"](*spaces, seed=0) for _ in range(2))
    for each in agent, twin:
        each.update(contexts, np.arange(30) % 4, contexts[:, 0])
    scores = np.array([twin.scores(x) for x in contexts])
    estimates = np.array([twin.point_estimates(x) for x in contexts])
    np.testing.assert_array_equal(agent.scores(contexts), scores)
    np.testing.assert_array_equal(agent.point_estimates(contexts), estimates)
    best, likeliest = (np.where(masks, x, -np.inf).argmax(axis=1) for x in (scores, estimates))
    np.testing.assert_array_equal(agent.recommend(contexts, masks), likeliest)
    for deterministic in True, False:
        np.testing.assert_array_equal(
            agent.predict(contexts, None, None, deterministic, masks)[0], best
        )


def test_a_contextual_agent_needs_the_context_and_takes_a_batch():
    agent = LinUCB(Box(-1, 1, (1,)), Discrete(3), alpha=100, seed=0)
    for x in [-1.0, 1.0] * 5:
        agent.update([x], 0, x)
        agent.update([x], 1, -x)
    assert (agent.act([1.0]), agent.recommend([1.0])) == (2, 0)
    assert agent.recommend([[1.0], [-1.0]]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="depends on the context"):
        agent.recommend()


@pytest.mark.parametrize("agent", [None, "ucb"])
def test_a_bandit_recommends_by_name(agent):
    bandit = cbgym.Bandit(["tea", "coffee", "milk"], agent, seed=0)
    later = [("coffee", 1), ("coffee", 1), ("coffee", 0)] * 30
    for arm, reward in [("tea", 0), ("milk", 0), *later]:
        bandit.update({"plan": "pro"}, arm, reward)
    assert bandit.recommend({"plan": "pro"}) == "coffee"
    assert bandit.recommend({"plan": "pro"}, arms=["milk"]) == "milk"


def test_ties_break_at_random():
    assert {UCB(*NO_CONTEXT, seed=seed).recommend() for seed in range(20)} == {0, 1, 2}


def test_each_arm_has_its_own_beta_prior(tmp_path):
    priors = {"alpha": [1, 20, 3], "beta": np.array([1, 5, 9])}
    sampler, optimist = ThompsonSampling(*NO_CONTEXT, **priors), BayesUCB(*NO_CONTEXT, **priors)
    assert sampler.recommend() == optimist.recommend() == 1
    posterior = stats.beta([2, 20, 4], [1, 6, 9])
    for agent, expected in ((sampler, posterior.mean()), (optimist, posterior.isf(1 / 4))):
        agent.update(None, [0, 1, 2], [1, 0, 1])
        agent.save(tmp_path / "agent")
        assert cbgym.load_agent(tmp_path / "agent").scores(None) == pytest.approx(expected)
        assert agent.point_estimates() == pytest.approx(posterior.mean())


def test_each_arm_has_its_own_gaussian_prior():
    agent = GaussianThompson(*NO_CONTEXT, noise_std=2, prior_mean=[0, 1, 5], prior_std=[1, 2, 3])
    agent.update(None, [0, 1], [10, 10])
    assert agent.scores(None) == pytest.approx([10 / 5, 11 / 2, 5])


@pytest.mark.parametrize(
    ("cls", "priors", "message"),
    [
        (ThompsonSampling, {"alpha": [1, 2]}, "alpha must be one number or 3"),
        (ThompsonSampling, {"beta": [1, 0, 2]}, "beta must be above 0"),
        (BayesUCB, {"alpha": 0.5}, "alpha must be from 1"),
        (GaussianThompson, {"prior_mean": [1, 2, 3]}, "without a prior_std"),
    ],
)
def test_a_bad_prior_is_refused(cls, priors, message):
    with pytest.raises(ValueError, match=message):
        cls(*NO_CONTEXT, **priors)

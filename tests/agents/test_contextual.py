"""The contextual agents, against their papers' formulas written out in NumPy."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.neural_network import MLPRegressor

import cbgym
from cbgym.agents import (
    UCB,
    KernelUCB,
    LinearThompson,
    LinUCB,
    LogisticUCB,
    NeuralLinear,
    PerContext,
)
from cbgym.spaces import ContextSpace


def spaces(dim, n_arms, kind="context"):
    return ContextSpace(-1, 1, dim, kind), Discrete(n_arms)


def teach(agent, n, seed=0):
    """n rounds of random contexts, arms and rewards, which are returned."""
    rng = np.random.default_rng(seed)
    contexts = rng.uniform(-1, 1, (n, agent.context_dim))
    rounds = contexts, rng.integers(agent.n_arms, size=n), rng.random(n)
    for context, arm, reward in zip(*rounds, strict=True):
        agent.update(context, arm, reward)
    return rounds


def blocks(context, n_arms=3):
    """Each arm's features, such that one long regression is one for each arm."""
    return np.kron(np.eye(n_arms), np.append(context, 1))


def arm_rows(context):
    return np.column_stack([np.reshape(context, (3, -1)), np.ones(3)])


def played(features, contexts, arms):
    return np.array([features(context)[arm] for context, arm in zip(contexts, arms, strict=True)])


def posterior(rows, rewards, at, ridge=1.0):
    """The mean and covariance of the rewards at some rows of features."""
    solved = np.linalg.solve(ridge * np.eye(rows.shape[1]) + rows.T @ rows, at.T)
    return rewards @ rows @ solved, at @ solved


LAYOUTS = pytest.mark.parametrize(
    ("kind", "features"), [("context", blocks), ("arm-features", arm_rows)]
)
X = np.array([0.3, -0.8, 0.9, 0.1, -0.5, 0.6])


@LAYOUTS
def test_discounting_is_d_linucb(kind, features):
    agent = LinUCB(*spaces(6, 3, kind), alpha=0.7, ridge=2.0, discount=0.9)
    contexts, arms, rewards = teach(agent, 40)
    rows, weights, at = played(features, contexts, arms), 0.9 ** np.arange(39, -1, -1), features(X)
    prior = 2 * np.eye(rows.shape[1])
    solved = np.linalg.solve(prior + rows.T * weights @ rows, at.T)
    widths = np.sqrt(np.diag(solved.T @ (prior + rows.T * weights**2 @ rows) @ solved))
    assert agent.scores(X) == pytest.approx((weights * rewards) @ rows @ solved + 0.7 * widths)


@LAYOUTS
@pytest.mark.parametrize("discount", [1, 0.9])
def test_by_default_the_intercept_starts_at_the_mean_reward(kind, features, discount):
    agent = LinearThompson(*spaces(6, 3, kind)) if discount == 1 else None
    agent = agent or LinUCB(*spaces(6, 3, kind), discount=discount)
    contexts, arms, rewards = teach(agent, 12)
    mean = agent.policy.reward_scale.mean()
    assert rewards.min() < mean < rewards.max()
    rows, weights = played(features, contexts, arms), discount ** np.arange(11, -1, -1)
    gram = np.eye(rows.shape[1]) + rows.T * weights @ rows
    theta = np.linalg.solve(gram, rows.T @ (weights * (rewards - mean))).reshape(agent.theta.shape)
    theta[..., -1] += mean
    assert agent.theta == pytest.approx(theta)


def test_assigning_alpha_gives_the_papers_rule_and_keeps_theta():
    agent = LinUCB(*spaces(6, 3))
    teach(agent, 20)
    theta, agent.alpha = agent.theta, 0
    assert agent.scores(X) == pytest.approx(theta @ np.append(X, 1))


def test_forgetting_does_not_erode_the_prior():
    agent = LinUCB(*spaces(2, 2), alpha=1, discount=0.9, intercept=False)
    for _ in range(10_000):
        agent.update([1, 0], 0, 0.0)
    assert agent.scores([0, 1]) == pytest.approx([1, 1])


def test_the_radius_is_ofuls():
    agent = LinUCB(*spaces(6, 3), ridge=2.0, delta=0.05, noise_std=0.5, theta_norm=3.0)
    contexts, arms, rewards = teach(agent, 40)
    rows = played(blocks, contexts, arms)
    means, covariance = posterior(rows, rewards, blocks(X), ridge=2.0)
    ratio = np.linalg.det(2 * np.eye(21) + rows.T @ rows) / 2.0**21
    radius = 0.5 * np.sqrt(2 * np.log(np.sqrt(ratio) / 0.05)) + np.sqrt(2) * 3
    scores = means + radius * np.sqrt(np.diag(covariance))
    assert agent.scores(X) == pytest.approx(scores)
    assert agent.act(X) == scores.argmax()


@LAYOUTS
def test_linear_thompson_plays_each_arm_with_its_chance_of_being_best(kind, features):
    agent, n = LinearThompson(*spaces(6, 3, kind), scale=0.4, seed=0), 40_000
    contexts, arms, rewards = teach(agent, 30)
    means, covariance = posterior(played(features, contexts, arms), rewards, features(X))
    leads = [np.delete(np.eye(3) - np.eye(3)[arm], arm, axis=0) for arm in range(3)]
    chances = [
        multivariate_normal(lead @ means, 0.16 * lead @ covariance @ lead.T, seed=0).cdf([0, 0])
        for lead in leads
    ]
    assert agent.scores(X) == pytest.approx(means)
    assert np.bincount([agent.act(X) for _ in range(n)]) / n == pytest.approx(chances, abs=0.01)


@settings(max_examples=25)
@given(st.integers(1, 26), st.integers(2, 20), st.sampled_from([0.0, 1e9]))
def test_skipping_arms_changes_no_choice(dim, n_arms, offset):
    rng = np.random.default_rng(dim)
    bold = LinUCB(*spaces(dim, n_arms), alpha=3.0)
    sampler = LinearThompson(*spaces(dim, n_arms), scale=1)
    mixing = rng.normal(size=(dim, dim)) * 10.0 ** rng.integers(-2, 3, size=(dim, 1))
    for _ in range(300):
        x, mask = mixing @ rng.uniform(-1, 1, dim), rng.random(n_arms) < 0.8
        mask[rng.integers(n_arms)] = True
        scores, means = bold.scores(x), sampler.scores(x)
        assert scores[bold.act(x, mask)] == scores[mask].max()

        twin = np.random.Generator(type(sampler.rng.bit_generator)())
        twin.bit_generator.state = sampler.rng.bit_generator.state
        draws = means + twin.standard_normal(n_arms) * (scores - means) / 3
        arm = sampler.act(x, mask)
        assert mask[arm]
        assert draws[arm] == pytest.approx(draws[mask].max(), rel=1e-12, abs=1e-9)
        reward = offset + rng.normal()
        for agent in (bold, sampler):
            agent.update(x, arm % 5, reward)  # so some arms are well known, and some not


@pytest.mark.parametrize("cls", [LinUCB, LogisticUCB, KernelUCB])
def test_the_available_arms_with_the_highest_score_share_the_probability(cls):
    rng, agent = np.random.default_rng(0), cls(*spaces(3, 21), seed=0)
    counts = set()
    for _ in range(200):
        x, mask = rng.uniform(-1, 1, 3), rng.random(21) < 0.4
        mask[rng.integers(21)] = True
        scores = agent.scores(x)
        is_best = mask & (scores == scores[mask].max())
        assert agent.probabilities(x, mask).tolist() == (is_best / is_best.sum()).tolist()
        counts.add(is_best.sum())
        agent.update(x, int(rng.integers(17)), rng.random())  # the other arms stay tied
    assert {1, 2} <= counts


def test_ties_among_many_arms_are_even():
    agent = LinUCB(*spaces(2, 19), alpha=1, seed=0)
    agent.update([1, 1], 9, -1.0)
    counts = np.bincount([agent.act([1, 1]) for _ in range(9000)])
    assert counts[9] == 0
    assert np.delete(counts, 9) == pytest.approx([500] * 18, abs=90)


def test_logistic_ucb_finds_the_true_log_odds():
    rng, agent = np.random.default_rng(0), LogisticUCB(*spaces(2, 1), alpha=0)
    for x in rng.uniform(-1, 1, (20_000, 2)):
        agent.update(x, 0, float(rng.logistic() < 2 * x[0] - x[1] - 1))
    found = [agent.scores(x)[0] for x in ([0, 0], [1, 0], [0, 1])]
    assert found == pytest.approx([-1, 1, -2], abs=0.1)


@pytest.mark.parametrize("kind", ["context", "arm-features"])
def test_kernel_ucb_is_valkos_within_its_budget(kind):
    def kernel(a, b):
        return 1 + np.exp(-cdist(a, b, "sqeuclidean") / (2 * 0.4**2))

    agent = KernelUCB(*spaces(6, 3, kind), alpha=0.7, ridge=0.5, length_scale=0.4)
    contexts, arms, rewards = teach(agent, 20)
    shared, expected = kind == "arm-features", []
    seen = contexts.reshape(20, 3, 2)[np.arange(20), arms] if shared else contexts
    for arm in range(3):
        own, at = shared | (arms == arm), X.reshape(3, 2)[[arm]] if shared else X[None]
        near = kernel(at, seen[own])[0]
        solved = np.linalg.solve(kernel(seen[own], seen[own]) + 0.5 * np.eye(own.sum()), near)
        expected.append(solved @ rewards[own] + 0.7 * np.sqrt((2 - solved @ near) / 0.5))
    assert agent.scores(X) == pytest.approx(expected, rel=1e-6)


def test_kernel_ucb_past_its_budget_is_linucb_on_nystrom_features():
    agent = KernelUCB(*spaces(6, 3), alpha=1, length_scale=1.5, budget=10)
    contexts, arms, rewards = teach(agent, 200)

    def near(points):
        return np.exp(-cdist(points, contexts[:10], "sqeuclidean") / 4.5)

    root = np.linalg.cholesky(near(contexts[:10]))

    def features(context):
        return blocks(np.linalg.solve(root, near([context])[0]))

    means, covariance = posterior(played(features, contexts, arms), rewards, features(X))
    assert agent.scores(X) == pytest.approx(means + np.sqrt(np.diag(covariance)), rel=1e-6)


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
def test_neural_linear_regresses_on_a_given_networks_last_layer(activation):
    network = MLPRegressor(hidden_layer_sizes=(11, 5), activation=activation, random_state=0)
    network.partial_fit(np.eye(6), np.arange(6))
    weights = [each.copy() for each in network.coefs_]
    agent = NeuralLinear(*spaces(6, 3), scale=1, network=network)
    contexts, arms, rewards = teach(agent, 120)
    assert all(map(np.array_equal, weights, network.coefs_))

    # With an identity for its last layer, the network itself shows the layer before.
    network.coefs_[-1], network.intercepts_[-1] = np.eye(5), np.zeros(5)

    def features(context):
        return blocks(network.predict([context])[0])

    means, _ = posterior(played(features, contexts, arms), rewards, features(X))
    assert agent.scores(X) == pytest.approx(means)


def test_neural_linear_keeps_learning_once_its_memory_is_full():
    rng, agent = np.random.default_rng(0), NeuralLinear(*spaces(1, 2), memory=70, seed=0)
    for sign in (-1, 1):
        for x in rng.uniform(-1, 1, 150):
            agent.update([x], 1, sign * (abs(x) - 0.5))
    assert [agent.scores([x])[1] for x in (-0.9, 0, 0.9)] == pytest.approx(
        [0.4, -0.5, 0.4], abs=0.1
    )


def test_curved_rewards_need_a_kernel_or_a_network():
    names = ["linucb", "kernel-ucb", "neural-linear"]
    regret = cbgym.run("NonlinearContextual-v0", names, rounds=3000, seeds=1, n_jobs=1).regret
    linear, *curved = (regret[name][0, -1] for name in names)
    assert max(curved) < 0.8 * linear


def test_per_context_is_one_bandit_for_each_context_and_one_for_the_rest():
    rng, agent = np.random.default_rng(0), PerContext(*spaces(2, 3), max_contexts=40, alpha=0.5)
    own, rest = {}, UCB(*spaces(2, 3), alpha=0.5)
    for context in map(tuple, rng.integers(-3, 4, (1500, 2)) / 3):
        if context not in own and len(own) < 40:
            own[context] = UCB(*spaces(2, 3), alpha=0.5)
        bandit = own.get(context, rest)
        arm = agent.act(context)
        assert bandit.scores(None)[arm] == bandit.scores(None).max()
        reward = rng.normal(context[0] * arm)
        for each in (agent, bandit):
            each.update(context, arm, reward)
        assert agent.scores(context).tolist() == bandit.scores(None).tolist()


def test_per_context_takes_a_context_in_any_spelling():
    agent = PerContext(*spaces(2, 1), alpha=0)
    agent.update([0.1, 0.0], 0, 5.0)
    assert agent.scores(np.array([0.1, -0.0], np.float32)).tolist() == [5]


@pytest.mark.parametrize(
    ("cls", "arguments", "message"),
    [
        (LinUCB, {"discount": 0}, "discount"),
        (LinUCB, {"discount": 0.9, "delta": 0.1}, "only with discount=1"),
        (LinUCB, {"noise_std": 0.5}, "pass delta too"),
        (LinearThompson, {"scale": -1}, "scale"),
        (KernelUCB, {"length_scale": [1, 2, 3]}, "one number or 2"),
        (KernelUCB, {"length_scale": 0}, "length_scale"),
        (NeuralLinear, {"network": MLPRegressor()}, "fitted"),
        (NeuralLinear, {"hidden": ()}, "hidden"),
        (PerContext, {"agent": "hedge"}, "Hedge is not one"),
        (PerContext, {"alhpa": 1}, "did you mean 'alpha'"),
    ],
)
def test_bad_arguments_are_named(cls, arguments, message):
    with pytest.raises(ValueError, match=message):
        cls(*spaces(2, 2), **arguments)


@pytest.mark.parametrize(
    ("cls", "arguments", "advice"),
    [
        (LinearThompson, {}, "SquareCB"),
        (LogisticUCB, {}, "SquareCB"),
        (LinUCB, {"discount": 0.9}, "SquareCB"),
        (LinUCB, {"feature_map": "one-hot"}, "SquareCB"),
        (LinUCB, {"feature_map": "blocks", "shared": True}, "SquareCB"),
        (KernelUCB, {"budget": 10**6}, "budget"),
        (NeuralLinear, {"hidden": [10**6]}, "hidden"),
        (PerContext, {"max_contexts": 10**10}, "max_contexts"),
    ],
)
def test_what_cannot_fit_is_refused_at_once(cls, arguments, advice):
    with pytest.raises(MemoryError, match=advice):
        cls(Box(-1, 1, (1_000_000,)), Discrete(1000), **arguments)

"""The linear and logistic models, against their formulas written out in NumPy."""

import numpy as np
import pytest
from gymnasium.spaces import Discrete
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit

from cbgym.agents import LinUCB, SquareCB
from cbgym.agents.models.logistic import _mode
from cbgym.agents.models.ridge import ridge_model
from cbgym.problems.feature_maps import FeatureMap
from cbgym.spaces import ContextSpace

TRAITS = np.array([[1.0, 0.5], [0.0, -2.0], [0.3, 0.0]])
EYE = np.eye(3)


def curved(x, arm):
    return [x[0] ** arm, np.sin(x[1] + arm)]


def known(*arguments):
    return {"feature_map": FeatureMap(arguments[0], 3, 6, *arguments[1:])}


def own(features, arm):
    return np.kron(EYE[arm], np.append(features, 1))


# What the space says, what the user says, and the one long ψ(x, a) that this amounts to.
LAYOUTS = {
    "context": ({}, {}, own),
    "blocks": (known("blocks"), {}, own),
    "shared blocks": (known("blocks"), {"shared": True}, lambda x, a: [*np.kron(EYE[a], x), 1]),
    "one-hot": (known("one-hot"), {}, lambda x, a: [*x, *EYE[a], 1]),
    "map ignored": (known("one-hot"), {"shared": False}, own),
    "traits": (known("interactions", TRAITS), {}, lambda x, a: [*np.kron(TRAITS[a], x), 1]),
    "arm features": ({"kind": "arm-features"}, {}, lambda x, a: [*x[2 * a : 2 * a + 2], 1]),
    "own features": (
        {"kind": "arm-features"},
        {"shared": False},
        lambda x, a: own(x[2 * a : 2 * a + 2], a),
    ),
    "function": ({}, {"feature_map": curved}, lambda x, a: [*curved(x, a), 1]),
}


def build(space, cls=LinUCB, **arguments):
    agent = cls(ContextSpace(-1, 1, 6, **space), Discrete(3), **arguments)
    return agent, agent.policy.model


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ridge_is_weighted_least_squares(layout):
    space, arguments, psi = LAYOUTS[layout]
    agent, model = build(space, ridge=0.7, **arguments)
    rng, size = np.random.default_rng(0), len(psi(np.ones(6), 0))
    gram, moment, bounds = 0.7 * np.eye(size), np.zeros(size), np.zeros(3)
    for x in rng.uniform(-1, 1, (80, 6)):
        rows, given = np.array([psi(x, arm) for arm in range(3)]), agent.inputs([x])[0]
        model.predict(given)
        model.bound_widths(bounds)
        widths = np.sqrt(np.diag(rows @ np.linalg.solve(gram, rows.T)))
        assert model.estimates[:3] == pytest.approx(rows @ np.linalg.solve(gram, moment))
        assert [model.width(arm) for arm in range(3)] == pytest.approx(widths)
        assert (bounds >= widths * (1 - 1e-6)).all()
        arm, reward, weight = rng.integers(3), rng.normal(), rng.uniform(0.5, 3)
        model.learn(given, arm, reward, weight)
        gram += weight * np.outer(rows[arm], rows[arm])
        moment += weight * reward * rows[arm]


@settings(max_examples=40)
@given(st.lists(st.tuples(*[st.integers(-6, 8)] * 2), min_size=1, max_size=18), st.booleans())
def test_a_bound_is_never_below_its_width(powers, intercept):
    centres, spreads = 10.0 ** np.transpose(powers)
    model, bounds = ridge_model(2, len(powers), intercept=intercept), np.zeros(2)
    for draws in np.random.default_rng(0).normal(size=(120, len(powers))):
        model.predict(x := centres + spreads * draws)
        model.bound_widths(bounds)
        assert bounds[0] >= model.width(0) and bounds[1] >= model.width(1)
        model.learn(x, int(draws[0] > 0.5), 1.0, 1.0)


@pytest.mark.parametrize("layout", ["context", "arm features"])
def test_logistic_is_a_laplace_step_each_round(layout):
    space, arguments, psi = LAYOUTS[layout]
    agent, model = build(space, SquareCB, model="logistic", **arguments)
    assert agent.reward_range == (0, 1)
    rng, size = np.random.default_rng(1), len(psi(np.ones(6), 0))
    precision, theta = np.eye(size), np.zeros(size)

    def loss(w, f, reward, weight):
        pull = precision @ (w - theta)
        value = pull @ (w - theta) / 2 + weight * (np.logaddexp(0, f @ w) - reward * f @ w)
        return value, pull + weight * (expit(f @ w) - reward) * f

    for x in rng.uniform(-1, 1, (30, 6)):
        arm, reward, weight = rng.integers(3), rng.choice([0, 0.3, 1]), rng.uniform(0.5, 3)
        f = np.array(psi(x, arm))
        model.predict(x)
        p, width = expit(f @ theta), np.sqrt(f @ np.linalg.solve(precision, f))
        assert model.estimates[arm] == pytest.approx(p, abs=1e-6)
        assert model.width(arm) == pytest.approx(p * (1 - p) * width, abs=1e-6)
        model.learn(x, arm, reward, weight)
        theta = minimize(loss, theta, (f, reward, weight), jac=True, tol=1e-10).x
        precision = precision + weight * expit(f @ theta) * expit(-f @ theta) * np.outer(f, f)


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e3, 1e3), st.floats(-20, 70), st.sampled_from([0.0, 0.25, 1.0]))
def test_the_mode_is_found_however_wide_the_prior(mean, exponent, reward):
    def slope(z):
        return z - mean - 10**exponent * (reward * expit(-z) - (1 - reward) * expit(z))

    mode = _mode(mean, 10**exponent, reward)
    assert slope(mode - 1e-6) < 0 < slope(mode + 1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shared": True}, "pass feature_map="),
        ({"shared": "no"}, "shared must be True or False"),
        ({"feature_map": "onehot"}, "did you mean 'one-hot'"),
        ({"feature_map": FeatureMap("one-hot", 2, 6)}, "is for 2 arms"),
        ({"feature_map": "one-hot", "ridge": 0}, "ridge"),
    ],
)
def test_bad_choices_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        build({}, **arguments)

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_t

from cbgym.agents.models.clusters import PRIOR_ROUNDS, RIDGE, TEMPER, clusters


def encoding(z):
    """As `Memory.encode` lays it out. The clusters do not read the ranks."""
    return np.column_stack([np.full(len(z), np.nan), z / 2]).ravel()


def student(points):
    """The posterior predictive under a normal-inverse-Wishart prior (Murphy 2007, section 9)."""
    (n, dim), mean = points.shape, points.mean(axis=0)
    kappa, degrees = RIDGE + n, PRIOR_ROUNDS + n + 1
    scatter = PRIOR_ROUNDS * np.eye(dim) + (points - mean).T @ (points - mean)
    scatter += RIDGE * n / kappa * np.outer(mean, mean)
    return multivariate_t(n * mean / kappa, scatter * (kappa + 1) / (kappa * degrees), degrees)


def test_predictions_follow_bayes_rule_with_student_densities():
    rng, model, out = np.random.default_rng(0), clusters(3, 4), np.empty(3)
    groups = [rng.normal(size=(n, 4)) @ rng.normal(0, 0.5, (4, 4)) + n / 100 for n in (20, 50, 90)]
    for arm, points in enumerate(groups):
        for z in points:
            model.learn(encoding(z), arm, 1.0)
            model.learn(encoding(-z), arm, 0.0)
    for z in rng.normal(0.5, 0.5, size=(20, 4)):
        model.predict(encoding(z), out)
        logs = [student(points).logpdf(z) + np.log(len(points) + 0.5) for points in groups]
        assert out == pytest.approx(softmax(TEMPER * np.array(logs)), abs=0.01)


def test_after_a_restart_it_knows_nothing():
    model, out = clusters(2, 1), np.empty(2)
    model.learn(encoding(np.ones(1)), 0, 1.0)
    model.restart()
    model.predict(encoding(np.ones(1)), out)
    assert out.tolist() == [0.5, 0.5]

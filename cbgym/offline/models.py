"""Reward models with a prediction for every round and arm. No fit predicts a row that it saw."""

from typing import Any

import numpy as np

from cbgym.base.arrays import Floats, Ints, Singles
from cbgym.logs.propensities import folds
from cbgym.offline.blocks import PolicyBlock

_MIN_ROWS = 10  # for a user's estimator to be fitted to an arm


class TableModel:
    """A reward model that is given as its (n, K) predictions."""

    def __init__(self, predictions: Floats) -> None:
        self.predictions = predictions

    def at(self, rounds: Ints, arms: Ints) -> Floats:
        """The prediction for each pair of a round and an arm."""
        return np.asarray(self.predictions.take(rounds * self.predictions.shape[1] + arms))

    def expected(self, policy: PolicyBlock) -> Floats:
        """Σ_b π(b | x) q(x, b) in each of the block's rounds."""
        (rounds, table, lines), is_dense = policy, isinstance(policy.table, np.ndarray)
        if is_dense and len(table) == 1:
            return np.asarray(self.predictions[rounds] @ table[0])
        table = table if lines is None else table[lines]
        if is_dense:
            return np.asarray(np.einsum("ij,ij->i", table, self.predictions[rounds]))
        return np.asarray((table * self.predictions[rounds]).sum(axis=1))


def predict_rewards(
    contexts: Singles,
    actions: Ints,
    rewards: Floats,
    n_arms: int,
    rng: np.random.Generator,
    estimator: Any = None,
) -> Floats:
    """(n, K) predictions from a scikit-learn `estimator`, cloned for each arm, or from ridge."""
    predictions = np.zeros((len(actions), n_arms))
    for train, test in folds(len(actions), rng):
        order = train[np.argsort(actions[train], kind="stable")]
        x, y = contexts.take(order, axis=0), rewards[order]
        edges = np.searchsorted(actions[order], np.arange(n_arms + 1))
        arms = [slice(*edges[arm : arm + 2]) for arm in range(n_arms)]
        new = contexts.take(test, axis=0)
        if estimator is None:
            predictions[test] = _pooled_ridge(x, y, arms, new)
        else:
            columns = [_predict(estimator, x[arm], y[arm], new, y.mean(), rng) for arm in arms]
            predictions[test] = np.transpose(columns)
    return predictions


def _pooled_ridge(x: Singles, y: Floats, arms: list[slice], new: Singles) -> Floats:
    """One ridge regression for all arms, then one for each arm on the residuals.

    An arm with few rows thus borrows from the others, and where the context tells nothing, as
    often with rare clicks, the penalties grow until the prediction is the mean.
    """
    centre = x.mean(axis=0, dtype=np.float64)
    spread = x.std(axis=0, dtype=np.float64)
    scale = np.where(spread > 0, spread * np.sqrt(x.shape[1]), np.inf)

    def design(contexts: Singles) -> Floats:
        out = np.ones((len(contexts), x.shape[1] + 1))
        out[:, 1:] = contexts
        out[:, 1:] -= centre
        out[:, 1:] /= scale
        return out

    features, targets = design(x), y - y.mean()
    shared = _ridge(features, targets)
    targets -= features @ shared
    theta = np.transpose([shared + _ridge(features[arm], targets[arm]) for arm in arms])
    theta[0] += y.mean()
    predictions: Floats = design(new) @ theta
    return predictions.clip(y.min(), y.max(), out=predictions)


def _ridge(x: Floats, y: Floats) -> Floats:
    """Ridge coefficients, with the penalty that generalised cross-validation prefers."""
    n, d = x.shape
    if n < 2:
        return np.zeros(d)
    if n >= d:
        spectrum, axes = np.linalg.eigh(x.T @ x)
    else:
        axes, singular, _ = np.linalg.svd(x.T, full_matrices=False)
        spectrum = singular**2
    fit = axes.T @ (y @ x)
    penalties = np.geomspace(1e-3, 1e3 * n, 25)[:, None]
    inverse = 1 / (spectrum + penalties)
    errors = y @ y - ((spectrum + 2 * penalties) * inverse**2) @ fit**2
    freedom = n - 1.4 * inverse @ spectrum  # the usual factor, since plain GCV tends to overfit
    best = np.where(freedom > 0, errors / freedom**2, np.inf).argmin()
    theta: Floats = axes @ (fit * inverse[best])
    return theta


def _predict(
    estimator: Any, x: Singles, y: Floats, new: Singles, fallback: float, rng: np.random.Generator
) -> Floats:
    from sklearn.base import clone, is_classifier

    if len(y) < _MIN_ROWS or y.min() == y.max():
        return np.full(len(new), y.mean() if len(y) else fallback)
    model = clone(estimator)
    for name, value in model.get_params().items():
        if name.endswith("random_state") and value is None:
            model.set_params(**{name: int(rng.integers(2**31))})
    if is_classifier(model):
        values, classes = np.unique(y, return_inverse=True)
        return np.asarray(model.fit(x, classes).predict_proba(new) @ values, np.float64)
    return np.asarray(model.fit(x, y).predict(new), np.float64)

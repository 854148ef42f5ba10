"""Logistic regression on z-scores, and perhaps on their squares and products too."""

import math

import numpy as np

from cbgym.base.arrays import Floats
from cbgym.engine.state import Derived, compact, state

from .logistic import LogOdds, sigmoid
from .ridge import ridge_model

MOST_FOR_PRODUCTS, MOST_FOR_SQUARES = 16, 64  # features; an update costs the square of the terms


@state
class Polynomial:
    """Predicts each arm's target, from 0 to 1. It is given d z-scores divided by sqrt(d)."""

    log_odds: LogOdds
    weight: Floats  # of each round: more than 1 if the targets vary less than clicks do
    terms: Derived

    def expand(self, x: Floats) -> None:
        """Fill `terms`. Where they are squared, large z-scores are made smaller first."""
        terms, dim, root = self.terms, len(x), math.sqrt(len(x))
        if len(terms) <= dim:
            for i in range(len(terms)):
                terms[i] = x[i]
            return
        for i in range(dim):
            terms[i] = x[i] / math.sqrt(1 + abs(x[i]) * (root / 3))
        squares = terms[dim:]
        for i in range(dim):
            square = dim * terms[i] ** 2
            squares[i] = 0.7 / root * (square / math.sqrt(1 + square * (1 / 9)) - 0.6)
        k = 2 * dim
        for i in range(dim if len(terms) > k else 0):
            for j in range(i):
                terms[k] = 2 * terms[i] * terms[j]
                k += 1

    def predict(self, x: Floats, out: Floats) -> None:
        self.expand(x)
        self.log_odds.predict(self.terms)
        for arm in range(len(out)):
            out[arm] = sigmoid(self.log_odds.estimates[arm])

    @compact
    def learn(self, x: Floats, arm: int, target: float) -> None:
        self.expand(x)
        self.log_odds.learn(self.terms, arm, target, self.weight[0])

    @compact
    def restart(self, n: int, mean: float, variance: float) -> None:
        """Forget every round, and prepare for n targets with this mean and variance."""
        self.weight[0] = (mean * (1 - mean) + 1 / n) / (variance + 1 / n)
        self.log_odds.linear.restart()
        self.log_odds.linear.shift_prior(math.log((mean + 1 / n) / (1 - mean + 1 / n)))


def logistic_model(n_arms: int, dim: int) -> Polynomial:
    return _polynomial(n_arms, dim, ridge=0.1)


def quadratic_model(n_arms: int, dim: int) -> Polynomial:
    """With many features it has no products, and with very many only an intercept."""
    n_products = dim * (dim - 1) // 2 if dim <= MOST_FOR_PRODUCTS else 0
    n_terms = 2 * dim + n_products if dim <= MOST_FOR_SQUARES else 0
    # The terms are divided by sqrt(d), so this keeps the prior on each z-score's weight the same.
    return _polynomial(n_arms, n_terms, ridge=0.1 / min(max(dim, 1), 20))


def _polynomial(n_arms: int, n_terms: int, ridge: float) -> Polynomial:
    linear = ridge_model(n_arms, n_terms, ridge)
    return Polynomial(LogOdds(linear.estimates, linear), np.ones(1), np.zeros(n_terms))

"""Ridge regression that forgets old rounds, but never its prior."""

import math

import numpy as np

from cbgym.base.arrays import Floats
from cbgym.engine.cholesky import Cholesky, cholesky
from cbgym.engine.state import Derived, DerivedInts, state
from cbgym.engine.vectors import (
    add_outer,
    add_scaled,
    copy,
    dot,
    matrices,
    quadratic_form,
    require_matrices,
    scale_rows,
    vectors,
)

from .features import Features
from .model import UncertainModel


@state
class Discounted(UncertainModel):
    """Weights a round that is s updates old by γˢ, whichever arms were played since.

    With A = ridge·I + Σ γˢ·x·xᵀ, B = ridge·I + Σ γ²ˢ·x·xᵀ and b = Σ γˢ·reward·x, θ is A⁻¹b and the
    width is sqrt(xᵀA⁻¹BA⁻¹x). The prior is not discounted, so A is factored again in each round.
    """

    features: Features
    discount: float
    ridge: float
    a_sums: Floats  # A - ridge·I, for each arm or once for all
    b_sums: Floats  # B - ridge·I
    moments: Floats  # b
    prior: Floats  # the prior mean of θ
    inverse_a: Cholesky
    theta: Derived
    vector: Derived
    is_solved: DerivedInts  # whether `inverse_a` and `theta` are up to date

    def regression(self, arm: int) -> int:
        return min(arm, len(self.theta) - 1)

    def solve(self) -> None:
        for i in range(0 if self.is_solved[0] else len(self.theta)):
            self.inverse_a.factor(i, self.a_sums[i], self.ridge)
            copy(self.vector, self.moments[i])
            add_scaled(self.vector, self.ridge, self.prior)
            self.inverse_a.solve(i, self.vector, self.theta[i])
        self.is_solved[0] = 1

    def predict(self, context: Floats) -> None:
        self.solve()
        x = self.features.of(context)
        for arm in range(len(x)):
            self.estimates[arm] = dot(self.theta[self.regression(arm)], x[arm])

    def width(self, arm: int) -> float:
        i, v = self.regression(arm), self.vector
        self.inverse_a.solve(i, self.features.rows[arm], v)  # v = A⁻¹x
        return math.sqrt(max(quadratic_form(self.b_sums[i], v), 0.0) + self.ridge * dot(v, v))

    def learn(self, context: Floats, arm: int, reward: float, weight: float) -> None:
        scale_rows(self.moments, self.discount)
        for i in range(len(self.theta)):
            scale_rows(self.a_sums[i], self.discount)
            scale_rows(self.b_sums[i], self.discount**2)
        i, x = self.regression(arm), self.features.of(context)[arm]
        add_outer(self.a_sums[i], weight, x)
        add_outer(self.b_sums[i], weight, x)
        add_scaled(self.moments[i], weight * reward, x)
        self.is_solved[0] = 0

    def restart(self) -> None:
        self.a_sums.fill(0.0)
        self.b_sums.fill(0.0)
        self.moments.fill(0.0)
        self.is_solved[0] = 0

    def shift_prior(self, amount: float) -> None:
        if self.features.intercept:
            self.prior[self.inverse_a.dim - 1] += amount
            self.is_solved[0] = 0

    def coefficients(self) -> Floats:
        """θ of each regression, as a row. The intercept is last."""
        self.solve()
        return self.theta[:, : self.inverse_a.dim]


def discounted(features: Features, ridge: float, shared: bool, discount: float) -> Discounted:
    n_arms, dim = features.scales.shape
    count = 1 if shared else n_arms
    require_matrices(3 * count, dim)
    return Discounted(
        estimates=np.zeros(n_arms),
        features=features,
        discount=discount,
        ridge=ridge,
        a_sums=matrices(count, dim, dim),
        b_sums=matrices(count, dim, dim),
        moments=vectors(count, dim),
        prior=vectors(dim),
        inverse_a=cholesky(count, dim),
        theta=vectors(count, dim),
        vector=vectors(dim),
        is_solved=np.zeros(1, np.int64),
    )

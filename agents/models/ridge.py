"""Ridge regression, solved exactly after every round."""

import math

from numpy.random import Generator

from cbgym.base.arrays import Floats
from cbgym.engine.equations import Equations, equations, row_equations
from cbgym.engine.state import state
from cbgym.engine.vectors import vectors

from .features import Context, Features
from .model import UncertainModel


@state
class Ridge(UncertainModel):
    """Predicts θ·x, where θ solves A·θ = b with A = ridge·I + Σ x·xᵀ and b = Σ reward·x.

    x is an arm's features: the context itself or a feature map ψ(context, arm), and then a 1 for
    the intercept. Each arm has its own A and b, which sum over the rounds in which it was played;
    or all arms share one A and b. Learning from a round costs O(d²), for d features.

    >>> import numpy as np
    >>> model = ridge_model(n_arms=2, dim=1, intercept=False)
    >>> model.learn(np.array([2.0]), arm=0, reward=5.0, weight=1.0)  # A = 1 + 4, b = 10
    >>> model.estimate(np.array([1.0]), arm=0), round(model.width(0) ** 2, 6)
    (2.0, 0.2)
    """

    features: Context | Features
    equations: Equations  # A·θ = b
    ridge: float
    intercept: bool

    def predict(self, context: Floats) -> None:
        self.equations.set_x(self.features.of(context))
        self.equations.every_theta_dot_x(self.estimates)

    def estimate(self, context: Floats, arm: int) -> float:
        self.equations.set_x(self.features.of(context))
        return self.equations.theta_dot_x(arm)

    def width(self, arm: int) -> float:
        return math.sqrt(self.equations.x_inverse_a_x(arm))  # sqrt(xᵀA⁻¹x)

    def learn(self, context: Floats, arm: int, reward: float, weight: float) -> None:
        self.equations.set_x(self.features.of(context))
        self.equations.add_to_a(arm, weight)  # A += weight·x·xᵀ
        self.equations.add_to_b(arm, weight * reward)  # b += weight·reward·x

    def shift_prior(self, amount: float) -> None:
        """With a prior mean θ₀ in place of 0, b starts at ridge·θ₀. Only the intercept's moves."""
        if self.intercept:
            self.equations.add_to_last_of_b(self.ridge * amount)

    def bound_widths(self, out: Floats) -> None:
        self.equations.bound_norms(out)

    def draw_errors(self, rng: Generator, out: Floats) -> None:
        """e·x for each arm, with one draw e ~ N(0, A⁻¹)."""
        self.equations.draw_dot_x(rng, out)  # type: ignore[attr-defined]

    def restart(self) -> None:
        """Forget every round, and set the prior mean to 0."""
        self.equations.reset(self.ridge)

    def coefficients(self) -> Floats:
        """θ of each regression, as a row. The intercept is last."""
        return self.equations.solutions()


def ridge_model(n_arms: int, dim: int, ridge: float = 1.0, intercept: bool = True) -> Ridge:
    """A regression for each arm, on a context of `dim` numbers."""
    systems = equations(n_arms, dim + intercept, ridge, ends_in_one=intercept)
    return Ridge(vectors(n_arms), Context(dim), systems, ridge, intercept)


def mapped_ridge_model(features: Features, ridge: float, shared: bool) -> Ridge:
    """Regression on a feature map: one for all arms if `shared`, and else one for each."""
    n_arms, dim = features.scales.shape
    systems = row_equations(1 if shared else n_arms, dim, ridge, n_rows=n_arms)
    return Ridge(vectors(n_arms), features, systems, ridge, features.intercept)

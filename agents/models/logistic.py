"""Bayesian logistic regression, one Laplace step a round, on top of any ridge model."""

import math

from cbgym.base.arrays import Floats
from cbgym.engine.state import compiled, state

from .model import OverLinear, UncertainModel


@state
class LogOdds(OverLinear):
    """A Gaussian belief about θ, where an arm pays 1 with probability σ(θ·x). Estimates are θ·x.

    Each round moves θ to the mode of the old belief times that round's likelihood, and adds the
    curvature there, p(1 - p)·x·xᵀ, to A. This is Algorithm 3 of Chapelle and Li (2011), "An
    Empirical Evaluation of Thompson Sampling", with batches of one and a full matrix in place
    of a diagonal. It equals one weighted step of ridge regression towards an adjusted target.
    """

    def learn(self, context: Floats, arm: int, reward: float, weight: float) -> None:
        mean = self.linear.estimate(context, arm)
        mode = _mode(mean, weight * self.linear.width(arm) ** 2, reward)
        error, curvature = _derivatives(mode, reward)
        self.linear.learn(context, arm, mode + error / curvature, weight * curvature)

    def shift_prior(self, amount: float) -> None:
        """The prior stays at log-odds of 0."""


@state
class Logistic(UncertainModel):
    """`LogOdds` on the scale of rewards: estimates are p = σ(θ·x); widths shrink by p(1 - p)."""

    log_odds: LogOdds

    def predict(self, context: Floats) -> None:
        self.log_odds.predict(context)
        for arm in range(len(self.estimates)):
            self.estimates[arm] = sigmoid(self.log_odds.estimates[arm])

    def estimate(self, context: Floats, arm: int) -> float:
        return sigmoid(self.log_odds.estimate(context, arm))

    def width(self, arm: int) -> float:
        derivative: float = self.estimates[arm] * (1 - self.estimates[arm])
        return derivative * self.log_odds.width(arm)

    def bound_widths(self, out: Floats) -> None:
        self.log_odds.bound_widths(out)
        for arm in range(len(out)):
            out[arm] *= self.estimates[arm] * (1 - self.estimates[arm])

    def learn(self, context: Floats, arm: int, reward: float, weight: float) -> None:
        self.log_odds.learn(context, arm, reward, weight)

    def restart(self) -> None:
        self.log_odds.restart()


@compiled
def sigmoid(z: float) -> float:
    """1 / (1 + e^-z), without overflow."""
    small = math.exp(-abs(z))
    return (1.0 if z >= 0 else small) / (1 + small)


@compiled
def _derivatives(z: float, reward: float) -> tuple[float, float]:
    """reward - p and p(1 - p) for p = σ(z), accurate even where p rounds to 1."""
    rare = sigmoid(-abs(z))
    return reward - 1 + rare if z >= 0 else reward - rare, max(rare * (1 - rare), 1e-100)


@compiled
def _mode(mean: float, variance: float, reward: float) -> float:
    """The root of z - mean - variance·(reward - σ(z)).

    That is convex below 0 and concave above, so Newton's method converges from one side if it
    starts between 0 and the root, and one step from beyond the root leads there.
    """
    side = 1.0 if mean + variance * (reward - 0.5) >= 0 else -1.0
    z = side * max(side * mean, 0.0)
    for _ in range(200):
        error, curvature = _derivatives(z, reward)
        step = (mean - z + variance * error) / (1 + variance * curvature)
        z = side * max(side * (z + step), 0.0)
        if abs(step) < 1e-6:  # so the next would be below 1e-12
            break
    return z

"""G-optimal designs and least squares, for a fixed set of arm vectors."""

import numpy as np

from cbgym.agent.arm_statistics import Totals
from cbgym.base.arrays import Floats
from cbgym.engine.cholesky import Cholesky, cholesky
from cbgym.engine.state import Derived, state
from cbgym.engine.vectors import add_outer, add_scaled, dot, fill, matrices, vectors


@state
class Design:
    """The arms' vectors a, and V = Σ weight·a·aᵀ. With `dim` 0, each arm is its own direction.

    The vectors need not span the whole space.
    """

    dim: int
    intercept: bool
    vectors: Derived
    gram: Derived
    inverse: Cholesky
    target: Derived
    solved: Derived
    variances: Derived

    def read(self, x: Floats) -> None:
        """Take the vectors from a context."""
        for arm in range(len(self.vectors) if self.dim else 0):
            for i in range(self.dim):
                self.vectors[arm, i] = x[arm * self.dim + i]
            self.vectors[arm, self.dim] = self.intercept

    def factor_gram(self, weights: Floats) -> None:
        """Make V, and factor it."""
        for row in range(len(self.gram)):
            fill(self.gram[row], 0.0)
        for arm in range(len(weights)):
            if weights[arm]:
                add_outer(self.gram, weights[arm], self.vectors[arm])
        for i in range(self.dim + 1):
            self.gram[i, i] *= 1 + 1e-10  # a tiny ridge in each feature's own unit
        self.inverse.factor(0, self.gram, 1e-200)

    def optimise(self, weights: Floats) -> float:
        """Replace `weights` by the distribution over the same arms that minimises max aᵀV⁻¹a.

        Returns that maximum. By the Kiefer-Wolfowitz theorem its least value is the dimension of
        the arms' span. Titterington's multiplicative updates come within 1% of that.
        """
        worst, variances = 1.0, self.variances
        for _ in range(10_000):
            total = 0.0
            for weight in weights:
                total += weight
            for arm in range(len(weights)):
                weights[arm] /= total
            self.measure(weights)
            worst = dimension = 0.0
            for arm in range(len(weights)):
                worst = max(worst, variances[arm])
                dimension += weights[arm] * variances[arm]
            if worst <= 1.01 * dimension:
                break
            for arm in range(len(weights)):
                if weights[arm]:
                    weights[arm] = max(weights[arm] * variances[arm] / dimension, 1e-12)
        return worst

    def measure(self, weights: Floats) -> None:
        """Work out aᵀV⁻¹a for each arm that has weight."""
        if self.dim:
            self.factor_gram(weights)
        for arm in range(len(weights)):
            if weights[arm] and self.dim:
                self.inverse.solve(0, self.vectors[arm], self.solved)
                self.variances[arm] = dot(self.vectors[arm], self.solved)
            else:
                self.variances[arm] = 1 / weights[arm] if weights[arm] else 0.0

    def estimate(self, rewards: Totals, out: Floats) -> None:
        """Each arm's mean reward, by least squares."""
        if not self.dim:
            for arm in range(len(out)):
                out[arm] = rewards.point_estimate(arm)
            return
        self.factor_gram(rewards.counts)
        fill(self.target, 0.0)
        for arm in range(len(out)):
            add_scaled(self.target, rewards.sums[arm], self.vectors[arm])
        self.inverse.solve(0, self.target, self.solved)
        for arm in range(len(out)):
            out[arm] = dot(self.vectors[arm], self.solved)


def design(n_arms: int, dim: int, intercept: bool) -> Design:
    size = dim + 1
    space = vectors(n_arms, size), matrices(size, size), cholesky(1, size)
    return Design(dim, intercept, *space, vectors(size), vectors(size), np.zeros(n_arms))

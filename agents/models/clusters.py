"""Quadratic discriminant analysis: a Gaussian cluster of the contexts in which each arm paid."""

import math

import numpy as np

from cbgym.base.arrays import Floats
from cbgym.engine.covariance import Covariance, covariance
from cbgym.engine.state import Derived, compact, state
from cbgym.engine.vectors import vectors

PRIOR_ROUNDS = 6.0  # the prior says that features are independent, and counts as so many rounds
RIDGE = 0.1  # the same for the prior on a cluster's centre
TEMPER = 0.5  # real clusters are not Gaussian, so the log-densities are trusted less
MOST_NUMBERS = 2**16  # in all the matrices, since each round reads them all


@state
class Clusters:
    """Predicts each arm's share of the reward by Bayes' rule, as if only one arm could pay.

    With a conjugate prior, an arm's density is Student's t. That depends only on xᵀA⁻¹x and
    det A, where A = ridge·I + Σ reward·x·xᵀ and x ends in a 1.
    """

    inverses: Covariance  # each arm's A⁻¹
    counts: Floats  # each arm's total reward
    log_determinants: Floats  # of each A, minus that of the prior
    x: Derived

    def show(self, encoding: Floats) -> None:
        for i in range(self.inverses.dim - 1):
            self.x[i] = 2 * encoding[2 * i + 1] * math.sqrt(RIDGE / PRIOR_ROUNDS)

    @compact
    def predict(self, encoding: Floats, out: Floats) -> None:
        self.show(encoding)
        dim, top, total = self.inverses.dim - 1, -math.inf, 0.0
        for arm in range(len(out)):
            count = self.counts[arm]
            degrees = count + PRIOR_ROUNDS + 1
            out[arm] = (dim + 1) * math.log(degrees) - self.log_determinants[arm]
            out[arm] -= (degrees + dim) * math.log1p(self.inverses.variance(arm, self.x))
            out[arm] = TEMPER * (out[arm] / 2 + math.log(count + 0.5)) if count else -1e9
            top = max(top, out[arm])
        for arm in range(len(out)):
            out[arm] = math.exp(max(out[arm] - top, -60.0))
            total += out[arm]
        for arm in range(len(out)):
            out[arm] /= total

    @compact
    def learn(self, encoding: Floats, arm: int, target: float) -> None:
        if target > 1e-6:
            self.show(encoding)
            self.counts[arm] += target
            self.log_determinants[arm] += math.log1p(target * self.inverses.variance(arm, self.x))
            self.inverses.update(arm, target)

    @compact
    def restart(self) -> None:
        """Forget every round."""
        self.inverses.reset(RIDGE)
        self.counts.fill(0.0)
        self.log_determinants.fill(0.0)


def clusters(n_arms: int, dim: int) -> Clusters:
    """With one arm, or with too many features, it sees none of them."""
    dim = dim if n_arms > 1 and n_arms * dim**2 <= MOST_NUMBERS else 0
    x = vectors(dim + 1)
    x[dim] = 1.0
    return Clusters(covariance(n_arms, dim + 1, RIDGE), np.zeros(n_arms), np.zeros(n_arms), x)

"""The weighted average of several models that would have predicted best."""

import numpy as np

from cbgym.base.arrays import Floats
from cbgym.engine.state import Derived, state


@state
class Stacking:
    """Weights that are at least 0, add up to 1, and minimise the average's squared error.

    This is Breiman (1996), "Stacked Regressions", with each round predicted before it is learned
    in place of cross-validation. That error is wᵀEw, where E = Σ errors·errorsᵀ. It adds
    2·penalty·costs·w, so that a flexible model does not gain weight by chance.
    """

    weights: Floats
    products: Floats  # E
    costs: Derived  # of each model

    def average(self, predictions: Floats) -> float:
        total = 0.0
        for i in range(len(predictions)):
            total += self.weights[i] * predictions[i] if self.weights[i] else 0.0
        return total

    def learn(self, predictions: Floats, target: float, discount: float, penalty: float) -> None:
        """Take in one round, and improve the weights. Older rounds then count `discount` times."""
        n, products, weights = len(predictions), self.products, self.weights
        for i in range(n):
            for j in range(n):
                product = (target - predictions[i]) * (target - predictions[j])
                products[i, j] = discount * products[i, j] + product
        for i in range(n):
            for j in range(i):  # move the best amount of weight from model j to model i
                gradient = penalty * (self.costs[i] - self.costs[j])
                for k in range(n):
                    gradient += (products[i, k] - products[j, k]) * weights[k]
                curvature = products[i, i] - 2 * products[i, j] + products[j, j]
                if curvature > 1e-12:
                    step = min(max(-gradient / curvature, -weights[i]), weights[j])
                    weights[i] += step
                    weights[j] -= step


def stacking(costs: Floats) -> Stacking:
    """All weight starts on the first model."""
    n = len(costs)
    return Stacking(np.eye(n)[0].copy(), np.zeros((n, n)), costs)

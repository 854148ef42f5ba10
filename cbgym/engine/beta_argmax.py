"""How likely each of several Beta variables is to be the highest.

The integral runs over x = ∛p / (∛p + ∛(1 - p)), which orders the draws p in the same way and is
close to normal (Wilson and Hilferty 1931). Each distribution function comes from Peizer and Pratt
(1968), "A Normal Approximation for Binomial, F, Beta, and Other Common, Related Tail
Probabilities". For parameters of at least 1, the result is within 0.02 of the integral.
"""

import math

import numpy as np

from cbgym.base.arrays import Bools
from cbgym.engine.beta import log_tail
from cbgym.engine.beta_draws import Betas
from cbgym.engine.normal_argmax import FEW_ARMS, NormalArgmax, normal_argmax, normal_log_cdf
from cbgym.engine.state import Scratch, compiled, state

_LARGEST = 1e12  # beyond this, rounding hides the spread of a distribution


@state
class BetaArgmax(NormalArgmax):
    """Call `describe`, and then `probabilities`."""

    shapes: Scratch  # for each arm a, b and the mean of x

    def describe(self, betas: Betas, mask: Bools) -> bool:
        """Take each arm's `posterior`. False if one has a parameter below 1, or a huge one."""
        for arm in range(len(mask)):
            a, b = betas.posterior(arm)
            if not mask[arm]:
                continue
            if min(a, b) < 1 or a + b > _LARGEST:
                return False
            odds = (a / b) ** (1 / 3) * (1 - 1 / (9 * a)) / (1 - 1 / (9 * b))
            mean = self.means[arm] = odds / (1 + odds)
            self.stds[arm] = mean * (1 - mean) * math.sqrt(1 / a + 1 / b) / 3
            self.shapes[arm, 0], self.shapes[arm, 1], self.shapes[arm, 2] = a, b, mean
        return True

    def log_cdf(self, arm: int, gap: float) -> float:
        a, b, x = self.shapes[arm, 0], self.shapes[arm, 1], self.shapes[arm, 2] + gap
        if not 0 < x < 1:
            return normal_log_cdf(math.copysign(math.inf, gap))
        total = x**3 + (1 - x) ** 3
        p, q = x**3 / total, (1 - x) ** 3 / total
        z = _score(a, b, p, q)
        if len(self.means) > FEW_ARMS and z > 1 and min(a, b) < 4:  # its error would add up
            return math.log1p(-math.exp(log_tail(a, b, math.log(q))[0]))
        return normal_log_cdf(z)


def beta_argmax(n_arms: int) -> BetaArgmax:
    return BetaArgmax(*normal_argmax(n_arms), shapes=np.zeros((n_arms, 3)))  # type: ignore[misc]


@compiled
def _score(a: float, b: float, p: float, q: float) -> float:
    """The z for which Φ(z) is the chance that a Beta(a, b) variable is below p = 1 - q."""
    n, gap = a + b - 1, (a - 0.5) * q - (b - 0.5) * p
    shift = (b - 1 / 3) * p - (a - 1 / 3) * q + 0.02 * (p / b - q / a + (p - 0.5) / (a + b))
    curvature = 1 / (n * p * q)
    if gap * gap * curvature > 1e-6:
        divergence = (a - 0.5) * math.log((a - 0.5) / (n * p))
        divergence += (b - 0.5) * math.log((b - 0.5) / (n * q))
        curvature = 2 * max(divergence, 0.0) / (gap * gap)
    return shift * math.sqrt(curvature / (1 + 1 / (6 * n)))

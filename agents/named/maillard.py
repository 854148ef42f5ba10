"""The exploration of the default learner: optimism, drawn at random with exact probabilities."""

import math

from cbgym.base.arrays import Floats
from cbgym.engine.state import compiled

FLOOR = 0.01  # the share of decisions that is spread evenly, so that logs can judge any policy
START = 20  # the share starts at 1, and has halved after this many rewards
NOISE = 0.01  # the variance of the random part, as a share of the optimism's
TRIAL_SHARE = 0.25  # of the decisions, for an arm that has just paid an outlier


@compiled
def maillard(
    means: Floats, variances: Floats, n_arms: int, rounds: float, on_trial: int, out: Floats
) -> None:
    """Fill `out` with p(a) ∝ exp(-gap² / (2·NOISE·variance)).

    The gap is between the arm's index, mean + sqrt(variance), and the highest index. This is the
    rule of Bian and Jun (2022), "Maillard Sampling: Boltzmann Exploration Done Optimally", applied
    to optimistic estimates: among many arms, that costs far less than random exploration alone.
    The arm `on_trial`, unless that is -1, also gets `TRIAL_SHARE`.
    """
    best, total, floor = -math.inf, 0.0, max(FLOOR, START / (START + rounds))
    for arm in range(n_arms):
        out[arm] = means[arm] + math.sqrt(variances[arm])
        best = max(best, out[arm])
    for arm in range(n_arms):
        exponent = (best - out[arm]) ** 2 / (2 * NOISE * variances[arm])
        out[arm] = math.exp(-exponent) if exponent < 20 else 0.0
        total += out[arm]
    if on_trial >= 0:
        out[on_trial] += total * TRIAL_SHARE / (1 - TRIAL_SHARE)
        total /= 1 - TRIAL_SHARE
    for arm in range(n_arms):
        out[arm] = out[arm] * ((1 - floor) / total) + floor / n_arms


@compiled
def variance_to_explore(variance: float, learned: float) -> float:
    """A weight's variance, enlarged as the share of its prior variance that data removed grows.

    A weight that has much data is likely to be needed again, so it is worth exploring by two
    standard deviations. A rare one is not.
    """
    return variance * (0.6 + 3.4 * learned**4)

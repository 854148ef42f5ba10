"""One prior variance σ² for each pair of columns, estimated from its weights (empirical Bayes)."""

import numpy as np

from cbgym.base.arrays import Floats
from cbgym.engine.state import compiled
from cbgym.features.terms import CONSTANT, N_COLUMNS

POSITION = N_COLUMNS - 2  # the column of a slot's position, which is crossed with nothing
WIDE, SINGLE, PAIR = 9.0, 0.08, 0.02  # first guesses: the intercept, one term, a pair of terms
_PAIRS = 60  # with more pairs of columns than this, each is less likely to matter
_CANDIDATES = np.arange(-14, 2, 0.25)[:, None]  # values of ln σ²


@compiled
def group_of(user_column: int, arm_column: int) -> int:
    """The number of a pair of columns."""
    return user_column * N_COLUMNS + arm_column


def first_priors() -> Floats:
    """Each group's σ² before any data."""
    priors = np.full((N_COLUMNS, N_COLUMNS), PAIR)
    priors[CONSTANT, :] = priors[:, CONSTANT] = SINGLE
    priors[[CONSTANT, POSITION], CONSTANT] = WIDE
    return priors.ravel()


def estimate_priors(priors: Floats, sums: Floats) -> None:
    """Set each ln σ² to its posterior mean, given its group's Σ mean², Σ γ, Σ γ² and size.

    γ = 1 - variance / σ² is how far the data determine a weight (MacKay, 1992, "Bayesian
    Interpolation"). A group is treated as n equal weights with the same sums. Before the data,
    ln σ² is Gaussian around its first guess, and more widely for pairs than for single terms.
    """
    first = first_priors()
    groups = np.flatnonzero((sums[:, 2] > 0) & (first != WIDE))
    (squares, learned, learned_squares, size), old = sums[groups].T, priors[groups]
    # A small group costs little if it is useless, and a large one adds much noise.
    pair = np.minimum(2 / size, 0.04) * _PAIRS / max(_PAIRS, len(groups))
    is_pair = first[groups] == PAIR
    guess, width = np.log(np.where(is_pair, pair, SINGLE)), np.where(is_pair, 1.4, 0.6)

    n, variance_ratio = learned**2 / learned_squares, squares / (old * learned)
    spread = np.maximum(1 + learned_squares / learned * (np.exp(_CANDIDATES) / old - 1), 1e-12)
    log_density = -n / 2 * (np.log(spread) + variance_ratio / spread)
    log_density -= ((_CANDIDATES - guess) / width) ** 2 / 2
    density = np.exp(log_density - log_density.max(axis=0))
    priors[groups] = np.exp((density * _CANDIDATES).sum(axis=0) / density.sum(axis=0))

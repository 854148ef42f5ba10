"""Confidence sequences: intervals that hold at all lengths of a log at once.

A gambler bets on each round that the true mean lies above some value m. If it does not, the chance
that the wealth ever reaches 1 / risk is at most `risk` (Ville's inequality). So every m for which
the wealth has reached that level is ruled out (Waudby-Smith and Ramdas 2024). The stake is spread
over bets of many sizes, and the inequality of Fan, Grama and Liu (2015) bounds each bet's wealth
from the sum and the variance alone, so the order of the rounds does not matter.
"""

from typing import Any, NamedTuple

import numpy as np

from cbgym.base.arrays import Floats

_BETS = 0.9 * 0.5 ** np.arange(0, 30, 0.5)  # the share of the wealth that the worst round loses
_STAKES = np.sqrt(_BETS) / np.sqrt(_BETS).sum()
_COSTS = -np.log1p(-_BETS) - _BETS
_NEWTON_STEPS = 5


def margin_of_error(variance: Any, step: Any, risk: float) -> Floats:
    """How far the true mean may lie on one side of its estimate.

    `variance` is the estimate's. `step` is the most that one round could pull the estimate towards
    that side. The answer d solves

        Σ stake · exp(bet · d / step - cost · (variance / step² + 1)) = 1 / risk

    where the 1 stands for a worst round that the log happens to lack.
    """
    step = np.maximum(step, 1e-7 * np.sqrt(variance) + 1e-150)
    start = np.log(_STAKES * risk) - _COSTS * np.expand_dims(variance / step**2 + 1, -1)
    steps = (-start / _BETS).min(axis=-1)  # the best bet alone; Newton's method descends from there
    for _ in range(_NEWTON_STEPS):
        wealth = np.exp(start + _BETS * steps[..., None])
        total = wealth.sum(axis=-1)
        steps = steps - np.log(total) * total / (wealth @ _BETS)
    return np.asarray(steps * step)


class Mean(NamedTuple):
    """An estimate of a mean, or an array of them.

    Attributes:
        fall: The most that one round could lower it.
        rise: The most that one round could raise it.
    """

    value: Any
    variance: Any
    fall: Any
    rise: Any

    def minus(self, other: "Mean") -> "Mean":
        """The difference from a mean of other rounds.

        Its variance is the sum even where a bandit chose the rounds (Robbins and Siegmund 1974).
        """
        steps = np.maximum(self.fall, other.rise), np.maximum(self.rise, other.fall)
        return Mean(self.value - other.value, self.variance + other.variance, *steps)

    def interval(self, risk: float) -> tuple[Floats, Floats]:
        """The confidence sequence, which ever misses the true mean with at most this chance."""
        below, above = (
            margin_of_error(self.variance, step, risk / 2) for step in (self.fall, self.rise)
        )
        return self.value - below, self.value + above

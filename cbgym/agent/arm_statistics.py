"""What an `IndexAgent` remembers about each arm's rewards."""

import math
from typing import Any

import numpy as np

from cbgym.base.arrays import Floats
from cbgym.engine.state import state


@state
class Totals:
    """Each arm's number of rewards, and their sum."""

    counts: Floats
    sums: Floats

    def add(self, arm: int, reward: float) -> None:
        self.counts[arm] += 1
        self.sums[arm] += reward

    def restart(self) -> None:
        """Forget every reward."""
        self.counts.fill(0.0)
        self.sums.fill(0.0)

    def mean(self, arm: int) -> float:
        mean: float = self.sums[arm] / self.counts[arm]
        return mean

    def mean_or(self, arm: int, default: float) -> float:
        """The arm's mean, or `default` if it has had no reward."""
        return self.mean(arm) if self.counts[arm] else default

    def point_estimate(self, arm: int) -> float:
        return self.mean_or(arm, -math.inf)

    def forgets(self) -> bool:
        """Whether a reward for one arm can change what is remembered about another."""
        return False

    def remembered(self) -> float:
        """If it `forgets`, the number of updates that it remembers. That is the formula's t."""
        return 0.0

    def index(self, formula: Any, arm: int, t: float) -> float:
        return float(formula.index(self.mean(arm), self.counts[arm], t))

    def is_above(self, formula: Any, level: float, arm: int, t: float) -> bool:
        return self.index(formula, arm, t) > level

    def is_valid(self) -> bool:
        return bool(
            ((self.counts >= 0) & (self.counts < 2**62)).all() and np.isfinite(self.sums).all()
        )


@state
class TotalsWithTest(Totals):
    """For a formula that has its own `is_above`."""

    def is_above(self, formula: Any, level: float, arm: int, t: float) -> bool:
        return bool(formula.is_above(level, self.mean(arm), self.counts[arm], t))


@state
class TotalsWithVariance(Totals):
    """For a formula whose `index` also takes `variance`."""

    squares: Floats  # of the deviations from the mean, summed by Welford's update

    def add(self, arm: int, reward: float) -> None:
        before = reward - self.mean_or(arm, reward)
        self.counts[arm] += 1
        self.sums[arm] += reward
        self.squares[arm] += max(before * (reward - self.mean(arm)), 0.0)

    def restart(self) -> None:
        self.counts.fill(0.0)
        self.sums.fill(0.0)
        self.squares.fill(0.0)

    def index(self, formula: Any, arm: int, t: float) -> float:
        count = self.counts[arm]
        return float(formula.index(self.mean(arm), count, t, self.squares[arm] / count))

"""Scaling rewards in any units to outcomes from 0 to 1, so that a few outliers do no harm."""

import math

import numpy as np

from cbgym.base.arrays import Floats
from cbgym.engine.state import compiled, state

RANK = 3  # the range ends at the third highest and the third lowest reward
# The range starts again if this many rewards in a row cover less than this share of it.
WINDOW, NARROW = 1000, 1 / 1000
_COUNT, _MEAN, _VARIANCE, _ERROR, _LATEST_LOW, _LATEST_HIGH = range(6)


@state
class RewardRange:
    """The range of the rewards without their extremes, and how noisy they are within it.

    A reward outside the range counts as its end. So one stray reward among clicks is one click,
    while large rewards that come again widen the range, and are learned at their true size. If
    they then stop coming, and all other rewards are far smaller, the range starts again.

    >>> rewards = reward_range()
    >>> for reward in [5.0, 7.0] * 20 + [1e4]:
    ...     rewards.widen(reward)
    >>> rewards.ends, float(rewards.outcome(1e4))
    (array([5., 7.]), 1.0)
    """

    highest: Floats  # the highest rewards, in falling order
    lowest: Floats  # the same for the negated rewards
    ends: Floats
    moments: Floats

    def outcome(self, reward: float) -> float:
        low, high = self.ends[0], self.ends[1]
        outcome: float = min(max((reward - low) / (high - low), 0.0), 1.0)
        return outcome

    def is_far_above(self, reward: float) -> bool:
        """Whether a reward is so large that counting it as the range's end loses most of it."""
        return bool(reward > self.ends[1] + 3 * (self.ends[1] - self.ends[0]))

    def reward(self, outcome: float) -> float:
        reward: float = self.ends[0] + outcome * (self.ends[1] - self.ends[0])
        return reward

    def count(self) -> float:
        count: float = self.moments[_COUNT]
        return count

    def mean(self) -> float:
        mean: float = self.moments[_MEAN]
        return mean

    def widen(self, reward: float) -> None:
        """Take a new reward into account in the range."""
        self.restart_if_too_wide(reward)
        self.moments[_COUNT] += 1
        keep_highest(self.highest, reward)
        keep_highest(self.lowest, -reward)
        rank = min(RANK - 1, int(self.count()) // 16)
        low, high = -self.lowest[rank], self.highest[rank]
        if low == high:  # such as before the third click
            low, high = -next_above(self.lowest, -low), next_above(self.highest, high)
        if low == high:  # all were equal, so compare them with 0
            low, high = (0.0, 1.0) if 0 <= low <= 1 else (min(low, 0.0), max(high, 0.0))
        self.ends[0], self.ends[1] = low, high

    def restart_if_too_wide(self, reward: float) -> None:
        """Forget the extremes if the last `WINDOW` rewards differ, but only by a tiny share."""
        moments = self.moments
        if self.count() % WINDOW == 0:
            span = moments[_LATEST_HIGH] - moments[_LATEST_LOW]
            if 0 < span < NARROW * (self.ends[1] - self.ends[0]):
                self.highest.fill(-math.inf)
                self.lowest.fill(-math.inf)
                moments.fill(0.0)
            moments[_LATEST_LOW] = moments[_LATEST_HIGH] = reward
        moments[_LATEST_LOW] = min(moments[_LATEST_LOW], reward)
        moments[_LATEST_HIGH] = max(moments[_LATEST_HIGH], reward)

    def measure(self, outcome: float, prediction: float) -> None:
        """Take in an outcome and what was predicted for it. Later rounds count more."""
        moments, reward = self.moments, self.reward(outcome)
        weight = 2 / (moments[_COUNT] + 1)
        step = reward - moments[_MEAN]
        moments[_MEAN] += weight * step
        moments[_VARIANCE] = (1 - weight) * (moments[_VARIANCE] + weight * step**2)
        moments[_ERROR] += weight * ((reward - self.reward(prediction)) ** 2 - moments[_ERROR])

    def dispersion(self) -> float:
        """φ in Var(y) = φ·p·(1 - p). It is 1 for clicks, and less for rewards between the ends."""
        moments, low, high = self.moments, self.ends[0], self.ends[1]
        between = max((self.mean() - low) * (high - self.mean()) - moments[_VARIANCE], 0.0)
        measured = 1 - between / (between + moments[_ERROR]) if between > 0 else 1.0
        dispersion: float = min(measured + 2 / moments[_COUNT] + 1e-4, 1.0)
        return dispersion


@compiled
def keep_highest(highest: Floats, value: float) -> None:
    for i in range(len(highest)):
        highest[i], value = max(highest[i], value), min(highest[i], value)


@compiled
def next_above(highest: Floats, value: float) -> float:
    """The lowest of these values that is above `value`, or else `value`."""
    found = value
    for i in range(len(highest)):
        found = highest[i] if highest[i] > value else found
    return found


def reward_range() -> RewardRange:
    """The range before any reward."""
    extremes = np.full(RANK, -math.inf)
    return RewardRange(extremes, extremes.copy(), np.array([0.0, 1.0]), np.zeros(6))

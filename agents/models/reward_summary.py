"""The range of the rewards and the size of a model's errors, robust to one outlier."""

import math

import numpy as np

from cbgym.agent.reward_scale import RewardScale, reward_scale
from cbgym.base.arrays import Floats
from cbgym.engine.state import state


@state
class RewardSummary:
    """The range leaves out the highest and the lowest reward, as `RewardScale.range_seen` does."""

    scale: RewardScale
    ends: Floats  # of the range
    squared_error: Floats  # a mean in which round t counts in proportion to t
    age: Floats  # the rounds since the problem last changed

    def span(self) -> float:
        span: float = self.ends[1] - self.ends[0]
        return span

    def is_bounded(self) -> bool:
        """Whether the rewards repeat both ends of their range, as clicks do."""
        return self.scale.is_bounded()

    def clip(self, reward: float) -> float:
        """The reward, limited to four spans beyond the range."""
        low, high = self.ends[0], self.ends[1]
        return float(min(max(reward, low - 4 * (high - low)), high + 4 * (high - low)))

    def fraction(self, reward: float) -> float:
        """The reward's place in the range, from 0 to 1."""
        low, high = self.ends[0], self.ends[1]
        return min(max((reward - low) / (high - low), 0.0), 1.0) if high > low else 0.5

    def error_size(self) -> float:
        """About the root mean square error, and more while there are few rewards."""
        return math.sqrt(0.8 * self.squared_error[0] + 0.08 * self.span() ** 2 / (self.age[0] + 1))

    def noise_share(self) -> float:
        """The variance of the errors, in units of the span."""
        return (self.error_size() / self.span()) ** 2

    def observe(self, reward: float, prediction: float) -> None:
        scale, mean = self.scale, self.squared_error[0]
        scale.observe(scale.clip(reward), prediction)
        self.ends[0], self.ends[1] = scale.range_seen()
        self.age[0] += 1
        mean += 2 / (self.age[0] + 1) * ((self.clip(reward) - prediction) ** 2 - mean)
        self.squared_error[0] = min(mean, self.span() ** 2)


def reward_summary() -> RewardSummary:
    """It ignores any range that a space states, so that units cannot matter."""
    scale = reward_scale(None)._replace(stated_low=math.nan, stated_high=math.nan)  # type: ignore[attr-defined]
    return RewardSummary(scale, np.zeros(2), np.zeros(1), np.zeros(1))

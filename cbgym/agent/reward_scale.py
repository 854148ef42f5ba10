"""The location and size of the rewards, which every agent's default settings follow.

Papers state their rules for rewards from 0 to 1. A default setting applies such a rule to
(reward - origin) / unit, so that adding to the rewards or multiplying them changes little.
"""

import math
from typing import Any

import numpy as np

from cbgym.agent.session import LARGEST
from cbgym.base.arrays import Floats
from cbgym.engine.state import state

_LOWEST, _SECOND_LOWEST, _SECOND_HIGHEST, _HIGHEST = range(4)
_COUNT, _SUM, _SQUARED_ERRORS, _LAST_MEASURED, _NEXT_MEASURED, _FIRST_GAP = range(6)
# _FIRST_GAP is how far out the first doubted reward lay. It is negated if that one was dropped.
_ORIGIN, _UNIT, _NOISE, _LOW, _HIGH, _MEAN, _VARIANCE, _GROWTH, _BOUNDED = range(9)
_ALIKE = 4  # after this many equal rewards, a very different one is doubted
_FEW = 32  # this many rewards are needed to show that the stated range is too wide
_EARLY = 100  # before this many, a rare large reward may not have been seen yet
_JUDGED, _SETTLED = 8, 1000  # the first rewards are checked between these two counts
_FAR = 100  # an outlier among them lies this many ranges beyond all the others


@state
class RewardScale:
    """Measures the rewards. In each round call `clip`, then `observe`.

    The origin and the unit are the first of these that applies:

    1. The low end and the width of the range that the space states (0 to 1 if it says nothing),
       while the rewards lie in it and cover a third of it. A wrapper may have changed them.
    2. The low end and the width of the range seen, if the rewards repeat both ends, as clicks do.
    3. The mean reward, and twice the noise.

    The highest and the lowest reward are left out of the range seen, and later rounds count more
    than earlier ones. So the effect of one outlier soon fades.

    >>> scale = reward_scale(None)
    >>> for reward in [100.0, 105.0] * 10:
    ...     _ = scale.observe(reward, 102.5)
    >>> float(scale.origin()), float(scale.unit()), round(scale.clip(1e6))
    (100.0, 5.0, 150)
    """

    adaptive: bool  # if False nothing is measured: the origin is 0, the unit and the noise are 1
    stated_low: float
    stated_high: float
    least_cover: float  # the share of the stated range that the rewards must cover
    extremes: Floats
    totals: Floats  # the two sums cover the rounds since the last measurement
    measured: Floats

    def origin(self) -> float:
        """The reward that takes the place of 0: the estimate for an arm that was never played."""
        return self.measured[_ORIGIN] if self.adaptive else 0.0

    def unit(self) -> float:
        """The difference in reward that takes the place of 1. It is always positive."""
        return self.measured[_UNIT] if self.adaptive else 1.0

    def noise(self) -> float:
        """The root mean square error of the predictions, and more while there are few.

        For the first 100 rewards it is at least half the stated range, or 1/2 if there is none.
        """
        return self.measured[_NOISE] if self.adaptive else 1.0

    def mean(self) -> float:
        """The mean reward, in which later rounds count more."""
        return self.measured[_MEAN] if self.adaptive else 0.0

    def growth(self) -> float:
        """sqrt(1 + ln(t) / 2) after t rewards: how many standard errors a default explores.

        With a constant number, an arm whose first rewards were unlucky is never played again.
        """
        return self.measured[_GROWTH] if self.adaptive else 1.0

    def count(self) -> float:
        """The number of rewards observed."""
        count: float = self.totals[_COUNT]
        return count

    def fraction(self, reward: float) -> float:
        """A reward's place in the range (stated or seen), from 0 to 1."""
        if not self.adaptive:
            return reward
        low, high = self.measured[_LOW], self.measured[_HIGH]
        fraction: float = min(max((reward - low) / (high - low), 0.0), 1.0)
        return fraction

    def at_fraction(self, fraction: Any) -> Any:
        """The inverse of `fraction`."""
        if not self.adaptive:
            return fraction
        return self.measured[_LOW] + fraction * (self.measured[_HIGH] - self.measured[_LOW])

    def inner_range(self) -> tuple[float, float]:
        """The rewards that are neither clipped nor widen the range seen."""
        return self.extremes[_SECOND_LOWEST], self.extremes[_SECOND_HIGHEST]

    def is_bounded(self) -> bool:
        """Whether the unit is the width of a range, and not a multiple of the noise."""
        return bool(self.measured[_BOUNDED])

    def clip(self, reward: float) -> float:
        """The reward, limited to a few ranges beyond all earlier ones.

        Each clipped reward widens the range several times, so a real change is soon followed.
        While all rewards are equal, as before the first click, the stated range is used. If the
        next different reward is as large as the one that was clipped, it is believed at once.
        So is one as large as a dropped first reward, if it comes soon: its arm may really pay that.
        """
        ends = self.extremes
        lowest, highest, width = ends[_LOWEST], ends[_HIGHEST], ends[_HIGHEST] - ends[_LOWEST]
        if not self.adaptive or lowest <= reward <= highest:
            return reward
        if not width > 0:
            if self.count() < _ALIKE:
                return reward
            width, self.totals[_FIRST_GAP] = self.unit(), abs(reward - lowest)
        elif ends[_SECOND_LOWEST] == ends[_SECOND_HIGHEST]:
            width = max(width, self.totals[_FIRST_GAP])
        elif self.count() < _EARLY:
            width = max(width, -self.totals[_FIRST_GAP])
        if self.stated_low <= reward <= self.stated_high and self.is_as_stated():
            return reward
        margin = (4 + 100 / self.count()) * width
        return float(min(max(reward, lowest - margin), highest + margin))

    def was_misled(self) -> bool:
        """Whether one of the first rewards, which came too early to be clipped, was an outlier."""
        ends, (low, high) = self.extremes, self.inner_range()
        margin = _FAR * (high - low)
        too_low = ends[_LOWEST] < low - margin and not ends[_LOWEST] >= self.stated_low
        too_high = ends[_HIGHEST] > high + margin and not ends[_HIGHEST] <= self.stated_high
        can_tell = _JUDGED <= self.count() <= _SETTLED and margin > 0
        return bool(can_tell and not self.totals[_FIRST_GAP] and (too_low or too_high))

    def drop_extremes(self) -> None:
        """Forget the highest and the lowest reward, so that a later outlier is clipped."""
        ends = self.extremes
        self.totals[_FIRST_GAP] = ends[_LOWEST] - ends[_HIGHEST]
        ends[_LOWEST], ends[_HIGHEST] = self.inner_range()

    def observe(self, reward: float, prediction: float) -> bool:
        """Take in a reward and what was predicted for it. Returns True if the scale changed.

        That happens each time the count has grown by an eighth, and soon after a new extreme.
        """
        if not self.adaptive:
            return False
        totals, extremes = self.totals, self.extremes
        totals[_COUNT] += 1
        totals[_SUM] += reward
        totals[_SQUARED_ERRORS] += (reward - prediction) ** 2
        if not extremes[_SECOND_LOWEST] <= reward <= extremes[_SECOND_HIGHEST]:
            self.widen(reward)
        if totals[_COUNT] < totals[_NEXT_MEASURED]:
            return False
        self.measure()
        return True

    def widen(self, reward: float) -> None:
        ends, totals = self.extremes, self.totals
        ends[_SECOND_LOWEST] = min(ends[_SECOND_LOWEST], max(ends[_LOWEST], reward))
        ends[_SECOND_HIGHEST] = max(ends[_SECOND_HIGHEST], min(ends[_HIGHEST], reward))
        ends[_LOWEST], ends[_HIGHEST] = min(ends[_LOWEST], reward), max(ends[_HIGHEST], reward)
        totals[_NEXT_MEASURED] = min(totals[_NEXT_MEASURED], totals[_LAST_MEASURED] * (1 + 1 / 64))

    def range_seen(self) -> tuple[float, float]:
        """Without the highest and the lowest reward, unless too little would be left."""
        ends = self.extremes
        if self.count() >= 8 and ends[_SECOND_LOWEST] < ends[_SECOND_HIGHEST]:
            return ends[_SECOND_LOWEST], ends[_SECOND_HIGHEST]
        return ends[_LOWEST], ends[_HIGHEST]

    def is_as_stated(self) -> bool:
        low, high = self.range_seen()
        width = self.stated_high - self.stated_low
        too_wide = self.count() >= _FEW and 0 < high - low < width * self.least_cover
        return bool(self.stated_low <= low and high <= self.stated_high and not too_wide)

    def measure(self) -> None:
        totals, measured, ends, count = self.totals, self.measured, self.extremes, self.count()
        low, high = self.range_seen()
        new = count - totals[_LAST_MEASURED]
        weight = 1 - (totals[_LAST_MEASURED] / count) ** 2  # so round t counts in proportion to t
        mean = (1 - weight) * measured[_MEAN] + weight * totals[_SUM] / new
        variance = (1 - weight) * measured[_VARIANCE] + weight * totals[_SQUARED_ERRORS] / new
        measured[_MEAN] = min(max(mean, low), high)
        measured[_VARIANCE] = min(variance, (high - low) ** 2)
        noise = math.sqrt(measured[_VARIANCE] + (3 * (high - low) / count) ** 2)
        measured[_GROWTH] = math.sqrt(1 + math.log(count) / 2)
        totals[_SUM] = totals[_SQUARED_ERRORS] = 0.0
        totals[_LAST_MEASURED], totals[_NEXT_MEASURED] = count, count * (1 + 1 / 8)

        bounded = count >= 8 and low == ends[_LOWEST] and high == ends[_HIGHEST]
        if self.is_as_stated():
            low, high, bounded = self.stated_low, self.stated_high, True
        elif not noise > 0:  # all rewards were equal, so any unit will do
            high, bounded = low + (abs(low) or 1.0), True
        measured[_LOW], measured[_HIGH], measured[_BOUNDED] = low, high, bounded
        measured[_ORIGIN] = low if bounded else measured[_MEAN]
        measured[_UNIT] = high - low if bounded else 2 * noise
        noise = noise if noise > 0 else (high - low) / 2
        stated = self.stated_high - self.stated_low
        least = 0.0 if count >= _EARLY else stated / 2 if stated > 0 else 0.5
        measured[_NOISE] = max(noise, least)


def reward_scale(space: Any, adaptive: bool = True, least_cover: float = 1 / 3) -> RewardScale:
    """A new scale for an observation space. Pass `adaptive=False` if the user gave the setting."""
    low, high = map(float, getattr(space, "reward_range", None) or (0, 1))
    is_finite = 0 < high - low < LARGEST
    if not is_finite:
        low, high = 0.0, 1.0
    return RewardScale(
        adaptive=adaptive,
        stated_low=low if is_finite else math.nan,  # no reward compares as inside NaN
        stated_high=high if is_finite else math.nan,
        least_cover=least_cover,
        extremes=np.array([math.inf, math.inf, -math.inf, -math.inf]),
        totals=np.zeros(6),
        measured=np.array([low, high - low, (high - low) / 2, low, high, 0.0, 0.0, 1.0, 1.0]),
    )

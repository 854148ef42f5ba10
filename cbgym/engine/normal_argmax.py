"""How likely each of several independent normal variables is to be the highest.

The highest is at most x with probability G(x) = Π F(x), over the arms' distribution functions F.
Each small step of x adds some probability to G, which the arms share in proportion to their gains
in ln F. The result is within 0.006 of the integral, where 1,000 draws can be off by 0.03.
"""

import math

import numpy as np

from cbgym.base.arrays import Bools, Floats
from cbgym.engine.argmax import count_available
from cbgym.engine.state import Scratch, ScratchInts, compiled, state, unsigned

FEW_ARMS = 30  # with more, the far tails of all arms add up to something that matters
_REACH = 4  # standard deviations. A draw lies above this once in 30,000.
_FAR_REACH = 6  # once in a billion
_STEP = 0.5  # in standard deviations of the narrowest arm that is in reach
_EVEN = 1 / 1001  # the share that is spread evenly, so that no available arm is at zero
_PER_STD = 64
_POINTS = np.arange(-_REACH * _PER_STD, _FAR_REACH * _PER_STD + 2).clip(max=_FAR_REACH * _PER_STD)
_LOG_CDF = np.log([math.erfc(-point / _PER_STD / math.sqrt(2)) for point in _POINTS])
_LOG_CDF -= _LOG_CDF[-1]


@state
class NormalArgmax:
    """Fill `means` and `stds`, and then call `probabilities`."""

    means: Scratch
    stds: Scratch
    arms: ScratchInts  # those that may be the highest
    chances: Scratch  # for each of those
    logs: Scratch  # its ln F(x)
    gains: Scratch  # and what the last step added to it

    def probabilities(self, mask: Bools, out: Floats) -> None:
        """Each available arm's chance to be the highest. It overwrites `means` and `stds`."""
        lowest, n = self.find_contenders(mask)
        if n > 1:
            self.integrate(lowest, n)
        else:
            self.chances[0] = 1.0
        least = _EVEN / count_available(mask)
        for arm in range(len(mask)):
            out[arm] = least * mask[arm]
        for i in range(n):
            out[unsigned(self.arms[i])] += (1 - _EVEN) * self.chances[i]

    def integrate(self, x: float, n: int) -> None:
        for i in range(n):
            self.logs[i], self.chances[i] = _LOG_CDF[0], 0.0
        below, total, step = 0.0, 0.0, 0.0
        while step < math.inf:
            x += step
            log_below, gain, step = self.move_to(x, n)
            mass, below = math.exp(log_below) - below, math.exp(log_below)
            if gain > 0:
                total += mass
                for i in range(n):
                    self.chances[i] += mass / gain * self.gains[i]
        for i in range(n):
            self.chances[i] = self.chances[i] / total if total > 0 else 1 / n

    def find_contenders(self, mask: Bools) -> tuple[float, int]:
        """The lowest that the highest draw can be, and how many arms can pass that.

        Their means are taken from the top, and none has a deviation of 0, so steps never stall.
        """
        means, stds, top, lowest, n = self.means, self.stds, -math.inf, -math.inf, 0
        for arm in range(len(mask)):
            top = max(top, means[arm]) if mask[arm] else top
        for arm in range(len(mask)):
            means[arm] = 0.0 if means[arm] == top else max(means[arm] - top, -1e300)
            stds[arm] = max(stds[arm], 1e-12 * abs(means[arm]), 1e-300)
            lowest = max(lowest, means[arm] - _REACH * stds[arm]) if mask[arm] else lowest
        reach = _REACH if len(mask) <= FEW_ARMS else _FAR_REACH
        for arm in range(len(mask)):
            self.arms[n] = arm
            n += mask[arm] and means[arm] + reach * stds[arm] > lowest
        return lowest, n

    def move_to(self, x: float, n: int) -> tuple[float, float, float]:
        """Give ln G(x), the sum of the `gains`, and the next step: infinite after the last."""
        log_below, gain, narrowest = 0.0, 0.0, math.inf
        passed = -0.001 / max(n, FEW_ARMS)  # an arm whose ln F is above this has nothing to add
        for i in range(n):
            arm = unsigned(self.arms[i])
            log = self.log_cdf(arm, x - self.means[arm])
            narrowest = min(narrowest, self.stds[arm] if log < passed else math.inf)
            self.gains[i], self.logs[i] = max(log - self.logs[i], 0.0), log
            log_below, gain = log_below + log, gain + self.gains[i]
        return log_below, gain, _STEP * narrowest

    def log_cdf(self, arm: int, gap: float) -> float:
        """ln F at the point that lies `gap` above an arm's mean."""
        return normal_log_cdf(gap / self.stds[arm])


def normal_argmax(n_arms: int) -> NormalArgmax:
    means, stds, chances, logs, gains = np.zeros((5, n_arms))
    return NormalArgmax(means, stds, np.zeros(n_arms, np.int64), chances, logs, gains)


@compiled
def normal_log_cdf(z: float) -> float:
    """For a standard normal variable that is kept from -`_REACH` to `_FAR_REACH`."""
    place = (min(z if z > -_REACH else -_REACH, _FAR_REACH) + _REACH) * _PER_STD
    i = int(place)
    low, high = _LOG_CDF[unsigned(i)], _LOG_CDF[unsigned(i + 1)]
    log: float = low + (place - i) * (high - low)
    return log

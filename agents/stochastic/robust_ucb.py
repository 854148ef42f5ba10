"""Robust UCB: optimism over an estimate that outliers do not move."""

import math
from typing import Annotated

import numpy as np

from cbgym.agent.arm_statistics import Totals
from cbgym.agent.index_agent import IndexAgent
from cbgym.agent.settings import Count, NonNegative, between, scaled
from cbgym.base.arrays import Floats
from cbgym.engine.state import state


class RobustUCB(IndexAgent):
    """Plays the highest median of means + alpha·(2 ln t / n)^(1 - 1/moment), untried arms first.

    t counts all updates, and n those of the arm. An arm's rewards are dealt in turn into `blocks`
    groups, and its estimate is the median of their averages. This is the median-of-means form of
    Bubeck, Cesa-Bianchi and Lugosi (2013), "Bandits With Heavy Tail", with two changes. The
    paper's number of groups grows with ln t, which needs every reward to be kept; here it is
    fixed. And the constant in the paper's bonus, `alpha=sqrt(192·variance)` at `moment=2`, is far
    above what practice needs. It ignores the context. Most rounds cost O(blocks²), at worst O(K).

    Args:
        alpha: Scales the bonus. By default it follows the size of the rewards.
        moment: The highest moment of the rewards that is finite: above 1, and at most 2.
        blocks: The number of groups. Outliers in fewer than half of them have no effect.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = RobustUCB(Box(0, 1), Discrete(1), alpha=0)
    >>> for reward in [1, 2, 1000]:
    ...     agent.update(None, 0, reward)
    >>> agent.scores(None)
    array([2.])
    """

    alpha: NonNegative = scaled(1.0)
    moment: Annotated[float, between(1, 2)] = 2.0
    blocks: Count = 9

    def index(self, mean: float, count: float, t: float) -> float:
        bonus: float = (2 * math.log(t) / count) ** (1 - 1 / self.moment)
        return mean + self.alpha * bonus

    def build_statistics(self) -> Totals:
        if self.moment == 1:
            raise ValueError("moment must be above 1, got 1")
        counts, sums = np.zeros((2, self.n_arms))
        return MedianOfMeans(counts, sums, np.zeros((self.n_arms, self.blocks)))


@state
class MedianOfMeans(Totals):
    """`sums` holds n times the estimate, so that `mean` gives the median of the groups."""

    groups: Floats  # (arms, blocks) averages

    def add(self, arm: int, reward: float) -> None:
        seen, blocks = int(self.counts[arm]), self.groups.shape[1]
        turn, filled = seen % blocks, min(seen + 1, blocks)
        self.groups[arm, turn] += (reward - self.groups[arm, turn]) / (seen // blocks + 1)
        low, high = -math.inf, math.inf  # the two middle values, which are one if `filled` is odd
        for i in range(filled):
            value, below, above = self.groups[arm, i], 0, 0
            for j in range(filled):
                below += self.groups[arm, j] < value
                above += self.groups[arm, j] > value
            low = max(low, value if 2 * below < filled else low)
            high = min(high, value if 2 * above < filled else high)
        self.counts[arm] += 1
        self.sums[arm] = self.counts[arm] * (low + high) / 2

    def restart(self) -> None:
        self.counts.fill(0.0)
        self.sums.fill(0.0)
        self.groups.fill(0.0)

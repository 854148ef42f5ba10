"""Chernoff's stopping rule: stop once the leader beats every other arm in a likelihood ratio test.

It reads only the arms played and their rewards, so it serves any sampling rule. See Garivier and
Kaufmann (2016), "Optimal Best Arm Identification with Fixed Confidence", section 3.2.
"""

import math

import numpy as np

from cbgym.agent.arm_statistics import TotalsWithVariance
from cbgym.base.arrays import Floats, Ints
from cbgym.engine.glr import coin_leads
from cbgym.engine.state import state

_LEADER, _CHALLENGER = range(2)
_LOWEST, _HIGHEST, _WIDEST, _MANY_VALUES = range(4)


@state
class StoppingRule:
    """The rewards so far, and what is known about them beforehand."""

    low: float  # the stated range; NaN if there is none
    high: float
    sigma: float  # all arms are σ-sub-Gaussian; infinite if that is not known
    variance: float  # no arm has a higher one; 0 if that is not known
    epsilon: float
    totals: TotalsWithVariance
    means: Floats
    ranges: Floats  # each arm's lowest and highest reward
    seen: Floats
    arms: Ints

    def leader(self) -> int:
        """The arm with the highest mean reward."""
        return int(self.arms[_LEADER])

    def stops_after(self, arm: int, reward: float, threshold: float) -> bool:
        """Take in a round, and say whether the leader now beats every other arm."""
        self.add(arm, reward)
        if not self.beats(self.arms[_CHALLENGER], threshold):  # it was not beaten last time
            return False
        for other in range(len(self.means)):
            if not self.beats(other, threshold):
                self.arms[_CHALLENGER] = other
                return False
        return True

    def beats(self, arm: int, threshold: float) -> bool:
        """Whether the evidence that this arm is not `epsilon` above the leader is strong enough."""
        leader, seen = self.leader(), self.seen
        n, m = self.totals.counts[leader], self.totals.counts[arm]
        if arm == leader or not m:
            return arm == leader
        lead = self.means[leader] - self.means[arm] + self.epsilon
        if self.sigma < math.inf:
            return bool(lead**2 > 2 * threshold * self.sigma**2 * (1 / n + 1 / m))
        if self.low <= seen[_LOWEST] and seen[_HIGHEST] <= self.high:
            return self.beats_as_coins(arm, self.low, self.high, threshold)
        if seen[_LOWEST] < seen[_HIGHEST] and not seen[_MANY_VALUES]:
            return self.beats_as_coins(arm, seen[_LOWEST], seen[_HIGHEST], threshold)
        # As in an empirical Bernstein bound, the spread stands for rewards not yet seen.
        spread = seen[_WIDEST] if seen[_WIDEST] else seen[_HIGHEST] - seen[_LOWEST]
        unseen, squares = threshold * spread**2 / 2, self.totals.squares
        variance = (squares[leader] + unseen) / n**2 + (squares[arm] + unseen) / m**2
        variance = max(variance, self.variance * (1 / n + 1 / m))
        return bool(min(n, m) > threshold and lead**2 > 2 * threshold * variance)

    def beats_as_coins(self, arm: int, low: float, high: float, threshold: float) -> bool:
        """Test as for coins that pay `low` or `high`. No other rewards in that range vary more."""
        leader, counts, unit = self.leader(), self.totals.counts, 1 / (high - low)
        p, q = (self.means[leader] - low) * unit, (self.means[arm] - low) * unit
        return coin_leads(counts[leader], p, counts[arm], q, self.epsilon * unit, threshold)

    def add(self, arm: int, reward: float) -> None:
        means, before = self.means, self.means[arm]
        self.totals.add(arm, reward)
        means[arm] = self.totals.mean(arm)
        if arm == self.leader() and means[arm] < before:
            for other in range(len(means)):
                self.compare_with_leader(other)
        self.compare_with_leader(arm)
        if not (self.ranges[arm, 0] == reward or self.ranges[arm, 1] == reward):
            self.note_value(arm, reward)

    def compare_with_leader(self, arm: int) -> None:
        if self.means[arm] > self.means[self.leader()]:
            self.arms[_LEADER] = arm

    def note_value(self, arm: int, reward: float) -> None:
        seen, own = self.seen, self.ranges[arm]
        if seen[_LOWEST] < seen[_HIGHEST] and reward != seen[_LOWEST] and reward != seen[_HIGHEST]:
            seen[_MANY_VALUES] = True
        own[0], own[1] = min(own[0], reward), max(own[1], reward)
        seen[_LOWEST], seen[_HIGHEST] = min(seen[_LOWEST], reward), max(seen[_HIGHEST], reward)
        seen[_WIDEST] = max(seen[_WIDEST], own[1] - own[0])


def stopping_rule(
    n_arms: int,
    reward_range: tuple[float, float] | None,
    sigma: float,
    variance: float,
    epsilon: float,
) -> StoppingRule:
    """A rule that has seen nothing. It uses σ only if that says more than the range."""
    low, high = map(float, reward_range or (math.nan, math.nan))
    if not 0 < high - low < math.inf:
        low = high = math.nan
    sigma = math.inf if sigma >= (high - low) / 2 else float(sigma)
    totals, means = TotalsWithVariance(*np.zeros((3, n_arms))), np.full(n_arms, -math.inf)
    ranges, seen = np.full((n_arms, 2), [math.inf, -math.inf]), np.array([np.inf, -np.inf, 0, 0])
    known = low, high, sigma, variance, epsilon
    return StoppingRule(*known, totals, means, ranges, seen, np.zeros(2, int))

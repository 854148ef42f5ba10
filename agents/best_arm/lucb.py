"""LUCB: sample the leader, and the arm that is most likely to beat it."""

import math

import numpy as np
from numpy.random import Generator

from cbgym.agent.policy import Policy, count_available, share_best
from cbgym.agent.settings import PositiveFraction
from cbgym.base.arrays import Bools, Floats
from cbgym.engine.argmax import highest
from cbgym.engine.state import Derived, state

from ..models.sample_means import MeansPolicy, sample_means
from .best_arm_agent import BestArmAgent


class LUCB(BestArmAgent):
    """Plays the arm with the highest mean, or of the others the one with the highest upper bound.

    The bound is mean + σ·sqrt(2 ln(5·K·t⁴ / (4·delta)) / n), where σ is half the rewards' range, or
    else their measured noise. Untried arms come first. This is LUCB1 of Kalyanakrishnan, Tewari,
    Auer and Stone (2012), "PAC Subset Selection in Stochastic Multi-armed Bandits". The paper plays
    both arms in each step. Here a fair coin picks one, which also suits batches and late rewards.
    It ignores the context. A round costs O(K).

    Args:
        delta: The chance that a bound may fail.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = LUCB(Box(0, 1), Discrete(3))
    >>> agent.update(None, arm=[0, 0, 1, 1, 2], reward=[1, 1, 1, 0, 0])
    >>> agent.probabilities(None)
    array([0.5, 0. , 0.5])
    """

    delta: PositiveFraction = 0.05

    def build_policy(self) -> Policy:
        return LeaderAndBound(*sample_means(self), self.delta, np.zeros(self.n_arms))


@state
class LeaderAndBound(MeansPolicy):
    delta: float
    means: Derived

    def scores(self, x: Floats, out: Floats) -> None:
        """The upper bounds."""
        level = math.log(5 * len(out) * max(self.updates[0], 1.0) ** 4 / (4 * self.delta))
        for arm in range(len(out)):
            tried = self.model.counts[arm] > 0
            out[arm] = self.model.mean(arm) + self.radius(arm, level) if tried else math.inf

    def probabilities(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> None:
        self.scores(x, out)
        if out[highest(out, mask)[0]] == math.inf or count_available(mask) == 1:
            share_best(out, mask, out)
            return
        self.point_estimates(x, self.means)
        leader = highest(self.means, mask)[0]
        out[leader] = -math.inf
        share_best(out, mask, out)
        for arm in range(len(out)):
            out[arm] = 0.5 if arm == leader else out[arm] / 2

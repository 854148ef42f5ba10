"""Top-two sampling: Thompson sampling that spends half its rounds on a challenger."""

import math

import numpy as np
from numpy.random import Generator

from cbgym.agent.policy import Policy, Sampler, best_arm, count_available
from cbgym.agent.settings import Probability
from cbgym.base.arrays import Bools, Floats
from cbgym.engine.state import Derived, state

from ..models.sample_means import MeansPolicy, sample_means
from .best_arm_agent import BestArmAgent


class TopTwo(BestArmAgent):
    """Draws a leader by Thompson sampling. It plays that arm, or else the leader's challenger.

    The challenger is the arm against which the leader has the least evidence: the lowest
    n_leader·KL(leader's mean, m) + n·KL(mean, m), for their pooled mean m. Posteriors are Beta if
    the rewards have a range, and else Gaussian. Untried arms come first. This is T3C of Shang, de
    Heide, Kaufmann, Ménard and Valko (2020), "Fixed-Confidence Guarantees for Bayesian Best-Arm
    Identification", a faster form of Russo's (2016) top-two Thompson sampling. It ignores the
    context. `probabilities` is an estimate from 1,000 draws. A round costs O(K).

    Args:
        beta: The chance of playing the leader.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = TopTwo(Box(0, 1), Discrete(3), seed=0)
    >>> agent.update(None, arm=[0, 1, 2] * 100, reward=[0.9, 0.5, 0.1] * 100)
    >>> agent.probabilities(None).round(1)
    array([0.5, 0.5, 0. ])
    """

    beta: Probability = 0.5

    def build_policy(self) -> Policy:
        return LeaderOrChallenger(*sample_means(self), self.beta, np.zeros(self.n_arms))


@state
class LeaderOrChallenger(MeansPolicy, Sampler):
    beta: float
    values: Derived

    def draw_mean(self, arm: int, rng: Generator) -> float:
        n = self.model.counts[arm]
        if not n:
            return math.inf
        if self.rewards.scale.is_bounded():
            return float(rng.beta(1 + n * self.mean(arm), 1 + n * (1 - self.mean(arm))))
        return rng.normal(self.mean(arm), 1 / math.sqrt(n))

    def evidence(self, leader: int, arm: int) -> float:
        p, q, counts = self.mean(leader), self.mean(arm), self.model.counts
        if p <= q:
            return 0.0
        of_leader, of_arm = self.divergences(p, q, counts[arm] / counts[leader])
        return float(counts[leader] * of_leader + counts[arm] * of_arm)

    def sample(self, mask: Bools, rng: Generator) -> int:
        values = self.values
        for arm in range(len(mask)):
            values[arm] = self.draw_mean(arm, rng)
        leader = best_arm(values, mask, rng)[0]
        if values[leader] == math.inf or count_available(mask) == 1 or rng.random() < self.beta:
            return leader
        for arm in range(len(mask)):
            values[arm] = -self.evidence(leader, arm) if mask[arm] and arm != leader else -math.inf
        return best_arm(values, mask, rng)[0]

    def scores(self, x: Floats, out: Floats) -> None:
        self.point_estimates(x, out)

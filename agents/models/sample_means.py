"""Each arm's mean reward and its uncertainty, for the rules that compare arms."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from cbgym.agent.arm_statistics import Totals
from cbgym.agent.policy import Policy
from cbgym.agent.rewards import AnyRewards, any_rewards
from cbgym.base.arrays import Floats
from cbgym.engine.glr import coin_kl
from cbgym.engine.state import state


@state
class MeansPolicy(Policy):
    """Rewards in a range are treated as coins, and all others as Gaussian with equal noise."""

    model: Totals
    rewards: AnyRewards
    updates: Floats

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        self.add(arm, reward)

    def add(self, arm: int, reward: float) -> float:
        """Count a reward, and return it as it was counted: an outlier is clipped."""
        reward = self.rewards.take(arm, reward, self.model.mean_or(arm, self.rewards.scale.mean()))[
            0
        ]
        self.model.add(arm, reward)
        self.updates[0] += 1
        return reward

    def point_estimates(self, x: Floats, out: Floats) -> None:
        for arm in range(len(out)):
            out[arm] = self.model.point_estimate(arm)

    def radius(self, arm: int, level: float) -> float:
        """The sample mean is further than this above the true one with a chance of exp(-level)."""
        return self.rewards.noise_bound() * math.sqrt(2 * level / self.model.counts[arm])

    def mean(self, arm: int) -> float:
        """An arm's mean as `kl` takes it: from 0 to 1 for coins, or else in units of the noise."""
        scale, mean = self.rewards.scale, self.model.mean(arm)
        return scale.fraction(mean) if scale.is_bounded() else mean / self.rewards.unit()

    def kl(self, p: float, q: float) -> float:
        """The Kullback-Leibler divergence between two arms with these means."""
        return coin_kl(p, q) if self.rewards.scale.is_bounded() else (p - q) ** 2 / 2

    def divergences(self, p: float, q: float, ratio: float) -> tuple[float, float]:
        """KL(p, m) and KL(q, m), for the average m in which q weighs `ratio` times as much as p."""
        m = p + (q - p) * ratio / (1 + ratio)
        return self.kl(p, m), self.kl(q, m)


def sample_means(agent: Any, adaptive: bool = True) -> tuple[Totals, AnyRewards, Floats]:
    """The first fields of a new `MeansPolicy`."""
    return Totals(*np.zeros((2, agent.n_arms))), any_rewards(agent, adaptive), np.zeros(1)

"""The model with no context: each arm's average reward."""

import math

import numpy as np

from cbgym.base.arrays import Floats
from cbgym.engine.state import state

from .model import UncertainModel


@state
class ArmMeans(UncertainModel):
    counts: Floats
    sums: Floats
    prior: Floats  # the estimate for an arm that has not been played

    def estimate(self, context: Floats, arm: int) -> float:
        mean: float = self.sums[arm] / self.counts[arm] if self.counts[arm] > 0 else self.prior[0]
        return mean

    def predict(self, context: Floats) -> None:
        for arm in range(len(self.counts)):
            self.estimates[arm] = self.estimate(context, arm)

    def width(self, arm: int) -> float:
        return 1 / math.sqrt(self.counts[arm]) if self.counts[arm] > 0 else math.inf

    def learn(self, context: Floats, arm: int, reward: float, weight: float) -> None:
        self.counts[arm] += weight
        self.sums[arm] += weight * reward

    def restart(self) -> None:
        self.counts.fill(0.0)
        self.sums.fill(0.0)

    def shift_prior(self, amount: float) -> None:
        self.prior[0] += amount


def arm_means(n_arms: int) -> ArmMeans:
    return ArmMeans(np.zeros(n_arms), np.zeros(n_arms), np.zeros(n_arms), np.zeros(1))

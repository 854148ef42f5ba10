"""The base of elimination rules, which play in phases and drop arms after each."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from cbgym.agent.arm_statistics import Totals
from cbgym.agent.policy import Greedy
from cbgym.agent.rewards import AnyRewards
from cbgym.base.arrays import Floats
from cbgym.engine.state import state

from .sample_means import MeansPolicy, sample_means


@state
class Phases(MeansPolicy, Greedy):
    """Plays the arms in turn, each until it has had its quota. Write `next_phase`."""

    phase: Totals  # the rewards of this phase alone
    quotas: Floats  # 0 for an arm that is out
    number: Floats  # of the phase, from 0

    def next_phase(self, x: Floats) -> None:
        """Set the quotas anew, given the rewards of the phase that has just ended."""
        raise NotImplementedError

    def scores(self, x: Floats, out: Floats) -> None:
        for arm in range(len(out)):
            quota = self.quotas[arm]
            out[arm] = 1 - self.phase.counts[arm] / quota if quota else -math.inf

    def point_estimates(self, x: Floats, out: Floats) -> None:
        for arm in range(len(out)):
            out[arm] = self.model.point_estimate(arm) if self.quotas[arm] else -math.inf

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        self.phase.add(arm, self.add(arm, reward))
        if self.is_complete():
            self.next_phase(x)
            self.number[0] += 1
            for each in range(len(self.quotas)):
                self.phase.counts[each] = self.phase.sums[each] = 0.0

    def is_complete(self) -> bool:
        return self.has_met_quotas()

    def has_met_quotas(self) -> bool:
        missing = False
        for arm in range(len(self.quotas)):
            missing |= self.phase.counts[arm] < self.quotas[arm]
        return not missing

    def arms_left(self) -> int:
        left = 0
        for quota in self.quotas:
            left += quota > 0
        return left


def first_phase(
    agent: Any, quota: float, adaptive: bool = True
) -> tuple[Totals, AnyRewards, Floats, Totals, Floats, Floats]:
    """The first fields of a new `Phases`."""
    phase, quotas = Totals(*np.zeros((2, agent.n_arms))), np.full(agent.n_arms, float(quota))
    return *sample_means(agent, adaptive), phase, quotas, np.zeros(1)

"""Greedy play from an optimistic start."""

import math

import numpy as np
from numpy.random import Generator

from cbgym.agent.agent import Agent
from cbgym.agent.policy import Greedy, Policy
from cbgym.agent.settings import PositiveFraction, Real
from cbgym.base.arrays import Floats
from cbgym.engine.state import state


class OptimisticGreedy(Agent):
    """Always plays the highest estimate. High first estimates make it explore for a while.

    The first estimate counts as one reward in an arm's average or, with `learning_rate`, fades as
    each reward moves the estimate that share of the way. See Sutton and Barto (2018),
    "Reinforcement Learning: An Introduction", section 2.6, with `initial=5, learning_rate=0.1`.
    It can settle on a poor arm for ever. It ignores the context. A round costs O(K).

    Args:
        initial: Every arm's first estimate. By default the environment's highest reward; where
            there is none, each arm is tried once, and starts from that reward.
        learning_rate: A fixed step, in place of averaging.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = OptimisticGreedy(Box(0, 1), Discrete(2), initial=5, learning_rate=0.1)
    >>> agent.update(None, arm=0, reward=1)
    >>> agent.scores(None)
    array([4.6, 5. ])
    """

    n_inputs = 0
    initial: Real | None = None
    learning_rate: PositiveFraction | None = None

    def build_policy(self) -> Policy:
        highest = (getattr(self.observation_space, "reward_range", None) or (0, math.inf))[1]
        start = float(highest) if self.initial is None else self.initial
        return Estimates(
            values=np.full(self.n_arms, start),
            counts=np.full(self.n_arms, float(start < math.inf)),
            learning_rate=self.learning_rate or 0.0,
            highest=start if self.initial is None else math.inf,
            start=start,
        )


@state
class Estimates(Greedy):
    values: Floats
    counts: Floats
    learning_rate: float  # 0 for averaging
    highest: float  # the highest reward that the environment states
    start: float

    def scores(self, x: Floats, out: Floats) -> None:
        for arm in range(len(out)):
            out[arm] = self.values[arm]

    def point_estimates(self, x: Floats, out: Floats) -> None:
        """The averages without the optimistic start. A `learning_rate` leaves part of it in."""
        counted = float(self.start < math.inf)
        for arm in range(len(out)):
            n, out[arm] = self.counts[arm] - counted, self.values[arm]
            if self.counts[arm] == 0 or (n == 0 and out[arm] == self.start):
                out[arm] = -math.inf
            elif counted and n and not self.learning_rate:
                out[arm] += (self.values[arm] - self.start) / n

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        if reward > self.highest:  # so the start was not optimistic: try each untried arm
            for each in range(len(self.values)):
                if self.counts[each] == 1 and self.values[each] == self.highest:
                    self.values[each], self.counts[each] = math.inf, 0
        self.counts[arm] += 1
        if self.counts[arm] == 1:
            self.values[arm] = reward
        else:
            step = self.learning_rate if self.learning_rate else 1 / self.counts[arm]
            self.values[arm] += step * (reward - self.values[arm])

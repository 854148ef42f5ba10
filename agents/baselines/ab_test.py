"""The classic A/B test: split evenly, test once, commit."""

import math
from statistics import NormalDist

import numpy as np
from numpy.random import Generator

from cbgym.agent.agent import Agent
from cbgym.agent.arm_statistics import TotalsWithVariance
from cbgym.agent.policy import Policy, best_arm, count_available, draw, share_best, share_evenly
from cbgym.agent.settings import Count, NonNegativeInt, PositiveFraction
from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.engine.state import DerivedInts, state


class ABTest(Agent):
    """Plays arms at random for `test_rounds` updates, then the best that beat the control.

    Each arm is compared with the control by a two-sided z-test for unequal variances, with
    Bonferroni's correction. If none is significantly better, the control stays. It learns nothing
    after the test. If the winner is unavailable, it plays the arm with the next highest score.
    `scores` are the arms' averages, but those of arms that did not beat the control are lowered to
    lie under the control's. An arm that missed the test is taken to be average. It ignores the
    context. A round costs O(K).

    Args:
        test_rounds: The length of the test; by default 200 rounds for each arm.
        significance: The chance of finding a difference among arms that are all alike.
        control: The arm in use before the test.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = ABTest(Box(0, 1), Discrete(2), test_rounds=4)
    >>> for arm, reward in [(0, 1.0), (1, 0.5), (0, 2.0), (1, 3.0)]:
    ...     agent.update(None, arm, reward)
    >>> agent.act(None)  # arm 1 is ahead, but not significantly
    0
    """

    n_inputs = 0
    test_rounds: Count | None = None
    significance: PositiveFraction = 0.05
    control: NonNegativeInt = 0

    def build_policy(self) -> Policy:
        if self.control >= self.n_arms:
            raise ValueError(f"control must be from 0 to {self.n_arms - 1}, got {self.control}")
        self.test_rounds = self.test_rounds or 200 * self.n_arms
        critical = -NormalDist().inv_cdf(self.significance / (2 * max(self.n_arms - 1, 1)))
        model = TotalsWithVariance(*np.zeros((3, self.n_arms)))
        return Trial(model, np.array([self.test_rounds]), critical, self.control, np.array([-1]))


@state
class Trial(Policy):
    model: TotalsWithVariance
    remaining: Ints
    critical: float
    control: int
    shipped: DerivedInts  # the outright winner once it is known, and else -1

    def squared_error(self, arm: int) -> float:
        n: float = self.model.counts[arm]
        return self.model.squares[arm] / (n * (n - 1)) if n > 1 else math.inf

    def wins(self, arm: int) -> bool:
        error = math.sqrt(self.squared_error(arm) + self.squared_error(self.control))
        return self.model.mean(arm) - self.model.mean(self.control) > self.critical * error

    def scores(self, x: Floats, out: Floats) -> None:
        counts, total, n = self.model.counts, 0.0, 0.0
        for arm in range(len(out)):
            total, n = total + self.model.sums[arm], n + counts[arm]
        for arm in range(len(out)):
            out[arm] = self.model.mean_or(arm, total / max(n, 1.0))
        if self.remaining[0] or counts[self.control] < 2:  # too few to test against
            return
        top = bar = np.nextafter(out[self.control], -math.inf)
        for arm in range(len(out)):
            top = top if self.wins(arm) else max(top, out[arm])
        for arm in range(len(out)):
            if arm != self.control and not self.wins(arm):
                out[arm] = min(bar, out[arm] - (top - bar))

    def repeats(self, arm: int) -> bool:
        return bool(arm == self.shipped[0])

    def choose(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> tuple[int, float]:
        if self.shipped[0] >= 0 and mask[self.shipped[0]]:
            return self.shipped[0], 1.0
        if self.remaining[0]:
            share_evenly(mask, out)
            return draw(out, rng)
        self.scores(x, out)
        arm, probability = best_arm(out, mask, rng)
        if probability == 1 and count_available(mask) == len(mask):
            self.shipped[0] = arm
        return arm, probability

    def probabilities(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> None:
        if self.remaining[0]:
            share_evenly(mask, out)
        else:
            self.scores(x, out)
            share_best(out, mask, out)

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        if self.remaining[0]:
            self.model.add(arm, reward)
            self.remaining[0] -= 1

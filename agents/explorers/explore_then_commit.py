"""Explore-then-commit: try every arm equally, then trust the result for ever."""

import numpy as np
from numpy.random import Generator

from cbgym.agent.policy import Policy, highest, share_best
from cbgym.agent.settings import Count
from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.engine.state import state

from .explorer import Exploration, Explorer


class ExploreThenCommit(Explorer):
    """Plays the arms in turn until each has had its rounds, and then the highest estimate.

    It learns nothing from later rounds. With no context the estimates are averages, and this is
    Algorithm 1 of Lattimore and Szepesvári (2020), "Bandit Algorithms", with each turn in a random
    order. With a context they are by default ridge regressions, and it commits to a policy. An arm
    that becomes available late is explored then. A round costs O(K) beyond the model's work.

    `model` and its settings are described under `Explorer`.

    Args:
        rounds_per_arm: About T^(2/3) for a horizon T gives regret of that order.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = ExploreThenCommit(Box(0, 1), Discrete(2), rounds_per_arm=1)
    >>> for arm, reward in [(0, 0.4), (1, 0.6), (0, 100)]:
    ...     agent.update([1], arm, reward)
    >>> agent.probabilities([1])
    array([0., 1.])
    """

    rounds_per_arm: Count = 100

    def build_policy(self) -> Policy:
        model = self.models(first_fit=self.rounds_per_arm).build()
        rounds = self.rounds_per_arm
        return Commitment(*self.fields(model, 0.0), rounds, np.full(self.n_arms, rounds))


@state
class Commitment(Exploration):
    rounds_per_arm: int
    rounds_left: Ints  # of each arm's exploration

    def explore(self, mask: Bools, out: Floats) -> None:
        for arm in range(len(out)):
            out[arm] = self.rounds_left[arm]
        exploring = out[highest(out, mask)[0]] > 0
        share_best(out if exploring else self.model.estimates, mask, out)

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        if self.rounds_left[arm] > 0:
            self.model.learn(x, arm, self.observe(x, arm, reward), 1.0)
            self.rounds_left[arm] -= 1

    def restart(self) -> None:
        self.model.restart()
        self.rounds_left.fill(self.rounds_per_arm)

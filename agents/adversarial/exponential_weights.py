"""What the adversarial agents share: estimated total losses, and exponential weights over them."""

import math
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from cbgym.agent.policy import Policy, draw
from cbgym.agent.rewards import BoundedRewards
from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.engine.softmax import softmax
from cbgym.engine.state import state


@state
class Rate:
    """A learning rate η: fixed, or falling as 1 / sqrt(t)."""

    first: float
    anytime: bool

    def at(self, t: int) -> float:
        return self.first / math.sqrt(t) if self.anytime else self.first


def learning_rate_of(c: float, learning_rate: float | None, horizon: int | None) -> Rate:
    """The user's rate, or sqrt(2c / horizon), or with neither sqrt(c / t) in round t."""
    if horizon is None:
        return Rate(learning_rate or math.sqrt(c), anytime=learning_rate is None)
    if learning_rate is not None:
        raise ValueError("horizon is only used to set learning_rate; give one of the two")
    return Rate(math.sqrt(2 * c / horizon), anytime=False)


@state
class Losses(Policy):
    """Exponential weights over importance-weighted losses.

    An arm that was unavailable at the last choice is charged the learner's own loss, as in Freund,
    Schapire, Singer and Warmuth (1997). Otherwise its weight would grow while it is unavailable.
    `update` takes no mask, so a late reward uses the mask of the latest choice.
    """

    losses: Floats
    asleep: Bools  # the arms that were unavailable at the latest choice
    awaited: Ints  # the number of choices whose reward has not come yet
    updates: Ints
    rewards: BoundedRewards
    rate: Rate
    implicit: float  # the share of η that is added to each probability

    @classmethod
    def over(
        cls,
        n_losses: int,
        n_arms: int,
        rewards: BoundedRewards,
        rate: Rate,
        implicit: float = 0.0,
        *more: Any,
    ) -> Self:
        """A fresh rule, with `more` as the fields that a subclass adds."""
        awaited, updates = np.zeros((2, 1), np.int64)
        arrays = np.zeros(n_losses), np.zeros(n_arms, bool), awaited, updates
        return cls(*arrays, rewards, rate, implicit, *more)

    def scores(self, x: Floats, out: Floats) -> None:
        for arm in range(len(out)):
            average = 1 - self.losses[arm] / max(self.updates[0], 1)
            out[arm] = self.rewards.original(average)

    def probabilities(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> None:
        softmax(self.losses, -self.rate.at(self.updates[0] + 1), mask, out)

    def choose(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> tuple[int, float]:
        for arm in range(len(mask)):
            self.asleep[arm] = not mask[arm]
        self.awaited[0] += 1
        self.probabilities(x, mask, rng, out)
        return draw(out, rng)

    def charge(self, x: Floats, arm: int, loss: float) -> None:
        self.losses[arm] += loss

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        self.updates[0] += 1
        loss = 1 - self.rewards.fraction(reward)
        if self.implicit:
            probability += self.implicit * self.rate.at(self.updates[0])
        self.charge(x, arm, loss / max(probability, 1e-100))  # totals must stay finite
        if self.awaited[0]:
            self.awaited[0] -= 1
            for other in range(len(self.asleep)):
                if self.asleep[other] and other != arm:
                    self.charge(x, other, loss)

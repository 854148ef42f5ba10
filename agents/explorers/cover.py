"""Online cover: a vote among models that get a bonus for choosing what the others neglect."""

import functools
from typing import Annotated

import numpy as np
from numpy.random import Generator

from cbgym.agent.policy import Policy
from cbgym.agent.settings import NonNegative, Probability, between
from cbgym.base.arguments import whole
from cbgym.base.arrays import Bools, Floats
from cbgym.engine.stack import member
from cbgym.engine.state import Derived, state

from ..models.doubly_robust import impute
from ..models.model import Model
from .explorer import Explorer
from .voting import Voting, vote


class OnlineCover(Explorer):
    """Plays each arm with the share of `n_models` models that estimate it highest.

    The first model regresses the rewards, and gives the `scores`. Each later one learns, for every
    arm, a doubly robust estimate of its reward plus psi·ε / (ε + (1 - ε)·q). Here q is the arm's
    share of the earlier models' votes among all arms, and ε = min(1 / K, 1 / sqrt(K·t)). This is
    Online Cover of Agarwal, Hsu, Kale, Langford, Li and Schapire (2014), "Taming the Monster", with
    the bonus of Bietti, Agarwal and Langford (2021), "A Contextual Bandit Bake-off". Unlike there,
    importance weights are capped at `n_models`, the weight of an arm with one vote. Otherwise one
    rare arm would outweigh all other rounds. A round costs about `n_models`·K model updates.

    `model` and its settings are described under `Explorer`.

    Args:
        n_models: The number of models, at least 2.
        psi: The most that a neglected arm gains. By default 0.1 units of reward, where the unit is
            1 for rewards from 0 to 1.
        decay: From round K on, psi is multiplied by (K / t)^decay. With 0, as in the papers, an
            arm within psi of the best keeps a whole model's vote for ever, and regret is linear.
        floor: Each available arm is played with probability at least this times ε. 0 is Cover-NU.
        min_probability: A floor that does not shrink, to keep a log usable.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = OnlineCover(Box(0, 1), Discrete(2), n_models=2, psi=1, model="averages")
    >>> agent.update(None, arm=0, reward=0.1, probability=0.5)
    >>> agent.probabilities(None)  # the second model covers the arm that the first neglects
    array([0.5, 0.5])
    """

    weighted = True
    n_models: Annotated[int, functools.partial(whole, low=2)] = 4
    psi: NonNegative | None = None
    decay: Annotated[float, between(0, 10)] = 0.5
    floor: Probability = 0.5
    min_probability: Probability = 0.0

    def build_policy(self) -> Policy:
        models = self.models()
        return Cover(
            *self.fields(models.build(), self.min_probability, self.psi),
            floor=self.floor,
            others=models.copies(models.build_unbounded(), self.n_models - 1),
            psi=0.1 if self.psi is None else self.psi,
            decay=self.decay,
            every_arm=np.ones(self.n_arms, bool),
            targets=np.zeros(self.n_arms),
            votes=np.zeros(self.n_arms),
        )


@state
class Cover(Voting):
    others: Model  # stacked
    psi: float
    decay: float
    every_arm: Bools
    targets: Derived
    votes: Derived

    def predict(self, x: Floats) -> None:
        self.model.predict(x)
        for i in range(len(self.others.estimates)):
            member(self.others, i).predict(x)

    def count_votes(self, mask: Bools, votes: Floats) -> None:
        estimates = self.others.estimates
        vote(self.model.estimates, mask, 1 / (len(estimates) + 1), votes)
        for i in range(len(estimates)):
            vote(estimates[i], mask, 1 / (len(estimates) + 1), votes)

    def restart(self) -> None:
        self.model.restart()
        for i in range(len(self.others.estimates)):
            member(self.others, i).restart()

    def shift_prior(self, amount: float) -> None:
        self.model.shift_prior(amount)
        for i in range(len(self.others.estimates)):
            member(self.others, i).shift_prior(amount)

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        reward = self.observe(x, arm, reward)
        votes, epsilon = self.votes, self.epsilon(self.every_arm)
        psi = self.psi * self.reward_scale.unit() * (len(votes) * epsilon) ** (2 * self.decay)
        weight = min(self.weight(probability), len(self.others.estimates) + 1)
        impute(self.model, x, arm, reward, weight, self.targets)
        for each in range(len(votes)):
            votes[each] = 0.0
        self.model.predict(x)
        vote(self.model.estimates, self.every_arm, 1.0, votes)
        for i in range(len(self.others.estimates)):
            other = member(self.others, i)
            for each in range(len(votes)):
                bonus = psi * epsilon / (epsilon + (1 - epsilon) * votes[each] / (i + 1))
                other.learn(x, each, self.targets[each] + bonus, 1.0)
            other.predict(x)
            vote(other.estimates, self.every_arm, 1.0, votes)
        self.updates[0] += 1

"""Bagging: a vote among models that were fitted to different resamples of the past."""

import numpy as np
from numpy.random import Generator

from cbgym.agent.policy import Policy
from cbgym.agent.settings import Count, Probability
from cbgym.base.arrays import Bools, Floats
from cbgym.engine.stack import member
from cbgym.engine.state import compiled, state

from ..models.model import Model
from .explorer import Explorer, Weighting
from .voting import Voting, vote


class Bagging(Explorer):
    """Plays each arm with the share of `n_models` models that estimate it highest.

    Each model learns from a round a Poisson(1) number of times, which is the online bootstrap.
    With `floor=0` this is Bag and Bag-greedy of Bietti, Agarwal and Langford (2021), "A Contextual
    Bandit Bake-off": Thompson sampling with no posterior. Having no prior either, it can then
    settle for ever on the first arm that pays. `scores` are the models' mean estimates. A round
    costs `n_models` times the model's work.

    `model` and its settings are described under `Explorer`.

    Args:
        n_models: The number of models.
        greedy: Whether the first model learns from every round exactly once.
        floor: Each available arm keeps a probability of this times min(1 / K, 1 / sqrt(K·t)).
        weighting: `"importance"` weights each round by 1 / its probability. `"doubly-robust"`
            teaches every arm in every round. Both trade bias for noise, if the model is wrong.
        min_probability: A floor that does not shrink, to keep a log usable.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = Bagging(Box(-1, 1, (1,)), Discrete(2), seed=0, floor=0)
    >>> agent.update([1], arm=1, reward=1)
    >>> agent.probabilities([1])  # two models missed the round, and split their votes
    array([0.25, 0.75])
    """

    n_models: Count = 4
    greedy: bool = True
    floor: Probability = 0.5
    weighting: Weighting = None
    min_probability: Probability = 0.0

    def build_policy(self) -> Policy:
        models = self.models()
        members = models.copies(self.weighted_model(models, self.weighting), self.n_models)
        fields = self.fields(Ensemble(np.zeros(self.n_arms), members), self.min_probability)
        return Bootstrap(*fields, self.floor, self.greedy)


@state
class Ensemble(Model):
    """Predicts the mean of its members."""

    members: Model  # stacked, so `members.estimates` has a row for each

    def predict(self, x: Floats) -> None:
        rows = self.members.estimates
        for arm in range(len(self.estimates)):
            self.estimates[arm] = 0.0
        for i in range(len(rows)):
            member(self.members, i).predict(x)
            for arm in range(len(self.estimates)):
                self.estimates[arm] += rows[i, arm] / len(rows)

    def estimate(self, x: Floats, arm: int) -> float:
        return member(self.members, 0).estimate(x, arm)

    def restart(self) -> None:
        for i in range(len(self.members.estimates)):
            member(self.members, i).restart()

    def shift_prior(self, amount: float) -> None:
        for i in range(len(self.members.estimates)):
            member(self.members, i).shift_prior(amount)


@state
class Bootstrap(Voting):
    model: Ensemble  # type: ignore[assignment]
    greedy: bool

    def count_votes(self, mask: Bools, votes: Floats) -> None:
        estimates = self.model.members.estimates
        for i in range(len(estimates)):
            vote(estimates[i], mask, 1 / len(estimates), votes)

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        members, reward = self.model.members, self.observe(x, arm, reward)
        for i in range(len(members.estimates)):
            for _ in range(1 if self.greedy and i == 0 else _poisson(rng)):
                member(members, i).learn(x, arm, reward, self.weight(probability))
        self.updates[0] += 1


@compiled
def _poisson(rng: Generator) -> int:
    """The arrivals in one unit of time, at a rate of 1. `rng.poisson` allocates when compiled."""
    count, clock = 0, rng.standard_exponential()
    while clock < 1:
        count, clock = count + 1, clock + rng.standard_exponential()
    return count

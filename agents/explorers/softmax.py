"""Softmax, or Boltzmann, exploration."""

from typing import Annotated

import numpy as np
from numpy.random import Generator

from cbgym.agent.policy import Policy, highest
from cbgym.agent.settings import Probability, between
from cbgym.base.arrays import Bools, Floats
from cbgym.engine.softmax import softmax
from cbgym.engine.state import state

from .explorer import Exploration, Explorer, Weighting


class Softmax(Explorer):
    """Plays each arm with a probability in proportion to exp(estimate / temperature).

    By default, estimates are averages where there is no context, and ridge regressions where there
    is. See Sutton and Barto (1998), "Reinforcement Learning: An Introduction", section 2.3. Unlike
    there, an untried arm ties with the best. Otherwise it might never be played once another arm
    had paid well. That can still happen to an arm whose first rewards were unlucky, so regret is
    linear. A round costs O(K) beyond the model's work.

    `model` and its settings are described under `Explorer`.

    Args:
        temperature: An arm that trails by this much reward is played e times less often. By
            default 0.1 units of reward, where the unit is 1 for rewards from 0 to 1.
        weighting: `"importance"` weights each round by 1 / its probability. `"doubly-robust"`
            teaches every arm in every round. Both trade bias for noise, if the model is wrong.
        min_probability: A floor under each available arm's probability, to keep a log usable.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = Softmax(Box(0, 1), Discrete(2), temperature=1, model="averages")
    >>> agent.update(None, arm=0, reward=1000)
    >>> agent.update(None, arm=1, reward=999)
    >>> agent.probabilities(None).round(4)
    array([0.7311, 0.2689])
    """

    temperature: Annotated[float, between(1e-300, 1e300)] | None = None
    weighting: Weighting = None
    min_probability: Probability = 0.0

    def build_policy(self) -> Policy:
        model = self.weighted_model(self.models(), self.weighting)
        fields = self.fields(model, self.min_probability, self.temperature)
        return Boltzmann(*fields, self.temperature or 0.1, np.zeros(self.n_arms, bool))


@state
class Boltzmann(Exploration):
    temperature: float
    tried: Bools

    def explore(self, mask: Bools, out: Floats) -> None:
        estimates, unit = self.model.estimates, self.reward_scale.unit()
        best = estimates[highest(estimates, mask)[0]]
        for arm in range(len(mask)):
            out[arm] = (estimates[arm] - best) / unit if self.tried[arm] else 0.0
        softmax(out, 1 / self.temperature, mask, out)

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        self.model.learn(x, arm, self.observe(x, arm, reward), self.weight(probability))
        self.tried[arm] = True

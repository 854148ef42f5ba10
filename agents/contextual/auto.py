"""Auto: upper confidence bounds over an average of several models, with nothing to tune."""

import math

import numpy as np
from numpy.random import Generator

from cbgym.agent.agent import Agent
from cbgym.agent.policy import Policy
from cbgym.agent.settings import Probability
from cbgym.base.arrays import Bools, Floats, Ints
from cbgym.base.order import order_if_sorted, sample_rows
from cbgym.engine.argmax import highest
from cbgym.engine.near_best import share_near_best
from cbgym.engine.state import Derived, state
from cbgym.spaces import kind_of

from ..explorers.explorer import raise_to_floor
from ..models.ensemble import ensemble
from ..models.features import layout_for
from ..models.model import UncertainModel
from ..models.reward_summary import RewardSummary, reward_summary
from ..models.shared import shared

NEAR = 0.05  # bounds that differ by less than this share of the bonus are nearly tied
SURPRISE, SHARING = 2.0, 1.0  # see `Bonus`


class Auto(Agent):
    """The agent to use when you do not know which to use.

    It predicts each reward with a linear, a logistic and a quadratic regression, a small neural
    network, the nearest neighbours and Gaussian clusters, and takes the weighted average that has
    predicted best. In round t, an arm that was played n - 1 times has the upper bound

        estimate + noise·width·sqrt(ln(1 + t / n))

    where width is sqrt(xᵀA⁻¹x) of the linear regression. If rewards have no clear limit, an arm
    that has earned little gets more, since it may hide a large reward. The agent draws among the
    arms whose bounds are nearly the highest. When the problem changes, it forgets the rounds before
    the change. The noise and all scales are measured, so units do not matter.

    With no context only the linear regression is left, which is then each arm's average. A round
    costs O(K·d²) at worst, and some steps of training. Memory is fixed from the start.

    Args:
        min_probability: The least probability of each available arm. Set it if the log is to be
            evaluated offline, since without it most choices are certain.
        shared: Whether all arms share the models, which then see one arm's features at a time.
            By default they do if the space holds arm features, or knows a feature map that ties
            the arms together.

    Here arm 1 pays far from 500 and arm 0 near it, which a linear model cannot learn:

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = Auto(Box(0, 1000, (1,)), Discrete(2), seed=0)
    >>> for x in np.random.default_rng(0).uniform(0, 1000, (300, 1)):
    ...     arm = agent.act(x)
    ...     agent.update(x, arm, reward=20.0 if arm == (abs(x[0] - 500) > 250) else -5.0)
    >>> [agent.act([x]) for x in (50, 500, 950)]
    [1, 0, 1]
    """

    min_probability: Probability = 0.0
    shared: bool | None = None

    def build_policy(self) -> Policy:
        space, n_arms, rewards = self.observation_space, self.n_arms, reward_summary()
        if kind_of(space) == "hashed":
            raise ValueError("Auto needs fixed arms and features; for a HashedSpace use SquareCB")
        dim = 0 if kind_of(space) == "none" else self.context_dim
        layout = layout_for(space, n_arms, dim, shared=self.shared)
        self.transform, self.n_inputs = layout.transform, layout.n_inputs
        model: UncertainModel
        if layout.shared:
            features = layout.features(intercept=False)
            model = shared(ensemble(1, features.scales.shape[1], rewards, self.rng), features)
        else:
            model = ensemble(n_arms, dim, rewards, self.rng)
        sharing, surprise = (SHARING, 0.0) if layout.shared else (0.0, SURPRISE if dim else 0.0)
        pulls, earnings, a, b = np.zeros((4, n_arms))
        rounds, is_binary = np.zeros(1), np.ones(1)
        bonus = Bonus(rewards, pulls, earnings, rounds, is_binary, sharing, surprise, a, b)
        return NearBest(model, bonus, self.min_probability)

    def _learn_rows(self, inputs: Floats, arms: Ints, rewards: Floats, chances: Floats) -> None:
        """A sorted batch is shuffled first, since it would look like a problem that changes."""
        rows = sample_rows(len(arms))
        if (order := order_if_sorted(rewards, [arms[rows], *inputs[rows].T])) is not None:
            inputs, arms = inputs[order], arms[order]
            rewards, chances = rewards[order], chances[order]
        super()._learn_rows(inputs, arms, rewards, chances)


@state
class Bonus:
    """An arm's bonus is a·width + b·width², like the two terms of Bernstein's inequality.

    b is 0 unless the rewards have no clear limit, and the arm has earned less than half of an
    equal share. A large reward in a small region would not show in the noise until it was found.
    """

    rewards: RewardSummary  # the model's
    pulls: Floats  # of each arm. These three count from the last change of the problem.
    earnings: Floats  # each arm's total reward above the low end of the range
    rounds: Floats
    is_binary: Floats  # 1 while the rewards have had only two values, as clicks do
    sharing: float  # with shared models, t rounds count as this times sqrt(t) pulls of any arm
    surprise: float  # the weight of b
    a: Derived
    b: Derived

    def measure(self, best_estimate: float) -> None:
        rounds, noise, span = self.rounds[0], self.rewards.error_size(), self.rewards.span()
        if self.is_binary[0]:  # the noise is highest in contexts whose best arm pays half the time
            p = self.rewards.fraction(best_estimate)
            noise = min(max(noise, 0.85 * span * math.sqrt(p * (1 - p))), 1.5 * noise)
        has_limit = self.surprise == 0 or self.rewards.is_bounded()
        half_share = 0.0 if has_limit else self.earnings.sum() / (2 * len(self.pulls))
        for arm in range(len(self.pulls)):
            n = self.pulls[arm] + self.sharing * math.sqrt(rounds) + 1
            self.a[arm] = noise * math.sqrt(math.log1p((rounds + 1) / n))
            self.b[arm], earned = 0.0, self.earnings[arm] + span
            if 0 < earned < half_share:
                self.b[arm] = self.surprise * span * math.log(half_share / earned)

    def of(self, arm: int, width: float) -> float:
        bonus: float = self.a[arm] * width + self.b[arm] * min(width**2, 1.0)
        return bonus

    def learn(self, arm: int, reward: float) -> None:
        if self.rewards.age[0] <= self.rounds[0]:  # the model has just forgotten some rounds
            self.pulls.fill(0.0)
            self.earnings.fill(0.0)
            self.rounds[0] = 0.0
        self.is_binary[0] *= reward == self.rewards.ends[0] or reward == self.rewards.ends[1]
        self.pulls[arm] += 1
        self.earnings[arm] += self.rewards.span() * self.rewards.fraction(reward)
        self.rounds[0] += 1


@state
class NearBest(Policy):
    """Draws among the arms whose upper bounds are nearly the highest.

    An adversary cannot then tell which of two equally good arms comes next.
    """

    model: UncertainModel
    bonus: Bonus
    min_probability: float

    def scores(self, x: Floats, out: Floats) -> None:
        self.point_estimates(x, out)
        self.bonus.measure(max(out))
        for arm in range(len(out)):
            out[arm] += self.bonus.of(arm, self.model.width(arm))

    def point_estimates(self, x: Floats, out: Floats) -> None:
        self.model.predict(x)
        for arm in range(len(out)):
            out[arm] = self.model.estimates[arm]

    def probabilities(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> None:
        self.model.predict_available(x, mask)
        leader, _ = highest(self.model.estimates, mask)
        self.bonus.measure(self.model.estimates[leader])
        share_near_best(self.model, self.bonus, NEAR, mask, out)
        if self.min_probability:
            raise_to_floor(out, mask, self.min_probability)

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        self.model.learn(x, arm, reward, 1.0)
        self.bonus.learn(arm, reward)

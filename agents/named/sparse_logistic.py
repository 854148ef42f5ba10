"""Bayesian logistic regression on every pair of a user's term and an arm's term.

    log-odds(user, arm) = Σᵢ Σⱼ wᵢⱼ·xᵢ·zⱼ

x holds the user's terms and z the arm's. Both start with a constant 1, so the sum includes the
intercept and each term's own effect. Each weight has an independent Gaussian posterior, updated
one round at a time, as in Graepel, Candela, Borchert and Herbrich (2010), "Web-Scale Bayesian
Click-Through Rate Prediction", but with a logistic link and Laplace's approximation.

All weights of one pair of columns, such as city × brand, share the prior N(0, σ²), and `priors.py`
estimates each σ² from the weights. So pairs of columns that matter are learned quickly, the others
are held near 0, and there is nothing to tune.

Rewards other than clicks are scaled to lie from 0 to 1, and weighted by 1/φ, where φ is their
dispersion (Wedderburn, 1974, "Quasi-Likelihood Functions"). A round costs O(len(x)·len(z)).
"""

import math

import numpy as np
from numpy.typing import NDArray

from cbgym.base.arrays import Floats
from cbgym.engine.pairs import PairIndex, pair_index
from cbgym.engine.state import compiled, state
from cbgym.features.terms import CONSTANT, Terms

from ..models.logistic import sigmoid
from .maillard import variance_to_explore
from .priors import first_priors, group_of
from .reward_range import RewardRange, reward_range

PRECISION, SHIFT = range(2)
_ARM, _ROUNDS_LEFT = range(2)
TRIAL_ROUNDS = 1200  # after an outlier, in which its arm is played more
FADE = 0.99  # each review keeps this share of the evidence, since early rounds met a poor model


@state
class SparseLogistic:
    """The posterior. Weight 0 stands for every pair that was never seen, and has no evidence."""

    index: PairIndex  # each pair's weight
    evidence: Floats  # for each weight, the data's precision, and that times the data's estimate
    groups: NDArray[np.int16]  # each weight's pair of columns
    priors: Floats  # σ² for each pair of columns
    rewards: RewardRange
    trusted: Floats  # the range of the rewards under which the evidence was gathered
    trial: Floats  # the key of the arm that last paid an outlier, and the rounds left to test it

    def posterior(self, weight: int, group: int) -> tuple[float, float]:
        """The mean and the variance of a weight."""
        prior = self.priors[group]
        variance = prior / (1 + prior * self.evidence[weight, PRECISION])
        return variance * self.evidence[weight, SHIFT], variance

    def effect(self, user: Terms, n_user: int, key: int, column: int) -> tuple[float, float]:
        """The mean of Σᵢ wᵢⱼ·xᵢ for one term j of an arm, and its variance to explore."""
        mean = variance = 0.0
        for i in range(n_user):
            weight = self.index.find(user.keys[i], key)
            m, v = self.posterior(weight, group_of(user.columns[i], column))
            mean += m * user.values[i]
            learned = v * self.evidence[weight, PRECISION]
            variance += variance_to_explore(v, learned) * user.values[i] ** 2
        return mean, variance

    def learn(self, weights: Terms, n: int, reward: float, count: float) -> None:
        """Learn from a round. `weights` holds its n weights, their groups and their xᵢ·zⱼ."""
        self.follow_range(reward)
        mean = variance = 0.0
        for k in range(n):
            m, v = self.posterior(weights.keys[k], weights.columns[k])
            mean += m * weights.values[k]
            variance += v * weights.values[k] ** 2

        outcome = self.rewards.outcome(reward)
        self.rewards.measure(outcome, sigmoid(mean))
        gradient, curvature = laplace(mean, variance, outcome, count / self.rewards.dispersion())
        for k in range(n):
            weight, x = weights.keys[k], weights.values[k]
            m, v = self.posterior(weight, weights.columns[k])
            # The uncertainty of the other weights acts as extra noise for this one.
            precision = curvature * x**2 / (1 + curvature * max(variance - v * x**2, 0.0))
            self.evidence[weight, PRECISION] += precision
            self.evidence[weight, SHIFT] += precision * m + gradient * x * (1 + precision * v)
        # The intercept starts far from its value and moves with the policy, so it soon forgets.
        self.discount(self.index.find(CONSTANT, CONSTANT), 1 - 3 / (self.rewards.count() + 3))

    def follow_outlier(self, arm_key: int, reward: float) -> None:
        """One huge reward may be a mistake or a rare sale. Only more plays of its arm can tell."""
        self.trial[_ROUNDS_LEFT] = max(self.trial[_ROUNDS_LEFT] - 1, 0.0)
        if self.rewards.is_far_above(reward):
            self.trial[_ARM], self.trial[_ROUNDS_LEFT] = arm_key, TRIAL_ROUNDS

    def key_on_trial(self) -> float:
        """The key of the arm that is being tested, or -1."""
        key: float = self.trial[_ARM] if self.trial[_ROUNDS_LEFT] > 0 else -1.0
        return key

    def discount(self, weight: int, factor: float) -> None:
        self.evidence[weight, PRECISION] *= factor
        self.evidence[weight, SHIFT] *= factor

    def review(self, out: Floats) -> None:
        """Let the evidence fade, and add the sums that `estimate_priors` needs to `out`."""
        for weight in range(1, self.index.count() + 1):
            group = self.groups[weight]
            self.discount(weight, FADE)
            mean, variance = self.posterior(weight, group)
            learned = variance * self.evidence[weight, PRECISION]
            out[group, 0] += mean**2
            out[group, 1] += learned
            out[group, 2] += learned**2
            out[group, 3] += 1

    def follow_range(self, reward: float) -> None:
        """Keep the model valid when a reward changes the range, and so the meaning of 0 and 1."""
        rewards, trusted = self.rewards, self.trusted
        before = rewards.outcome(rewards.mean())
        rewards.widen(reward)
        after = rewards.outcome(rewards.mean())
        if after != before and min(before, after) > 0 and max(before, after) < 1:
            intercept = self.index.find(CONSTANT, CONSTANT)
            change = math.log(after / (1 - after)) - math.log(before / (1 - before))
            self.evidence[intercept, SHIFT] += change * self.evidence[intercept, PRECISION]

        low, high = rewards.ends[0], rewards.ends[1]
        common = min(high, trusted[1]) - max(low, trusted[0])
        overlap = max(common, 0.0) / (max(high, trusted[1]) - min(low, trusted[0]))
        if overlap < 2 / 3:
            trusted[0], trusted[1], self.trial[_ROUNDS_LEFT] = low, high, 0.0
            for weight in range(1, self.index.count() + 1):
                self.discount(weight, overlap)


@compiled
def laplace(mean: float, variance: float, outcome: float, weight: float) -> tuple[float, float]:
    """The gradient and the curvature of the log-likelihood, at the most probable log-odds."""
    change, p = 0.0, sigmoid(mean)
    for _ in range(30):  # Newton's method
        step = (variance * weight * (outcome - p) - change) / (1 + variance * weight * p * (1 - p))
        change += min(max(step, -1.0), 1.0)
        p = sigmoid(mean + change)
        if abs(step) < 1e-3:
            break
    return change / variance, weight * p * (1 - p)


def sparse_logistic(capacity: int) -> SparseLogistic:
    """The prior, with room for this many weights."""
    return SparseLogistic(
        index=pair_index(capacity),
        evidence=np.zeros((capacity + 1, 2)),
        groups=np.zeros(capacity + 1, np.int16),
        priors=first_priors(),
        rewards=reward_range(),
        trusted=np.array([0.0, 1.0]),
        trial=np.zeros(2),
    )

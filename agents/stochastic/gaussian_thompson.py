"""Thompson sampling for rewards of any size."""

import math
from typing import Annotated

import numpy as np
from numpy.random import Generator

from cbgym.agent.arm_statistics import Totals
from cbgym.agent.averaging_agent import AveragingAgent
from cbgym.agent.policy import Policy, Sampler, best_arm
from cbgym.agent.rewards import AnyRewards, any_rewards
from cbgym.agent.settings import (
    PerArm,
    Positive,
    RealPerArm,
    between,
    for_each_arm,
    one_or_each,
)
from cbgym.base.arguments import LARGEST
from cbgym.base.arrays import Bools, Floats
from cbgym.engine.normal_argmax import NormalArgmax, normal_argmax
from cbgym.engine.state import Derived, state

StdPerArm = Annotated[PerArm, one_or_each(between(1 / LARGEST, LARGEST))]


class GaussianThompson(AveragingAgent):
    """Draws a mean for each arm from its Gaussian posterior, and plays the highest.

    The noise is taken to be Gaussian, with variance σ². Under the default, flat prior, untried
    arms come first, and an arm's posterior after n updates is N(average, σ²/n). See Lattimore and
    Szepesvári (2020), "Bandit Algorithms", section 36.2. It ignores the context. `scores` are the
    posterior means, and `probabilities` is a numerical integral. A round costs O(K).

    Args:
        noise_std: σ. By default half the rewards' range, or if they have none, as measured.
        prior_mean: The mean of the prior: one number, or one for each arm.
        prior_std: Its standard deviation, likewise; or None for a flat prior.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = GaussianThompson(Box(0, 1), Discrete(2), noise_std=1, prior_std=1)
    >>> agent.update(None, arm=1, reward=-3)
    >>> agent.scores(None)
    array([ 0. , -1.5])
    """

    noise_std: Positive | None = None
    prior_mean: RealPerArm = 0.0
    prior_std: StdPerArm | None = None

    def build_policy(self) -> Policy:
        counts, sums, means, stds, draws = np.zeros((5, self.n_arms))
        rewards = any_rewards(self, adaptive=self.noise_std is None)
        if self.prior_std is None and np.ndim(self.prior_mean):
            raise ValueError("a prior_mean for each arm has no effect without a prior_std")
        prior_mean = for_each_arm("prior_mean", self.prior_mean, self.n_arms)
        prior_std = for_each_arm("prior_std", self.prior_std or math.inf, self.n_arms)
        settings = self.noise_std or 1.0, prior_mean, prior_std**-2
        model, normals = Totals(counts, sums), normal_argmax(self.n_arms)
        return GaussianPosteriors(model, rewards, *settings, means, stds, draws, normals)


@state
class GaussianPosteriors(Sampler):
    model: Totals
    rewards: AnyRewards
    noise_std: float  # 1 if the noise is measured
    prior_mean: Derived
    prior_precision: Derived
    means: Derived
    stds: Derived
    draws: Derived
    normals: NormalArgmax

    def prepare(self, x: Floats) -> None:
        """Work out each arm's posterior. The prior counts as `weight` rewards at its mean."""
        noise = self.noise_std * self.rewards.noise_bound()
        for arm in range(len(self.means)):
            weight = noise**2 * self.prior_precision[arm]
            n, total = self.model.counts[arm] + weight, self.model.sums[arm]
            self.means[arm] = (total + weight * self.prior_mean[arm]) / n if n else math.inf
            self.stds[arm] = noise / math.sqrt(n) if n else 0.0

    def sample(self, mask: Bools, rng: Generator) -> int:
        for arm in range(len(mask)):
            self.draws[arm] = self.means[arm] + self.stds[arm] * rng.standard_normal()
        return best_arm(self.draws, mask, rng)[0]

    def probabilities(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> None:
        self.prepare(x)
        for arm in range(len(mask)):
            self.normals.means[arm], self.normals.stds[arm] = self.means[arm], self.stds[arm]
        self.normals.probabilities(mask, out)

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        mean = self.model.mean_or(arm, self.rewards.scale.mean())
        self.model.add(arm, self.rewards.take(arm, reward, mean)[0])
        if self.rewards.restart_if_misled():
            self.model.restart()

    def scores(self, x: Floats, out: Floats) -> None:
        self.prepare(x)
        for arm in range(len(out)):
            out[arm] = self.means[arm] if self.means[arm] < math.inf else self.prior_mean[arm]

    def point_estimates(self, x: Floats, out: Floats) -> None:
        self.prepare(x)
        for arm in range(len(out)):
            out[arm] = self.means[arm] if self.means[arm] < math.inf else -math.inf

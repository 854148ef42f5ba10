"""Thompson sampling for rewards from 0 to 1."""

import numpy as np
from numpy.random import Generator

from cbgym.agent.arm_statistics import Totals
from cbgym.agent.averaging_agent import AveragingAgent
from cbgym.agent.policy import Policy, Sampler
from cbgym.agent.rewards import BoundedRewards, Range, bounded_rewards
from cbgym.agent.settings import PositivePerArm, for_each_arm
from cbgym.base.arrays import Bools, Floats
from cbgym.engine.beta_argmax import BetaArgmax, beta_argmax
from cbgym.engine.beta_draws import BetaDraws, beta_draws
from cbgym.engine.state import Derived, state


class ThompsonSampling(AveragingAgent):
    """Draws a mean for each arm from its Beta posterior, and plays the highest.

    The posterior is Beta(alpha + Σ reward, beta + Σ (1 - reward)), as in Chapelle and Li (2011),
    "An Empirical Evaluation of Thompson Sampling", Algorithm 2; a reward between 0 and 1 counts as
    that fraction of a success. It ignores the context. `scores` are the posterior means, and
    `probabilities` is a numerical integral or, while a parameter is below 1, an estimate from 1,000
    draws. A round costs O(K).

    Args:
        alpha: The prior's successes: one number, or one for each arm.
        beta: The prior's failures, likewise.
        reward_range: The lowest and highest reward. By default 0 to 1, or the environment's own.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = ThompsonSampling(Box(0, 1), Discrete(2))
    >>> agent.update(None, arm=1, reward=1)
    >>> agent.scores(None).round(2)
    array([0.5 , 0.67])
    """

    alpha: PositivePerArm = 1.0
    beta: PositivePerArm = 1.0
    reward_range: Range | None = None

    def build_policy(self) -> Policy:
        model = Totals(counts=np.zeros(self.n_arms), sums=np.zeros(self.n_arms))
        rewards = bounded_rewards(self, otherwise="GaussianThompson")
        alpha = for_each_arm("alpha", self.alpha, self.n_arms)
        beta = for_each_arm("beta", self.beta, self.n_arms)
        draws, chances = beta_draws(self.n_arms), beta_argmax(self.n_arms)
        return BetaPosteriors(model, rewards, alpha, beta, draws, chances)


@state
class BetaPosteriors(Sampler):
    model: Totals
    rewards: BoundedRewards
    alpha: Derived
    beta: Derived
    draws: BetaDraws
    chances: BetaArgmax

    def posterior(self, arm: int) -> tuple[float, float]:
        """The two parameters of an arm's Beta distribution."""
        successes = self.model.sums[arm]
        return self.alpha[arm] + successes, self.beta[arm] + (self.model.counts[arm] - successes)

    def sample(self, mask: Bools, rng: Generator) -> int:
        """Draw once from each arm's `posterior`, and give the arm with the highest draw."""
        return self.draws.argmax(self, mask, rng)

    def probabilities(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> None:
        if self.chances.describe(self, mask):
            self.chances.probabilities(mask, out)
        else:
            self.count_samples(mask, rng, out)

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        self.model.add(arm, self.rewards.fraction(reward))

    def scores(self, x: Floats, out: Floats) -> None:
        for arm in range(len(out)):
            a, b = self.posterior(arm)
            out[arm] = self.rewards.original(a / (a + b))

    def is_valid(self) -> bool:
        return bool(((self.model.sums >= 0) & (self.model.sums <= self.model.counts)).all())

"""The gradient bandit: policy gradient with one state."""

import numpy as np
from numpy.random import Generator

from cbgym.agent.agent import Agent
from cbgym.agent.arm_statistics import Totals
from cbgym.agent.learned import learned
from cbgym.agent.policy import Policy, draw
from cbgym.agent.rewards import AnyRewards, any_rewards
from cbgym.agent.settings import Positive, scaled
from cbgym.base.arrays import Bools, Floats
from cbgym.engine.softmax import softmax
from cbgym.engine.state import Derived, state


class GradientBandit(Agent):
    """Draws arms from a softmax π of preferences, and moves these up the gradient of the reward.

    After arm A pays R, each arm a's preference gains learning_rate·(R - baseline)·([a = A] - π(a)).
    The baseline is the average of the earlier rewards, or at first R itself. See Sutton and Barto
    (2018), "Reinforcement Learning: An Introduction", section 2.8. The step uses the current π,
    over the arms available at the last choice, so it is the true gradient only for the agent's own,
    latest choice. It ignores the context. `scores` are the preferences. A round costs O(K).

    Args:
        learning_rate: The size of a step. By default 0.1, divided by the size of the rewards.
        baseline: Whether to subtract the baseline.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = GradientBandit(Box(0, 1), Discrete(2), baseline=False)
    >>> agent.update(None, arm=0, reward=1)
    >>> agent.scores(None)
    array([ 0.05, -0.05])
    """

    n_inputs = 0

    learning_rate: Positive = scaled(0.1)
    baseline: bool = True

    @learned
    def preferences(self) -> Floats:
        """Each arm's preference."""
        return self.scores(())

    def build_policy(self) -> Policy:
        return Preferences(
            preferences=np.zeros(self.n_arms),
            overall=Totals(np.zeros(1), np.zeros(1)),
            rewards=any_rewards(self, adaptive=isinstance(self.learning_rate, scaled)),
            learning_rate=self.learning_rate,
            baseline=self.baseline,
            offered=np.ones(self.n_arms, bool),
            shares=np.zeros(self.n_arms),
        )


@state
class Preferences(Policy):
    preferences: Floats
    overall: Totals  # of all rewards, as one arm
    rewards: AnyRewards
    learning_rate: float
    baseline: bool
    offered: Bools  # the arms available at the last choice, or all arms once its reward has come
    shares: Derived

    def scores(self, x: Floats, out: Floats) -> None:
        for arm in range(len(out)):
            out[arm] = self.preferences[arm]

    def probabilities(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> None:
        softmax(self.preferences, 1.0, mask, out)

    def choose(self, x: Floats, mask: Bools, rng: Generator, out: Floats) -> tuple[int, float]:
        for arm in range(len(mask)):
            self.offered[arm] = mask[arm]
        self.probabilities(x, mask, rng, out)
        return draw(out, rng)

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        usual = self.overall.mean_or(0, reward)
        reward = self.rewards.take(arm, reward, usual)[0]
        advantage = reward - usual if self.baseline else reward
        step = self.learning_rate * advantage / self.rewards.unit()
        self.offered[arm] = True
        softmax(self.preferences, 1.0, self.offered, self.shares)
        for other in range(len(self.shares)):
            self.preferences[other] += step * ((other == arm) - self.shares[other])
            self.offered[other] = True
        self.overall.add(0, reward)
        if self.rewards.restart_if_misled():
            self.overall.restart()
            self.preferences.fill(0.0)

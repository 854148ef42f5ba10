"""Hedge: exponential weights, for a learner who sees every arm's reward."""

import math
from typing import Any, NoReturn

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from cbgym.agent.agent import ROUND_METHODS, Agent
from cbgym.agent.policy import Policy
from cbgym.agent.rewards import Range, bounded_rewards
from cbgym.agent.settings import Count, Positive
from cbgym.base.arguments import numbers
from cbgym.base.arrays import Floats
from cbgym.engine.state import state

from .exponential_weights import Losses, learning_rate_of


class Hedge(Agent):
    """Draws each arm in proportion to exp(-η·L), where L is its total loss, 1 - reward.

    It stands outside the agent contract: `update(context, rewards)` takes all arms' rewards, which
    an environment with `full_information=True` shows as `env.unwrapped.all_rewards`. See Freund
    and Schapire (1997), "A Decision-Theoretic Generalization of On-Line Learning". In round t,
    η = 2·sqrt(ln K / t), for regret of at most sqrt(T·ln K); with a horizon, η = sqrt(8 ln K / T).
    It ignores the context. `scores` are average rewards. A round costs O(K).

    Args:
        learning_rate: A fixed η, in place of the schedule.
        horizon: The number of rounds T, if known.
        reward_range: The lowest and highest reward. By default 0 to 1, or the environment's own.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = Hedge(Box(0, 1), Discrete(2), learning_rate=1)
    >>> agent.update(None, rewards=[0, 1])
    >>> agent.probabilities(None).round(4)
    array([0.2689, 0.7311])
    """

    sees = "rewards"
    learning_rate: Positive | None = None
    horizon: Count | None = None
    reward_range: Range | None = None

    def build_policy(self) -> Policy:
        self.n_inputs = self.n_arms
        rewards = bounded_rewards(self, otherwise="UCB")
        rate = learning_rate_of(4 * math.log(self.n_arms), self.learning_rate, self.horizon)
        return FullLosses.over(self.n_arms, self.n_arms, rewards, rate)

    def update(self, context: ArrayLike, rewards: ArrayLike) -> None:  # type: ignore[override]
        """Learn from every arm's reward in one round."""
        shown = numbers("rewards", rewards)
        if len(shown) != self.n_arms:
            raise ValueError(f"rewards must have {self.n_arms} entries, one per arm, got {shown}")
        self.check_rewards(shown)
        with self._lock:
            self.session.x[...] = shown
            self._update(0, 0.0, 1.0)

    def fit(self, log: Any) -> NoReturn:
        raise ValueError("Hedge needs all arms' rewards, and a log holds one a round; use EXP3")

    def inputs(self, contexts: Any) -> NDArray[Any]:
        return np.zeros((len(contexts), self.n_arms))

    @property
    def is_compiled(self) -> bool:
        return self._inherits(Hedge, *ROUND_METHODS)


@state
class FullLosses(Losses):
    """`x` holds all arms' rewards, and only `learn` looks at it."""

    def learn(self, x: Floats, arm: int, reward: float, probability: float, rng: Generator) -> None:
        for each in range(len(x)):
            self.losses[each] += 1 - self.rewards.fraction(x[each])
        self.updates[0] += 1

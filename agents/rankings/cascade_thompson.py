"""Thompson sampling for lists."""

from typing import Any

from numpy.random import Generator

from cbgym.agent.policy import Policy
from cbgym.base.arrays import Floats
from cbgym.engine.beta_draws import draw_beta
from cbgym.engine.state import state

from ..stochastic.thompson import BetaPosteriors, ThompsonSampling


class CascadeThompson(ThompsonSampling):
    """Draws once from each arm's Beta posterior, and lists the highest draws in falling order.

    An arm's posterior counts only the rounds in which it was seen. This is CTS of Zhong, Cheung
    and Tan (2021), "Thompson Sampling Algorithms for Cascading Bandits". Where every slot is seen,
    it is MP-TS of Komiyama, Honda and Nakagawa (2015). `ThompsonSampling`, whose arguments it
    takes, draws again for each slot, and so does `decide`. A round with k slots costs O(k·K).

    >>> from gymnasium.spaces import Box, MultiDiscrete
    >>> agent = CascadeThompson(Box(0, 1), MultiDiscrete([3, 3]))
    >>> agent.update(None, arms=[1, 2], rewards=[1, float("nan")])
    >>> agent.scores(None).round(2)
    array([0.5 , 0.67, 0.5 ])
    """

    def build_policy(self) -> Policy:
        fields: Any = super().build_policy()
        return OneDrawEach(*fields)


@state
class OneDrawEach(BetaPosteriors):
    def draw_scores(self, rng: Generator, out: Floats) -> None:
        for arm in range(len(out)):
            a, b = self.posterior(arm)
            out[arm] = draw_beta(a, b, rng)

"""CascadeUCB1 and CascadeKL-UCB: show the arms with the highest upper bounds."""

import math

from cbgym.agent.index_agent import IndexAgent
from cbgym.agent.settings import NonNegative

from ..stochastic.klucb import KLUCB


class CascadeUCB(IndexAgent):
    """Lists the arms with the highest mean + alpha·sqrt(1.5 ln t / n), in falling order.

    t counts the rounds, and n those in which the arm was seen. An arm that was never seen comes
    first. This is CascadeUCB1 of Kveton, Szepesvári, Wen and Ashkan (2015), "Cascading Bandits:
    Learning to Rank in the Cascade Model". Where every slot is seen, it is their CombUCB1. It
    ignores the context. A round with k slots costs O(k·K), and O(k) while the list is clear.

    Args:
        alpha: Scales the bonus.

    >>> from gymnasium.spaces import Box, MultiDiscrete
    >>> agent = CascadeUCB(Box(0, 1), MultiDiscrete([3, 3]))
    >>> agent.update(None, arms=[0, 1], rewards=[0, 1])
    >>> agent.act(None)
    array([2, 1])
    """

    reward_range = (0.0, 1.0)
    reward_hint = "it is made for clicks, and UCB takes any rewards"
    alpha: NonNegative = 1.0

    def index(self, mean: float, count: float, t: float) -> float:
        return mean + self.alpha * math.sqrt(1.5 * math.log(t) / count)


class CascadeKLUCB(KLUCB):
    """Lists the arms with the highest q for which n·KL(mean, q) ≤ ln t + 3 ln ln t.

    This is CascadeKL-UCB, from the same paper as `CascadeUCB`. It has far less regret where clicks
    are rare. The second term is left out while it is negative. The arguments are `KLUCB`'s.

    >>> from gymnasium.spaces import Box, MultiDiscrete
    >>> agent = CascadeKLUCB(Box(0, 1), MultiDiscrete([2, 2]))
    >>> for _ in range(2):
    ...     agent.update(None, arms=[0, 1], rewards=[0, 1])
    >>> agent.scores(None).round(3)
    array([0.293, 1.   ])
    """

    def budget(self, count: float, t: float) -> float:
        log_t = math.log(t / count if self.plus else t)
        return (log_t + 3 * math.log(max(log_t, 1.0))) / count

"""FastCB: inverse gap weighting by relative gaps, for rare rewards."""

from cbgym.agent.policy import Policy
from cbgym.agent.settings import Probability
from cbgym.base.arrays import Floats
from cbgym.engine.state import state

from ..models.model import stretched
from .explorer import Explorer
from .squarecb import Gamma, InverseGaps


class FastCB(Explorer):
    """Plays an arm with probability b / (K·b + γ·(b - its estimate)), for a best estimate b.

    The best arm gets what is left. This is the form for rewards, from 0 to 1, of Foster and
    Krishnamurthy (2021), "Efficient First-Order Contextual Bandits: Prediction, Allocation, and
    Triangular Discrimination". Its regret grows with the root of the best total reward, not of the
    horizon, which suits clicks. That needs a model fitted by log loss, so the default is logistic
    regression, or averages where there is no context. A round costs O(K) beyond the model's work.

    `model` and its settings are described under `Explorer`.

    Args:
        gamma: A fixed γ. The higher, the less exploration.
        gamma_scale: Unless `gamma` is given, γ is this times sqrt(K·t) in round t. By default
            it is 2, and rewards that cover under a third of 0 to 1 are stretched.
        min_probability: A floor under each available arm's probability, to keep a log usable.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = FastCB(Box(0, 1), Discrete(2), gamma=16, model="averages")
    >>> agent.update(None, arm=0, reward=0.02)
    >>> agent.update(None, arm=1, reward=0.01)
    >>> agent.probabilities(None)
    array([0.9, 0.1])
    """

    gamma: Gamma | None = None
    gamma_scale: Gamma | None = None
    min_probability: Probability = 0.0

    def build_policy(self) -> Policy:
        model = self.models(usual="logistic").build()
        self.reward_range, self.reward_hint = (0.0, 1.0), "SquareCB takes any rewards"
        fields = self.fields(model, self.min_probability, self.gamma, self.gamma_scale)
        if self.gamma is not None:
            return RelativeGaps(*fields, self.gamma, False)
        return RelativeGaps(*fields, 2.0 if self.gamma_scale is None else self.gamma_scale, True)


@state
class RelativeGaps(InverseGaps):
    """SquareCB's 1 / (K + γ·gap), with each gap as a share of the best estimate."""

    def gap(self, best: float, estimate: float) -> float:
        return 1 - max(estimate, 0.0) / best if best > 0 else 0.0

    def observe(self, x: Floats, arm: int, reward: float) -> float:
        return stretched(self.reward_scale, reward)

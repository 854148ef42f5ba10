"""Optimism and posterior sampling over logistic regression, for yes-or-no rewards."""

from cbgym.agent.policy import Policy
from cbgym.agent.settings import NonNegative
from cbgym.base.arrays import Floats
from cbgym.engine.state import state

from ..models.logistic import LogOdds
from ..models.model import stretched
from .linear_agent import LinearAgent
from .linear_thompson import IndependentDraws, SharedDraws
from .linucb import UpperBound

_HINT = "LinUCB and LinearThompson take any rewards"


class LogisticUCB(LinearAgent):
    """Plays the arm with the highest θ·x + alpha·sqrt(xᵀA⁻¹x), where θ·x is the log-odds of a 1.

    N(θ, A⁻¹) is a Laplace approximation of the posterior, renewed each round, with
    A = ridge·I + Σ p(1 - p)·x·xᵀ. This is the LinUCB of Chapelle and Li (2011), "An Empirical
    Evaluation of Thompson Sampling", section 4, with a full matrix in place of a diagonal.
    Rewards run from 0 to 1, and `scores` are log-odds. A round costs about twice `LinUCB`'s.

    Args:
        alpha: The weight of the width. A number gives the paper's rule. By default it is
            sqrt(1 + ln(t) / 2), and rewards that cover under a third of 0 to 1 are stretched.
        ridge: The precision of the prior that θ is 0.
        intercept: Whether to append a constant 1 to the features.
        feature_map: As for `LinUCB`.
        shared: As for `LinUCB`.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = LogisticUCB(Box(-1, 1, (1,)), Discrete(2), alpha=2, intercept=False)
    >>> agent.update([1], arm=0, reward=1)
    >>> agent.scores([1]).round(2)
    array([2.2, 2. ])
    """

    reward_range, reward_hint = (0.0, 1.0), _HINT
    alpha: NonNegative | None = None

    def build_policy(self) -> Policy:
        linear = self.build_model()
        model = LogOdds(linear.estimates, linear)
        return LogOddsBound.over(model, self.observation_space, self.alpha)


class LogisticThompson(LinearAgent):
    """Draws θ̃ from N(θ, scale²·A⁻¹), and plays the arm with the highest log-odds θ̃·x.

    θ and A are those of `LogisticUCB`. This is Chapelle and Li (2011), "An Empirical Evaluation
    of Thompson Sampling", Algorithm 3, with a full matrix in place of a diagonal. Rewards run
    from 0 to 1, `scores` are log-odds, and `probabilities` is found as for `LinearThompson`. A
    round costs about twice `LinUCB`'s.

    Args:
        scale: How widely to sample: 1 is the posterior, and less explores less. By default it is
            1, and rewards that cover under a third of 0 to 1 are stretched.
        ridge: The precision of the prior that θ is 0.
        intercept: Whether to append a constant 1 to the features.
        feature_map: As for `LinUCB`.
        shared: As for `LinUCB`.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = LogisticThompson(Box(-1, 1, (1,)), Discrete(2), intercept=False)
    >>> agent.update([1], arm=0, reward=1)
    >>> agent.scores([1]).round(2)
    array([0.4, 0. ])
    """

    reward_range, reward_hint = (0.0, 1.0), _HINT
    scale: NonNegative | None = None

    def build_policy(self) -> Policy:
        linear = self.build_model()
        model = LogOdds(linear.estimates, linear)
        rule = SharedLogOdds if self.shared else IndependentLogOdds
        return rule.over(model, self.observation_space, self.n_arms, self.scale)


# These are the linear agents' rules. A holds the noise p(1 - p) already, so none is measured.


@state
class LogOddsBound(UpperBound):
    def alpha(self) -> float:
        return self.reward_scale.growth() if self.reward_scale.adaptive else self.fixed_alpha

    def observe(self, x: Floats, arm: int, reward: float) -> float:
        return stretched(self.reward_scale, reward)


@state
class SharedLogOdds(SharedDraws):
    def scale(self) -> float:
        return 1.0 if self.reward_scale.adaptive else self.fixed_scale

    def observe(self, x: Floats, arm: int, reward: float) -> float:
        return stretched(self.reward_scale, reward)


@state
class IndependentLogOdds(IndependentDraws):
    scale, observe = SharedLogOdds.scale, SharedLogOdds.observe

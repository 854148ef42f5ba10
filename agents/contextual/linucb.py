"""LinUCB: an upper confidence bound over ridge regression."""

import numpy as np

from cbgym.agent.policy import Policy
from cbgym.agent.reward_scale import reward_scale
from cbgym.agent.settings import NonNegative, PositiveFraction
from cbgym.engine.state import state

from ..models.ellipsoid import ellipsoid
from ..models.model import UncertainModel
from .linear_agent import LinearAgent
from .optimism import Optimism


class LinUCB(LinearAgent):
    """Plays the arm with the highest θ·x + alpha·sqrt(xᵀA⁻¹x).

    For each arm, A = ridge·I + Σ x·xᵀ and θ = A⁻¹·Σ reward·x, over the rounds in which it was
    played. This is the disjoint form of Li, Chu, Langford and Schapire (2010), "A
    Contextual-Bandit Approach to Personalized News Article Recommendation", Algorithm 1.
    A round costs O(K·d²) at worst, and O(K·d + d²) once most arms are clearly worse.

    Where the observation space says that it holds arm features, or knows a feature map that
    ties the arms together, x is the arm's features ψ(context, arm), and all arms share A and θ.

    Args:
        alpha: The weight of the width. A number gives the paper's rule. By default it is the
            measured noise times sqrt(1 + ln(t) / 2), and the intercept starts at the mean reward.
        ridge: The weight of the prior that θ is 0.
        intercept: Whether to append a constant 1 to x.
        feature_map: ψ, in place of the space's: a function `(context, arm) -> vector`, a
            `FeatureMap` or its kind, or `"arm-features"` if the context is one vector per arm.
        shared: Whether arms share A and θ. With False, a map that only the space knows is unused.
        discount: Below 1, a round that is s updates old counts discountˢ times, and the prior
            counts in full. This is D-LinUCB of Russac, Vernade and Cappé (2019), "Weighted Linear
            Bandits for Non-Stationary Environments". A round then costs O(d³) for each A.
        delta: If given, alpha is 1 by default, and each width is multiplied by the radius within
            which θ stays with probability 1 - delta: noise_std·sqrt(2 ln(1/delta) +
            ln det(A/ridge)) + sqrt(ridge)·theta_norm, with the determinant over all arms. This is
            OFUL of Abbasi-Yadkori, Pál and Szepesvári (2011), "Improved Algorithms for Linear
            Stochastic Bandits", Theorem 2. It explores far more than most problems need.
        noise_std: With `delta`: the noise is sub-Gaussian with this parameter.
        theta_norm: With `delta`: a bound on the length of the true θ, all arms' end to end.

    >>> from gymnasium.spaces import Box, Discrete
    >>> agent = LinUCB(Box(-1, 1, (2,)), Discrete(2), alpha=1, intercept=False)
    >>> agent.update([1, 0], arm=0, reward=1)
    >>> agent.theta[0], agent.scores([1, 0]).round(4)
    (array([0.5, 0. ]), array([1.2071, 1.    ]))
    """

    alpha: NonNegative | None = None
    discount: PositiveFraction = 1.0
    delta: PositiveFraction | None = None
    noise_std: NonNegative = 1.0
    theta_norm: NonNegative = 1.0

    def build_policy(self) -> Policy:
        model = self.build_model(self.discount)
        if self.delta is not None:
            if self.discount < 1:
                raise ValueError("the radius for delta holds only with discount=1; set alpha")
            model = ellipsoid(model, self.ridge, self.delta, self.noise_std, self.theta_norm)
            self.alpha = 1.0 if self.alpha is None else self.alpha
        elif (self.noise_std, self.theta_norm) != (1, 1):
            raise ValueError("noise_std and theta_norm only shape the radius: pass delta too")
        return UpperBound.over(model, self.observation_space, self.alpha)


@state
class UpperBound(Optimism):
    """The rule, for any model that gives an estimate and a width."""

    fixed_alpha: float

    @classmethod
    def over(cls, model: UncertainModel, space: object, alpha: float | None) -> Policy:
        return cls(model, reward_scale(space, adaptive=alpha is None), np.zeros(1), alpha or 0.0)

    def alpha(self) -> float:
        rewards = self.reward_scale
        return rewards.noise() * rewards.growth() if rewards.adaptive else self.fixed_alpha

    def score(self, arm: int) -> float:
        estimate, alpha, width = self.model.estimates[arm], self.alpha(), self.model.width(arm)
        return float(estimate + alpha * width)

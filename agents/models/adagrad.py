"""Linear regression by AdaGrad: one step a round, at a cost that follows the features present."""

import math

import numpy as np

from cbgym.base.arguments import require_memory
from cbgym.base.arrays import Floats
from cbgym.engine.state import Derived, state

from .model import UncertainModel
from .terms import Terms

_ROUNDS, _SQUARE, _LOW, _HIGH = range(4)
_TINY = 1e-200


@state
class AdaGrad(UncertainModel):
    """Moves each weight by rate·error·x, with rate = η / (s·sqrt(N·Σ (error·x)²)).

    This is the normalised AdaGrad of Ross, Mineiro and Langford (2013), "Normalized Online
    Learning", Algorithm 2: s is the largest |x| that the weight has met, and N is Σ (x / s)², here
    over this round's features. η is `learning_rate` times the root mean square reward so far. So
    the units of features and of rewards do not matter, and rare clicks make small steps.

    The step is implicit (Kulis and Bartlett, 2010), so it never overshoots, whatever the round's
    weight. A prediction beyond all rewards so far and 0 counts as the nearest of them.
    """

    terms: Terms
    learning_rate: float
    weights: Floats
    gradients: Floats  # Σ (error·x)² for each weight
    units: Floats  # 1 / s²
    squares: Floats  # Σ x², for `width`
    rates: Derived
    rewards: Floats  # their number, mean square, lowest and highest
    origin: Floats  # the weights predict the reward minus this

    def predict(self, x: Floats) -> None:
        self.terms.fill(x)
        for arm in range(len(self.estimates)):
            self.estimates[arm] = self.origin[0] + self.terms.dot(arm, self.weights, False)

    def estimate(self, x: Floats, arm: int) -> float:
        self.terms.fill(x)
        return float(self.origin[0] + self.terms.dot(arm, self.weights, False))

    def restart(self) -> None:
        self.weights.fill(0.0)
        self.gradients.fill(0.0)
        self.squares.fill(0.0)
        self.rewards.fill(0.0)

    def shift_prior(self, amount: float) -> None:
        self.origin[0] += amount

    def width(self, arm: int) -> float:
        """As for ridge regression, if the features were uncorrelated."""
        variance = 0.0
        for group in range(self.terms.groups()):
            for j in range(self.terms.group_size(arm)):
                i, value = self.terms.term(arm, group, j)
                variance += value**2 / (value**2 + self.squares[i] + _TINY)
        return math.sqrt(variance)

    def learn(self, x: Floats, arm: int, reward: float, weight: float) -> None:
        terms, rewards = self.terms, self.rewards
        terms.observe(x)
        terms.fill(x)
        if not terms.group_size(arm):
            return
        self.rescale(arm)
        reward -= self.origin[0]
        rewards[_ROUNDS] += 1
        rewards[_SQUARE] += (reward**2 - rewards[_SQUARE]) / rewards[_ROUNDS]
        rewards[_LOW], rewards[_HIGH] = min(rewards[_LOW], reward), max(rewards[_HIGH], reward)
        estimate = terms.dot(arm, self.weights, False)
        error = reward - min(max(estimate, rewards[_LOW]), rewards[_HIGH])

        for group in range(terms.groups()):
            for j in range(terms.group_size(arm)):
                i, value = terms.term(arm, group, j)
                self.squares[i] += weight * value**2
                self.gradients[i] += weight * (error * value) ** 2
                self.rates[i] = math.sqrt(self.units[i] / (self.gradients[i] + _TINY))
        norm, sensitivity = terms.dot(arm, self.units, True), terms.dot(arm, self.rates, True)
        rate = weight * self.learning_rate * math.sqrt(rewards[_SQUARE] / norm)
        step = error * rate / (1 + rate * sensitivity)
        for group in range(terms.groups()):
            for j in range(terms.group_size(arm)):
                i, value = terms.term(arm, group, j)
                self.weights[i] += step * (self.rates[i] * value)

    def rescale(self, arm: int) -> None:
        """Where a feature is larger than ever, shrink its weight to match."""
        terms = self.terms
        for group in range(terms.groups()):
            grown = False  # this is rare, and a loop that writes nothing is several times as fast
            for j in range(terms.group_size(arm)):
                i, value = terms.term(arm, group, j)
                grown |= value**2 * self.units[i] > 1 + 1e-12
            for j in range(terms.group_size(arm) if grown else 0):
                i, value = terms.term(arm, group, j)
                growth = max(value**2 * self.units[i], 1.0)
                self.weights[i] /= math.sqrt(growth)
                self.units[i] /= growth


def adagrad_model(n_arms: int, terms: Terms, learning_rate: float) -> AdaGrad:
    size = terms.n_weights()
    require_memory(40 * size, f"keeping {size:,} weights", "use fewer features or bits")
    return AdaGrad(
        estimates=np.zeros(n_arms),
        terms=terms,
        learning_rate=learning_rate,
        weights=np.zeros(size),
        gradients=np.zeros(size),
        units=np.full(size, 1e60),
        squares=np.zeros(size),
        rates=np.zeros(size),
        rewards=np.zeros(4),
        origin=np.zeros(1),
    )

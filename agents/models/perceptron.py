"""A small neural network that all arms share, and that learns how far the arms compete."""

import math

import numpy as np
from numpy.random import Generator

from cbgym.base.arrays import Floats, Ints
from cbgym.engine.dense import AVERAGE, BETA2, column_squares, shrink_columns
from cbgym.engine.state import Derived, compact, state

from .logistic import sigmoid
from .network import Linear, chain, hidden_layers, output_layer

UNITS, BATCH = 64, 32
RATE, COMPETITION_RATE = 0.005, 0.03


@state
class Perceptron:
    """Two ReLU layers give each arm a sum z. Arm a's prediction is σ(z_a - λ·log Σ_{b≠a} exp z_b).

    At λ = 0 the arms are separate logistic outputs, and at λ = 1 a softmax, in which a reward
    for one arm is evidence against all others. λ, the competition, is learned with the weights.
    A group lasso on the first layer removes the inputs that do not help.
    """

    heads: Linear
    competition: Floats  # λ, and the running mean square of its gradient
    steps: Ints
    odds: Derived  # exp(z - the highest z)
    squares: Derived  # of the first layer's weights, summed for each input

    def inputs(self, row: int) -> Floats:
        """Where the caller writes the features of one round of a batch."""
        features: Floats = self.heads.below.below.below.outputs[row, 1:]
        return features

    def importance(self) -> Floats:
        """How much each input matters: the sum of the squares of its weights."""
        column_squares(self.heads.below.below.history[AVERAGE], self.squares)
        return self.squares[1:]

    def fill_odds(self, row: int) -> tuple[int, float]:
        """Returns the arm whose odds are 1, and the sum of the other arms' odds."""
        z, top, others = self.heads.outputs[row], 0, 1e-30
        for arm in range(len(self.odds)):
            top = arm if z[arm] > z[top] else top
        for arm in range(len(self.odds)):
            self.odds[arm] = math.exp(max(z[arm] - z[top], -60.0))
            others += self.odds[arm] * (arm != top)
        return top, others

    def output(self, row: int, arm: int, top: int, others: float) -> tuple[float, float, float]:
        """An arm's prediction, the sum of the other arms' odds, and the log-sum after λ."""
        z, rest = self.heads.outputs[row], others + (1 - self.odds[arm])
        log_sum = z[top] + math.log(rest) if len(self.odds) > 1 else 0.0
        return sigmoid(z[arm] - self.competition[0] * log_sum), rest, log_sum

    @compact
    def predict(self, out: Floats) -> None:
        """Fill `out` with each arm's prediction, from 0 to 1, for the first row of inputs."""
        self.heads.forward(1, True)
        top, others = self.fill_odds(0)
        for arm in range(len(self.odds)):
            out[arm] = self.output(0, arm, top, others)[0]

    @compact
    def train(
        self, arms: Ints, targets: Floats, decay: float, lasso: float, averaging: float
    ) -> None:
        """One step down the cross-entropy of a batch."""
        self.heads.forward(BATCH, False)
        errors, competition, gradient = self.heads.errors, self.competition, 0.0
        for row in range(BATCH):
            top, others = self.fill_odds(row)
            prediction, rest, log_sum = self.output(row, arms[row], top, others)
            error = (prediction - targets[row]) / BATCH
            for other in range(len(self.odds)):
                errors[row, other] = -error * competition[0] / rest * self.odds[other]
            errors[row, arms[row]] = error
            gradient -= error * log_sum

        self.steps[0] += 1
        warm_up = math.sqrt(1 - BETA2 ** float(self.steps[0]))
        self.heads.descend(RATE * warm_up, decay, averaging)
        shrink_columns(self.heads.below.below.weights, RATE * warm_up * lasso, self.squares)
        competition[1] = BETA2 * competition[1] + (1 - BETA2) * gradient**2 + 1e-12
        step = COMPETITION_RATE * warm_up * gradient / math.sqrt(competition[1])
        competition[0] = min(max(competition[0] - step, 0.0), 1.0)


def perceptron(n_arms: int, n_features: int, rng: Generator) -> Perceptron:
    """An untrained network."""
    heads = output_layer(hidden_layers(n_features, [UNITS, UNITS], BATCH), n_arms)
    _, first, second, _ = chain(heads)
    weights = rng.normal(0, math.sqrt(0.25 / (n_features + 1)), (UNITS, n_features + 1))
    weights[:, 0] = rng.normal(0, 0.25, UNITS)
    first.set_weights(weights)
    second.set_weights(rng.normal(0, math.sqrt(0.5 / UNITS), (UNITS, UNITS)))
    squares = np.zeros(first.weights.shape[1])
    return Perceptron(heads, np.zeros(2), np.zeros(1, np.int64), np.zeros(n_arms), squares)

"""Teaching a model about every arm in every round, from doubly robust estimates."""

from cbgym.base.arrays import Floats
from cbgym.engine.state import Derived, compiled, state

from .model import Model


@state
class DoublyRobust(Model):
    """`direct` learns the rewards. `imputed` learns from `impute`, and makes the predictions.

    The `weight` of a round is 1 / its probability.
    """

    direct: Model
    imputed: Model  # its `estimates` are this model's too
    targets: Derived

    def predict(self, x: Floats) -> None:
        self.imputed.predict(x)

    def estimate(self, x: Floats, arm: int) -> float:
        return self.direct.estimate(x, arm)

    def restart(self) -> None:
        self.direct.restart()
        self.imputed.restart()

    def shift_prior(self, amount: float) -> None:
        self.direct.shift_prior(amount)
        self.imputed.shift_prior(amount)

    def learn(self, x: Floats, arm: int, reward: float, weight: float) -> None:
        impute(self.direct, x, arm, reward, weight, self.targets)
        for other in range(len(self.targets)):
            self.imputed.learn(x, other, self.targets[other], 1.0)


@compiled
def impute(direct: Model, x: Floats, arm: int, reward: float, weight: float, out: Floats) -> None:
    """Fill `out` with an unbiased estimate of each arm's reward, then let `direct` learn.

    Each is the prediction of `direct`, plus its weighted error for the arm that was played. See
    Dudík, Langford and Li (2011), "Doubly Robust Policy Evaluation and Learning".
    """
    direct.predict(x)
    for other in range(len(out)):
        out[other] = direct.estimates[other]
    out[arm] += weight * (reward - out[arm])
    direct.learn(x, arm, reward, 1.0)

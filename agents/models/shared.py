"""One model for all arms, where each arm has a vector of features."""

import numpy as np

from cbgym.base.arrays import Bools, Floats
from cbgym.engine.state import Derived, state
from cbgym.engine.vectors import vectors

from .features import Features
from .model import UncertainModel


@state
class Shared(UncertainModel):
    """Shows each arm's features in turn to a model of a single arm."""

    single: UncertainModel
    features: Features
    dim: int
    widths: Derived

    def predict(self, x: Floats) -> None:
        rows = self.features.of(x)
        for arm in range(len(self.widths)):
            self.predict_arm(rows[arm], arm)

    def predict_available(self, x: Floats, mask: Bools) -> None:
        rows = self.features.of(x)
        for arm in range(len(self.widths)):
            if mask[arm]:
                self.predict_arm(rows[arm], arm)

    def predict_arm(self, row: Floats, arm: int) -> None:
        self.single.predict(row[: self.dim])
        self.estimates[arm], self.widths[arm] = self.single.estimates[0], self.single.width(0)

    def width(self, arm: int) -> float:
        width: float = self.widths[arm]
        return width

    def learn(self, x: Floats, arm: int, reward: float, weight: float) -> None:
        self.single.learn(self.features.of(x)[arm, : self.dim], 0, reward, weight)


def shared(single: UncertainModel, features: Features) -> Shared:
    n_arms, dim = features.scales.shape
    return Shared(vectors(n_arms), single, features, dim, np.zeros(n_arms))

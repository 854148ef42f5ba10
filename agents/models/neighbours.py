"""Predicting each arm's reward from the recent rounds whose contexts were most like this one."""

import math

import numpy as np

from cbgym.base.arrays import Floats
from cbgym.engine.nearest import BLOCK, nearest
from cbgym.engine.state import Derived, DerivedInts, state

from .memory import Memory
from .perceptron import Perceptron
from .reward_summary import RewardSummary

NEIGHBOURS = 8
PRIOR = 0.1  # the weight of the network's prediction, where the nearest round has weight 1
MOST_ROUNDS, MOST_NUMBERS = 2048, 2**16
LAST_ROUND = 25_000  # after this the network has seen so much more that a search adds little


@state
class Neighbours:
    """A mean of the nearest rounds' rewards, weighted by 1 / distance⁴.

    A network needs many rounds to learn a small region, and this needs one. It takes two things
    from the network: how much each feature matters, and how far the arms compete.
    """

    points: Derived  # a column for each of the latest rounds, in a ring; NaN where there is none
    filled: DerivedInts  # the rounds that `points` has seen, and the memory's `version` then
    point: Derived
    distances: Derived  # the squared distance to each of the points
    found: DerivedInts  # the nearest of them, in order
    weights: Derived  # the total for each arm

    def search(self, memory: Memory, network: Perceptron) -> int:
        """Fill `found` for the context that the network has, and return how many there are."""
        encoding, importance = network.inputs(0), network.importance()
        added, size = memory.added[0], len(self.distances)
        if self.filled[1] != memory.version():
            self.filled[0], self.filled[1] = memory.forgotten[0], memory.version()
            self.points.fill(math.nan)
        for t in range(max(self.filled[0], added - size), added):
            held = memory.encoded(t % len(memory.arms))
            for i in range(len(self.points)):
                self.points[i, t % size] = held[2 * i] + held[2 * i + 1]
        self.filled[0] = added
        for i in range(len(self.points)):
            self.point[0, i] = encoding[2 * i] + encoding[2 * i + 1]
            self.point[1, i] = importance[2 * i] + importance[2 * i + 1]
        n_found: int = nearest(self.points, self.point, self.distances, self.found)
        return n_found

    def predict(
        self,
        memory: Memory,
        rewards: RewardSummary,
        network: Perceptron,
        prior: Floats,
        out: Floats,
    ) -> None:
        """Where arms compete, what one arm did not earn is divided among the others."""
        newest, total, competition = memory.added[0] - 1, 0.0, network.competition[0]
        distances, found = self.distances, self.found
        for arm in range(len(out)):
            out[arm], self.weights[arm] = PRIOR * prior[arm], PRIOR
            total += prior[arm]
        is_useful = len(distances) > 0 and rewards.age[0] < LAST_ROUND
        for j in range(self.search(memory, network) if is_useful else 0):
            row = (newest - (newest - found[j]) % len(distances)) % len(memory.arms)
            played, target = memory.arms[row], rewards.fraction(memory.rewards[row])
            closeness = (distances[found[0]] + 1e-6) / (distances[found[j]] + 1e-6)
            rest = (1 - target) / max(total - prior[played], 1e-12)
            for arm in range(len(out)):
                weight = closeness**2 * (1.0 if arm == played else competition)
                out[arm] += weight * (target if arm == played else min(rest * prior[arm], 1.0))
                self.weights[arm] += weight
        for arm in range(len(out)):
            out[arm] /= self.weights[arm]


def neighbours(n_arms: int, dim: int, n_rounds: int) -> Neighbours:
    """With one arm, or arms that share the models, it keeps no rounds: that would be slow."""
    size = min(n_rounds, MOST_ROUNDS, MOST_NUMBERS // max(dim, 1)) if n_arms > 1 else 0
    size = size // BLOCK * BLOCK if dim else 0
    return Neighbours(
        points=np.zeros((dim if size else 0, size), np.float32),
        filled=np.array([0, -1]),
        point=np.zeros((2, dim), np.float32),
        distances=np.zeros(size, np.float32),
        found=np.zeros(NEIGHBOURS, np.int64),
        weights=np.zeros(n_arms),
    )

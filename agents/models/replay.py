"""Training a network on the rounds in a memory, a few steps after each new round."""

import math

import numpy as np
from numpy.random import Generator

from cbgym.base.arrays import Floats
from cbgym.engine.state import Derived, DerivedInts, state

from .memory import Memory
from .perceptron import BATCH, Perceptron, perceptron
from .reward_summary import RewardSummary

GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples visit the memory evenly, with no random draw
LASSO = 9.0  # the penalty grows with the noise, and falls as 1 / sqrt(rounds)


@state
class Replay:
    """A network that predicts a reward's place in the range of the rewards."""

    perceptron: Perceptron
    steps_due: Floats
    arms: DerivedInts  # of a batch
    targets: Derived

    def train(self, memory: Memory, rewards: RewardSummary, weight: float) -> None:
        """Each step is on the newest round and a batch of others.

        Early rounds are few and each matters, so they get more steps. Later, a network that has
        little `weight` in the average gets fewer.
        """
        network, n = self.perceptron, memory.size()
        effort = min(0.4 + 4 * weight + 200 / n, 1.0)
        self.steps_due[0] += effort * min(max(2400 / memory.added[0], 0.15), 6.0)
        # With more rounds to learn from, the weights need less decay and a longer average.
        decay, averaging = 200 / (n + 300), max(0.01, 20 / (n + 20))
        lasso = LASSO * rewards.noise_share() * math.sqrt(decay)
        while network.steps[0] < self.steps_due[0]:
            for i in range(BATCH):
                place = (network.steps[0] * BATCH + i) * GOLDEN % 1
                row = memory.row(int(place * n) if i else n - 1)
                inputs, encoding = network.inputs(i), memory.encoded(row)
                for j in range(len(encoding)):
                    inputs[j] = encoding[j]
                self.arms[i] = memory.arms[row]
                self.targets[i] = rewards.fraction(memory.rewards[row])
            network.train(self.arms, self.targets, decay, lasso, averaging)


def replay(n_arms: int, dim: int, rng: Generator) -> Replay:
    network = perceptron(n_arms, 2 * dim, rng)
    return Replay(network, np.zeros(1), np.zeros(BATCH, np.int64), np.zeros(BATCH))

"""The latest rounds, and the scales of their features, so that no model depends on units."""

import math

import numpy as np

from cbgym.base.arrays import Floats, Ints
from cbgym.engine.dense import asinh
from cbgym.engine.state import Derived, DerivedInts, compact, compiled, state

MOST_ROUNDS = 2**14
MOST_NUMBERS = 2**22
SAMPLE = 128
FARTHEST = 1e3  # standard deviations
NEGLIGIBLE = 1e-100


@state
class Memory:
    """A ring of rounds. The scales are those of the rounds held when they were last measured."""

    contexts: Floats
    arms: Ints
    rewards: Floats
    added: Ints  # rounds ever added
    forgotten: Ints  # the rounds before this one are no longer learned from
    measured: Ints  # rounds when the scales were last measured
    centres: Floats
    scales: Floats  # 1 / standard deviation, or 0 for a feature that has never varied
    reference_sample: Floats  # for each feature, values to rank it among
    encodings: Derived  # of each context, made when first needed
    stamps: DerivedInts  # the value of `measured` when each encoding was made

    def size(self) -> int:
        """The number of rounds that are held and not forgotten."""
        size: int = min(self.added[0] - self.forgotten[0], len(self.contexts))
        return size

    def row(self, i: int) -> int:
        """The row of the i-th oldest of them."""
        row: int = (self.added[0] - self.size() + i) % len(self.contexts)
        return row

    def version(self) -> int:
        """A number that grows whenever the scales change or rounds are forgotten."""
        version: int = self.measured[0] + self.forgotten[0]
        return version

    def is_valid(self) -> bool:
        return bool(self.forgotten[0] <= max(self.added[0] - 1, 0))

    def add(self, x: Floats, arm: int, reward: float) -> None:
        """Keep a round in place of the oldest."""
        row: int = self.added[0] % len(self.contexts)
        for i in range(len(x)):
            self.contexts[row, i] = x[i]
            if self.scales[i] == 0:  # so far always at its centre, which is 0 on any scale
                self.scales[i] = _inverse(abs(x[i] - self.centres[i]))
        self.arms[row], self.rewards[row] = arm, reward
        self.stamps[row] = -1
        self.added[0] += 1

    def keep_latest(self, n: int) -> int:
        """Forget all except the latest n rounds, and return the number that are left."""
        self.forgotten[0] = self.added[0] - min(n, self.size())
        return self.size()

    @compact
    def measure_if_due(self) -> bool:
        """Measure the scales each time that the memory grows by a half, until it is full."""
        n = self.added[0]
        if not 1.5 * self.measured[0] <= n <= len(self.contexts):
            return False
        self.measured[0] = n
        for i in range(len(self.centres)):
            column = self.contexts[:n, i]
            self.centres[i], deviation = _mean_and_deviation(column)
            self.scales[i] = _inverse(max(deviation, _flag_size(column) / 2))
            for j in range(SAMPLE):
                self.reference_sample[i, j] = self.contexts[j * n // SAMPLE, i]
        return True

    def z_score(self, x: Floats, i: int) -> float:
        z: float = x[i] - self.centres[i]
        z *= self.scales[i] or _inverse(abs(z))
        return min(max(z, -FARTHEST), FARTHEST)

    def standardise(self, x: Floats, out: Floats) -> None:
        """The z-scores, divided so that their squares add up to about 1."""
        for i in range(len(x)):
            out[i] = self.z_score(x, i) * len(x) ** -0.5

    @compact
    def encode(self, x: Floats, out: Floats) -> None:
        """Two views of each feature, each with a spread of about 1/2.

        Its rank spreads out a crowd of close values, and its softened z-score still shows how far
        out an outlier lies.
        """
        for i in range(len(x)):
            rank = 0
            for j in range(SAMPLE):
                rank += int(x[i] > self.reference_sample[i, j]) - int(
                    x[i] < self.reference_sample[i, j]
                )
            out[2 * i] = rank / SAMPLE
            out[2 * i + 1] = 0.5 * asinh(self.z_score(x, i))

    def encoded(self, row: int) -> Floats:
        """`encode` for a round that is held."""
        encoding: Floats = self.encodings[row]
        if self.stamps[row] != self.measured[0]:
            self.stamps[row] = self.measured[0]
            self.encode(self.contexts[row], encoding)
        return encoding


def memory(dim: int) -> Memory:
    rows = int(np.clip(MOST_NUMBERS // max(dim, 1), SAMPLE, MOST_ROUNDS))
    return Memory(
        contexts=np.zeros((rows, dim)),
        arms=np.zeros(rows, np.int64),
        rewards=np.zeros(rows),
        added=np.zeros(1, np.int64),
        forgotten=np.zeros(1, np.int64),
        measured=np.zeros(1, np.int64),
        centres=np.zeros(dim),
        scales=np.zeros(dim),
        reference_sample=np.zeros((dim, SAMPLE)),
        encodings=np.zeros((rows, 2 * dim)),
        stamps=np.full(rows, -1),
    )


@compiled
def _mean_and_deviation(values: Floats) -> tuple[float, float]:
    """By Welford's method, which is exact for a constant and safe from a large offset."""
    mean = squares = 0.0
    for n in range(len(values)):
        step = values[n] - mean
        mean += step / (n + 1)
        squares += step * (values[n] - mean)
    return mean, math.sqrt(squares / len(values))


@compiled
def _flag_size(values: Floats) -> float:
    """The gap between the values if there are just two, or else 0.

    A rare category has a small standard deviation, which would give it a very large z-score.
    """
    gap = 0.0
    for value in values:
        step = value - values[0]
        if step and gap and step != gap:
            return 0.0
        gap = step or gap
    return abs(gap)


@compiled
def _inverse(deviation: float) -> float:
    return 1 / deviation if deviation > NEGLIGIBLE else 0.0

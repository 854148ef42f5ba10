"""Contextual bandits with a few contexts, shown one-hot, and a table of means."""

import numpy as np
from numpy.typing import ArrayLike

from cbgym.base.arguments import numbers, whole
from cbgym.base.arrays import Floats, Ints, Singles
from cbgym.base.seeding import instance_rng
from cbgym.problems.contextual import Contextual, Noise
from cbgym.problems.feature_maps import FeatureMap
from cbgym.problems.stochastic import probabilities
from cbgym.problems.stream import Stream


def one_hot(indices: Ints, size: int) -> Singles:
    """A row of zeros and a single 1 for each index."""
    rows = np.zeros((indices.size, size), np.float32)
    rows[np.arange(indices.size), indices.ravel()] = 1
    return rows


class FiniteContextual(Contextual):
    """One of a few contexts is drawn and shown one-hot, and a table gives each arm's mean in it.

    Args:
        means: A row for each context and a column for each arm. By default drawn from [0, 1].
        n_contexts: How many rows to draw; 4 by default.
        n_arms: How many columns to draw; 5 by default.
        frequencies: How often each context comes, in any unit; equally by default.
        noise_std: The standard deviation of Gaussian noise. By default arms pay 0 or 1.
        instance_seed: Fixes the table.
        availability: The chance that an arm is available in a round.
    """

    context_range = (0.0, 1.0)

    def __init__(
        self,
        means: ArrayLike | None = None,
        n_contexts: int | None = None,
        n_arms: int | None = None,
        frequencies: ArrayLike | None = None,
        noise_std: Noise = None,
        instance_seed: int = 0,
        availability: float = 1.0,
    ) -> None:
        if means is None:
            rows = whole("n_contexts", 4 if n_contexts is None else n_contexts)
            columns = whole("n_arms", 5 if n_arms is None else n_arms)
            means = instance_rng(instance_seed).random((rows, columns))
        self.table = numbers("means", means, ndim=2)
        rows, columns = self.table.shape
        if n_contexts not in (None, rows) or n_arms not in (None, columns):
            raise ValueError(f"means has {rows} contexts and {columns} arms; leave the counts out")
        if noise_std is None:
            probabilities(self.table)
        super().__init__(columns, rows, noise_std, availability, min(0.0, self.table.min()))
        self.feature_map = FeatureMap("blocks", columns, rows)
        weights = np.ones(rows) if frequencies is None else numbers("frequencies", frequencies)
        if len(weights) != rows or weights.min() < 0 or not weights.any():
            raise ValueError(f"frequencies must be {rows} numbers of at least 0, and not all 0")
        self.frequencies = weights / weights.sum()

    def _draw_indices(self, n: int, stream: Stream) -> Ints:
        return stream.rng("contexts").choice(self.context_dim, n, p=self.frequencies)

    def contexts(self, n: int, stream: Stream) -> Singles:
        return one_hot(self._draw_indices(n, stream), self.context_dim)

    def means(self, contexts: Floats) -> Floats:
        return contexts @ self.table


class LateContexts(FiniteContextual):
    """The means never change, but all contexts except the first appear only late.

    A learner that has stopped exploring by then never finds their best arms, which differ from the
    first context's. The best arm pays 1 with probability 0.9, the others with 0.1 to 0.5.

    Args:
        n_contexts: The number of contexts.
        n_arms: The number of arms.
        arrival: The round from which all contexts are equally likely.
        instance_seed: Fixes the table.
        availability: The chance that an arm is available in a round.
    """

    def __init__(
        self,
        n_contexts: int = 4,
        n_arms: int = 4,
        arrival: int = 1000,
        instance_seed: int = 0,
        availability: float = 1.0,
    ) -> None:
        rng, late = instance_rng(instance_seed), np.arange(1, whole("n_contexts", n_contexts, 2))
        means = rng.uniform(0.1, 0.5, (n_contexts, whole("n_arms", n_arms, low=2)))
        first, *others = rng.permutation(n_arms)
        means[0, first] = means[late, np.resize(others, len(late))] = 0.9
        super().__init__(means, availability=availability)
        self.arrival = whole("arrival", arrival, low=0)

    def _draw_indices(self, n: int, stream: Stream) -> Ints:
        return super()._draw_indices(n, stream) * (stream.times(n) >= self.arrival)

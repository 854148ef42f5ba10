"""A policy's probabilities in some of a log's rounds, so that all need never be held at once."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from cbgym.base.arrays import Floats, Ints

BLOCK_CELLS = 1 << 20


class PolicyBlock(NamedTuple):
    """Distributions over the log's arms.

    Attributes:
        rounds: A slice of the log's rounds, or their numbers.
        table: A dense or sparse matrix with a distribution in each row.
        lines: Each round's row, where rounds share rows; otherwise each has the next.
    """

    rounds: Any
    table: Any
    lines: Ints | None = None

    @classmethod
    def of_one(cls, n: int, shares: Floats) -> "PolicyBlock":
        """The same distribution in each of n rounds."""
        return cls(slice(0, n), shares[None], np.zeros(n, np.int64))

    def all_lines(self) -> Ints:
        return np.arange(self.table.shape[0]) if self.lines is None else self.lines

    def at(self, arms: Ints) -> Floats:
        """The probability of one arm in each round."""
        if isinstance(self.table, np.ndarray) and self.table.flags.c_contiguous:
            cells = self.all_lines() * self.table.shape[1]
            cells += arms
            return np.asarray(self.table.take(cells))
        return np.asarray(self.table[self.all_lines(), arms])

    def draw(self, rng: np.random.Generator) -> Ints:
        """An arm for each round, drawn from its distribution."""
        table, lines = csr_array(self.table), self.all_lines()
        totals = np.append(0, table.data.cumsum())
        firsts, ends = table.indptr[lines], table.indptr[lines + 1]
        targets = totals[firsts] + rng.random(len(lines)) * (totals[ends] - totals[firsts])
        cells = (np.searchsorted(totals, targets, "right") - 1).clip(firsts, ends - 1)
        return np.asarray(table.indices[cells], np.int64)

    def plays(self) -> Floats:
        """How often each arm is expected to be played."""
        uses = np.bincount(self.all_lines(), minlength=self.table.shape[0])
        return np.asarray(uses.astype(np.float64) @ self.table)


def slices(sizes: Any) -> Iterator[slice]:
    """Runs of rows of these sizes, each about `BLOCK_CELLS` in all."""
    ends = np.flatnonzero(np.diff(np.cumsum(sizes) // BLOCK_CELLS)) + 1
    edges = [0, *ends.tolist(), len(sizes)]
    return map(slice, edges[:-1], edges[1:])

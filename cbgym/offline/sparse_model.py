"""A reward model for many arms, or arms with features: it predicts only what it is asked."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from cbgym.bandit.bandit import Bandit
from cbgym.base.arrays import Floats, Ints
from cbgym.logs.log import Log
from cbgym.logs.propensities import folds
from cbgym.offline.blocks import PolicyBlock, slices

_DRAWS = 8  # where a policy plays more arms a round, the direct term is the mean over such draws
_MAX_LEARNED = 150_000  # rounds for each fold, to bound the memory; any model leaves DR unbiased


class SparseModel:
    """A `Bandit` for each fold, which has learned from the other folds. See `TableModel`."""

    def __init__(self, log: Log, rng: np.random.Generator) -> None:
        self._log, self._rng, self._named = log, rng, log.named
        self._offer, played = Bandit().offer_in(log), log.played
        self._rounds = np.arange(len(log))
        self._fold_of, self._bandits = np.zeros(len(log), np.int8), []
        for fold, (train, test) in enumerate(folds(len(log), rng)):
            train = train[:: len(train) // _MAX_LEARNED + 1]
            given = played, log.rewards, log.probabilities, log.positions, log.counts
            columns: Any = [None if column is None else column[train] for column in given]
            bandit = Bandit(seed=0)
            bandit.learn(self._named.take(train), self._offer, *columns)
            self._bandits.append(bandit)
            self._fold_of[test] = fold

    def at(self, rounds: Ints, arms: Ints) -> Floats:
        """The prediction for each pair of a round and an available arm, sorted by round."""
        log, predictions = self._log, np.zeros(len(rounds))
        rows, folds_ = log.offers[rounds].rows_of(arms), self._fold_of[rounds]
        for fold, bandit in enumerate(self._bandits):
            if not len(pairs := np.flatnonzero(folds_ == fold)):
                continue
            starts = np.flatnonzero(np.diff(rounds[pairs], prepend=-1, append=-1))
            users = rounds[pairs[starts[:-1]]]
            positions = None if log.positions is None else log.positions[users]
            predictions[pairs] = bandit.expected_rewards(
                self._named.take(users), self._offer, starts, rows[pairs], positions
            )
        return predictions

    def expected(self, policy: PolicyBlock) -> Floats:
        """Σ_b π(b | x) q(x, b) in each of the block's rounds."""
        rounds, lines, table = self._rounds[policy.rounds], policy.all_lines(), policy.table
        is_dense = isinstance(table, np.ndarray)
        method: Any
        given: list[Any]
        if (np.count_nonzero(table) if is_dense else table.nnz) <= _DRAWS * table.shape[0]:
            method, given = self._summed, [csr_array(table)]
        elif is_dense:
            starts = np.arange(len(table) + 1) * table.shape[1]
            method, given = self._sampled, [table.cumsum(), starts, None]
        else:
            method, given = self._sampled, [table.data.cumsum(), table.indptr, table.indices]
        parts = slices(np.broadcast_to(_DRAWS, len(rounds)))
        return np.concatenate([method(rounds[part], lines[part], *given) for part in parts])

    def _summed(self, rounds: Ints, lines: Ints, table: Any) -> Floats:
        table = table[lines]
        predictions = self.at(np.repeat(rounds, np.diff(table.indptr)), table.indices)
        return np.asarray(np.add.reduceat(table.data * predictions, table.indptr[:-1]))

    def _sampled(
        self, rounds: Ints, lines: Ints, totals: Floats, starts: Ints, arms: Any
    ) -> Floats:
        """`totals` are the running sums of all rows, end to end, and `arms` their columns."""
        firsts, ends = starts[lines, None], starts[lines + 1, None]
        before = np.where(firsts > 0, totals[firsts - 1], 0)
        quantiles = (np.arange(_DRAWS) + self._rng.random((len(rounds), 1))) / _DRAWS
        targets = before + quantiles * (totals[ends - 1] - before)
        cells = np.searchsorted(totals, targets, "right").clip(firsts, ends - 1)
        drawn = cells - firsts if arms is None else arms[cells]
        predictions = self.at(np.repeat(rounds, _DRAWS), drawn.ravel())
        return np.asarray(predictions.reshape(-1, _DRAWS).mean(axis=1))

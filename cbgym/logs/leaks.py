"""Finding columns that were known only after the choice, such as the time spent on a page.

If x was known before the arm was drawn, then 1{a = k} / p has the mean 1 whatever x is, or less
where the logger never plays k. So once rounds are weighted by 1 / p, no arm can be over-represented
among the rounds with certain values of x. A column that the arm affects breaks this rule.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype
from scipy import special
from scipy.sparse import csc_array

from cbgym.base.arrays import Floats, Ints
from cbgym.logs.offers import Offers

_FALSE_ALARMS = 1e-3  # the chance that any column of a sound log is left out
_MIN_ROUNDS, _MAX_ROUNDS = 20, 100_000
_BINS = 8
_MAX_GROUPS = 8
_RELATED = 0.2  # the correlation with the reward above which a column is also tested in pairs
_MAX_RELATED, _MAX_PARTNERS = 5, 20


def find_leaks(
    table: pd.DataFrame,
    offers: Offers,
    actions: Ints,
    rewards: Floats,
    probabilities: Floats | float,
    counts: Floats | None,
) -> list[str]:
    """The columns that show signs of having been measured after the choice."""
    is_testable = np.all(np.greater(probabilities, 1e-38)) and offers.table.shape[1] > 1
    if len(table) < _MIN_ROUNDS or not len(table.columns) or not is_testable:
        return []
    rows = np.arange(len(table))[:: len(table) // _MAX_ROUNDS + 1]
    table, rewards = table.iloc[rows], rewards[rows]
    weights = np.broadcast_to(1 / np.asarray(probabilities), len(actions))[rows]
    shares = np.ones(len(rows)) if counts is None else counts[rows]
    balance = _Balance(offers[rows], actions[rows], weights, shares)
    bins = {name: _binned(table[name]) for name in table.columns}
    tests = (len(bins) + _MAX_RELATED * min(len(bins), _MAX_PARTNERS)) * 3 * _BINS
    limit = -special.ndtri(_FALSE_ALARMS / tests / min(offers.table.shape[1], _MAX_GROUPS))
    leaks = [
        name
        for name, codes in bins.items()
        if balance.excess(codes) > limit or _copies_reward(table[name], rewards)
    ]
    # An outcome can have the same mean for every arm, and differ by arm among young or old users.
    strength = {name: _correlation(bins[name], rewards) for name in bins if name not in leaks}
    related = sorted(strength, key=lambda name: -strength[name])
    for place, name in enumerate(related[:_MAX_RELATED]):
        if strength[name] > _RELATED:
            high = _upper_half(bins[name], rewards)
            partners = related[place + 1 :][:_MAX_PARTNERS]
            if any(balance.excess(bins[other], high) > limit for other in partners):
                leaks.append(name)
    return leaks


class _Balance:
    """The test of the rule above. Many arms are put in two groups, by their mean of the column."""

    def __init__(self, offers: Offers, actions: Ints, weights: Floats, shares: Floats) -> None:
        self.actions, self.weights, self.shares = actions, weights, shares
        used, self.menus = np.unique(offers.menus, return_inverse=True)
        self.table, self.n_arms = offers.table[used].astype(bool), offers.table.shape[1]
        is_few = self.n_arms <= _MAX_GROUPS
        self.by_arm = self._terms(np.arange(self.n_arms), slice(None)) if is_few else None

    def excess(self, codes: Ints, among: NDArray[np.bool_] | None = None) -> float:
        """The largest excess of any arm in a range of bins, in standard errors."""
        sides = np.zeros(len(codes), np.int64) if among is None else among.astype(np.int64)
        terms, rounds = self.by_arm, slice(None)
        if terms is None:  # even rounds choose the groups, and odd ones test them
            values = codes if among is None else (sides - sides.mean()) * (codes - codes.mean())
            totals = np.bincount(self.actions[::2], (values - values.mean())[::2], self.n_arms)
            terms = self._terms((totals > 0).astype(np.int64), rounds := slice(1, None, 2))
        cells, m = (sides * _BINS + codes)[rounds], len(terms)
        members = csc_array((np.ones(m), cells, np.arange(m + 1)), (2 * _BINS, m))
        sums = np.asarray(members @ terms).reshape(2, _BINS, 3, -1)
        ranges = np.concatenate([sums, sums.cumsum(axis=1), sums[:, ::-1].cumsum(axis=1)])
        surplus, squares, variance = np.moveaxis(ranges, 2, 0)
        return float((surplus / np.sqrt(np.maximum(squares, variance).clip(min=1e-12))).max())

    def _terms(self, groups: Ints, rounds: slice) -> Floats:
        """For each round and group: its surplus, and two estimates of that surplus's variance."""
        members = np.equal.outer(groups, np.arange(groups.max() + 1)).astype(np.float64)
        shares = self.shares[rounds, None]
        seen = members[self.actions[rounds]] * self.weights[rounds, None] * shares
        expected = (self.table @ members)[self.menus[rounds]] * shares
        # An excess in all rounds alike says nothing about a column.
        expected *= (seen.sum(axis=0) / expected.sum(axis=0).clip(min=1e-12)).clip(min=1)
        surplus = seen - expected
        return np.hstack([surplus, surplus**2, seen * surplus])


def _binned(column: pd.Series) -> Ints:
    """A bin for each cell: by quantile for numbers, and for the most frequent values of text."""
    if not is_numeric_dtype(column):
        codes = pd.factorize(column)[0] + 1
        ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
        return np.asarray(ranks[codes].clip(max=_BINS - 1), np.int64)
    values = np.nan_to_num(column.to_numpy(np.float64, na_value=np.nan), nan=-1e300)
    sample = np.sort(values[:: len(values) // 2000 + 1])
    edges = np.unique(sample[np.arange(_BINS - 1) * len(sample) // (_BINS - 1)])
    return np.searchsorted(edges, values)


def _copies_reward(column: pd.Series, rewards: Floats) -> bool:
    """Whether it is 0 or blank in just the rounds with no reward, as is the money spent."""
    if is_numeric_dtype(column):
        is_blank = column.to_numpy(np.float64, na_value=0) == 0
    else:  # categories may be numbers too
        is_blank = (column.isna() | column.isin([0])).to_numpy()
    is_zero = rewards == 0
    is_mixed = _MIN_ROUNDS / 2 <= is_zero.sum() <= len(rewards) - _MIN_ROUNDS / 2
    return bool(is_mixed and np.ptp((is_blank == is_zero).astype(np.int8)) == 0)


def _bin_means(codes: Ints, rewards: Floats) -> Any:
    return (np.bincount(codes, rewards) / np.bincount(codes).clip(min=1))[codes]


def _correlation(codes: Ints, rewards: Floats) -> float:
    return float(_bin_means(codes, rewards).std() / (rewards.std() or 1))


def _upper_half(codes: Ints, rewards: Floats) -> NDArray[np.bool_]:
    """The rounds in whose bin rewards are above average."""
    return np.asarray(_bin_means(codes, rewards) > rewards.mean())

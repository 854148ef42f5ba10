"""Which arms were available in each round of a log, held sparsely."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from cbgym.base.arrays import Bools, Ints

_CELLS = 1 << 20  # the most entries that are copied at once


@dataclass(frozen=True, eq=False)
class Offers:
    """A menu is a set of available arms. Rounds that offer the same arms can share one.

    Attributes:
        table: A sparse matrix, menus by arms. An entry is 1 plus the arm's row in `log.arm_rows`,
            so an arm can have other features, such as a new price, in another menu.
        menus: The menu of each round.

    >>> offers = Offers.from_mask(np.array([[True, False, True], [False, True, False]]))
    >>> offers.sizes, offers[1:].mask()
    (array([2, 1]), array([[False,  True, False]]))
    """

    table: Any
    menus: Ints

    @classmethod
    def from_lists(
        cls, starts: ArrayLike, arms: NDArray[Any], rows: NDArray[Any], menus: Ints, n_arms: int
    ) -> Self:
        """Menu m has the `arms` from `starts[m]` to `starts[m + 1]`, with features in `rows`."""
        small = np.int32 if len(arms) < 2**31 else np.int64
        entries: Any = (
            np.add(rows, 1, dtype=np.int32),
            arms.astype(small),
            np.asarray(starts, small),
        )
        table = csr_array(entries, shape=(len(entries[2]) - 1, n_arms))
        table.sort_indices()
        if not table.has_canonical_format:  # an arm is listed twice
            table.sum_duplicates()
            table.data = table.indices + 1
        return cls(table, menus)

    @classmethod
    def everything(cls, n: int, n_arms: int) -> Self:
        """Every arm is available in each of n rounds."""
        arms = np.arange(n_arms)
        return cls.from_lists([0, n_arms], arms, arms, np.zeros(n, np.int64), n_arms)

    @classmethod
    def from_mask(cls, mask: Bools) -> Self:
        """From a flag for each round and arm."""
        if mask.all():
            return cls.everything(*mask.shape)
        table = csr_array(mask)
        arms = table.indices
        return cls.from_lists(table.indptr, arms, arms, np.arange(len(mask)), mask.shape[1])

    def __getitem__(self, rounds: Any) -> Self:
        return replace(self, menus=self.menus[rounds])

    @property
    def sizes(self) -> Ints:
        """The number of arms available in each round."""
        starts = self.table.indptr
        if len(starts) == 2:
            return np.broadcast_to(np.int64(starts[1]), len(self.menus))
        return np.asarray(starts[self.menus + 1] - starts[self.menus], np.int64)

    @property
    def are_complete(self) -> bool:
        """Whether every round offers every arm."""
        n_menus, n_arms = self.table.shape
        return bool(self.table.nnz == n_menus * n_arms or (self.sizes == n_arms).all())

    def by_round(self) -> Any:
        """`table` with a row for each round."""
        return self.table[self.menus]

    def mask(self) -> Bools:
        """A flag for each round and arm."""
        if self.are_complete:
            return np.ones((len(self.menus), self.table.shape[1]), bool)
        return np.asarray(self.by_round().astype(bool).toarray())

    def arms_in(self, round_: int) -> Any:
        """The arms available in one round."""
        starts, menu = self.table.indptr, self.menus[round_]
        return self.table.indices[starts[menu] : starts[menu + 1]]

    def rows_in_menu(self, menu: int) -> list[int]:
        """The row of features of each arm in one menu."""
        starts = self.table.indptr
        return list((self.table.data[starts[menu] : starts[menu + 1]] - 1).tolist())

    def row_arms(self, n_rows: int) -> Ints:
        """The arm that each row of features describes."""
        arms = np.resize(np.arange(self.table.shape[1]), n_rows)
        arms[self.table.data - 1] = self.table.indices
        return arms

    def rows_of(self, arms: Ints) -> Ints:
        """The row of features of one arm in each round, or -1 where it was not available."""
        return np.asarray(self.table[self.menus, arms], np.int64) - 1

    def uniform_plays(self) -> NDArray[np.float64]:
        """How often uniform play would be expected to choose each arm."""
        uses, plays = np.bincount(self.menus), np.zeros(self.table.shape[1])
        used = np.flatnonzero(uses)
        for menus in np.array_split(used, self.table.nnz // _CELLS + 1):
            table = self.table[menus]
            sizes = np.diff(table.indptr)
            plays += np.bincount(table.indices, np.repeat(uses[menus] / sizes, sizes), len(plays))
        return plays

    def without(self, placed: Ints) -> Self:
        """The offers that are left once each round's row of `placed` arms is taken."""
        if not placed.shape[1]:
            return self
        menus, n_arms = self.menus, self.table.shape[1]
        for arms in np.sort(placed).T:  # rounds with the same arms left still share a menu
            _, firsts, menus = np.unique(menus * n_arms + arms, True, True)
        table = self.table[self.menus[firsts]]
        for arms in placed[firsts].T:
            table.data[table.indices == np.repeat(arms, np.diff(table.indptr))] = 0
        table.eliminate_zeros()
        return replace(self, table=table, menus=menus)

    def renumbered(self, columns: Ints, n_arms: int) -> Self:
        """The same offers, where arm k is now the arm `columns[k]` of `n_arms`."""
        table = self.table
        return self.from_lists(
            table.indptr, columns[table.indices], table.data - 1, self.menus, n_arms
        )


def are_surely_played(expected_plays: Any, n_arms: int) -> Any:
    """Whether arms with so many expected plays all appear in a log, at least 19 times in 20."""
    return expected_plays > np.log(20 * n_arms)

"""Data that say what every arm would have paid in each row."""

import os
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbgym.base.arguments import flag, number, require_memory, whole
from cbgym.base.arrays import Ints, Singles
from cbgym.problems.problem import UNBOUNDED, Problem, Rounds
from cbgym.problems.stream import Stream

Column = str | int


class _RewardRows(Problem):
    """Rows of every arm's reward, in a shuffled order.

    With a context, an arm's mean is its reward in the row, so regret counts against each row's
    best arm. With none, rows cannot be told apart, and an arm's mean is that of its column.
    """

    needs_data = True
    reward_range = UNBOUNDED  # until the data are read

    def __init__(self, rewards: NDArray[Any], arm_names: Sequence[str]) -> None:
        self.rewards, self.arm_names, self.n_arms = rewards, arm_names, len(arm_names)
        self.means = rewards.mean(axis=0, dtype=np.float64)
        ends = np.array([rewards.min(axis=0), rewards.max(axis=0)], np.float64)
        if not self.context_dim:
            ends = self.means + (ends - self.means)  # as they are paid, rounding included
        low, high = float(ends.min()), float(ends.max())
        self.reward_range = (0.0, 1.0) if low >= 0 and high <= 1 else (low, high + (low == high))
        self.worst_reward = self.reward_range[0]

    @abstractmethod
    def contexts(self, rows: Ints) -> Singles:
        """The contexts of these rows of the data."""

    def draw(self, n: int, stream: Stream) -> Rounds:
        rows = stream.rows(n, len(self.rewards))
        rewards = self.rewards.take(rows, axis=0)
        if self.context_dim:
            return Rounds(rewards, self.contexts(rows))
        return Rounds(self.means, noise=rewards - self.means)


class RewardTable(_RewardRows):
    """A table with a reward column for each arm. Any other columns are the context.

    Rows come in a shuffled order. With a context, regret counts against each row's best arm. With
    none, it counts against the column with the highest mean.

    Args:
        path: A CSV, TSV, Parquet or Excel file.
        rewards: The arms' columns: `"all"`, a list, or text such as `"a,b"` or `"ad*"`.
        X: A DataFrame, in place of a file.
        text: Columns that hold categories, though they look like numbers or dates.
        drop: Columns to leave out.
        sheet: The sheet to read, where a workbook has several tables.
        header: Whether the file has a row of names. If not, its columns are numbered from 1.
        decimal: The decimal mark, `"."` or `","`, where the file does not show it.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        rewards: str | Sequence[Column] = "all",
        *,
        X: Any = None,
        text: Column | Sequence[Column] = (),
        drop: Column | Sequence[Column] = (),
        sheet: str | None = None,
        header: bool = True,
        decimal: str | None = None,
    ) -> None:
        from cbgym.features.examples import read_rewards  # loads pandas

        options = {"drop": drop, "sheet": sheet, "header": header, "decimal": decimal}
        examples = read_rewards(_source(path, X), rewards, text, **options)
        self._features, outcomes, names, self.encoder, self.notes = examples
        self.feature_names, dense = self.encoder.names or None, self._features.dense
        self.context_dim = len(self.encoder.names)
        self.context_range = (dense.min(initial=0), dense.max(initial=1))
        super().__init__(outcomes, names)

    def contexts(self, rows: Ints) -> Singles:
        return self._features.take(rows).unpack()


class Ratings(_RewardRows):
    """Recommend an item to a user, from a table of user, item and rating such as MovieLens.

    The arms are the most rated items. An arm pays 1 if the user liked it, and 0 if the user gave it
    a lower rating or none. The context is the user's taste: a unit vector from a truncated SVD of
    their likes among all other items, so it never holds the answer.

    Args:
        path: The table. MovieLens's `u.data`, `ratings.dat` and `ratings.csv` need no other
            argument.
        X: A DataFrame, in place of a file.
        user: The column of users; by default `user` or `user_id`, or the first with no header.
        item: The column of items; by default `item`, `item_id` or `movie_id`, or the second.
        rating: The column of ratings; by default `rating`, or the third.
        n_arms: The number of items to choose from, at most.
        context_dim: The length of a context, at most; 0 for none.
        threshold: The lowest rating that is a like; by default the top quarter of the scale.
        header: Whether the file has a row of names; by default, unless it starts with numbers.
    """

    reward_range = (0.0, 1.0)

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        X: Any = None,
        user: Column | None = None,
        item: Column | None = None,
        rating: Column | None = None,
        n_arms: int = 20,
        context_dim: int = 10,
        threshold: float | None = None,
        header: bool | None = None,
    ) -> None:
        from cbgym.features.ratings import read_likes  # loads pandas

        n_arms, context_dim = whole("n_arms", n_arms, 2), whole("context_dim", context_dim, 0)
        threshold = None if threshold is None else number("threshold", threshold)
        header = None if header is None else flag("header", header)
        likes, items, notes = read_likes(_source(path, X), [user, item, rating], threshold, header)
        if (n_arms := min(n_arms, len(items))) < 2:
            raise ValueError(f"every rating is of {items[0]!r}; a bandit needs two or more items")
        require_memory(5 * likes.shape[0] * n_arms, "a table of users by arms", "lower n_arms")
        self._tastes = _tastes(likes[:, n_arms:], context_dim)
        self.context_dim = self._tastes.shape[1]
        others = f"{self.context_dim} numbers from likes of the other {len(items) - n_arms:,} items"
        self.notes = [
            *notes,
            f"arms: the {n_arms:,} most rated items, for {likes.shape[0]:,} users",
            f"context: {others if self.context_dim else 'none'}",
        ]
        super().__init__(likes[:, :n_arms].astype(np.uint8).toarray(), items[:n_arms])

    def contexts(self, rows: Ints) -> Singles:
        return self._tastes.take(rows, axis=0)


def _tastes(likes: Any, size: int) -> Singles:
    """Each user's likes along the leading singular vectors, scaled to a length of 1."""
    if not (size := min(size, *likes.shape, likes.nnz)):
        return np.empty((likes.shape[0], 0), np.float32)
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    directions = randomized_svd(likes.astype(np.float64), size, random_state=0)[2]
    tastes: Singles = normalize(likes @ directions.T).astype(np.float32)
    return tastes


def _source(path: str | os.PathLike[str] | None, X: Any) -> Any:
    if (path is None) == (X is None) or not (X is None or hasattr(X, "iloc")):
        raise ValueError("give either a file as path=, or a pandas DataFrame as X=")
    return X if path is None else path
